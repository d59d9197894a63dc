//! Keeps secrets out of everything that people read.
//!
//! A value is secret by where it comes from, not by what it looks like: a Secret's data, Helm values outside the
//! pipeline's `publicValues`, and sensitive inputs. The [`Masker`] learns each when it is read.
//!
//! Every exit (the event listener, the checkpoint, the history, Kubernetes Events and the error of a run) accepts only
//! a [`Masked`] value, and only the masker makes one.

mod dictionary;
mod diff;
mod masked;
mod masker;

use serde_json::{Value, json};

pub(crate) use self::diff::{LAST_APPLIED, SERVER_METADATA, diff};
pub(crate) use self::masked::{Mask, Masked};
pub(crate) use self::masker::Masker;

/// What stands in place of a secret.
pub(crate) const MASK: &str = "<masked>";
/// The fields of `spec` in which, by convention, custom resources keep Helm values.
pub(crate) const VALUES_FIELDS: [&str; 2] = ["values", "valuesContent"];

/// Whether [`Masker::learn_object`] finds anything to learn in an object.
pub(crate) fn holds_secrets(object: &Value) -> bool {
    object["kind"] == "Secret" || holds_helm_values(object)
}

pub(crate) fn holds_helm_values(object: &Value) -> bool {
    VALUES_FIELDS.iter().any(|field| object["spec"].get(field).is_some())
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
    fn only_listed_paths_are_public() {
        let values = json!({"image": {"tag": "v1", "password": "p"}, "replicas": 3});
        let (shown, rest) = split_public(&values, &["image.tag".into(), "replicas.x".into(), "absent".into()]);
        assert_eq!(shown, json!({"image": {"tag": "v1"}}));
        assert_eq!(rest, json!({"image": {"tag": null, "password": "p"}, "replicas": 3}));
    }
}
