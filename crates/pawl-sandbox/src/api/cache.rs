//! The stand-ins' view of the cluster, fed by watches and by the replies to their own writes.
//!
//! Since a stand-in always sees what it has just written, it never does a thing twice by mistake, and the counts
//! of effects can be trusted.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use http::Method;
use serde_json::Value;
use tokio::sync::watch;

use super::Api;
use super::kinds::Kind;
use crate::object::Object;

/// The part of a kind that is cached.
#[derive(Clone, Copy)]
pub(crate) enum Scope {
    All,
    Labelled(&'static str),
    Named(&'static str),
}

impl Scope {
    fn query(self) -> String {
        match self {
            Self::All => String::new(),
            Self::Labelled(label) => format!("labelSelector={label}"),
            Self::Named(name) => format!("fieldSelector=metadata.name={name}"),
        }
    }

    fn admits(self, object: &Value) -> bool {
        match self {
            Self::All => true,
            Self::Labelled(label) => !object.label(label).is_empty(),
            Self::Named(name) => object.name() == name,
        }
    }
}

struct Shelf {
    scope: Scope,
    objects: BTreeMap<String, Arc<Value>>,
    deleted_uids: HashSet<String>,
    listed_at: u64,
    changes: u64,
}

#[derive(Default)]
pub(crate) struct Cache {
    shelves: Mutex<HashMap<(&'static str, &'static str), Shelf>>,
    pub(crate) changed: watch::Sender<()>,
}

fn version(object: &Value) -> u64 {
    object.text("/metadata/resourceVersion").parse().unwrap_or_default()
}

impl Shelf {
    fn store(&mut self, object: &Value) {
        let key = object.key();
        let known = self.objects.get(&key).map_or(0, |known| version(known));
        if version(object) > known && self.scope.admits(object) && !self.deleted_uids.contains(object.uid()) {
            self.objects.insert(key, Arc::new(object.clone()));
            self.changes += 1;
        }
    }

    fn bury(&mut self, key: &str, uid: &str) {
        self.deleted_uids.insert(uid.to_owned());
        if self.objects.get(key).is_some_and(|known| known.uid() == uid) {
            self.objects.remove(key);
            self.changes += 1;
        }
    }
}

impl Cache {
    pub(crate) fn track(&self, kind: Kind, scope: Scope) {
        let shelf = Shelf { scope, objects: BTreeMap::new(), deleted_uids: HashSet::new(), listed_at: 0, changes: 0 };
        self.shelves.lock().unwrap().insert((kind.group, kind.plural), shelf);
    }

    fn with<T: Default>(&self, kind: Kind, visit: impl FnOnce(&mut Shelf) -> T) -> T {
        let mut shelves = self.shelves.lock().unwrap();
        let Some(shelf) = shelves.get_mut(&(kind.group, kind.plural)) else { return T::default() };
        let before = shelf.changes;
        let result = visit(shelf);
        if shelf.changes != before {
            self.changed.send_replace(());
        }
        result
    }

    pub(crate) fn get(&self, kind: Kind, key: &str) -> Option<Arc<Value>> {
        self.with(kind, |shelf| shelf.objects.get(key).cloned())
    }

    pub(crate) fn all(&self, kind: Kind) -> Vec<Arc<Value>> {
        self.with(kind, |shelf| shelf.objects.values().cloned().collect())
    }

    /// A number that rises whenever an object of one of the kinds changes.
    pub(crate) fn changes(&self, kinds: &[Kind]) -> u64 {
        kinds.iter().map(|kind| self.with(*kind, |shelf| shelf.changes)).sum()
    }

    /// Wakes the stand-ins that watch a kind.
    pub(crate) fn touch(&self, kind: Kind) {
        self.with(kind, |shelf| shelf.changes += 1);
    }

    pub(super) fn store(&self, kind: Kind, object: &Value) {
        self.with(kind, |shelf| {
            if version(object) > shelf.listed_at {
                shelf.store(object);
            }
        });
    }

    pub(super) fn bury(&self, kind: Kind, key: &str, uid: &str) {
        self.with(kind, |shelf| shelf.bury(key, uid));
    }
}

impl Api {
    /// Brings the cache of one kind up to date, and gives the version to watch from.
    pub(crate) async fn relist(&self, kind: Kind, scope: Scope) -> Result<u64> {
        let list = self.read(&format!("{}?{}", kind.collection(""), scope.query())).await?;
        let listed_at = version(&list);
        self.cache.with(kind, |shelf| {
            let present: HashSet<_> = list.items("/items").iter().map(Object::uid).collect();
            let is_gone = |known: &&Arc<Value>| version(known) <= listed_at && !present.contains(known.uid());
            let gone: Vec<_> = shelf.objects.values().filter(is_gone).cloned().collect();
            gone.iter().for_each(|object| shelf.bury(&object.key(), object.uid()));
            list.items("/items").iter().for_each(|object| shelf.store(object));
            shelf.listed_at = shelf.listed_at.max(listed_at);
        });
        Ok(listed_at)
    }

    /// Lists, then feeds the cache until the watch ends.
    pub(crate) async fn follow(&self, kind: Kind, scope: Scope) -> Result<()> {
        let from = self.relist(kind, scope).await?;
        let path = format!("{}?watch=true&resourceVersion={from}&{}", kind.collection(""), scope.query());
        let mut response = self.request(Method::GET, &path).send().await?.error_for_status()?;
        let mut buffer = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            buffer.extend_from_slice(&chunk);
            let Some(end) = buffer.iter().rposition(|byte| *byte == b'\n') else { continue };
            for event in serde_json::Deserializer::from_slice(&buffer[..end]).into_iter::<Value>() {
                let event = event?;
                let object = &event["object"];
                match event.text("/type") {
                    "ADDED" | "MODIFIED" => self.cache.store(kind, object),
                    "DELETED" => self.cache.bury(kind, &object.key(), object.uid()),
                    _ => bail!("the watch of {} ended: {object}", kind.resource()),
                }
            }
            buffer.drain(..=end);
        }
        Ok(())
    }
}
