//! A cluster that is read from files: a snapshot, a support bundle, ordinary YAML, or the objects of a test.
//!
//! What the files do not cover is unknown. It is never taken for absent.

mod archive;
mod budget;
mod bundle;
mod contents;
mod lists;
mod objects;
mod plain;
pub(super) mod selector;
pub(super) mod shelf;
mod store;

use std::cell::{Ref, RefCell};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde_json::{Map, Value};

use self::archive::Archive;
use self::bundle::Bundle;
pub(crate) use self::contents::Contents;
pub(crate) use self::plain::resource_of;
use self::shelf::Found;
use self::store::Store;
use super::{ApiError, Selection, Served, split};

const NOT_WITH_OTHERS: &str = "a snapshot or a bundle cannot go with other files";

pub struct ClusterFiles {
    store: RefCell<Store>,
    /// Its files are read into `store` as they are asked for.
    bundle: Option<RefCell<Bundle>>,
    /// Only a test has them.
    pub(crate) stand_ins: Option<StandIns>,
}

/// What a test gives in place of what is not in a cluster.
pub(crate) struct StandIns {
    /// The values of sources, by their variables.
    pub(crate) sources: Map<String, Value>,
    /// The content of `Chart.yaml`, by the chart's reference.
    pub(crate) charts: Map<String, Value>,
}

impl ClusterFiles {
    /// Opens one snapshot, one support bundle, or any number of files and folders of YAML.
    pub fn open(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let mut files = Self::of(Contents::default(), None);
        for path in paths {
            files.read(path, paths.len() == 1).with_context(|| path.display().to_string())?;
        }
        if files.bundle.is_none() {
            plain::follow_definitions(files.store.get_mut());
        }
        Ok(files)
    }

    fn read(&mut self, path: &Path, is_alone: bool) -> anyhow::Result<()> {
        let store = self.store.get_mut();
        let mut archive = Archive::open(path)?;
        if let Some(root) = Bundle::root_in(&archive) {
            ensure!(is_alone, NOT_WITH_OTHERS);
            self.bundle = Some(Bundle::open(archive, root, store)?.into());
            return Ok(());
        }
        if archive.is_one_file() {
            let text = archive.read("", &mut store.objects.budget)?;
            let documents = store.add_file(&path.display().to_string(), &text, is_alone)?;
            ensure!(documents > 0, "it is empty");
            return Ok(());
        }
        let names = archive.manifests();
        ensure!(!names.is_empty(), "it is no support bundle, and holds no .yaml, .yml or .json file");
        for name in names {
            let text = archive.read(&name, &mut store.objects.budget);
            text.and_then(|text| store.add_file(&path.join(&name).display().to_string(), &text, false))
                .context(name)?;
        }
        Ok(())
    }

    /// With stand-ins, the contents are the whole cluster: what they lack does not exist.
    pub(crate) fn of(contents: Contents, stand_ins: Option<StandIns>) -> Self {
        Self { store: Store::of(contents).into(), bundle: None, stand_ins }
    }

    fn contents(&self) -> Ref<'_, Contents> {
        Ref::map(self.store.borrow(), |store| &store.contents)
    }

    /// When the cluster was as the files show it, if they say.
    pub fn taken_at(&self) -> Option<Timestamp> {
        self.contents().taken_at
    }

    /// The bytes of memory that are left for the lists that expressions read.
    pub(crate) fn room_for_lists(&self) -> usize {
        self.store.borrow().objects.budget.room_for_lists()
    }

    pub(super) fn server(&self) -> String {
        self.contents().server.clone()
    }

    fn is_whole_cluster(&self) -> bool {
        self.stand_ins.is_some()
    }

    /// Reads from a bundle what it has of a selection.
    fn load(&self, selection: &Selection) -> Result<(), ApiError> {
        let Some(bundle) = &self.bundle else { return Ok(()) };
        bundle.borrow_mut().load(selection, &mut self.store.borrow_mut()).map_err(ApiError::damaged)
    }

    pub(super) fn served(&self, resource: &str) -> Result<Option<Served>, ApiError> {
        if !self.contents().kinds.contains_key(resource) {
            self.load(&Selection::all(resource, None))?;
        }
        match self.contents().kinds.get(resource) {
            Some(served) => Ok(served.clone()),
            None if self.is_whole_cluster() => Ok(Some(assumed(resource, "v1", ""))),
            None => Err(ApiError::unknown(format!("the files hold no {resource}"))),
        }
    }

    pub(super) fn served_kind(
        &self,
        group: &str,
        version: Option<&str>,
        kind: &str,
    ) -> Result<Option<Served>, ApiError> {
        let is_it = |served: &&Served| served.kind == kind && split(&served.resource).1 == group;
        if let Some(served) = self.contents().kinds.values().flatten().find(is_it) {
            return Ok(Some(served.clone()));
        }
        let resource = resource_of(group, kind);
        let has_no_object = |served: &Served| served.kind.is_empty();
        let with_kind = |served: Served| Served {
            namespaced: served.namespaced,
            ..assumed(&resource, version.unwrap_or("v1"), kind)
        };
        Ok(self.served(&resource)?.map(|served| if has_no_object(&served) { with_kind(served) } else { served }))
    }

    /// `None` means that the kind is not served.
    pub(super) fn list(&self, selection: &Selection) -> Result<Option<Found>, ApiError> {
        self.load(selection)?;
        let Store { contents, objects } = &mut *self.store.borrow_mut();
        let selection = match contents.kinds.get(&selection.resource) {
            Some(None) => return Ok(None),
            Some(Some(served)) if !served.namespaced => &Selection { namespace: None, ..selection.clone() },
            _ => selection,
        };
        let found =
            objects.matching(selection).map_err(|why| ApiError::answered(400, why.as_bytes(), Duration::ZERO))?;
        let is_the_named_one = selection.name.is_some() && !found.is_empty();
        let is_covered = is_the_named_one || self.is_whole_cluster() || contents.covers(selection);
        if is_covered && !objects.withholds_from(selection) {
            return Ok(Some(found));
        }
        let place = if selection.namespace.is_none() && contents.has_namespaces(&selection.resource) {
            " in every namespace"
        } else {
            ""
        };
        Err(ApiError::unknown(format!("the files do not cover {selection}{place}")))
    }

    pub(super) fn may(&self, attributes: &Value) -> Result<bool, ApiError> {
        let answer = self.contents().reviews.get(&attributes.to_string()).copied();
        let answer = answer.or(self.is_whole_cluster().then_some(true));
        answer.ok_or_else(|| ApiError::unknown("the files do not say what the caller may do"))
    }

    /// In a test, no other server answers.
    pub(super) fn answer(&self, question: &str) -> Option<Value> {
        self.contents().answers.get(question).cloned().or(self.is_whole_cluster().then_some(Value::Null))
    }
}

/// A resource of which there is no object to tell more.
fn assumed(resource: &str, version: &str, kind: &str) -> Served {
    let api_version = format!("{}/{version}", split(resource).1).trim_start_matches('/').into();
    Served { api_version, kind: kind.into(), resource: resource.into(), namespaced: true }
}
