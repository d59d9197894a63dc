//! Tells the secrets among a set of settings from the ordinary words beside them.
//!
//! Helm values, and the configuration files in Secrets, are mostly names, versions and quantities. Searching all text
//! for `longhorn` would garble every message that names Longhorn, and would show what the hidden value is. So a setting
//! is searched for only if its key says that it is a credential, or if it is no ordinary word.
//!
//! This decides only what is searched for in foreign text. Where a value's origin is known, it is masked whatever it is.

use serde_json::Value;

/// A key that holds one of these is a credential's, and so is whatever stands under it.
const CREDENTIALS: [&str; 9] =
    ["passw", "passphrase", "passcode", "pwd", "secret", "token", "credential", "cookie", "license"];
/// The same for a key that ends so, unless it holds a map: `auth` is a credential, and `auth.database` is none.
const CREDENTIAL_ENDINGS: [&str; 9] = ["pass", "key", "auth", "pw", "pin", "salt", "authorization", "sig", "signature"];
/// A key that ends so holds the name of something, even if it also mentions a credential.
const NAME_ENDINGS: [&str; 25] = [
    "ttl",
    "dir",
    "source",
    "name",
    "namespace",
    "ref",
    "refs",
    "path",
    "file",
    "type",
    "policy",
    "class",
    "host",
    "image",
    "repository",
    "registry",
    "tag",
    "version",
    "pullsecrets",
    "pullsecret",
    "topologykey",
    "passwordkey",
    "userkey",
    "usernamekey",
    "tokenkey",
];

/// A name with more words than this may be a passphrase.
const MOST_WORDS: usize = 3;
const LONGEST_WORD: usize = 16;
/// A number, an acronym or a mixture such as `rke2` and `10Gi`.
const LONGEST_CODE: usize = 5;
const MOST_CONSONANTS_IN_A_ROW: usize = 4;

/// One string or number in a document.
pub(super) struct Setting<'s> {
    /// The keys that lead to it. An entry of a list has the path of the list.
    pub(super) path: &'s [&'s str],
    pub(super) text: &'s str,
    /// Its key, or one above it, says so.
    pub(super) is_credential: bool,
}

impl Setting<'_> {
    /// Whether its key says that it names something, such as `storageClassName`, and it is spelt as names are.
    pub(super) fn is_name(&self) -> bool {
        let is_spelt_so = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-./:_+".contains(&byte);
        self.path.last().is_some_and(|key| holds_a_name(key)) && self.text.bytes().all(is_spelt_so)
    }

    pub(super) fn looks_secret(&self) -> bool {
        self.is_credential || !(self.is_name() || is_ordinary(self.text))
    }
}

/// Calls `take` with each string and number in a document.
pub(super) fn each_setting(document: &Value, take: &mut impl FnMut(Setting)) {
    walk(document, &mut Vec::new(), false, take);
}

fn walk<'d>(value: &'d Value, path: &mut Vec<&'d str>, is_credential: bool, take: &mut impl FnMut(Setting)) {
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::String(text) => take(Setting { path, text, is_credential }),
        Value::Number(number) => take(Setting { path, text: &number.to_string(), is_credential }),
        Value::Array(items) => {
            // In a list of arguments, an option says what the next one is.
            let mut follows_its_option = false;
            for item in items {
                walk(item, path, is_credential || follows_its_option, take);
                let option = item.as_str().and_then(|text| text.strip_prefix("--")).filter(|it| !it.contains('='));
                follows_its_option = option.is_some_and(names_a_credential);
            }
        }
        Value::Object(entries) => {
            for (key, entry) in entries {
                // In a list of variables, the name says what the value is.
                let name = value["name"].as_str().filter(|_| key == "value").unwrap_or(key);
                let is_credential = match entry {
                    _ if holds_a_name(name) => false,
                    Value::Object(_) => is_credential || mentions_a_credential(name),
                    _ => is_credential || names_a_credential(name),
                };
                path.push(key);
                walk(entry, path, is_credential, take);
                path.pop();
            }
        }
    }
}

fn holds_a_name(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    key.starts_with("existing") || NAME_ENDINGS.iter().any(|ending| key.ends_with(ending))
}

fn mentions_a_credential(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    CREDENTIALS.iter().any(|word| key.contains(word))
}

/// `key` alone does not: tolerations, selectors and references all have one.
pub(super) fn names_a_credential(key: &str) -> bool {
    let ends_as_one = CREDENTIAL_ENDINGS.iter().any(|ending| key.to_ascii_lowercase().ends_with(ending));
    key != "key" && !holds_a_name(key) && (ends_as_one || mentions_a_credential(key))
}

/// Whether a text is a name, an address, a version or a quantity, of the kind that stands in any message.
pub(super) fn is_ordinary(text: &str) -> bool {
    let is_name = |name: &str| {
        let words = || name.split(['-', '_', '+', ' ']);
        let spelt_out = words().filter(|word| word.len() > 2 && !word.contains(|c: char| c.is_ascii_digit()));
        words().all(is_word) && spelt_out.count() <= MOST_WORDS
    };
    text.split(['/', ':', ',', '=']).all(|part| is_version(part) || part.split('.').all(is_name))
}

/// Whether some part of a text is no word. A long name is neither this nor ordinary.
pub(super) fn looks_random(text: &str) -> bool {
    !is_ordinary(text) && !text.split(['-', '_', '.', '/', ':']).all(is_word)
}

/// Such as `v1.33.5+rke2r1`.
fn is_version(text: &str) -> bool {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, suffix) = text.split_once(['-', '+']).unwrap_or((text, ""));
    let is_number = |part: &str| part.len() <= LONGEST_CODE && part.parse::<u32>().is_ok();
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-+.".contains(&byte);
    numbers.contains('.') && numbers.split('.').all(is_number) && suffix.bytes().all(is_plain)
}

fn is_word(word: &str) -> bool {
    let letters = word.as_bytes();
    if !letters.iter().all(u8::is_ascii_alphanumeric) {
        return false;
    }
    if word.len() <= LONGEST_CODE {
        let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
        return letters.chunk_by(|a, b| class(a) == class(b)).count() <= 3;
    }
    // `IfNotPresent` is three humps.
    let humps: Vec<&[u8]> = letters.chunk_by(|a, b| a.is_ascii_uppercase() || b.is_ascii_lowercase()).collect();
    let can_be_spoken = |hump: &&[u8]| {
        let mut consonants = hump.split(|letter| b"aeiouy".contains(&letter.to_ascii_lowercase()));
        hump.len() <= LONGEST_WORD && consonants.all(|run| run.len() <= MOST_CONSONANTS_IN_A_ROW)
    };
    letters.iter().all(u8::is_ascii_alphabetic) && word.len() >= 4 * humps.len() && humps.iter().all(can_be_spoken)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_versions_and_quantities_are_ordinary() {
        let texts = "longhorn local-path cattle-monitoring-system IfNotPresent ClusterIP ReadWriteOnce TCP 8080 500m \
            10Gi v1.30.4+rke2r1 rancher/rke2-runtime:v1.33.5-rke2r1 107.0.1+up0.8.2 v2.12.1-rc3 docker.io/rancher/shell:v0.5 https://example.com/charts 10.0.0.1";
        for text in texts.split(' ') {
            assert!(is_ordinary(text), "{text}");
        }
    }

    #[test]
    fn what_people_and_generators_choose_as_passwords_is_not() {
        let texts = "hunter2 s3cret-sauce 493817 XqvKmZwT aB3dE-fG7hJ correct-horse-battery-staple p@ss qwrtzpsd \
            postgres://shop:word@db 9f86d081884c7d65 wachtwoord!";
        for text in texts.split(' ') {
            assert!(!is_ordinary(text), "{text}");
        }
    }

    #[test]
    fn an_ordinary_word_is_secret_where_its_key_says_so() {
        let values = json!({
            "bootstrapPassword": "one", "apiKey": "two", "passwords": {"admin": "three"},
            "extraEnv": [{"name": "DB_TOKEN", "value": "four"}, {"name": "ZONE", "value": "north"}],
            "auth": {"database": "shop"}, "existingSecret": "login", "secret": {"name": "login"},
            "storageClass": "ssd01-x7k2", "tolerations": [{"key": "kubevirt.io/drain"}], "sslPassthrough": "always",
        });
        let mut secrets = Vec::new();
        each_setting(&values, &mut |setting| secrets.extend(setting.looks_secret().then(|| setting.text.to_owned())));
        secrets.sort();
        assert_eq!(secrets, ["four", "one", "three", "two"]);
    }
}
