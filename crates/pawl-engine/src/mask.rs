//! Keeps secrets out of everything that people read.
//!
//! A value is secret by where it comes from, not by what it looks like: a Secret's data, Helm values outside the
//! pipeline's `publicValues`, and sensitive inputs. Each is learnt when it is read, and replaced in all outgoing text.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use base64::prelude::*;
use serde_json::{Value, json};

use crate::write::VALUES_FIELDS;
use crate::{Diagnosis, Event, Stop, Tried};

pub(crate) const MASK: &str = "<masked>";
/// Replacing anything shorter would garble ordinary text, and so give the secret away.
const SHORTEST: usize = 4;
/// A secret shorter than this, such as `admin`, is replaced only where it is not part of a longer word.
const UNMISTAKABLE: usize = 8;

#[derive(Default)]
pub(crate) struct Masker {
    /// Longest first, so that a secret that contains another goes as a whole.
    secrets: RefCell<BTreeSet<(Reverse<usize>, String)>>,
}

impl Masker {
    /// Learns every string and number in a value.
    pub(crate) fn learn(&self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.learn(item)),
            Value::Object(entries) => entries.values().for_each(|entry| self.learn(entry)),
            Value::String(text) => self.learn_text(text),
            Value::Number(number) => self.learn_text(&number.to_string()),
            _ => {}
        }
    }

    /// Learns a Secret's data, as stored and as decoded.
    pub(crate) fn learn_secret(&self, secret: &Value) {
        self.learn(&secret["stringData"]);
        self.learn(&secret["data"]);
        let encoded = secret["data"].as_object().into_iter().flat_map(|data| data.values()).filter_map(Value::as_str);
        for bytes in encoded.filter_map(|text| BASE64_STANDARD.decode(text).ok()) {
            self.learn_text(&String::from_utf8_lossy(&bytes));
        }
    }

    /// Learns the Helm values that a custom resource holds.
    pub(crate) fn learn_embedded_values(&self, object: &Value, public: &[String]) {
        for values in VALUES_FIELDS.map(|field| &object["spec"][field]) {
            let parsed = values.as_str().and_then(|text| pawl_phases::yaml::parse(text).ok());
            self.learn(&split_public(parsed.as_ref().unwrap_or(values), public).1);
        }
    }

    fn learn_text(&self, text: &str) {
        if text.len() < SHORTEST || ["true", "false", "null"].contains(&text) {
            return;
        }
        let quoted = json!(text).to_string();
        let forms = [text, &quoted[1..quoted.len() - 1], &BASE64_STANDARD.encode(text)].map(str::to_owned);
        let lines = text.lines().map(|line| line.trim().to_owned()).filter(|line| line.len() >= UNMISTAKABLE);
        self.secrets.borrow_mut().extend(forms.into_iter().chain(lines).map(|form| (Reverse(form.len()), form)));
    }

    pub(crate) fn text(&self, text: &str) -> String {
        self.secrets.borrow().iter().fold(text.to_owned(), |text, (_, secret)| {
            let mut masked = String::new();
            let mut copied = 0;
            for (start, _) in text.match_indices(secret) {
                let end = start + secret.len();
                let in_word =
                    text[..start].ends_with(char::is_alphanumeric) || text[end..].starts_with(char::is_alphanumeric);
                if secret.len() >= UNMISTAKABLE || !in_word {
                    masked.extend([&text[copied..start], MASK]);
                    copied = end;
                }
            }
            masked + &text[copied..]
        })
    }

    pub(crate) fn finds_any(&self, text: &str) -> bool {
        self.secrets.borrow().iter().any(|(_, secret)| text.contains(secret))
    }

    /// The first few lines. They are masked before they are cut, since half a secret would not be found.
    pub(crate) fn first_few(&self, lines: &[String]) -> Vec<String> {
        crate::event::first_few(&lines.iter().map(|line| self.text(line)).collect::<Vec<_>>())
    }

    fn each<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        texts.into_iter().for_each(|text| *text = self.text(text));
    }

    pub(crate) fn stop(&self, stop: &mut Stop) {
        self.each(stop.details.iter_mut().chain([&mut stop.cause]));
    }

    pub(crate) fn diagnosis(&self, diagnosis: &mut Diagnosis) {
        let Diagnosis { object, expected, observed, causes, .. } = diagnosis;
        self.each(object.iter_mut().chain(expected).chain(observed).chain(causes));
    }

    pub(crate) fn event(&self, event: &mut Event) {
        match event {
            Event::Started { subject: text, .. }
            | Event::Skipped { reason: text, .. }
            | Event::Unchanged { object: text, .. }
            | Event::Warning { message: text, .. }
            | Event::Output { line: text, .. }
            | Event::Awaits { what: text, .. } => self.each([text]),
            Event::Changed { object, fields, .. } => self.each(fields.iter_mut().chain([object])),
            Event::Waiting(diagnosis) => self.diagnosis(diagnosis),
            Event::Checked { findings, .. } => {
                self.each(
                    findings.iter_mut().flat_map(|finding| finding.remedy.iter_mut().chain([&mut finding.message])),
                );
            }
            Event::Holding(stop) => self.stop(stop),
            Event::Planned { object, diff, tried, .. } => {
                self.each([object, diff]);
                if let Tried::Refused(message) | Tried::NotTried(message) = tried {
                    self.each([message]);
                }
            }
            Event::Unknown { object, reason, .. } => self.each(object.iter_mut().chain([reason])),
            // These hold only names from the phase files, or text from the journal, which was masked on its way in.
            Event::StandingBy { .. }
            | Event::Phase { .. }
            | Event::Step { .. }
            | Event::StepDone { .. }
            | Event::Progress { .. }
            | Event::Repair { .. }
            | Event::Finished(_) => {}
        }
    }
}

/// Splits Helm values into the part under the public paths, and the rest.
pub(crate) fn split_public(values: &Value, public: &[String]) -> (Value, Value) {
    let (mut shown, mut rest) = (json!({}), values.clone());
    for path in public {
        let found = path.split('.').try_fold(&mut rest, |value, key| value.get_mut(key));
        if let Some(found) = found.filter(|found| !found.is_null()) {
            *path.split('.').fold(&mut shown, |value, key| &mut value[key]) = found.take();
        }
    }
    (shown, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_as_stored_decoded_and_quoted() {
        let masker = Masker::default();
        masker.learn_secret(&json!({"data": {"token": BASE64_STANDARD.encode("pass\"word")}}));
        assert_eq!(masker.text(r#"pass"word pass\"word cGFzcyJ3b3Jk"#), "<masked> <masked> <masked>");
    }

    #[test]
    fn a_short_secret_does_not_eat_longer_words() {
        let masker = Masker::default();
        masker.learn(&json!({"bootstrapPassword": "admin"}));
        assert_eq!(masker.text("administrated by \"admin\""), "administrated by \"<masked>\"");
    }

    #[test]
    fn only_listed_paths_are_public() {
        let values = json!({"image": {"tag": "v1", "password": "p"}, "replicas": 3});
        let (shown, rest) = split_public(&values, &["image.tag".into(), "replicas.x".into(), "absent".into()]);
        assert_eq!(shown, json!({"image": {"tag": "v1"}}));
        assert_eq!(rest, json!({"image": {"tag": null, "password": "p"}, "replicas": 3}));
    }
}
