//! A support bundle of Harvester or Rancher, as rancher/support-bundle-kit writes it.
//!
//! It has a list for each resource, in `yamls/cluster/[GROUP/]VERSION/PLURAL.yaml` or under
//! `yamls/namespaced/NAMESPACE/`. Only some namespaces are collected. Newer collectors write no file for an empty list,
//! and any resource can be excluded, so a resource that has no file at all is unknown.
//!
//! A resource that is served in several versions is collected in each, at different moments. Only one is read.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
use kube::core::Version;
use pawl_phases::yaml;
use serde_json::Value;

use super::archive::Archive;
use super::lists::{self, Document};
use super::{Contents, Store, assumed};
use crate::cluster::{Selection, Served, split};

/// The collector leaves out most of these, and empties the rest.
const NEVER_WHOLE: &str = "secrets";
/// It leaves out the ones of these that hold credentials.
const FILTERED: &str = "settings.harvesterhci.io";

pub(super) struct Bundle {
    archive: Archive,
    /// The lists, by resource.
    lists: BTreeMap<String, Vec<List>>,
    namespaces: BTreeSet<String>,
    /// What the collector failed to get, by the paths of its requests.
    errors: String,
    /// The resources and namespaces that have been loaded.
    asked: BTreeSet<Selection>,
}

struct List {
    file: String,
    namespace: Option<String>,
    version: String,
    is_loaded: bool,
}

impl Bundle {
    /// The path under which the archive has a bundle, if it has one.
    pub(super) fn root_in(archive: &Archive) -> Option<String> {
        let roots = archive.names.iter().filter_map(|name| Some(name.split_once("yamls/cluster/")?.0));
        roots.filter(|root| root.is_empty() || root.ends_with('/')).min_by_key(|root| root.len()).map(Into::into)
    }

    pub(super) fn open(mut archive: Archive, root: String, store: &mut Store) -> anyhow::Result<Self> {
        let (mut lists, mut namespaces) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        for (resource, list) in archive.names.iter().filter_map(|name| List::at(name, &root)) {
            if resource != NEVER_WHOLE {
                namespaces.extend(list.namespace.clone());
                lists.entry(resource).or_default().push(list);
            }
        }
        for lists in lists.values_mut() {
            lists
                .sort_by_cached_key(|list| (list.namespace.clone(), Reverse(Version::parse(&list.version).priority())));
            lists.dedup_by(|older, preferred| older.namespace == preferred.namespace);
        }
        let mut optional = |name: &str| match format!("{root}{name}") {
            path if archive.names.contains(&path) => archive.read(&path, &mut store.objects.budget).context(path),
            _ => Ok(String::new()),
        };
        let (errors, metadata) = (optional("bundleGenerationError.log")?, optional("metadata.yaml")?);
        let metadata = yaml::verbatim(&metadata).context("metadata.yaml")?;
        store.contents.taken_at = metadata["bundlecreatedat"].as_str().and_then(|time| time.parse().ok());
        Ok(Self { archive, lists, namespaces, errors, asked: BTreeSet::new() })
    }

    /// Reads the lists that a selection touches, and notes what they cover.
    pub(super) fn load(&mut self, selection: &Selection, store: &mut Store) -> anyhow::Result<()> {
        if !self.asked.contains(&Selection::all(&selection.resource, selection.namespace.as_deref())) {
            self.load_anew(selection, store)?;
            self.asked.insert(Selection::all(&selection.resource, selection.namespace.as_deref()));
        }
        Ok(())
    }

    fn load_anew(&mut self, selection: &Selection, store: &mut Store) -> anyhow::Result<()> {
        let resource = &selection.resource;
        let Some(lists) = self.lists.get_mut(resource) else { return Ok(()) };
        let namespaced = lists[0].namespace.is_some();
        let served = Served { namespaced, ..assumed(resource, &lists[0].version, "") };
        store.contents.kinds.entry(resource.clone()).or_insert(Some(served));
        let is_asked =
            |namespace: Option<&String>| namespace.zip(selection.namespace.as_ref()).is_none_or(|(a, b)| a == b);
        for list in lists.iter_mut().filter(|list| !list.is_loaded && is_asked(list.namespace.as_ref())) {
            store.objects.begin(&list.file.as_str().into());
            let text = self.archive.read(&list.file, &mut store.objects.budget);
            text.and_then(|text| add_list(&text, resource, store)).with_context(|| list.file.clone())?;
            list.is_loaded = true;
        }
        if resource == FILTERED {
            return Ok(());
        }
        let is_collected = |name: &&String| is_asked(Some(name)) && !self.has_failed(resource, name);
        let collected: Vec<&String> = self.namespaces.iter().filter(is_collected).collect();
        for namespace in collected.iter().filter(|_| namespaced) {
            store.contents.covered.insert(Selection::all(resource, Some(namespace)));
        }
        let collected: BTreeSet<String> = collected.into_iter().cloned().collect();
        if !namespaced || (selection.namespace.is_none() && self.are_all_namespaces(&collected, store)?) {
            store.contents.covered.insert(Selection::all(resource, None));
        }
        Ok(())
    }

    /// Whether the collector has logged an error about this list.
    fn has_failed(&self, resource: &str, namespace: &str) -> bool {
        let (plural, group) = split(resource);
        let names_it = |line: &str| line.contains(&format!("/{namespace}/")) && line.contains(&format!("/{plural}"));
        self.errors.lines().any(|line| line.contains(group) && names_it(line))
    }

    fn are_all_namespaces(&mut self, collected: &BTreeSet<String>, store: &mut Store) -> anyhow::Result<bool> {
        // A list of namespaces that is itself under a namespace would lead back here.
        if self.lists.get("namespaces").is_some_and(|lists| lists[0].namespace.is_none()) {
            self.load(&Selection::all("namespaces", None), store)?;
        }
        Ok(store.objects.references("namespaces").is_some_and(|mut all| all.all(|name| collected.contains(name))))
    }
}

impl List {
    /// The list that a file of the bundle is, with its resource.
    fn at(file: &str, root: &str) -> Option<(String, Self)> {
        let parts: Vec<_> =
            file.strip_prefix(root)?.strip_prefix("yamls/")?.strip_suffix(".yaml")?.split('/').collect();
        let (namespace, rest) = match &parts[..] {
            ["cluster", rest @ ..] => (None, rest),
            ["namespaced", namespace, rest @ ..] => (Some(namespace.to_string()), rest),
            _ => return None,
        };
        let (resource, version) = match rest {
            [version, plural] => (plural.to_string(), version),
            [group, version, plural] => (format!("{plural}.{group}"), version),
            _ => return None,
        };
        Some((resource, Self { file: file.into(), namespace, version: version.to_string(), is_loaded: false }))
    }
}

fn add_list(text: &str, resource: &str, store: &mut Store) -> anyhow::Result<()> {
    const NO_LIST: &str = "it is cut short, or is not a list";
    let documents = lists::each_document(text, |Document { head, items, .. }| {
        // `kind` follows the items, so a file that was cut short has none.
        ensure!(head["kind"] == "List", NO_LIST);
        for item in items.unwrap_or_default() {
            let mut object = item.parse()?;
            restore(&mut object, true);
            Contents::resource_of(&object)?;
            store.add(resource, &object)?;
        }
        Ok(())
    });
    ensure!(documents? > 0, NO_LIST);
    Ok(())
}

/// Takes back what the collector does to `""` and `null`: it writes both as the string `"null"`. That is read as `""`
/// where only a text can stand, and else as null, which an expression cannot tell from a field that is absent.
fn restore(value: &mut Value, is_text: bool) {
    match value {
        Value::String(text) if text == "null" => *value = if is_text { "".into() } else { Value::Null },
        // The collector takes a closing quote after an escaped one for an empty string too.
        Value::String(text) if text.ends_with("\"null") => text.truncate(text.len() - "null".len()),
        Value::Array(items) => items.iter_mut().for_each(|item| restore(item, true)),
        Value::Object(entries) => {
            for (key, entry) in entries {
                match entry.as_object_mut().filter(|_| ["labels", "annotations", "data"].contains(&key.as_str())) {
                    Some(texts) => texts.values_mut().for_each(|text| restore(text, true)),
                    None => restore(entry, !key.bytes().all(|byte| byte.is_ascii_alphabetic())),
                }
            }
        }
        _ => {}
    }
}
