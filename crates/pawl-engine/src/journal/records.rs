//! Records by step, of which only the recent ones are part of the checkpoint.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::StepPath;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Records<T> {
    /// In the order in which they were first made. One of these hides an archived one of the same path.
    pub(crate) recent: IndexMap<StepPath, T>,
    /// Empty until the archive has been read from the vault.
    #[serde(skip, default = "BTreeMap::new")]
    pub(super) archived: BTreeMap<StepPath, T>,
}

impl<T> Default for Records<T> {
    fn default() -> Self {
        Self { recent: IndexMap::new(), archived: BTreeMap::new() }
    }
}

impl<T> Records<T> {
    pub(crate) fn get(&self, path: &StepPath) -> Option<&T> {
        self.recent.get(path).or_else(|| self.archived.get(path))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&StepPath, &T)> {
        self.archived.iter().filter(|(path, _)| !self.recent.contains_key(*path)).chain(&self.recent)
    }

    /// The records of a step and of all that is inside it.
    pub(super) fn within<'r>(&'r self, outer: &'r StepPath) -> impl Iterator<Item = (&'r StepPath, &'r T)> {
        let archived = self.archived.range(outer..).take_while(|(path, _)| outer.contains(path));
        let recent = self.recent.iter().filter(|(path, _)| outer.contains(path));
        recent.chain(archived.filter(|(path, _)| !self.recent.contains_key(*path)))
    }

    /// As with [`Self::retain`], the archive itself stays as it is.
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (&StepPath, &mut T)> {
        self.archived.iter_mut().chain(&mut self.recent)
    }

    /// The archive itself stays as it is, so an archived record comes back when that is read again.
    pub(super) fn retain(&mut self, keep: impl Fn(&StepPath, &T) -> bool) {
        self.recent.retain(|path, record| keep(path, record));
        self.archived.retain(|path, record| keep(path, record));
    }

    /// Takes these out of the checkpoint.
    pub(super) fn archive(&mut self, records: IndexMap<StepPath, T>) {
        self.recent.retain(|path, _| !records.contains_key(path));
        self.archived.extend(records);
    }
}
