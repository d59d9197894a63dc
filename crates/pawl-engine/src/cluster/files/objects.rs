//! The objects of all the files, and the check that the files agree on them.
//!
//! An object may stand twice if both say the same. No file is believed over another, whatever their names or order.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::{Result, bail};
use kube::core::Version;
use serde_json::Value;

use super::budget::Budget;
use super::shelf::{Found, Shelf};
use crate::cluster::{Selection, reference};

#[derive(Default)]
pub(super) struct Objects {
    pub(super) budget: Budget,
    /// By resource.
    shelves: BTreeMap<String, Shelf>,
    /// By resource and reference: the number of the origin in which each object was first seen.
    first_seen: HashMap<String, HashMap<Rc<str>, usize>>,
    origins: Vec<Origin>,
    /// The earlier origins that share an object with the newest, each with that object's resource.
    overlaps: BTreeSet<(usize, String)>,
}

/// One document of a file.
struct Origin {
    file: Rc<str>,
    /// By resource.
    members: BTreeMap<String, BTreeSet<Rc<str>>>,
    /// The resources of which it has every object, each with the namespace for which that holds.
    covers: BTreeMap<String, Option<String>>,
}

impl Objects {
    /// The objects that are added from now on come from another document, of this file.
    pub(super) fn begin(&mut self, file: &Rc<str>) {
        self.overlaps.clear();
        // Only the members of a list are ever asked for again.
        if let Some(last) = self.origins.last_mut().filter(|last| last.covers.is_empty()) {
            last.members = BTreeMap::new();
        }
        self.origins.push(Origin { file: file.clone(), members: BTreeMap::new(), covers: BTreeMap::new() });
    }

    pub(super) fn add(&mut self, resource: &str, object: &Value) -> Result<()> {
        let key: Rc<str> = reference(object).into();
        let text = object.to_string();
        self.budget.hold(&text)?;
        let newest = self.origins.len() - 1;
        let first = *self.first_seen.entry(resource.into()).or_default().entry(key.clone()).or_insert(newest);
        self.origins[newest].members.entry(resource.into()).or_default().insert(key.clone());
        if first != newest {
            self.overlaps.insert((first, resource.into()));
        }

        let shelf = self.shelves.entry(resource.into()).or_default();
        if let Some(known) = shelf.get(&key) {
            if let Some(field) = disagreement(&known, object) {
                bail!("{resource} {key} differs at `{field}` from its copy {}", self.place_of(first));
            }
            if rank(object) <= rank(&known) {
                return Ok(());
            }
        }
        shelf.put(key, object, &text);
        Ok(())
    }

    /// Notes that the newest document lists every object of a resource, in one namespace or in all.
    ///
    /// Two lists that share no object are taken for parts of one. Two that share some must have the same.
    pub(super) fn cover(&mut self, resource: &str, namespace: Option<&str>) -> Result<()> {
        let newest = self.origins.len() - 1;
        self.origins[newest].covers.insert(resource.into(), namespace.map(Into::into));
        for (earlier, _) in self.overlaps.iter().filter(|(_, shared)| shared == resource) {
            let [old, new] = [*earlier, newest].map(|number| &self.origins[number]);
            if let Some(key) = new.has_beyond(old, resource) {
                bail!("it lists {resource} {key}, which is missing from the list {}", self.place_of(*earlier));
            }
            if let Some(key) = old.has_beyond(new, resource) {
                bail!("its list lacks {resource} {key}, which is in the list {}", self.place_of(*earlier));
            }
        }
        Ok(())
    }

    fn place_of(&self, origin: usize) -> String {
        let file = &self.origins[origin].file;
        let is_this_one = self.origins.last().is_some_and(|newest| Rc::ptr_eq(&newest.file, file));
        if is_this_one { "earlier in this file".into() } else { format!("in {file}") }
    }

    /// For objects that cannot disagree, since they were kept by their references.
    pub(super) fn adopt(&mut self, resource: &str, object: &Value) {
        self.shelves.entry(resource.into()).or_default().put(reference(object).into(), object, &object.to_string());
    }

    /// Only for when all files have been read.
    pub(super) fn rename(&mut self, resource: &str, new_name: &str) {
        if let Some(shelf) = self.shelves.remove(resource) {
            self.shelves.insert(new_name.into(), shelf);
        }
    }

    pub(super) fn references(&self, resource: &str) -> Option<impl Iterator<Item = &str>> {
        self.shelves.get(resource).map(Shelf::references)
    }

    pub(super) fn withholds_from(&self, selection: &Selection) -> bool {
        self.shelves.get(&selection.resource).is_some_and(|shelf| shelf.withholds_from(selection))
    }

    pub(super) fn matching(&mut self, selection: &Selection) -> Result<Found, String> {
        self.shelves.get_mut(&selection.resource).unwrap_or(&mut Shelf::default()).matching(selection)
    }
}

impl Origin {
    /// An object of this list that `other` would have to have, and has not.
    fn has_beyond(&self, other: &Self, resource: &str) -> Option<&Rc<str>> {
        let prefix = other.covers.get(resource)?.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        let own = self.members.get(resource).filter(|_| self.covers.contains_key(resource))?;
        let mut in_its_scope = own.range(Rc::from(&*prefix)..).take_while(|key| key.starts_with(&prefix));
        in_its_scope.find(|key| !other.members[resource].contains(*key))
    }
}

/// The first field in which two copies of an object differ.
fn disagreement(left: &Value, right: &Value) -> Option<String> {
    let stored_as = |object: &Value| ["uid", "resourceVersion"].map(|field| object["metadata"][field].clone());
    if left["apiVersion"] != right["apiVersion"] {
        // One stored object has another shape in each version of its API.
        let is_one_object = stored_as(left) == stored_as(right) && left["metadata"]["resourceVersion"].is_string();
        return (!is_one_object).then(|| ".apiVersion".into());
    }
    difference(left, right, "")
}

/// It names no value, since that may be secret.
fn difference(left: &Value, right: &Value, path: &str) -> Option<String> {
    match (left, right) {
        // kubectl leaves these out unless it is asked.
        _ if left == right || path == ".metadata.managedFields" => None,
        (Value::Object(one), Value::Object(other)) => {
            let mut keys = one.keys().chain(other.keys());
            keys.find_map(|key| difference(&left[key], &right[key], &format!("{path}.{key}")))
        }
        _ => (!crate::cluster::same(left, right)).then(|| path.into()),
    }
}

/// Of two copies that agree, the one in the version that a server would prefer is kept, and then the fuller one.
fn rank(object: &Value) -> impl Ord + use<> {
    let version = object["apiVersion"].as_str().and_then(|it| it.rsplit('/').next()).unwrap_or_default();
    (Version::parse(version).priority(), object["metadata"]["managedFields"].is_array())
}
