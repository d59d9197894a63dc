//! Ordinary YAML, as `kubectl get -o yaml` writes it, and what it can be taken to cover.
//!
//! An object by itself covers only itself. A list covers each of its kinds in the one namespace that it has it in.
//! kubectl lists either one namespace or all, so a list with objects of several namespaces covers them all.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;

use super::lists::{Document, Item};
use super::{Contents, Store};
use crate::cluster::{Selection, Served};

/// The resource that a kind has, by Kubernetes' convention for plurals.
pub(crate) fn resource_of(group: &str, kind: &str) -> String {
    let plural = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "", kind)).plural;
    format!("{plural}.{group}").trim_end_matches('.').into()
}

fn resource_in(document: &Value, kind: &str) -> anyhow::Result<String> {
    let api_version = document["apiVersion"].as_str().context("a document has no `apiVersion`")?;
    Ok(resource_of(api_version.rsplit_once('/').unwrap_or_default().0, kind))
}

impl Contents {
    /// The resource of an object that is complete enough to be served.
    pub(crate) fn resource_of(object: &Value) -> anyhow::Result<String> {
        let kind = object["kind"].as_str().context("a document has no `kind`")?;
        ensure!(object["metadata"]["name"].is_string(), "a {kind} has no `metadata.name`");
        resource_in(object, kind)
    }
}

pub(super) fn add(store: &mut Store, Document { head, items, .. }: Document) -> anyhow::Result<()> {
    match (head["kind"].as_str().and_then(|kind| kind.strip_suffix("List")), items) {
        (Some(kind), Some(items)) => add_list(store, &head, kind, items),
        _ => store.add(&Contents::resource_of(&head)?, &head),
    }
}

/// `kind` is empty unless the list is as the API server gives it, where the items have none of their own.
fn add_list(store: &mut Store, list: &Value, kind: &str, items: Vec<Item>) -> anyhow::Result<()> {
    let (mut resources, mut namespaces) = (BTreeSet::new(), BTreeSet::new());
    if !kind.is_empty() {
        resources.insert(resource_in(list, kind)?);
    }
    for item in items {
        let mut object = item.parse()?;
        if let Some(fields) = object.as_object_mut().filter(|_| !kind.is_empty()) {
            fields.extend([("apiVersion".into(), list["apiVersion"].clone()), ("kind".into(), kind.into())]);
        }
        let resource = Contents::resource_of(&object)?;
        namespaces.extend(object["metadata"]["namespace"].as_str().map(String::from));
        store.add(&resource, &object)?;
        resources.insert(resource);
    }
    let only_namespace = namespaces.first().filter(|_| namespaces.len() == 1);
    let is_one_page = list["metadata"]["continue"].as_str().is_some_and(|token| !token.is_empty());
    for resource in resources.iter().filter(|_| !is_one_page) {
        let namespace = only_namespace.filter(|_| store.contents.has_namespaces(resource)).map(String::as_str);
        store.objects.cover(resource, namespace)?;
        store.contents.covered.insert(Selection::all(resource, namespace));
    }
    Ok(())
}

/// Gives a resource whose plural is irregular the name that its CustomResourceDefinition has, if the files hold that.
pub(super) fn follow_definitions(Store { contents, objects }: &mut Store) {
    let definitions = objects.matching(&Selection::all("customresourcedefinitions.apiextensions.k8s.io", None));
    for definition in definitions.into_iter().flatten() {
        let text = |pointer: &str| definition.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let guessed = resource_of(text("/spec/group"), text("/spec/names/kind"));
        let real = text("/metadata/name");
        if contents.kinds.contains_key(real) {
            continue;
        }
        let Some(served) = contents.kinds.remove(&guessed) else { continue };
        contents.kinds.insert(real.into(), served.map(|served| Served { resource: real.into(), ..served }));
        let covered: Vec<_> = contents.covered.extract_if(.., |selection| selection.resource == guessed).collect();
        contents.covered.extend(covered.into_iter().map(|selection| Selection { resource: real.into(), ..selection }));
        objects.rename(&guessed, real);
    }
}
