//! What the objects around a Job are called.

use pawl_phases::Pipeline;
use serde_json::{Value, json};

pub(super) struct Names {
    /// That of the journal.
    pub(super) namespace: String,
    /// The name of the ServiceAccount and of its roles, with which every other name begins.
    pub(super) account: String,
}

impl Names {
    pub(super) fn of(pipeline: &Pipeline) -> Self {
        let definition = &pipeline.definition;
        Self { namespace: definition.journal.namespace.clone(), account: format!("pawl-{}", &*definition.name) }
    }
}

pub(super) fn labels() -> Value {
    json!({"app.kubernetes.io/name": "pawl"})
}

/// `body`, with its kind and its metadata.
pub(super) fn object(api_version: &str, kind: &str, namespace: Option<&str>, name: &str, mut body: Value) -> Value {
    body["apiVersion"] = api_version.into();
    body["kind"] = kind.into();
    body["metadata"] = json!({"name": name, "labels": labels()});
    if let Some(namespace) = namespace {
        body["metadata"]["namespace"] = namespace.into();
    }
    body
}

/// A variable that comes from a Secret, which the operator makes.
pub(super) fn secret_variable(name: &str, secret: &str, key: &str, optional: bool) -> Value {
    json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key, "optional": optional}}})
}

/// The kubelet expands `$(NAME)` in arguments and variables, and `$$` stands for `$`.
pub(super) fn unexpanded(text: &str) -> String {
    text.replace('$', "$$")
}
