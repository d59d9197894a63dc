//! What a plan pretends to have done to a host's files, so that its later steps see it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What a plan has left under one name.
#[derive(Clone)]
pub enum Drafted {
    Text {
        text: String,
        is_private: bool,
    },
    /// A file whose text the plan does not have, with the reason.
    Unread(String),
    Absent,
    /// Not even whether there is a file, with the reason.
    Unknown(String),
}

/// Its clones share their entries. It stays empty outside a plan.
#[derive(Clone, Default)]
pub struct Draft(Arc<Mutex<BTreeMap<PathBuf, Drafted>>>);

/// The error for a file of which a plan cannot know what it will hold.
#[derive(Debug)]
pub struct Unforeseen(pub(crate) String);

impl fmt::Display for Unforeseen {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unforeseen {}

impl Draft {
    fn entries(&self) -> MutexGuard<'_, BTreeMap<PathBuf, Drafted>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn get(&self, located: &Path) -> Option<Drafted> {
        self.entries().get(located).cloned()
    }

    pub(crate) fn put(&self, located: PathBuf, drafted: Drafted) {
        self.entries().insert(located, drafted);
    }

    /// The names in a folder that lead to an entry.
    pub(crate) fn names_in(&self, folder: &Path) -> Vec<String> {
        let name = |path: &PathBuf| Some(path.strip_prefix(folder).ok()?.iter().next()?.to_string_lossy().into());
        self.entries().keys().filter_map(name).collect()
    }
}
