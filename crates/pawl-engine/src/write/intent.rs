//! A write that was computed once, and the pure decision about what to do with it next.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::change::{self, Change, Slot};
use crate::Verb;
use crate::cluster::{Address, Request};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Intent {
    pub(crate) target: Address,
    pub(crate) kind: Kind,
    /// For a create, the fields by which the object is recognised as this one.
    pub(crate) changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Kind {
    Patch { uid: Value, status: bool },
    Create { body: Value },
    Delete { uid: Value },
}

#[derive(Debug, PartialEq)]
pub(crate) enum Decision {
    /// The object is as the write leaves it.
    Done,
    /// The object is as the write found it. Checkpoint, then send this.
    Send(Request),
    /// Someone else changed it, and no send of ours can have landed.
    Replan,
    /// Someone else changed it, before or after a send of ours that may have landed.
    Doubt,
}

impl Intent {
    /// The write that turns `live` into `wanted`, where `None` is an absent object. `None` if they are the same.
    pub(crate) fn between(target: &Address, live: Option<&Value>, wanted: Option<Value>, status: bool) -> Option<Self> {
        let uid = live.map(|live| live["metadata"]["uid"].clone()).unwrap_or_default();
        let (kind, changes) = match (live, wanted) {
            (None, None) => return None,
            (Some(live), None) if live["metadata"]["deletionTimestamp"].is_string() => return None,
            (Some(_), None) => (Kind::Delete { uid }, Vec::new()),
            (None, Some(body)) => (Kind::Create { body: body.clone() }, change::between(&json!({}), &body)),
            (Some(live), Some(wanted)) => {
                let changes = Some(change::between(live, &wanted)).filter(|changes| !changes.is_empty())?;
                (Kind::Patch { uid, status }, changes)
            }
        };
        Some(Self { target: target.clone(), kind, changes })
    }

    /// Notes what the server made of the write. `None` if it undid every change.
    pub(crate) fn stored_as(mut self, stored: &Value) -> Option<Self> {
        for change in &mut self.changes {
            change.stored = Some(Slot::at(stored, &change.path)).filter(|slot| !slot.is(&change.after));
        }
        let moves = |change: &Change| !change.expected().is(&change.before);
        match self.kind {
            Kind::Patch { .. } => self.changes.iter().any(moves).then_some(self),
            // A field that the server drops, such as `status`, may be set by a controller later.
            _ => Some(Self { changes: self.changes.iter().filter(|change| moves(change)).cloned().collect(), ..self }),
        }
    }

    /// `in_doubt` says that some earlier send was not definitely refused.
    pub(crate) fn decide(&self, live: Option<&Value>, in_doubt: bool) -> Decision {
        let all = |live, slot: fn(&Change) -> &Slot| self.changes.iter().all(|c| Slot::at(live, &c.path).is(slot(c)));
        let is = |live: &Value, uid: &Value| live["metadata"]["uid"] == *uid;
        let leaving = |live: &Value| live["metadata"]["deletionTimestamp"].is_string();
        match (&self.kind, live) {
            (Kind::Delete { uid }, Some(live)) if is(live, uid) && !leaving(live) => {
                Decision::Send(self.request(live, true))
            }
            (Kind::Delete { .. }, _) => Decision::Done,
            (Kind::Create { .. }, None) => Decision::Send(self.request(&Value::Null, true)),
            (Kind::Create { .. }, Some(live)) if all(live, Change::expected) => Decision::Done,
            (Kind::Patch { uid, .. }, Some(live)) if is(live, uid) && all(live, Change::expected) => Decision::Done,
            (Kind::Patch { uid, .. }, Some(live)) if is(live, uid) && all(live, |change| &change.before) => {
                Decision::Send(self.request(live, true))
            }
            _ if in_doubt => Decision::Doubt,
            _ => Decision::Replan,
        }
    }

    /// The request that makes the write. A pinned patch applies to this version of the object and to no other.
    pub(crate) fn request(&self, live: &Value, pinned: bool) -> Request {
        match &self.kind {
            Kind::Create { body } => Request::Create(body.clone()),
            Kind::Delete { uid } => Request::Delete { preconditions: json!({"uid": uid}) },
            Kind::Patch { .. } => self.patch(live, pinned),
        }
    }

    /// The patch that gives each touched path its after value.
    pub(super) fn patch(&self, live: &Value, pinned: bool) -> Request {
        let version = &live["metadata"]["resourceVersion"];
        let pin = pinned.then(|| json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version}));
        let mut object = live.clone();
        let sets = self.changes.iter().flat_map(|change| change::set(&mut object, &change.path, &change.after));
        Request::JsonPatch { operations: pin.into_iter().chain(sets).collect(), status: self.is_of_status() }
    }

    pub(crate) fn is_of_status(&self) -> bool {
        matches!(self.kind, Kind::Patch { status: true, .. })
    }

    pub(crate) fn is_done(&self, live: Option<&Value>) -> bool {
        self.decide(live, true) == Decision::Done
    }

    /// The object as the write leaves it.
    pub(crate) fn result(&self, live: Option<&Value>) -> Option<Value> {
        match &self.kind {
            Kind::Create { body } => Some(body.clone()),
            Kind::Delete { .. } => None,
            Kind::Patch { .. } => {
                let mut object = live?.clone();
                self.changes.iter().for_each(|change| drop(change::set(&mut object, &change.path, change.expected())));
                Some(object)
            }
        }
    }

    /// The object with the write taken back, as far as nobody has changed the same fields since.
    pub(crate) fn undone(&self, live: Option<&Value>) -> Option<Value> {
        let mut object = live?.clone();
        match &self.kind {
            Kind::Create { .. } if self.is_done(live) => return None,
            Kind::Patch { uid, .. } if object["metadata"]["uid"] == *uid => {
                self.changes.iter().for_each(|change| change.undo(&mut object))
            }
            _ => {}
        }
        Some(object)
    }

    pub(crate) fn verb(&self) -> Verb {
        match self.kind {
            Kind::Patch { .. } => Verb::Change,
            Kind::Create { .. } => Verb::Create,
            Kind::Delete { .. } => Verb::Delete,
        }
    }

    /// The paths that a patch touches.
    pub(crate) fn fields(&self) -> Vec<String> {
        self.changes.iter().filter(|_| self.verb() == Verb::Change).map(Change::field).collect()
    }

    /// Whether it holds a Secret's data or Helm values.
    pub(crate) fn is_confidential(&self) -> bool {
        self.target.resource == "secrets" || self.changes.iter().any(|change| may_hold_values(&change.path))
    }
}

/// The fields in which, by convention, custom resources keep Helm values.
pub(crate) const VALUES_FIELDS: [&str; 2] = ["values", "valuesContent"];
/// The keys of `metadata` that the API server keeps by itself.
pub(crate) const SERVER_METADATA: [&str; 5] =
    ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"];
/// kubectl's copy of a whole manifest.
pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn may_hold_values(path: &[String]) -> bool {
    match path {
        [spec] => spec == "spec",
        [spec, field, ..] if spec == "spec" => VALUES_FIELDS.contains(&field.as_str()),
        _ => path.last().is_some_and(|key| key == LAST_APPLIED),
    }
}
