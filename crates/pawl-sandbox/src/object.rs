//! Reading and building Kubernetes objects as plain JSON.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// Accessors for a Kubernetes object. A missing field reads as empty.
pub trait Object {
    /// The string at a JSON pointer.
    fn text(&self, pointer: &str) -> &str;
    /// The array at a JSON pointer.
    fn items(&self, pointer: &str) -> &[Value];

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    /// `namespace/name`, or the bare name of a cluster-scoped object.
    fn key(&self) -> String {
        join_key(self.namespace(), self.name())
    }

    fn label(&self, key: &str) -> &str {
        self.text(&format!("/metadata/labels/{}", key.replace('/', "~1")))
    }

    fn annotation(&self, key: &str) -> &str {
        self.text(&format!("/metadata/annotations/{}", key.replace('/', "~1")))
    }

    fn condition(&self, kind: &str) -> Option<&Value> {
        self.items("/status/conditions").iter().find(|condition| condition["type"] == kind)
    }

    /// Whether a condition's status is `True`.
    fn is(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition["status"] == "True")
    }
}

impl Object for Value {
    fn text(&self, pointer: &str) -> &str {
        descend(self, pointer).as_str().unwrap_or_default()
    }

    fn items(&self, pointer: &str) -> &[Value] {
        descend(self, pointer).as_array().map_or(&[], Vec::as_slice)
    }
}

/// `Value::pointer` allocates twice for each segment, and the stand-ins do little else than look fields up.
fn descend<'a>(root: &'a Value, pointer: &str) -> &'a Value {
    pointer.split('/').skip(1).fold(root, |value, segment| match value {
        Value::Array(_) => &value[segment.parse().unwrap_or(usize::MAX)],
        _ if segment.contains('~') => &value[segment.replace("~1", "/")],
        _ => &value[segment],
    })
}

pub(crate) fn join_key(namespace: &str, name: &str) -> String {
    if namespace.is_empty() { name.to_owned() } else { format!("{namespace}/{name}") }
}

pub(crate) fn split_key(key: &str) -> (&str, &str) {
    key.split_once('/').unwrap_or(("", key))
}

/// The time so many seconds ago, in the API's format.
pub fn seconds_ago(seconds: i64) -> String {
    (jiff::Timestamp::now() - jiff::SignedDuration::from_secs(seconds)).strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

pub(crate) fn now() -> String {
    seconds_ago(0)
}

pub(crate) fn condition(kind: &str, holds: bool) -> Value {
    json!({"type": kind, "status": if holds { "True" } else { "False" }})
}

pub(crate) fn explained(kind: &str, holds: bool, reason: &str, message: &str) -> Value {
    merged(condition(kind, holds), &json!({"reason": reason, "message": message}))
}

/// `base` with a JSON merge patch applied.
pub(crate) fn merged(mut base: Value, patch: &Value) -> Value {
    json_patch::merge(&mut base, patch);
    base
}

/// An object without the fields that Go's `omitempty` leaves out.
pub(crate) fn omit_empty(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, v| !(v.is_null() || *v == 0 || *v == false || *v == "" || *v == json!([])));
    }
    object
}

pub(crate) fn sha256(data: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(data))
}
