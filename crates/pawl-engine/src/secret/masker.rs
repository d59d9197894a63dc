//! What is secret in this run, and the search for it in text whose origin is not known.
//!
//! There are two kinds of origin. All of a Secret's data, or of a sensitive input, is searched for. Of Helm values and
//! of a host's private files, which are mostly ordinary words, only [what looks secret](super::words) is.

use std::cell::{Ref, RefCell};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use indexmap::IndexSet;
use serde_json::Value;

use super::MASK;
use super::addresses::credentials_of_addresses;
use super::dictionary::{Dictionary, LONGEST_PASSPHRASE, UNMISTAKABLE};
use super::fields::{
    assigned_credential, credentials_in, credentials_in_options, decoded, document_in, random_words_in,
};
use super::helm_values::{PublicPaths, may_hold_helm_values, path_in_values};
use super::words::{Setting, each_setting, is_ordinary};
use crate::event::first_few;

/// A Secret's base64 holds a JSON file, which holds base64 of `USER:PASSWORD`. Nothing is opened further than this.
const MOST_WRAPPINGS: usize = 6;

#[derive(Default)]
pub(crate) struct Masker {
    secrets: RefCell<Dictionary>,
    public_paths: RefCell<PublicPaths>,
    /// The Helm values that were met at public paths.
    public_values: RefCell<HashSet<String>>,
    /// The private texts that were met, and are not worth searching for as a whole.
    passed_over: RefCell<HashSet<String>>,
    /// The numbers of the secrets that the run has stored, written or given to a program.
    used: RefCell<IndexSet<usize>>,
    /// Each text that an expression has made from a private value, for use elsewhere, and how it may be shown. This
    /// keeps even an ordinary word out of the diff of the object that it is copied to.
    pub(super) copies: RefCell<HashMap<String, String>>,
}

impl Masker {
    /// Sets the dotted paths in Helm values that are not secret.
    pub(crate) fn set_public_paths(&self, paths: &[String]) {
        self.public_paths.replace(PublicPaths::new(paths));
    }

    pub(crate) fn public_paths(&self) -> Ref<'_, PublicPaths> {
        self.public_paths.borrow()
    }

    /// Learns every string and number in a value.
    pub(crate) fn learn(&self, value: &Value) {
        each_setting(value, &mut |setting| self.learn_text(setting.text));
    }

    /// Learns a secret, and the secrets inside it.
    pub(crate) fn learn_text(&self, secret: &str) {
        self.learn_wrapped(secret, 0);
    }

    fn learn_wrapped(&self, secret: &str, wrappings: usize) {
        let learn_part = |part: &str| self.learn_wrapped(part, wrappings + 1);
        // A cluster may have thousands of keys and files, so those are learnt in fewer forms than a password.
        let is_long = secret.len() > LONGEST_PASSPHRASE;
        if let Some(inner) = is_long.then(|| decoded(secret)).flatten() {
            return self.learn_wrapped(&inner, wrappings);
        }
        let learnt = self.secrets.borrow_mut().learn(secret);
        let Some(number) = learnt.filter(|_| wrappings < MOST_WRAPPINGS) else { return };
        let add_form = |form: &str| self.secrets.borrow_mut().add_form(number, form);
        if let Some(document) = document_in(secret) {
            each_setting(&document, &mut |setting| {
                if setting.looks_secret() && !self.is_public_value(setting.text) {
                    learn_part(setting.text);
                }
                credentials_in_options(setting.text).for_each(learn_part);
            });
            return;
        }
        credentials_in(secret).iter().for_each(|credential| learn_part(credential));
        random_words_in(secret).for_each(|word| if is_long { add_form(word) } else { learn_part(word) });
        // A program prints a key line by line.
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= UNMISTAKABLE && !is_ordinary(line));
        lines.for_each(add_form);
    }

    /// Learns the password of each address in a text that is otherwise no secret.
    pub(crate) fn learn_addresses(&self, text: &str) {
        credentials_of_addresses(text).for_each(|password| self.learn_text(&password));
    }

    /// Learns what looks secret in a value that is private, and may be ordinary words.
    pub(crate) fn learn_private(&self, value: &Value) {
        each_setting(value, &mut |setting| self.learn_setting(&setting));
    }

    fn learn_setting(&self, setting: &Setting) {
        if setting.is_credential {
            self.learn_text(setting.text);
        } else if setting.is_name() {
            self.passed_over.borrow_mut().insert(setting.text.into());
        } else {
            self.learn_private_text(setting.text);
        }
    }

    /// Learns the credentials in a host's private file. The rest of it may well be the names of nodes and disks.
    pub(super) fn learn_private_file(&self, text: &str) {
        self.learn_addresses(text);
        if let Some(document) = document_in(text) {
            each_setting(&document, &mut |setting| {
                if setting.is_credential {
                    self.learn_text(setting.text);
                }
            });
        } else if text.trim().contains(char::is_whitespace) {
            text.lines().filter_map(assigned_credential).for_each(|credential| self.learn_text(credential));
        } else {
            self.learn_private_text(text);
        }
    }

    fn learn_private_text(&self, text: &str) {
        if self.passed_over.borrow().contains(text) {
            return;
        }
        self.passed_over.borrow_mut().insert(text.into());
        match document_in(text) {
            Some(document) => self.learn_helm_values(&document),
            None if text.trim().contains('\n') => {
                credentials_in(text).iter().for_each(|credential| self.learn_text(credential));
                random_words_in(text).for_each(|word| self.learn_text(word));
            }
            None if is_ordinary(text.trim()) => credentials_in_options(text).for_each(|word| self.learn_text(word)),
            None => self.learn_text(text.trim()),
        }
    }

    /// Learns the values of a Helm release.
    pub(crate) fn learn_helm_values(&self, values: &Value) {
        each_setting(values, &mut |setting| self.learn_helm_value(setting.path, &setting));
    }

    fn learn_helm_value(&self, path: &[&str], setting: &Setting) {
        if self.public_paths().cover(path) {
            self.public_values.borrow_mut().insert(setting.text.into());
            self.learn_addresses(setting.text);
        } else {
            self.learn_setting(setting);
        }
    }

    /// Learns what an object holds: a Secret's data, or the Helm values in a custom resource.
    pub(crate) fn learn_object(&self, object: &Value) {
        if object["kind"] == "Secret" {
            // A ServiceAccount's token comes with the name of its namespace.
            let entries = ["stringData", "data"].into_iter().filter_map(|field| object[field].as_object()).flatten();
            entries.filter(|(key, _)| *key != "namespace").for_each(|(_, value)| self.learn(value));
        }
        if may_hold_helm_values(object) {
            each_setting(object, &mut |setting| {
                if let Some(path) = path_in_values(setting.path, setting.text) {
                    self.learn_helm_value(path, &setting);
                }
            });
        }
    }

    /// Learns a marked piece of an expression's result. With `is_sensitive`, the expression has read a Secret or a
    /// sensitive input; the Helm values that it has only passed on are still ordinary words.
    pub(super) fn learn_piece(&self, piece: &str, is_sensitive: bool) {
        if self.is_public_value(piece) || self.passed_over.borrow().contains(piece) {
            return;
        }
        if is_sensitive { self.learn_text(piece) } else { self.learn_private_text(piece) }
    }

    pub(super) fn is_public_value(&self, text: &str) -> bool {
        self.public_values.borrow().contains(text)
    }

    /// Whether a text that is about to leave this process holds a secret. If so, it can come back in any later text, so
    /// the next process must know it too.
    pub(crate) fn note_use(&self, text: &str) -> bool {
        let secrets = self.secrets.borrow();
        let found = secrets.find(text);
        self.used.borrow_mut().extend(found.iter().map(|occurrence| occurrence.secret));
        !found.is_empty()
    }

    /// The secrets that have been put to use, in that order, without the first few.
    pub(crate) fn used_after(&self, count: usize) -> Vec<String> {
        self.used.borrow()[count..].iter().map(|number| self.secrets.borrow().secret(*number).into()).collect()
    }

    /// About the memory that the known secrets take.
    pub(crate) fn bytes(&self) -> usize {
        self.secrets.borrow().bytes()
    }

    pub(crate) fn finds_any(&self, text: &str) -> bool {
        !self.secrets.borrow().find(text).is_empty()
    }

    /// Where a text holds a secret that it cannot hold by chance, as it could `postgres` or `default`.
    pub(crate) fn unmistakable_in(&self, text: &str) -> Vec<Range<usize>> {
        let found = self.secrets.borrow().find(text).into_iter().map(|found| found.range);
        found.filter(|range| !is_ordinary(&text[range.clone()])).collect()
    }

    /// The text with each secret replaced.
    pub(crate) fn text(&self, text: &str) -> String {
        self.replace(text, |_| MASK)
    }

    /// The text with `mark`'s answer in place of each secret as it stands there. Secrets that overlap go as one.
    pub(crate) fn replace<'m>(&self, text: &str, mark: impl Fn(&str) -> &'m str) -> String {
        let mut masked = String::new();
        let mut copied = 0;
        for range in self.secrets.borrow().find(text).into_iter().map(|found| found.range) {
            if range.start >= copied {
                masked.extend([&text[copied..range.start], mark(&text[range.clone()])]);
            }
            copied = copied.max(range.end);
        }
        masked + &text[copied..]
    }

    /// The first few lines. They are masked before they are cut, since half a secret would not be found.
    pub(crate) fn first_few(&self, lines: &[String]) -> Vec<String> {
        first_few(&lines.iter().map(|line| self.text(line)).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests;
