//! A write to one object that was computed once, and the pure reasoning about it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::change::{self, Change, Slot};
use crate::cluster::{Address, FIELD_MANAGER, Request};
use crate::event::Verb;
use crate::secret::{LAST_APPLIED, VALUES_FIELDS};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ObjectIntent {
    pub(crate) target: Address,
    pub(crate) kind: Kind,
    /// For a create, the fields by which the object is recognised as this one.
    pub(crate) changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Kind {
    Patch {
        uid: Value,
        status: bool,
    },
    Create {
        body: Value,
        /// Known once the object exists.
        #[serde(default, skip_serializing_if = "Value::is_null")]
        uid: Value,
        /// For a Job or a pod: a `resourceVersion` at which it did not exist yet.
        #[serde(default, rename = "absentAt", skip_serializing_if = "Option::is_none")]
        absent_at: Option<String>,
    },
    Delete {
        uid: Value,
    },
}

/// How an object stands to an intent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Standing {
    After,
    Before,
    /// Someone else has created it, so the create certainly has not landed.
    Foreign,
    Neither,
}

fn uid_of(object: &Value) -> &Value {
    &object["metadata"]["uid"]
}

fn is_leaving(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// The API server records who has set an object's fields. An object with no fields of its own has no such record.
fn may_be_ours(object: &Value) -> bool {
    let managers = object["metadata"]["managedFields"].as_array();
    managers.is_none_or(|managers| managers.iter().any(|entry| entry["manager"] == FIELD_MANAGER))
}

impl ObjectIntent {
    /// The write that turns `live` into `wanted`, where `None` is an absent object. `None` if they are the same.
    pub(crate) fn between(target: &Address, live: Option<&Value>, wanted: Option<Value>, status: bool) -> Option<Self> {
        let (kind, changes) = match (live, wanted) {
            (None, None) => return None,
            (Some(live), None) if is_leaving(live) => return None,
            (Some(live), None) => (Kind::Delete { uid: uid_of(live).clone() }, Vec::new()),
            (None, Some(body)) => (
                Kind::Create { body: body.clone(), uid: Value::Null, absent_at: None },
                change::between(&json!({}), &body),
            ),
            (Some(live), Some(wanted)) => {
                let changes = Some(change::between(live, &wanted)).filter(|changes| !changes.is_empty())?;
                (Kind::Patch { uid: uid_of(live).clone(), status }, changes)
            }
        };
        Some(Self { target: target.clone(), kind, changes })
    }

    /// Notes what the server makes of the write when it is sent to `live`. `None` if that changes nothing.
    pub(crate) fn stored_as(mut self, live: Option<&Value>, stored: &Value) -> Option<Self> {
        self.changes.retain(|change| !change.derived);
        self.note_stored_values(stored);
        match (&self.kind, live) {
            (Kind::Patch { .. }, Some(live)) => {
                if self.changes.iter().any(Change::is_write_only) {
                    let is_derived =
                        |new: &Change| new.path[0] != "metadata" && !self.changes.iter().any(|own| own.overlaps(new));
                    let derived: Vec<_> = change::between(live, stored).into_iter().filter(is_derived).collect();
                    self.changes.extend(derived.into_iter().map(|change| Change { derived: true, ..change }));
                }
                self.changes.iter().any(Change::moves).then_some(self)
            }
            // A field that the server drops, such as `status`, may be set by a controller later.
            _ => Some(Self { changes: self.changes.iter().filter(|change| change.moves()).cloned().collect(), ..self }),
        }
    }

    pub(super) fn note_stored_values(&mut self, stored: &Value) {
        for change in self.changes.iter_mut().filter(|change| !change.derived) {
            change.stored = Some(Slot::at(stored, &change.path)).filter(|slot| !slot.is(&change.after));
        }
    }

    /// Ties a create to the object that it has made.
    pub(super) fn made(mut self, object: Option<&Value>) -> Self {
        if let (Kind::Create { uid, .. }, Some(object)) = (&mut self.kind, object) {
            *uid = uid_of(object).clone();
        }
        self
    }

    pub(crate) fn standing(&self, live: Option<&Value>) -> Standing {
        let all = |live, slot: fn(&Change) -> &Slot| self.changes.iter().all(|c| Slot::at(live, &c.path).is(slot(c)));
        match (&self.kind, live) {
            (Kind::Delete { uid }, Some(live)) if uid_of(live) == uid && !is_leaving(live) => Standing::Before,
            (Kind::Delete { .. }, _) => Standing::After,
            (Kind::Create { .. }, None) => Standing::Before,
            (Kind::Create { .. }, Some(live)) if !may_be_ours(live) => Standing::Foreign,
            (Kind::Create { .. }, Some(live)) if all(live, Change::expected) => Standing::After,
            (Kind::Patch { uid, .. }, Some(live)) if uid_of(live) != uid => Standing::Neither,
            (Kind::Patch { .. }, Some(live)) if all(live, Change::expected) => Standing::After,
            (Kind::Patch { .. }, Some(live)) if all(live, |change| &change.before) => Standing::Before,
            _ => Standing::Neither,
        }
    }

    /// The request that makes the write. A pinned patch applies to this version of the object and to no other.
    pub(crate) fn request(&self, live: Option<&Value>, pinned: bool) -> Request {
        match &self.kind {
            Kind::Create { body, .. } => Request::Create(body.clone()),
            Kind::Delete { uid } => Request::Delete { preconditions: json!({"uid": uid}) },
            Kind::Patch { .. } => self.patch(live.unwrap_or(&Value::Null), pinned),
        }
    }

    /// The patch that gives each touched path its after value.
    pub(super) fn patch(&self, live: &Value, pinned: bool) -> Request {
        let version = &live["metadata"]["resourceVersion"];
        let pin = pinned.then(|| json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version}));
        let (mut object, sent) = (live.clone(), self.changes.iter().filter(|change| !change.derived));
        let sets = sent.flat_map(|change| change::set(&mut object, &change.path, &change.after));
        Request::JsonPatch { operations: pin.into_iter().chain(sets).collect(), status: self.is_of_status() }
    }

    pub(crate) fn is_of_status(&self) -> bool {
        matches!(self.kind, Kind::Patch { status: true, .. })
    }

    /// The object as the write leaves it.
    pub(crate) fn result(&self, live: Option<&Value>) -> Option<Value> {
        match &self.kind {
            Kind::Create { body, .. } => Some(body.clone()),
            Kind::Delete { .. } => None,
            Kind::Patch { .. } => Some(self.with(live?.clone(), Change::expected)),
        }
    }

    /// The touched paths alone, before and after. It needs no object, so it is the same whoever finds the write made.
    pub(super) fn sides(&self) -> [Option<Value>; 2] {
        match &self.kind {
            Kind::Patch { .. } => {
                [Some(self.with(json!({}), |change| &change.before)), Some(self.with(json!({}), Change::expected))]
            }
            _ => [None, self.result(None)],
        }
    }

    fn with(&self, mut object: Value, slot: fn(&Change) -> &Slot) -> Value {
        self.changes.iter().for_each(|change| drop(change::set(&mut object, &change.path, slot(change))));
        object
    }

    /// The object with the write taken back, as far as nobody has changed the same fields since. An object that has
    /// only the same name stays as it is.
    pub(crate) fn undone(&self, live: Option<&Value>) -> Option<Value> {
        let mut object = live?.clone();
        match &self.kind {
            Kind::Create { uid, .. }
                if (uid.is_null() || uid == uid_of(&object)) && self.standing(live) == Standing::After =>
            {
                return None;
            }
            Kind::Patch { uid, .. } if uid == uid_of(&object) => {
                self.changes.iter().for_each(|change| change.undo(&mut object))
            }
            _ => {}
        }
        Some(object)
    }

    /// What [`Self::undone`] leaves, because it is no longer as the write found it or left it.
    pub(crate) fn left_by_undo(&self, live: Option<&Value>) -> Vec<String> {
        let Some(object) = live else { return Vec::new() };
        let is_third = |change: &&Change| {
            let now = Slot::at(object, &change.path);
            !now.is(change.expected()) && !now.is(&change.before)
        };
        match &self.kind {
            Kind::Create { .. } if self.undone(live).is_some() => vec!["the object".into()],
            Kind::Patch { uid, .. } if uid != uid_of(object) => vec!["the object".into()],
            Kind::Patch { .. } => self.changes.iter().filter(is_third).map(Change::field).collect(),
            _ => Vec::new(),
        }
    }

    /// This write less what a later one has changed again. `None` if the later one leaves all of it.
    pub(crate) fn without(mut self, later: &Self) -> Option<Self> {
        let count = self.changes.len();
        self.changes.retain(|old| later.verb() != Verb::Delete && later.changes.iter().all(|new| new.path != old.path));
        (self.changes.len() < count).then_some(self)
    }

    pub(crate) fn verb(&self) -> Verb {
        match self.kind {
            Kind::Patch { .. } => Verb::Change,
            Kind::Create { .. } => Verb::Create,
            Kind::Delete { .. } => Verb::Delete,
        }
    }

    /// The paths that a patch changes.
    pub(crate) fn fields(&self) -> Vec<String> {
        self.changes.iter().filter(|change| self.verb() == Verb::Change && change.moves()).map(Change::field).collect()
    }

    /// A short digest of each path that it sets, which gives no name away.
    pub(crate) fn path_digests(&self) -> Vec<String> {
        self.changes.iter().map(|change| hex::encode(&Sha256::digest(json!(change.path).to_string())[..4])).collect()
    }

    /// Whether it holds a Secret's data or Helm values.
    pub(super) fn holds_secrets(&self) -> bool {
        self.target.resource == "secrets" || self.changes.iter().any(|change| may_hold_values(&change.path))
    }
}

fn may_hold_values(path: &[String]) -> bool {
    match path {
        [spec] => spec == "spec",
        [spec, inner @ ..] if spec == "spec" => inner.iter().any(|key| VALUES_FIELDS.contains(&key.as_str())),
        _ => path.last().is_some_and(|key| key == LAST_APPLIED),
    }
}
