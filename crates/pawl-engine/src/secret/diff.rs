//! Unified diffs of objects, with embedded documents opened and secrets masked.

use pawl_phases::yaml;
use serde_json::Value;
use similar::TextDiff;

use super::{MASK, VALUES_FIELDS};

/// The keys of `metadata` that the API server keeps by itself.
pub(crate) const SERVER_METADATA: [&str; 5] =
    ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"];
/// kubectl's copy of a whole manifest.
pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

const CHANGED: &str = "<masked, changed>";

/// `public` lists the paths in Helm values that may be shown. With `sensitive`, whatever changes is masked too.
pub(crate) fn diff(
    resource: &str,
    before: Option<&Value>,
    after: Option<&Value>,
    public: &[String],
    sensitive: bool,
) -> String {
    let [old, new] = [before, after].map(|object| object.map(|it| readable(resource, it)).unwrap_or_default());
    let secret = |path: &[&str], changed: bool| match path {
        ["apiVersion" | "kind"] | ["metadata", "name" | "namespace"] => false,
        ["data" | "stringData", ..] if resource == "secrets" => true,
        _ if sensitive && changed => true,
        ["spec", field, inner @ ..] if VALUES_FIELDS.contains(field) => {
            !public.iter().any(|shown| inner.starts_with(&shown.split('.').collect::<Vec<_>>()))
        }
        _ => false,
    };
    let texts = [(&old, &new, MASK), (&new, &old, if before.is_some() { CHANGED } else { MASK })].map(
        |(object, other, mark)| {
            if object.is_null() {
                String::new()
            } else {
                yaml::print(&masked(object, other, &mut Vec::new(), mark, &secret))
            }
        },
    );
    TextDiff::from_lines(&texts[0], &texts[1]).unified_diff().context_radius(3).to_string()
}

/// The object without the server's bookkeeping, and with each string that holds a YAML or JSON map opened up.
fn readable(resource: &str, object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
        metadata
            .get_mut("annotations")
            .and_then(Value::as_object_mut)
            .and_then(|annotations| annotations.remove(LAST_APPLIED));
    }
    let is_config = resource == "configmaps";
    for (section, fields) in object.as_object_mut().into_iter().flatten() {
        for (name, field) in fields.as_object_mut().into_iter().flatten() {
            let embeds = (section == "spec" && name == "valuesContent") || (section == "data" && is_config);
            if let Some(document @ Value::Object(_)) =
                field.as_str().filter(|_| embeds).and_then(|text| yaml::parse(text).ok())
            {
                *field = document;
            }
        }
    }
    object
}

fn masked<'a>(
    value: &'a Value,
    other: &Value,
    path: &mut Vec<&'a str>,
    mark: &str,
    secret: &impl Fn(&[&str], bool) -> bool,
) -> Value {
    match value {
        Value::Object(entries) => (entries.iter())
            .map(|(key, entry)| {
                path.push(key);
                let entry = masked(entry, &other[key], path, mark, secret);
                path.pop();
                (key.clone(), entry)
            })
            .collect(),
        // An entry of a list has the path of the list.
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| masked(item, &other[index], path, mark, secret)).collect()
        }
        Value::String(_) | Value::Number(_) if secret(path, value != other) => {
            if value == other || other.is_null() { MASK } else { mark }.into()
        }
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn embedded_values_are_diffed_as_documents_and_only_public_ones_are_shown() {
        let addon =
            |tag, password| json!({"spec": {"valuesContent": format!("image: {{tag: {tag}}}\npassword: {password}")}});
        let (before, after) = (addon("v1", "hunter2"), addon("v2", "hunter3"));
        let text = diff("addons.harvesterhci.io", Some(&before), Some(&after), &["image".into()], false);
        let changed: Vec<_> =
            text.lines().filter(|line| line.starts_with(['+', '-'])).map(|line| line.replace([' ', '"'], "")).collect();
        assert_eq!(changed, ["-tag:v1", "-password:<masked>", "+tag:v2", "+password:<masked,changed>"]);
    }
}
