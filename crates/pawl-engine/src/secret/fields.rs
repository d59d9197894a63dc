//! The secrets inside a text that has a structure: a configuration file, a connection string, an address.
//!
//! A program that is given such a text prints its password alone, so the whole text would never be found.

use base64::prelude::*;
use pawl_phases::yaml;
use serde_json::Value;

use super::addresses::credentials_of_addresses;
use super::dictionary::UNMISTAKABLE;
use super::words::{is_ordinary, looks_random, names_a_credential};

/// What stands between the keys and values of INI, TOML, XML, shell variables, queries and connection strings.
const SEPARATORS: [char; 13] = [' ', '\t', '=', ':', ';', ',', '&', '?', '<', '>', '"', '\'', '@'];

/// The map or list that a text holds as YAML or JSON, with each scalar as it was typed.
pub(super) fn document_in(text: &str) -> Option<Value> {
    let may_hold_one = text.contains(": ") || text.contains(":\n") || text.trim_start().starts_with(['{', '[']);
    let document = may_hold_one.then(|| yaml::verbatim(text).ok()).flatten();
    document.filter(|document| document.is_object() || document.is_array())
}

/// The credentials in a text that is no [document](document_in).
pub(super) fn credentials_in(text: &str) -> Vec<String> {
    let mut fields: Vec<String> = credentials_of_addresses(text).collect();
    for line in text.lines().map(str::trim) {
        fields.extend(assigned_credential(line).map(String::from));
        let words: Vec<&str> = line.split(SEPARATORS).filter(|word| !word.is_empty()).collect();
        let is_key = |word: &str| !word.starts_with('/') && is_ordinary(word) && names_a_credential(word);
        fields.extend(words.windows(2).filter(|pair| is_key(pair[0])).map(|pair| pair[1].to_owned()));
    }
    fields.extend(password_of_login(text).map(String::from));
    fields.extend(decoded(text));
    fields
}

/// The words of a text that may be secret for all that anyone can tell, such as the lines of a key.
pub(super) fn random_words_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.lines().flat_map(|line| line.split(SEPARATORS));
    words.filter(|word| word.len() >= UNMISTAKABLE && !is_ordinary(word))
}

/// The credentials in a line of options or variables, such as `--password=WORD`.
pub(super) fn credentials_in_options(line: &str) -> impl Iterator<Item = &str> {
    let options = line.split_whitespace().filter_map(|word| word.split_once('='));
    options.filter(|(key, _)| names_a_credential(key.trim_start_matches('-'))).map(|(_, value)| value)
}

/// The rest of a line such as `export PASSWORD="two words"`.
pub(super) fn assigned_credential(line: &str) -> Option<&str> {
    let (key, value) = line.split_once(['=', ':'])?;
    let key = key.split_whitespace().last()?;
    names_a_credential(key).then(|| value.trim().trim_matches(['"', '\'']))
}

/// The keys of the credentials that a file spells out, whatever its language: `password: Xq7vK2mZ`, `.token = "Xq7vK2mZ"`.
pub fn keys_of_written_credentials(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(['=', ':']).filter_map(|(at, _)| {
        let before = text[..at].trim_end_matches([' ', '"', '\'']);
        let key = before.rsplit(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).next();
        let key = key.filter(|key| names_a_credential(key))?;
        let after = text[at + 1..].trim_start_matches([' ', '"', '\'']);
        let value = after.split(|c: char| c.is_whitespace() || "\"',;}]".contains(c)).next()?;
        let is_computed =
            value.starts_with(['.', '/', '=', '*', '&', '@']) || value.contains(['$', '{', '(', '<', '%', '|', '[']);
        (!is_computed && value.len() >= UNMISTAKABLE && looks_random(value)).then_some(key)
    })
}

/// Of a text that is only `USER:PASSWORD`, which an address and a host with its port are not.
fn password_of_login(text: &str) -> Option<&str> {
    let (user, password) = text.trim().split_once(':')?;
    let is_place = user.contains('/') || password.starts_with("//") || password.parse::<u16>().is_ok();
    (!is_place && !text.trim().contains(char::is_whitespace)).then_some(password)
}

/// The text behind base64, as in a Secret's data or a registry's `auth`.
pub(super) fn decoded(text: &str) -> Option<String> {
    let decoded = String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()?;
    let is_text = decoded.chars().all(|c| c.is_whitespace() || !c.is_control());
    is_text.then_some(decoded)
}
