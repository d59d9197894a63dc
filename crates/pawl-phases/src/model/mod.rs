//! The types that pipeline and phase files are read into. Their doc comments become `phases/schema.json`.

mod action;
mod expression;
mod host;
mod include;
mod input;
mod pipeline;
mod reference;
mod source;
mod step;
mod workloads;

pub use action::*;
pub(crate) use expression::Position;
pub use expression::{Expr, Name, Template};
pub use host::{FileChange, HostFile, OsImage};
pub use include::Include;
pub(crate) use include::IncludedFile;
pub use input::{Input, InputType, duration, duration_text};
pub use pipeline::{Definition, JournalRule, Permission, Phase, schema};
pub use reference::reference;
pub use source::{ImageQuery, Read, Reads, Source, Target};
pub use step::{Action, OnAbort, OnFailure, Repair, Step, text_of};
pub use workloads::{Drain, Job};

/// Named conditions. Each passes only by giving `true`; a string or a list of strings says why it does not.
pub type Clauses = indexmap::IndexMap<String, Expr>;

/// The expressions of some templates, each of which may be absent.
fn expressions_of<'a>(templates: impl IntoIterator<Item = Option<&'a Template>>) -> Vec<&'a Expr> {
    templates.into_iter().flatten().flat_map(Template::expressions).collect()
}
