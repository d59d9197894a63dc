//! A cluster that is read from files: a snapshot, a support bundle, ordinary YAML, or the objects of a test.
//!
//! What the files do not cover is unknown. It is never taken for absent.

mod archive;
mod bundle;
mod contents;
mod lists;
mod plain;
mod selector;

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use serde_json::{Map, Value};

use self::archive::Archive;
use self::bundle::Bundle;
pub(crate) use self::contents::Contents;
pub(crate) use self::plain::resource_of;
use super::{ApiError, Selection, Served, split};

/// In bytes: the files of ordinary YAML together, or all that is read of a bundle.
const MOST_BYTES: u64 = 512 << 20;

pub struct ClusterFiles {
    contents: RefCell<Contents>,
    /// Its files are read into `contents` as they are asked for.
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
        let (mut contents, mut bytes_left) = (Contents::default(), MOST_BYTES);
        for path in paths {
            let whole = Self::read(path, &mut contents, &mut bytes_left);
            if let Some(whole) = whole.with_context(|| path.display().to_string())? {
                ensure!(paths.len() == 1, "{}: a snapshot or a bundle cannot go with other files", path.display());
                return Ok(whole);
            }
        }
        Ok(Self::of(contents, None))
    }

    /// Gives the snapshot or the bundle that the path is. Anything else is added to `contents`.
    fn read(path: &Path, contents: &mut Contents, bytes_left: &mut u64) -> anyhow::Result<Option<Self>> {
        let mut archive = Archive::open(path)?;
        if let Some(root) = Bundle::root_in(&archive) {
            let (bundle, contents) = Bundle::open(archive, root)?;
            return Ok(Some(Self { bundle: Some(bundle.into()), ..Self::of(contents, None) }));
        }
        let (names, is_one_file) = (archive.manifests(), archive.is_one_file());
        ensure!(!names.is_empty(), "it is no support bundle, and holds no .yaml, .yml or .json file");
        for name in names {
            let mut add = || -> anyhow::Result<Option<Self>> {
                let mut documents = lists::documents(&archive.read(&name, bytes_left)?)?;
                match &mut documents[..] {
                    [only] if only["kind"] == Contents::KIND && is_one_file => {
                        return Ok(Some(Self::of(Contents::from_snapshot(only.take())?, None)));
                    }
                    [] if is_one_file => bail!("it is empty"),
                    _ => plain::add(contents, documents)?,
                }
                Ok(None)
            };
            let added = if is_one_file { add() } else { add().context(name.clone()) };
            if let Some(snapshot) = added? {
                return Ok(Some(snapshot));
            }
        }
        Ok(None)
    }

    /// With stand-ins, the contents are the whole cluster: what they lack does not exist.
    pub(crate) fn of(contents: Contents, stand_ins: Option<StandIns>) -> Self {
        Self { contents: contents.into(), bundle: None, stand_ins }
    }

    /// When the cluster was as the files show it, if they say.
    pub fn taken_at(&self) -> Option<Timestamp> {
        self.contents.borrow().taken_at
    }

    pub(super) fn server(&self) -> String {
        self.contents.borrow().server.clone()
    }

    fn is_whole_cluster(&self) -> bool {
        self.stand_ins.is_some()
    }

    /// Reads from a bundle what it has of a selection.
    fn load(&self, selection: &Selection) -> Result<(), ApiError> {
        let Some(bundle) = &self.bundle else { return Ok(()) };
        bundle.borrow_mut().load(selection, &mut self.contents.borrow_mut()).map_err(ApiError::damaged)
    }

    pub(super) fn served(&self, resource: &str) -> Result<Option<Served>, ApiError> {
        if !self.contents.borrow().kinds.contains_key(resource) {
            self.load(&Selection::all(resource, None))?;
        }
        match self.contents.borrow().kinds.get(resource) {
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
        if let Some(served) = self.contents.borrow().kinds.values().flatten().find(is_it) {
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
    pub(super) fn list(&self, selection: &Selection) -> Result<Option<Vec<Value>>, ApiError> {
        self.load(selection)?;
        let contents = self.contents.borrow();
        let selection = match contents.kinds.get(&selection.resource) {
            Some(None) => return Ok(None),
            Some(Some(served)) if !served.namespaced => &Selection { namespace: None, ..selection.clone() },
            _ => selection,
        };
        let found = contents.matching(selection)?;
        let is_the_named_one = selection.name.is_some() && !found.is_empty();
        if is_the_named_one || self.is_whole_cluster() || contents.covers(selection) {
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
        let answer = self.contents.borrow().reviews.get(&attributes.to_string()).copied();
        let answer = answer.or(self.is_whole_cluster().then_some(true));
        answer.ok_or_else(|| ApiError::unknown("the files do not say what the caller may do"))
    }

    /// In a test, no other server answers.
    pub(super) fn answer(&self, question: &str) -> Option<Value> {
        self.contents.borrow().answers.get(question).cloned().or(self.is_whole_cluster().then_some(Value::Null))
    }
}

/// A resource of which there is no object to tell more.
fn assumed(resource: &str, version: &str, kind: &str) -> Served {
    let api_version = format!("{}/{version}", split(resource).1).trim_start_matches('/').into();
    Served { api_version, kind: kind.into(), resource: resource.into(), namespaced: true }
}
