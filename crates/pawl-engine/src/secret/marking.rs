//! The way of secrets into jq and out of it.
//!
//! A value goes in with its secret parts marked, and jq keeps the marks on whatever it computes from them. A result
//! comes out in one of two ways. One that people will read has its marked parts masked. One that pawl will use stays
//! whole, and the masker learns its marked parts, since a server or a program may quote them.

use std::ops::Range;

use pawl_phases::jq::{Data, RunError};
use serde_json::Value;

use super::dictionary::SHORTEST;
use super::helm_values::path_in_values;
use super::words::each_setting;
use super::{MASK, Masker, holds_secrets, is_copy_of_its_object};

fn whole_if(is_secret: bool, text: &str) -> Vec<Range<usize>> {
    is_secret.then_some(0..text.len()).into_iter().collect()
}

impl Masker {
    /// An object of a list, for an expression.
    pub(crate) fn listed_object(&self, object: &Value) -> Data {
        if !holds_secrets(object) {
            return Data::from(object);
        }
        self.learn_object(object);
        Data::marked(object, |keys, text| whole_if(self.is_secret_in(object, keys, text), text))
    }

    /// One object, for an expression. It is also searched for the secrets that the run may have written into it, which
    /// would cost too much for each of thousands.
    pub(crate) fn object(&self, object: &Value) -> Data {
        self.learn_object(object);
        let has_own = holds_secrets(object);
        self.marked(object, |keys, text| has_own && self.is_secret_in(object, keys, text))
    }

    /// The values of a Helm release, for an expression.
    pub(crate) fn helm_values(&self, values: &Value) -> Data {
        self.learn_helm_values(values);
        self.marked(values, |keys, _| !self.public_paths().cover(keys))
    }

    /// The revisions of a Helm release, for an expression.
    pub(crate) fn revisions(&self, revisions: &Value) -> Data {
        self.marked(revisions, |keys, _| match keys {
            ["values" | "defaults", inner @ ..] => !self.public_paths().cover(inner),
            _ => false,
        })
    }

    /// The text of a file on the host, for an expression.
    pub(crate) fn host_file(&self, text: Option<&str>, is_private: bool) -> Data {
        text.filter(|_| is_private).into_iter().for_each(|text| self.learn_private_file(text));
        self.marked(&text.into(), |_, _| is_private)
    }

    /// Marks the scalars that `is_secret` names by their keys and their text, and the known secrets in all others.
    pub(crate) fn marked(&self, value: &Value, is_secret: impl Fn(&[&str], &str) -> bool) -> Data {
        Data::marked(value, |keys, text| match is_secret(keys, text) {
            true => whole_if(true, text),
            false => self.unmistakable_in(text),
        })
    }

    fn is_secret_in(&self, object: &Value, keys: &[&str], text: &str) -> bool {
        match keys {
            ["data" | "stringData", ..] => object["kind"] == "Secret",
            ["metadata", "annotations", key] => is_copy_of_its_object(key, text),
            _ => path_in_values(keys, text).is_some_and(|path| !self.public_paths().cover(path)),
        }
    }

    /// Learns the marked parts of a result. `is_sensitive` says that it comes from a Secret or a sensitive input.
    pub(crate) fn learn_result(&self, result: &Data, is_sensitive: bool) {
        result.secret_texts().iter().for_each(|piece| self.learn_piece(piece, is_sensitive));
    }

    /// A result as pawl will use it: write it to an object, or give it to a program.
    pub(crate) fn put_to_use(&self, result: &Data, is_sensitive: bool) -> Result<Value, RunError> {
        let whole = result.json()?;
        if result.has_secret() {
            self.learn_result(result, is_sensitive);
            self.note_copies(&whole, &whole, &self.shown(result)?, &mut Vec::new());
        }
        Ok(whole)
    }

    /// Goes through a result beside its shown form. What stands at a secret place of an object needs no note, since
    /// that place marks it wherever the object is read.
    fn note_copies<'v>(&self, root: &Value, whole: &'v Value, shown: &Value, keys: &mut Vec<&'v str>) {
        match whole {
            _ if whole == shown => {}
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    let root = if keys.is_empty() { item } else { root };
                    self.note_copies(root, item, &shown[index], keys);
                }
            }
            Value::Object(entries) => {
                for (key, entry) in entries {
                    self.note_use(key);
                    keys.push(key);
                    self.note_copies(root, entry, &shown[key], keys);
                    keys.pop();
                }
            }
            Value::Null | Value::Bool(_) => {}
            Value::String(_) | Value::Number(_) => {
                let text = whole.as_str().map_or_else(|| whole.to_string(), Into::into);
                if text.len() >= SHORTEST && !self.is_secret_in(root, keys, &text) {
                    self.note_use(&text);
                    self.copies.borrow_mut().insert(text, shown.as_str().unwrap_or(MASK).into());
                }
            }
        }
    }

    /// Whether a value holds a text that an expression has made from a private value.
    pub(crate) fn holds_a_copy(&self, value: &Value) -> bool {
        let copies = self.copies.borrow();
        let mut found = false;
        if !copies.is_empty() {
            each_setting(value, &mut |setting| found |= copies.contains_key(setting.text));
        }
        found
    }

    /// A result as people may read it. Values that are kept as one text are marked as a whole, the public ones too.
    pub(crate) fn shown(&self, result: &Data) -> Result<Value, RunError> {
        result.shown(|piece| self.is_public(piece))
    }

    /// Whether any of a result may not be shown.
    pub(crate) fn hides_any(&self, result: &Data) -> bool {
        !result.secret_texts().iter().all(|piece| self.is_public(piece))
    }

    fn is_public(&self, piece: &str) -> bool {
        self.is_public_value(piece) && !self.finds_any(piece)
    }
}
