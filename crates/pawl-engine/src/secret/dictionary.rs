//! A set of secret texts, and the search for them in other text, in each form that they commonly take there.
//!
//! Backslashes and white space count neither in a secret nor in the text. So a secret is found however often it was
//! quoted, and wherever it was folded or indented.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use base64::prelude::*;
use indexmap::IndexSet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Replacing anything shorter would garble ordinary text, and so give the secret away.
pub(super) const SHORTEST: usize = 4;
/// A secret shorter than this, such as `admin`, is found only as a word of its own.
pub(super) const UNMISTAKABLE: usize = 8;
/// So many words in a row give a passphrase away, as on one of the lines over which a program has wrapped it.
const TELLING_WORDS: usize = 3;
/// In bytes. A longer secret is a key or a file, and no passphrase.
pub(super) const LONGEST_PASSPHRASE: usize = 512;
/// About what the indexes take for each.
const BYTES_OF_A_FORM: usize = 64;
const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Default)]
pub(super) struct Dictionary {
    secrets: IndexSet<String>,
    /// The hash of each form, with the number of its secret. The forms of a large Secret would be ten times its size.
    forms: HashMap<u64, usize>,
    hasher: RandomState,
    /// The first bytes of the forms. With them, a search costs about the same for any number of secrets.
    starts: HashSet<[u8; SHORTEST]>,
    /// The same, each with the length of its form.
    lengths: BTreeSet<([u8; SHORTEST], u32)>,
    bytes_of_secrets: usize,
}

/// A secret in a text.
pub(super) struct Occurrence {
    pub(super) range: Range<usize>,
    /// Its number, for [`Dictionary::secret`].
    pub(super) secret: usize,
}

fn is_ignored(byte: u8) -> bool {
    byte == b'\\' || byte.is_ascii_whitespace()
}

fn significant_bytes(text: &str) -> Vec<u8> {
    text.bytes().filter(|byte| !is_ignored(*byte)).collect()
}

impl Dictionary {
    /// Gives the secret's number, if it is new and can be searched for.
    pub(super) fn learn(&mut self, secret: &str) -> Option<usize> {
        if secret.len() < SHORTEST || ["true", "false", "null"].contains(&secret) || self.secrets.contains(secret) {
            return None;
        }
        let (number, _) = self.secrets.insert_full(secret.into());
        self.bytes_of_secrets += secret.len();
        let mut forms = forms(secret);
        forms.dedup();
        forms.iter().for_each(|form| self.add_form(number, form));
        Some(number)
    }

    /// Adds a text that gives a secret away, such as one of its lines.
    pub(super) fn add_form(&mut self, secret: usize, form: &str) {
        let form = significant_bytes(form);
        if let (Some(start), Ok(length)) = (form.first_chunk(), u32::try_from(form.len())) {
            self.starts.insert(*start);
            self.lengths.insert((*start, length));
            self.forms.entry(self.hasher.hash_one(&form[..])).or_insert(secret);
        }
    }

    /// About the memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        self.bytes_of_secrets + self.forms.len() * BYTES_OF_A_FORM
    }

    pub(super) fn secret(&self, number: usize) -> &str {
        &self.secrets[number]
    }

    /// Where the text holds a secret. They come in the order of their starts, and may overlap.
    pub(super) fn find(&self, text: &str) -> Vec<Occurrence> {
        if self.forms.is_empty() || text.len() < SHORTEST {
            return Vec::new();
        }
        let bytes = significant_bytes(text);
        let longest_at = |start: usize| {
            let rest = &bytes[start..];
            let first = *self.starts.get(rest.first_chunk()?)?;
            let lengths = self.lengths.range((first, 0)..=(first, u32::MAX)).map(|(_, length)| *length as usize);
            let mut lengths = lengths.rev().filter(|length| *length <= rest.len());
            let secret_of = |length: usize| self.forms.get(&self.hasher.hash_one(&rest[..length]));
            lengths.find_map(|length| Some((start..start + length, *secret_of(length)?)))
        };
        let found: Vec<_> = (0..bytes.len()).filter_map(longest_at).collect();
        if found.is_empty() {
            return Vec::new();
        }
        // For each ignored byte of the text, how many of `bytes` come before it.
        let ignored = text.bytes().enumerate().filter(|(_, byte)| is_ignored(*byte));
        let gaps: Vec<usize> = ignored.enumerate().map(|(earlier, (at, _))| at - earlier).collect();
        let in_text = |at: usize| at + gaps.partition_point(|gap| *gap <= at);
        let place = |(significant, secret): (Range<usize>, usize)| {
            let range = in_text(significant.start)..in_text(significant.end - 1) + 1;
            let is_meant = significant.len() >= UNMISTAKABLE || stands_alone(text, &range, self.secret(secret));
            is_meant.then(|| Occurrence { range: with_edges_of_base64(text, range, self.secret(secret)), secret })
        };
        found.into_iter().filter_map(place).collect()
    }
}

/// Within a longer base64 text, the group of four on either side of a secret holds a few of its bytes too.
fn with_edges_of_base64(text: &str, range: Range<usize>, secret: &str) -> Range<usize> {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let before = text[..range.start].bytes().rev().take(4).take_while(is_base64).count();
    let after = text[range.end..].bytes().take(4).take_while(is_base64).count();
    let is_encoded = before + after > 0 && inside_base64(secret).any(|form| form == text[range.clone()]);
    if is_encoded { range.start - before..range.end + after } else { range }
}

/// Whether a short secret is a word of the text: not part of a longer one, nor made of two.
fn stands_alone(text: &str, range: &Range<usize>, secret: &str) -> bool {
    let before = &text[..range.start];
    let after = &text[range.end..];
    let follows_an_escape = ["\\n", "\\r", "\\t"].iter().any(|escape| before.ends_with(escape));
    let continues_a_word = before.ends_with(char::is_alphanumeric) && !follows_an_escape;
    let joins_words = text[range.clone()].contains(char::is_whitespace) && !secret.contains(char::is_whitespace);
    !continues_a_word && !joins_words && !after.starts_with(char::is_alphanumeric)
}

/// A secret as it is, as JSON, Go, YAML and URLs quote it, in base64 and in hex; and the pieces that give it away.
fn forms(secret: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(secret).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let in_url = utf8_percent_encode(secret, URL_RESERVED).to_string();
    let mut forms = vec![
        secret.to_owned(),
        json.to_owned(),
        json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"),
        secret.replace('\'', "''"),
        in_url.replace("%20", "+"),
        in_url,
        BASE64_STANDARD.encode(secret),
    ];
    let mut pieces: Vec<String> = inside_base64(secret).collect();
    if secret.len() <= LONGEST_PASSPHRASE && !secret.trim().contains('\n') {
        let words: Vec<&str> = secret.split_whitespace().collect();
        pieces.extend(words.windows(TELLING_WORDS).map(<[&str]>::concat));
        pieces.push(hex::encode(secret));
    }
    forms.extend(pieces.into_iter().filter(|piece| piece.len() >= UNMISTAKABLE));
    forms
}

/// What base64 makes of a secret within a longer text, such as `user:SECRET`, at each of the three alignments.
fn inside_base64(secret: &str) -> impl Iterator<Item = String> {
    (0..3).map(|skipped| {
        let rest = &secret.as_bytes()[skipped..];
        BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3])
    })
}
