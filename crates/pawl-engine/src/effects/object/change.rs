//! The difference between two states of an object, path by path.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::same;

/// What stands at a path. Absent, null and empty are three different things.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Slot {
    Absent,
    Value(Value),
}

impl Slot {
    pub(crate) fn at(object: &Value, path: &[String]) -> Self {
        path.iter()
            .try_fold(object, |value, key| value.get(key))
            .map_or(Self::Absent, |value| Self::Value(value.clone()))
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Value(a), Self::Value(b)) => same(a, b),
            _ => self == other,
        }
    }
}

/// One touched path. An array is one value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Change {
    pub(crate) path: Vec<String>,
    pub(crate) before: Slot,
    pub(crate) after: Slot,
    /// What defaulting or a webhook makes of `after`, where that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stored: Option<Slot>,
    /// How many of the path's parents did not exist before, and go again when the change is undone.
    #[serde(default)]
    pub(crate) new_parents: usize,
    /// It is not sent: the server makes it, out of a write-only field.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) derived: bool,
}

impl Change {
    pub(crate) fn expected(&self) -> &Slot {
        self.stored.as_ref().unwrap_or(&self.after)
    }

    /// Whether the stored object differs for it.
    pub(crate) fn moves(&self) -> bool {
        !self.expected().is(&self.before)
    }

    /// The server takes the value and stores it elsewhere or nowhere, as it does a Secret's `stringData`.
    pub(crate) fn is_write_only(&self) -> bool {
        self.stored == Some(Slot::Absent)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.path.starts_with(&other.path) || other.path.starts_with(&self.path)
    }

    pub(crate) fn field(&self) -> String {
        self.path.join(".")
    }

    /// Puts the old value back, unless the path has been changed again since.
    pub(crate) fn undo(&self, object: &mut Value) {
        if Slot::at(object, &self.path).is(self.expected()) {
            set(object, &self.path, &self.before);
            for length in (1..self.path.len()).rev().take(self.new_parents) {
                if Slot::at(object, &self.path[..length]) == Slot::Value(json!({})) {
                    set(object, &self.path[..length], &Slot::Absent);
                }
            }
        }
    }
}

pub(crate) fn between(before: &Value, after: &Value) -> Vec<Change> {
    let mut changes = Vec::new();
    compare(Some(before), Some(after), &mut Vec::new(), 0, &mut changes);
    changes
}

fn compare(
    before: Option<&Value>,
    after: Option<&Value>,
    path: &mut Vec<String>,
    new_parents: usize,
    out: &mut Vec<Change>,
) {
    // A new map is recorded leaf by leaf, so that a neighbour that someone adds to it does not look like a rewrite.
    let keys: std::collections::BTreeSet<&String> = match (before, after) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => old.keys().chain(new.keys()).collect(),
        (None, Some(Value::Object(new))) if !new.is_empty() => new.keys().collect(),
        _ => {
            let [before, after] = [before, after].map(|value| value.cloned().map_or(Slot::Absent, Slot::Value));
            if !before.is(&after) {
                out.push(Change { path: path.clone(), before, after, stored: None, new_parents, derived: false });
            }
            return;
        }
    };
    for key in keys {
        path.push(key.clone());
        let new_parents = new_parents + usize::from(before.is_none());
        compare(before.and_then(|old| old.get(key)), after.and_then(|new| new.get(key)), path, new_parents, out);
        path.pop();
    }
}

/// Sets a path, and gives the JSON Patch operations that do the same.
pub(crate) fn set(object: &mut Value, path: &[String], slot: &Slot) -> Vec<Value> {
    let pointer = |keys: &[String]| -> String {
        keys.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect()
    };
    let Some((last, parents)) = path.split_last() else { return Vec::new() };
    let Slot::Value(value) = slot else {
        let parent = object.pointer_mut(&pointer(parents)).and_then(Value::as_object_mut);
        let removed = parent.and_then(|parent| parent.remove(last));
        return removed.map(|_| json!({"op": "remove", "path": pointer(path)})).into_iter().collect();
    };
    let mut operations = Vec::new();
    let mut parent = object;
    for (depth, key) in parents.iter().enumerate() {
        parent = &mut parent[key];
        if !parent.is_object() {
            *parent = json!({});
            operations.push(json!({"op": "add", "path": pointer(&path[..=depth]), "value": {}}));
        }
    }
    parent[last] = value.clone();
    operations.push(json!({"op": "add", "path": pointer(path), "value": value}));
    operations
}
