//! What an `include` brings besides its steps.

use indexmap::IndexMap;

use super::{Phase, Reads, Step, Template};

/// What only the steps of one include can see. The steps that it put in a list share it.
pub struct Include {
    /// Variables, whose values are computed in the scope outside the include.
    pub with: IndexMap<String, Template>,
    pub read: Reads,
    pub repairs: Vec<Step>,
}

/// An included file, while its pipeline is being loaded.
pub(crate) struct IncludedFile {
    /// Its index among the files that were read.
    pub(crate) file: usize,
    pub(crate) content: Phase,
}
