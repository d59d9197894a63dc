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

    pub(super) fn any_within(&self, outer: &StepPath) -> bool {
        let next_archived = self.archived.range(outer..).next().map(|(path, _)| path);
        self.recent.keys().chain(next_archived).any(|path| outer.contains(path))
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
