//! Takes the secrets out of a snapshot.
//!
//! - Secrets are left out, and so are unknown. Of a Helm release there stays what a `release` source gives.
//! - Helm values outside `publicValues` are withheld, wherever under `spec` an object embeds them.
//! - Annotations that hold a copy of their object are dropped.
//! - What is in a Secret or a sensitive input is masked in every text. Private Helm values are mostly ordinary words
//!   and versions, so they are masked only where a chart puts a password: see [`FREE_TEXT`].

use pawl_phases::jq::WITHHELD;
use pawl_phases::yaml;
use serde_json::Value;

use crate::cluster::Contents;
use crate::helm::Revision;
use crate::secret::{LAST_APPLIED, Masker, VALUES_FIELDS, split_public};

/// The keys under which an object has texts that someone has typed, or that quote such texts.
const FREE_TEXT: [&str; 7] = ["annotations", "args", "command", "content", "data", "env", "message"];
/// How base64 of gzip begins. Rancher's controllers annotate an object with itself in this form.
const PACKED: &str = "H4sI";
const OF_A_RELEASE: &str = "owner=helm,";

pub(super) struct Redaction {
    public: Vec<String>,
    secrets: Masker,
    helm_values: Masker,
}

impl Redaction {
    pub(super) fn new(public: &[String], sensitive_inputs: &Value) -> Self {
        let secrets = Masker::default();
        secrets.learn(sensitive_inputs);
        Self { public: public.to_vec(), secrets, helm_values: Masker::default() }
    }

    pub(super) fn apply(&self, contents: &mut Contents) {
        let secrets = contents.objects.remove("secrets").unwrap_or_default();
        let mut revisions = Vec::new();
        for secret in secrets.values() {
            match Revision::decode(secret) {
                Ok(revision) => revisions.push(self.revision(revision)),
                Err(_) => self.secrets.learn_object(secret),
            }
        }
        let is_of_a_release = |labels: &Option<String>| labels.as_ref().is_some_and(|it| it.starts_with(OF_A_RELEASE));
        contents.covered.retain(|selection| selection.resource != "secrets" || is_of_a_release(&selection.labels));
        // A pipeline may have made a name or a selector out of a secret.
        contents.covered.retain(|selection| !self.secrets.finds_any(&selection.to_string()));

        for object in contents.objects.values_mut().flat_map(|objects| objects.values_mut()) {
            ["namespace", "name"]
                .iter()
                .for_each(|field| self.helm_values.learn_name(object["metadata"][field].as_str()));
            object.get_mut("spec").into_iter().for_each(|spec| self.withhold_embedded_values(spec));
        }
        for (resource, objects) in std::mem::take(&mut contents.objects) {
            for mut object in objects.into_values() {
                let is_own_record = object["metadata"]["labels"].as_object().is_some_and(|labels| {
                    resource == "configmaps" && labels.keys().any(|key| key.starts_with("pawl/"))
                });
                // pawl's own records were masked when they were written.
                if !is_own_record {
                    self.mask_texts(&mut object, false);
                }
                contents.add(&resource, object);
            }
        }
        contents.answers.retain(|question, _| !self.secrets.finds_any(question));
        contents.answers.values_mut().for_each(|answer| self.mask_texts(answer, false));
        revisions.iter().for_each(|revision| contents.add("secrets", revision.as_secret()));
    }

    fn revision(&self, mut revision: Revision) -> Revision {
        self.withhold(&mut revision.values, &mut Vec::new());
        revision.defaults = split_public(&revision.defaults, &self.public).0;
        revision
    }

    fn withhold_embedded_values(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.withhold_embedded_values(item)),
            Value::Object(entries) => {
                for (key, entry) in entries {
                    match entry {
                        _ if !VALUES_FIELDS.contains(&key.as_str()) => self.withhold_embedded_values(entry),
                        Value::Object(_) => self.withhold(entry, &mut Vec::new()),
                        Value::String(text) if !text.trim().is_empty() => {
                            let mut values = yaml::parse(text).unwrap_or_else(|_| Value::from(text.as_str()));
                            self.withhold(&mut values, &mut Vec::new());
                            *text = yaml::print(&values);
                        }
                        // A list under `values` belongs to a selector.
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    /// `path` leads to `value` within a release's values. An entry of a list has the path of the list.
    fn withhold(&self, value: &mut Value, path: &mut Vec<String>) {
        match value {
            _ if self.public.contains(&path.join(".")) => self.mask_texts_by(&self.secrets, value),
            Value::Array(items) => items.iter_mut().for_each(|item| self.withhold(item, path)),
            Value::Object(entries) => {
                for (key, entry) in entries {
                    path.push(key.clone());
                    self.withhold(entry, path);
                    path.pop();
                }
            }
            Value::Null | Value::Bool(_) => {}
            Value::String(_) | Value::Number(_) => {
                self.helm_values.learn_for_step(&std::mem::replace(value, WITHHELD.into()))
            }
        }
    }

    fn mask_texts(&self, value: &mut Value, is_free_text: bool) {
        match value {
            Value::String(_) => {
                self.mask_texts_by(&self.secrets, value);
                if is_free_text {
                    self.mask_texts_by(&self.helm_values, value);
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_texts(item, is_free_text)),
            Value::Object(entries) => {
                if let Some(Value::Object(annotations)) = entries.get_mut("annotations") {
                    annotations.retain(|key, text| {
                        key != LAST_APPLIED && !text.as_str().is_some_and(|it| it.starts_with(PACKED))
                    });
                }
                for (key, entry) in entries {
                    self.mask_texts(entry, is_free_text || FREE_TEXT.contains(&key.as_str()));
                }
            }
            _ => {}
        }
    }

    /// A text that is wholly secret becomes one that an expression cannot compare.
    fn mask_texts_by(&self, masker: &Masker, value: &mut Value) {
        match value {
            Value::String(text) if text != WITHHELD => *text = masker.text(text).replace(crate::secret::MASK, WITHHELD),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_texts_by(masker, item)),
            Value::Object(entries) => entries.values_mut().for_each(|entry| self.mask_texts_by(masker, entry)),
            _ => {}
        }
    }
}
