//! A set of secret texts, and the search for them in other text, in each form that they commonly take there.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use base64::prelude::*;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Replacing anything shorter would garble ordinary text, and so give the secret away.
const SHORTEST: usize = 4;
/// A secret shorter than this, such as `admin`, is found only where it is not part of a longer word.
const UNMISTAKABLE: usize = 8;
const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Backslashes count neither in a secret nor in the text, so that a secret is found however often it was quoted.
#[derive(Default)]
pub(super) struct Dictionary {
    learnt: HashSet<String>,
    forms: HashSet<Vec<u8>>,
    /// The lengths of the forms, by their first bytes. With it, a search costs the same for any number of secrets.
    lengths: HashMap<[u8; SHORTEST], BTreeSet<usize>>,
}

impl Dictionary {
    pub(super) fn learn(&mut self, secret: &str) {
        if secret.len() < SHORTEST || ["true", "false", "null"].contains(&secret) || self.learnt.contains(secret) {
            return;
        }
        self.learnt.insert(secret.into());
        for form in forms(secret) {
            let form: Vec<u8> = form.bytes().filter(|byte| *byte != b'\\').collect();
            if let Some(start) = form.first_chunk() {
                self.lengths.entry(*start).or_default().insert(form.len());
                self.forms.insert(form);
            }
        }
    }

    /// Where the text holds a secret. The ranges come in the order of their starts, and may overlap.
    pub(super) fn find(&self, text: &str) -> Vec<Range<usize>> {
        if self.forms.is_empty() {
            return Vec::new();
        }
        let bytes = text.replace('\\', "").into_bytes();
        // For each backslash of the text, how many of `bytes` come before it.
        let gaps: Vec<usize> = text.match_indices('\\').enumerate().map(|(earlier, (at, _))| at - earlier).collect();
        let in_text = |at: usize| at + gaps.partition_point(|gap| *gap <= at);
        let longest_at = |start: usize| {
            let rest = &bytes[start..];
            let mut lengths = self.lengths.get(rest.first_chunk()?)?.range(..=rest.len()).rev();
            let length = lengths.find(|length| self.forms.contains(&rest[..**length]))?;
            Some(in_text(start)..in_text(start + length - 1) + 1)
        };
        let found = (0..bytes.len()).filter_map(longest_at);
        found.filter(|range| range.len() >= UNMISTAKABLE || !is_inside_a_word(text, range)).collect()
    }
}

fn is_inside_a_word(text: &str, range: &Range<usize>) -> bool {
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let follows_an_escape = ["\\n", "\\r", "\\t"].iter().any(|escape| before.ends_with(escape));
    (before.ends_with(char::is_alphanumeric) && !follows_an_escape) || after.starts_with(char::is_alphanumeric)
}

/// A secret as it is, as JSON, Go, YAML and URLs quote it, in base64, and line by line.
fn forms(secret: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(secret).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let mut forms = vec![
        secret.to_owned(),
        json.to_owned(),
        json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"),
        secret.replace('\'', "''"),
        utf8_percent_encode(secret, URL_RESERVED).to_string(),
        BASE64_STANDARD.encode(secret),
    ];
    let parts = secret.lines().map(|line| line.trim().to_owned()).chain(inside_base64(secret));
    forms.extend(parts.filter(|part| part.len() >= UNMISTAKABLE));
    forms
}

/// What base64 makes of a secret within a longer text, such as `user:SECRET`, at each of the three alignments.
fn inside_base64(secret: &str) -> impl Iterator<Item = String> {
    (0..3).map(|skipped| {
        let rest = &secret.as_bytes()[skipped..];
        BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3])
    })
}
