//! The credentials in addresses. People write those more freely than a URL parser allows, so none is used.

use percent_encoding::percent_decode_str;

use super::words::{is_ordinary, names_a_credential};

/// Whether a value holds an address with a user, who may be a token, or with a query, which may be a signature. Such a
/// value is a secret, whether or not its input is declared as one.
pub fn may_hold_credentials(value: &str) -> bool {
    addresses(value).any(|address| login_in(address).is_some() || address.contains('?'))
        || credentials_of_addresses(value).next().is_some()
}

/// The passwords of the addresses in a text, as they are written.
pub fn passwords_of_addresses(text: &str) -> impl Iterator<Item = &str> {
    addresses(text).flat_map(passwords_in)
}

/// The passwords and tokens of the addresses in a text, as they are written and as they are meant.
pub(super) fn credentials_of_addresses(text: &str) -> impl Iterator<Item = String> {
    // Such as `USER:PASSWORD@tcp(db)/shop`.
    let without_scheme = text.split_whitespace().filter(|word| !word.contains("://")).flat_map(passwords_in);
    let tokens = addresses(text).flat_map(|address| token_as_user(address).into_iter().chain(parameters_in(address)));
    let written = passwords_of_addresses(text).chain(without_scheme).chain(tokens);
    written.flat_map(|text| [text.to_owned(), percent_decode_str(text).decode_utf8_lossy().into()])
}

/// Each address in a text, from after its scheme.
fn addresses(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| rest.lines().next()).map(|line| {
        let end_after = |start: usize| line[start..].find([' ', '\t', '"', '\'']).map_or(line.len(), |at| start + at);
        let word = &line[..end_after(0)];
        let ends_in_a_password = !word.contains(['@', '/']) && password_of(word).is_some();
        line.find('@').filter(|_| ends_in_a_password).map_or(word, |at| &line[..end_after(at)])
    })
}

/// What stands before the `@` of an address. A password may have a slash, but an image's digest is no user.
fn login_in(address: &str) -> Option<&str> {
    let (login, rest) = address.rsplit_once('@')?;
    let is_digest = ["sha256:", "sha512:"].iter().any(|start| rest.starts_with(start));
    if is_digest { login_in(login) } else { Some(login).filter(|login| !login.contains('/') || login.contains(':')) }
}

/// Both ways to read an address that has a slash before an `@`.
fn passwords_in(address: &str) -> impl Iterator<Item = &str> {
    let authority = address.split('/').next().unwrap_or_default();
    let strict = login_in(authority).and_then(|login| Some(login.split_once(':')?.1));
    let loose = login_in(address).and_then(password_of).filter(|loose| Some(*loose) != strict);
    strict.into_iter().chain(loose).filter(|password| !password.is_empty())
}

/// Of `USER:PASSWORD`, which `HOST:PORT/PATH` is not.
fn password_of(login: &str) -> Option<&str> {
    let (user, password) = login.split_once(':')?;
    let is_port = password.split('/').next().is_some_and(|port| port.parse::<u16>().is_ok());
    (!is_port && !user.contains(['/', '['])).then_some(password)
}

fn token_as_user(address: &str) -> Option<&str> {
    login_in(address.split('/').next()?).filter(|login| !login.contains(':') && !is_ordinary(login))
}

/// The credentials in a query or a fragment.
fn parameters_in(address: &str) -> impl Iterator<Item = &str> {
    let parameters = address.split(['?', '#', '&', ';']).skip(1).filter_map(|parameter| parameter.split_once('='));
    parameters.filter(|(key, _)| *key == "key" || names_a_credential(key)).map(|(_, token)| token)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_found_however_its_address_is_written() {
        for (value, password) in [
            ("https://me:pass@a.test/x", "pass"),
            ("https://me:1234@a.test/@scope", "1234"),
            ("https://me:a/b@a.test", "a/b"),
            ("https://me:a b#c?d@a.test and more", "a b#c?d"),
            ("https://gh7p2Xq9@a.test", "gh7p2Xq9"),
            ("oci://me:pass@a.test/x@sha256:00", "pass"),
            ("jdbc:mysql://me:pass@a:1,b:2/x", "pass"),
            ("https://a.test/x,https://me:pass@b.test", "pass"),
            ("--url=https://a.test/x?signature=0bad", "0bad"),
            ("https://a.test/x#access_token=0bad", "0bad"),
            ("me:pass@tcp(db)/shop", "pass"),
        ] {
            assert!(may_hold_credentials(value), "{value}");
            assert!(credentials_of_addresses(value).any(|found| found == password), "{value}");
        }
    }

    #[test]
    fn a_digest_a_port_and_a_mail_address_are_no_credentials() {
        let addresses = ["https://a.test/@scope/x", "oci://a.test:5000/x@sha256:00", "http://a.test:80 by me@a.test"];
        for value in addresses.into_iter().chain(["x:1@sha256:00", "me@a.test", "why?"]) {
            assert!(!may_hold_credentials(value), "{value}");
        }
    }
}
