//! Objects, and the questions to which they are the whole answer. Serialised, this is a snapshot.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::{Selection, Served, reference};

/// The form of a snapshot that this release writes and reads.
const FORMAT: u64 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Contents {
    pub(crate) server: String,
    pub(crate) taken_at: Option<Timestamp>,
    /// By resource. `None` for one that is known not to be served.
    pub(crate) kinds: BTreeMap<String, Option<Served>>,
    /// Every object that one of these selects is here.
    pub(crate) covered: BTreeSet<Selection>,
    /// By resource, and then by `NAMESPACE/NAME`. A cluster from files moves them to a form that takes less memory.
    #[serde(default)]
    pub(crate) objects: BTreeMap<String, BTreeMap<String, Value>>,
    /// Whether the caller was allowed something, by the attributes of the question.
    pub(crate) reviews: BTreeMap<String, bool>,
    /// What was learnt from the cluster's other servers, such as a kubelet, by the question.
    #[serde(default)]
    pub(crate) answers: BTreeMap<String, Value>,
}

impl Contents {
    pub(super) const KIND: &str = "PawlSnapshot";
    pub(super) const DAMAGED: &str = "this snapshot is damaged";

    pub(super) fn from_snapshot(snapshot: Value) -> anyhow::Result<Self> {
        ensure!(snapshot["format"].as_u64() <= Some(FORMAT), "this snapshot was written by a newer pawl");
        // serde's complaint would quote a value.
        let contents = serde_json::from_value::<Self>(snapshot).ok().filter(Self::holds_only_objects);
        contents.context(Self::DAMAGED)
    }

    fn holds_only_objects(&self) -> bool {
        self.objects.values().flat_map(BTreeMap::values).all(|object| object["metadata"]["name"].is_string())
    }

    pub(crate) fn into_snapshot(self) -> Value {
        let mut snapshot = json!(self);
        (snapshot["kind"], snapshot["format"]) = (Self::KIND.into(), FORMAT.into());
        snapshot
    }

    pub(crate) fn add(&mut self, resource: &str, object: Value) {
        self.learn_kind(resource, &object);
        self.objects.entry(resource.into()).or_default().insert(reference(&object), object);
    }

    pub(super) fn learn_kind(&mut self, resource: &str, object: &Value) {
        let text = |field: &str| object[field].as_str().unwrap_or_default().to_owned();
        let namespaced = object["metadata"]["namespace"].is_string();
        let served =
            Served { api_version: text("apiVersion"), kind: text("kind"), resource: resource.into(), namespaced };
        let known = self.kinds.entry(resource.into()).or_default();
        if known.as_ref().is_none_or(|known| known.kind.is_empty()) {
            *known = Some(served);
        }
    }

    pub(super) fn has_namespaces(&self, resource: &str) -> bool {
        self.kinds.get(resource).and_then(Option::as_ref).is_some_and(|served| served.namespaced)
    }

    /// Whether this selection is covered, or one that leaves out some of its conditions.
    pub(super) fn covers(&self, asked: &Selection) -> bool {
        (0..16).any(|kept: u8| {
            let keep = |bit: u8, condition: &Option<String>| condition.clone().filter(|_| kept & bit != 0);
            self.covered.contains(&Selection {
                resource: asked.resource.clone(),
                namespace: keep(1, &asked.namespace),
                name: keep(2, &asked.name),
                labels: keep(4, &asked.labels),
                fields: keep(8, &asked.fields),
            })
        })
    }
}
