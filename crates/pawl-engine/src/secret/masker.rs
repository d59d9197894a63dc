//! What is secret in this run, and its removal from text.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;

use base64::prelude::*;
use serde_json::Value;

use super::dictionary::Dictionary;
use super::{MASK, VALUES_FIELDS, split_public};
use crate::event::first_few;

#[derive(Default)]
pub(crate) struct Masker {
    secrets: RefCell<Dictionary>,
    /// The Helm values in the objects that the current step has met, and what it has computed from secrets. Much of
    /// that is ordinary words, which would garble every later message if they were kept for the whole run.
    step_values: RefCell<Dictionary>,
    /// Namespaces, and the names of the objects that hold such values. A value that is part of one hides nothing.
    names: RefCell<BTreeSet<String>>,
    public_paths: RefCell<Vec<String>>,
}

/// Calls `take` with each string and number in a value.
fn each_scalar(value: &Value, take: &mut impl FnMut(&str)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| each_scalar(item, take)),
        Value::Object(entries) => entries.values().for_each(|entry| each_scalar(entry, take)),
        Value::String(text) => take(text),
        Value::Number(number) => take(&number.to_string()),
        Value::Null | Value::Bool(_) => {}
    }
}

impl Masker {
    /// Sets the dotted paths in Helm values that are not secret.
    pub(crate) fn set_public_paths(&self, paths: &[String]) {
        self.public_paths.replace(paths.to_vec());
    }

    pub(crate) fn public_paths(&self) -> Vec<String> {
        self.public_paths.borrow().clone()
    }

    /// Learns every string and number in a value.
    pub(crate) fn learn(&self, value: &Value) {
        let secrets = &mut *self.secrets.borrow_mut();
        each_scalar(value, &mut |text| secrets.learn(text));
    }

    /// Learns the values of a Helm release.
    pub(crate) fn learn_helm_values(&self, values: &Value) {
        self.learn(&split_public(values, &self.public_paths.borrow()).1);
    }

    /// Learns what an object holds: a Secret's data, or the Helm values in a custom resource.
    pub(crate) fn learn_object(&self, object: &Value) {
        if object["kind"] == "Secret" {
            self.learn_secret(object);
        }
        for values in VALUES_FIELDS.iter().filter_map(|field| object["spec"].get(field)) {
            ["namespace", "name"].iter().for_each(|field| self.learn_name(object["metadata"][field].as_str()));
            let parsed = values.as_str().and_then(|text| pawl_phases::yaml::parse(text).ok());
            let private = split_public(parsed.as_ref().unwrap_or(values), &self.public_paths.borrow()).1;
            self.learn_for_step(&private);
        }
    }

    /// Learns a value that may be secret, or may be ordinary words, until the next step begins.
    pub(crate) fn learn_for_step(&self, value: &Value) {
        let step_values = &mut *self.step_values.borrow_mut();
        each_scalar(value, &mut |text| step_values.learn(text));
    }

    fn learn_secret(&self, secret: &Value) {
        let mut texts = Vec::new();
        each_scalar(&secret["stringData"], &mut |text| texts.push(text.to_owned()));
        each_scalar(&secret["data"], &mut |encoded| {
            texts.push(encoded.to_owned());
            texts.extend(BASE64_STANDARD.decode(encoded).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
        });
        self.learn(&texts.into());
    }

    pub(crate) fn learn_name(&self, name: Option<&str>) {
        self.names.borrow_mut().extend(name.map(Into::into));
    }

    pub(crate) fn forget_step_values(&self) {
        self.step_values.take();
    }

    /// Whether the JSON text of a value that is about to outlive its step holds a secret. What it holds stays secret
    /// from now on.
    pub(crate) fn keeps_secret(&self, text: &str) -> bool {
        let found = self.find(text);
        found.iter().for_each(|range| self.secrets.borrow_mut().learn(&text[range.clone()]));
        !found.is_empty()
    }

    pub(crate) fn finds_any(&self, text: &str) -> bool {
        !self.find(text).is_empty()
    }

    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let names = self.names.borrow();
        let mut found = self.step_values.borrow().find(text);
        found.retain(|range| !names.iter().any(|name| name.contains(&text[range.clone()])));
        found.extend(self.secrets.borrow().find(text));
        found.sort_by_key(|range| range.start);
        found
    }

    /// The text with each secret replaced. Secrets that overlap go as one.
    pub(crate) fn text(&self, text: &str) -> String {
        let (mut masked, mut copied) = (String::new(), 0);
        for range in self.find(text) {
            if range.start >= copied {
                masked.extend([&text[copied..range.start], MASK]);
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
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn knowing(secrets: Value) -> Masker {
        let masker = Masker::default();
        masker.learn(&secrets);
        masker
    }

    #[test]
    fn a_secret_is_masked_as_stored_decoded_and_quoted() {
        let masker = Masker::default();
        masker.learn_object(&json!({"kind": "Secret", "data": {"token": BASE64_STANDARD.encode("pass\"word")}}));
        assert_eq!(masker.text(r#"pass"word pass\"word cGFzcyJ3b3Jk"#), "<masked> <masked> <masked>");
    }

    #[test]
    fn a_secret_is_masked_as_go_yaml_and_urls_quote_it() {
        let text = r"it's\u003cmine\u003e 'it''s<mine>' it%27s%3Cmine%3E";
        assert_eq!(knowing(json!("it's<mine>")).text(text), "<masked> '<masked>' <masked>");
    }

    #[test]
    fn backslashes_around_a_secret_stay_and_those_inside_it_go() {
        let masked = knowing(json!("horse-battery")).text(r"\\é\horse-\\battery\ and horse-batter\y\\");
        assert_eq!(masked, r"\\é\<masked>\ and <masked>\\");
    }

    #[test]
    fn a_short_secret_does_not_eat_longer_words() {
        let masker = knowing(json!({"bootstrapPassword": "admin"}));
        assert_eq!(masker.text(r#"administrated by "x\nadmin""#), r#"administrated by "x\n<masked>""#);
    }

    #[test]
    fn secrets_that_overlap_leave_no_remainder() {
        assert_eq!(knowing(json!(["abcdefghij", "ghijklmnop"])).text("-abcdefghijklmnop-"), "-<masked>-");
    }

    #[test]
    fn embedded_values_are_masked_for_their_step_and_for_good_once_they_are_kept() {
        let masker = Masker::default();
        let values = "{kept: first-token, dropped: second-token, namespace: monitoring}";
        masker.learn_object(&json!({"metadata": {"namespace": "monitoring"}, "spec": {"valuesContent": values}}));
        assert_eq!(masker.text("first-token second-token monitoring"), "<masked> <masked> monitoring");
        assert!(masker.keeps_secret(r#"["first-token"]"#) && !masker.keeps_secret(r#"["monitoring"]"#));
        masker.forget_step_values();
        assert_eq!(masker.text("first-token second-token"), "<masked> second-token");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_secret_is_masked_however_often_it_was_quoted(odd in r#"["\\'<\né ]{0,6}"#, quotings in 0..5usize) {
            let secret = format!("canary{odd}canary");
            let text = (0..quotings).fold(secret.clone(), |text, _| json!({"inner": text}).to_string());
            prop_assert!(!knowing(json!(secret)).text(&text).contains("canary"));
        }

        #[test]
        fn a_secret_inside_a_longer_base64_text_is_found(before in "[a-z:]{0,7}", after in "[a-z]{0,7}") {
            let encoded = BASE64_STANDARD.encode(format!("{before}correct-horse{after}"));
            prop_assert!(knowing(json!("correct-horse")).finds_any(&encoded));
        }

        #[test]
        fn text_without_a_secret_stays_as_it_is(text in r"[ -~é\\]{0,60}") {
            prop_assert_eq!(knowing(json!("§canary§")).text(&text), text);
        }
    }
}
