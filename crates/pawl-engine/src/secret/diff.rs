//! Unified diffs of objects, with embedded documents opened.
//!
//! Each side is masked as a structure, before it is printed: printing folds and quotes text, and a diff cuts it up.

use pawl_phases::yaml;
use serde_json::Value;
use similar::TextDiff;

use super::{LAST_APPLIED, MASK, Masker, is_copy_of_its_object, path_in_values};

/// The keys of `metadata` that the API server keeps by itself.
pub(crate) const SERVER_METADATA: [&str; 5] =
    ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"];

const CHANGED: &str = "<masked, changed>";

/// How to mask one side of a diff.
struct Side<'m> {
    masker: &'m Masker,
    is_of_a_secret: bool,
    /// Whatever changes is secret.
    is_sensitive: bool,
    /// For a secret that differs from the other side's.
    changed: &'static str,
}

impl Masker {
    /// With `is_sensitive`, whatever changes is masked too.
    pub(crate) fn diff(
        &self,
        resource: &str,
        before: Option<&Value>,
        after: Option<&Value>,
        is_sensitive: bool,
    ) -> String {
        [before, after].into_iter().flatten().for_each(|object| self.learn_object(object));
        let [old, new] = [before, after].map(|object| object.map(|it| self.readable(resource, it)).unwrap_or_default());
        let old_side = Side { masker: self, is_of_a_secret: resource == "secrets", is_sensitive, changed: MASK };
        let new_side = Side { changed: CHANGED, ..old_side };
        let old_text = old_side.print(&old, &new);
        let new_text = new_side.print(&new, &old);
        TextDiff::from_lines(&old_text, &new_text).unified_diff().context_radius(3).to_string()
    }

    /// The object without the server's bookkeeping, and with each string that holds a YAML or JSON map opened up.
    fn readable(&self, resource: &str, object: &Value) -> Value {
        let mut object = object.clone();
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
            if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
                annotations.remove(LAST_APPLIED);
            }
        }
        for (section, fields) in object.as_object_mut().into_iter().flatten() {
            for (name, field) in fields.as_object_mut().into_iter().flatten() {
                let Some(text) = field.as_str() else { continue };
                let holds_values = section == "spec" && name == "valuesContent";
                // Parsing could take a secret apart, so that it is no longer found.
                let is_configuration = section == "data" && resource == "configmaps" && !self.finds_any(text);
                if (holds_values || is_configuration)
                    && let Ok(document @ Value::Object(_)) = yaml::parse(text)
                {
                    *field = document;
                }
            }
        }
        object
    }
}

impl Side<'_> {
    fn print(&self, object: &Value, other: &Value) -> String {
        if object.is_null() { String::new() } else { yaml::print(&self.masked(object, other, &mut Vec::new())) }
    }

    /// `other` is what the other side has at the same `keys`. An entry of a list has the keys of the list.
    fn masked<'v>(&self, value: &'v Value, other: &Value, keys: &mut Vec<&'v str>) -> Value {
        match value {
            Value::Null | Value::Bool(_) => value.clone(),
            Value::String(text) => self.masked_scalar(value, text, other, keys),
            Value::Number(number) => self.masked_scalar(value, &number.to_string(), other, keys),
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| self.masked(item, &other[index], keys)).collect()
            }
            Value::Object(entries) => {
                let mask_entry = |(key, entry): (&'v String, &'v Value)| {
                    keys.push(key);
                    let entry = self.masked(entry, &other[key], keys);
                    keys.pop();
                    (self.masker.text(key), entry)
                };
                entries.iter().map(mask_entry).collect()
            }
        }
    }

    fn masked_scalar(&self, value: &Value, text: &str, other: &Value, keys: &[&str]) -> Value {
        let mark = |is_unchanged: bool| if is_unchanged || other.is_null() { MASK } else { self.changed };
        if self.is_secret(keys, text, value != other) {
            return mark(value == other).into();
        }
        if !self.masker.finds_any(text) {
            let copies = self.masker.copies.borrow();
            return copies
                .get(text)
                .map_or_else(|| value.clone(), |shown| shown.replace(MASK, mark(value == other)).into());
        }
        let is_in_other = |secret: &str| value == other || other.as_str().is_some_and(|other| other.contains(secret));
        self.masker.replace(text, |secret| mark(is_in_other(secret))).into()
    }

    fn is_secret(&self, keys: &[&str], text: &str, has_changed: bool) -> bool {
        match keys {
            ["apiVersion" | "kind"] | ["metadata", "name" | "namespace"] => false,
            ["data" | "stringData", ..] if self.is_of_a_secret => true,
            ["metadata", "annotations", key] if is_copy_of_its_object(key, text) => true,
            _ if self.is_sensitive && has_changed => true,
            _ => path_in_values(keys, text).is_some_and(|path| !self.masker.public_paths().cover(path)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Without blanks and quotes.
    fn changed_lines(diff: &str) -> Vec<String> {
        diff.lines().filter(|line| line.starts_with(['+', '-'])).map(|line| line.replace([' ', '"'], "")).collect()
    }

    #[test]
    fn embedded_values_are_diffed_as_documents_and_only_public_ones_are_shown() {
        let addon =
            |tag, password| json!({"spec": {"valuesContent": format!("image: {{tag: {tag}}}\npassword: {password}")}});
        let masker = Masker::default();
        masker.set_public_paths(&["image".into()]);
        let diff = masker.diff("addons", Some(&addon("v1", "hunter2")), Some(&addon("v2", "hunter3")), false);
        assert_eq!(changed_lines(&diff), ["-tag:v1", "-password:<masked>", "+tag:v2", "+password:<masked,changed>"]);
    }

    #[test]
    fn a_secret_is_masked_before_printing_can_fold_it_or_parsing_can_cut_it() {
        let phrase = format!("canary{} #and-a-canary", " word".repeat(40));
        let masker = Masker::default();
        masker.learn_text(&phrase);
        let map = json!({"data": {"plain": phrase, "file.yaml": format!("word: {phrase}\nport: 1\n")}});
        let diff = masker.diff("configmaps", None, Some(&map), false);
        assert!(!diff.contains("canary") && diff.contains("word: <masked>") && diff.contains("port: 1"), "{diff}");
    }

    #[test]
    fn a_secret_that_gives_way_to_another_shows_as_a_change() {
        let masker = Masker::default();
        masker.learn(&json!(["hunter2", "hunter3"]));
        let with = |password: &str| json!({"spec": {"address": format!("shop:{password}@db")}});
        let diff = masker.diff("shops", Some(&with("hunter2")), Some(&with("hunter3")), false);
        assert_eq!(changed_lines(&diff), ["-address:shop:<masked>@db", "+address:shop:<masked,changed>@db"]);
    }
}
