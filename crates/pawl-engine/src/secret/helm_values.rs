//! Where objects keep Helm values, and which of those a pipeline has declared public.

use serde_json::Value;

/// The keys under `spec` at which, by convention, custom resources keep Helm values.
pub(crate) const VALUES_FIELDS: [&str; 2] = ["values", "valuesContent"];

/// A pipeline's `publicValues`: dotted paths, in which `*` stands for any one key.
#[derive(Clone, Default)]
pub(crate) struct PublicPaths(Vec<String>);

impl PublicPaths {
    pub(crate) fn new(paths: &[String]) -> Self {
        Self(paths.to_vec())
    }

    /// Whether these keys lead to a public value, or into one. An entry of a list has the path of the list.
    pub(crate) fn cover(&self, keys: &[&str]) -> bool {
        self.0.iter().any(|path| leads_along(path, keys))
    }
}

/// A key may have dots of its own, as an annotation's does.
fn leads_along(path: &str, keys: &[&str]) -> bool {
    let Some((key, inner_keys)) = keys.split_first() else { return path == "*" };
    match path.strip_prefix('*').or_else(|| path.strip_prefix(key)) {
        Some("") => true,
        Some(rest) => rest.strip_prefix('.').is_some_and(|rest| leads_along(rest, inner_keys)),
        None => false,
    }
}

/// If the scalar `text`, at these keys of an object, belongs to Helm values: its keys within them. They are none if it
/// holds all the values as YAML.
pub(crate) fn path_in_values<'p, 'k>(keys: &'p [&'k str], text: &str) -> Option<&'p [&'k str]> {
    let ["spec", under_spec @ ..] = keys else { return None };
    let position = under_spec.iter().position(|key| VALUES_FIELDS.contains(key))?;
    let inner = &under_spec[position + 1..];
    let is_schema = under_spec[..position].contains(&"openAPIV3Schema");
    // A selector has a list of words under `values`.
    let is_selector = position > 0 && inner.is_empty() && !text.contains(':');
    (!is_schema && !is_selector).then_some(inner)
}

/// A quick test, for objects that come in thousands. It errs towards yes.
pub(super) fn may_hold_helm_values(object: &Value) -> bool {
    fn has_field(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(has_field),
            Value::Object(entries) => entries
                .iter()
                .any(|(key, entry)| (VALUES_FIELDS.contains(&key.as_str()) && !entry.is_array()) || has_field(entry)),
            _ => false,
        }
    }
    has_field(&object["spec"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_path_covers_what_lies_under_it_and_a_star_any_key() {
        let public = PublicPaths::new(&["image".into(), "*.tag".into(), "notes.example.com/team".into()]);
        for keys in [&["image"][..], &["image", "name"], &["agent", "tag"], &["notes", "example.com/team"]] {
            assert!(public.cover(keys), "{keys:?}");
        }
        for keys in [&[][..], &["images"], &["imag"], &["tag"], &["agent", "token"], &["notes", "example.com"]] {
            assert!(!public.cover(keys), "{keys:?}");
        }
        let everything = PublicPaths::new(&["*".into()]);
        assert!(everything.cover(&["any", "thing"]) && everything.cover(&[]));
    }

    #[test]
    fn values_are_found_at_any_depth_of_a_spec_but_not_in_a_selector() {
        assert_eq!(path_in_values(&["spec", "helm", "values", "db", "word"], "a"), Some(&["db", "word"][..]));
        assert_eq!(path_in_values(&["spec", "valuesContent"], "word: a"), Some(&[][..]));
        assert_eq!(path_in_values(&["spec", "selector", "matchExpressions", "values"], "north"), None);
        assert_eq!(path_in_values(&["status", "values", "word"], "a"), None);
    }
}
