//! What may not be printed, since anyone who can read a Job or its ConfigMap would see it.

use pawl_phases::needs::spells_a_secret;
use pawl_phases::yaml;

/// Each address in a text, from after its scheme.
fn addresses(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| rest.split(|c: char| c.is_whitespace() || "\"'".contains(c)).next())
}

/// What stands before the `@` of an address. A password may have a slash, but an image's digest is no user.
fn user_in(address: &str) -> Option<&str> {
    let (user, rest) = address.rsplit_once('@')?;
    let is_digest = ["sha256:", "sha512:"].iter().any(|start| rest.starts_with(start));
    if is_digest { user_in(user) } else { Some(user).filter(|user| !user.contains('/') || user.contains(':')) }
}

/// Whether a value holds an address with a user, who may be a token, or with a query, which may be a signature.
pub(super) fn may_hold_credentials(value: &str) -> bool {
    let has_no_scheme_but_a_password =
        |word: &str| !word.contains("://") && user_in(word).is_some_and(|user| user.contains(':'));
    addresses(value).any(|address| user_in(address).is_some() || address.contains('?'))
        || value.split_whitespace().any(has_no_scheme_but_a_password)
}

/// The secret that is written out in a file, in words.
pub(super) fn secret_in(text: &str) -> Option<&'static str> {
    let is_filled_in_later = |password: &str| password.contains(['$', '{', '(', '<', '%', '…']);
    let mut passwords = addresses(text).filter_map(user_in).filter_map(|user| Some(user.split_once(':')?.1));
    if text.contains("PRIVATE KEY-----") {
        Some("a private key")
    } else if passwords.any(|password| !password.is_empty() && !is_filled_in_later(password)) {
        Some("an address with a password")
    } else {
        yaml::documents(text).is_ok_and(|objects| objects.iter().any(spells_a_secret)).then_some("a Secret's data")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_or_a_query_may_be_a_credential_and_a_digest_or_a_mail_address_is_none() {
        for value in [
            "https://me:pass@a.test/x",
            "https://token@a.test",
            "https://me:a/b@a.test",
            "oci://me:pass@a.test/x@sha256:00",
            "--url=https://a.test/x?signature=1",
            "me:pass@tcp(db)/shop",
        ] {
            assert!(may_hold_credentials(value), "{value}");
        }
        for value in ["https://a.test/@scope/x", "oci://a.test:5000/x@sha256:00", "x:1@sha256:00", "me@a.test", "why?"]
        {
            assert!(!may_hold_credentials(value), "{value}");
        }
    }

    #[test]
    fn only_a_secret_that_is_written_out_counts() {
        for text in ["url: https://me:pass@a.test", "{kind: List, items: [{kind: Secret, stringData: {a: b}}]}"] {
            assert!(secret_in(text).is_some(), "{text}");
        }
        for text in [r#""https://me:\($password)@a.test""#, "{kind: Secret, data: {a: '{{ .Values.a }}'}}"] {
            assert_eq!(secret_in(text), None, "{text}");
        }
    }
}
