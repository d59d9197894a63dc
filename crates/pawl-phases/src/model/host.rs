//! What a step can do to the host that `host` in `pipeline.yaml` names. Every path is the host's own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Expr, Template, expressions_of};

/// Changes one file on the host, whole or not at all. Give exactly one of `jq`, `remove` and `copyOf`.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HostFile {
    pub path: Template,
    /// Takes the file's text, and gives it as it should be. `null` stands for no file.
    jq: Option<Expr>,
    /// With `true`: removes the file, without reading it.
    remove: Option<bool>,
    /// A URL, or a path that pawl itself can read. It is copied unless the file exists, and a broken copy is resumed.
    copy_of: Option<Template>,
    /// How full a copy may leave its disk, in percent.
    pub disk_limit: Option<u8>,
    /// With `true`: makes a copy executable.
    pub executable: Option<bool>,
}

/// The kind of a [`HostFile`].
pub enum FileChange<'a> {
    Edit(&'a Expr),
    Remove,
    Copy(&'a Template),
}

/// Installs an OS image with elemental, once, and verifies it. It does not reboot.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OsImage {
    /// The target's `PRETTY_NAME`.
    pub system: Template,
    /// The target's files, as a squashfs.
    pub source: Template,
    /// Where the state partition is mounted.
    pub state: Template,
    /// A file to write once the image has been verified. While it is true, `source` is not needed.
    pub receipt: Template,
    /// A file for elemental's output.
    pub log: Template,
    /// The program, at a path that pawl itself can read. It is copied to the host.
    pub elemental: Template,
    /// The content of elemental's `config.yaml`.
    pub configuration: Template,
}

impl HostFile {
    pub(crate) fn changes(&self) -> Vec<FileChange<'_>> {
        let removal = (self.remove == Some(true)).then_some(FileChange::Remove);
        let changes = [self.jq.as_ref().map(FileChange::Edit), removal, self.copy_of.as_ref().map(FileChange::Copy)];
        changes.into_iter().flatten().collect()
    }

    pub fn change(&self) -> FileChange<'_> {
        self.changes().pop().expect("loading refuses a hostFile with no change")
    }

    pub(super) fn expressions(&self) -> Vec<&Expr> {
        expressions_of([Some(&self.path), self.copy_of.as_ref()]).into_iter().chain(&self.jq).collect()
    }
}

impl OsImage {
    pub(super) fn expressions(&self) -> Vec<&Expr> {
        let Self { system, source, state, receipt, log, elemental, configuration } = self;
        expressions_of([system, source, state, receipt, log, elemental, configuration].map(Some))
    }
}
