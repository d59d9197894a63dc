//! JSON as the API server treats it.

use serde_json::{Map, Value};

/// Equality with numbers compared by value, since the API server stores `2.0` as `2`.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

/// Maps merge, null removes, and everything else replaces.
pub(crate) fn laid_over(live: &Value, patch: &Value) -> Value {
    let mut merged = live.clone();
    json_patch::merge(&mut merged, patch);
    merged
}

/// The merge patch that turns `old` into `new`.
pub(crate) fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let mut patch: Map<String, Value> = removed.collect();
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        patch.insert(key.clone(), merge_patch(old.get(key).unwrap_or(&Value::Null), value));
    }
    patch.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_merge_patch_holds_only_what_differs_and_gives_the_new_value() {
        let (old, new) =
            (json!({"a": {"b": 1, "c": 1}, "d": [1], "e": 1}), json!({"a": {"b": 1, "f": {"g": 2}}, "d": [2], "e": 1}));
        assert_eq!(merge_patch(&old, &new), json!({"a": {"c": null, "f": {"g": 2}}, "d": [2]}));
        assert_eq!(laid_over(&old, &merge_patch(&old, &new)), new);
    }
}
