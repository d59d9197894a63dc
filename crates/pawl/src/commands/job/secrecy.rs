//! What may not be printed, since anyone who can read a Job or its ConfigMap would see it.

use pawl_engine::{keys_of_written_credentials, passwords_of_addresses};
use pawl_phases::needs::spells_a_secret;
use pawl_phases::yaml;

/// The secret that is written out in a file, in words. `public_values` is the pipeline's.
pub(super) fn secret_in(text: &str, public_values: &[String]) -> Option<String> {
    let is_filled_in_later = |password: &str| password.contains(['$', '{', '(', '<', '%', '…']);
    let is_public = |key: &str| public_values.iter().any(|path| path == "*" || path.rsplit('.').next() == Some(key));
    if text.contains("PRIVATE KEY-----") {
        Some("a private key".into())
    } else if !passwords_of_addresses(text).all(is_filled_in_later) {
        Some("an address with a password".into())
    } else if yaml::documents(text).is_ok_and(|objects| objects.iter().any(spells_a_secret)) {
        Some("a Secret's data".into())
    } else {
        keys_of_written_credentials(text).find(|key| !is_public(key)).map(|key| format!("the value of `{key}`"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_secret_that_is_written_out_counts() {
        for text in [
            "url: https://me:pass@a.test",
            "{kind: List, items: [{kind: Secret, stringData: {a: b}}]}",
            "db:\n  password: Xq7vK2mZ9w\n",
            r#"values: '.db.password = "Xq7vK2mZ9w"'"#,
            "export API_TOKEN=Xq7vK2mZ9w",
        ] {
            assert!(secret_in(text, &[]).is_some(), "{text}");
        }
        for text in [
            r#""https://me:\($password)@a.test""#,
            "{kind: Secret, data: {a: '{{ .Values.a }}'}}",
            "password: ${ $inputs.password }",
            "tlsSecret: the-shop-front-tls-v2",
            "demoToken: Xq7vK2mZ9w",
        ] {
            assert_eq!(secret_in(text, &["auth.demoToken".into()]), None, "{text}");
        }
    }
}
