//! What expressions read: inputs, captured values, the cluster, Helm and files.

mod access;
mod charts;
mod expression;
mod files;
mod frame;
mod host;
mod inputs;
pub(crate) mod objects;
mod paths;
mod peers;
mod scope;

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use pawl_host::Draft;
use pawl_phases::Pipeline;
use pawl_phases::jq::Data;
use tempfile::TempDir;

pub(crate) use self::charts::{Rehearsal, cannot_start, chart, helm_cli, new_values, rehearse, release_address};
pub(crate) use self::expression::{Bound, line};
pub(crate) use self::files::extract;
pub(crate) use self::frame::{Declared, Frame, LoopItem};
pub(crate) use self::host::{host, on_the_host};
pub use self::inputs::Inputs;
pub(crate) use self::paths::{location, paths_of};
pub(crate) use self::scope::Scope;
use crate::connection::Connection;
use crate::helm::Chart;
use crate::journal::{Ledger, StepPath, Stored};
use crate::view::KeepMemo;

/// From where pawl looks at the world.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Vantage {
    /// A run, which has whatever its pipeline needs.
    Run,
    /// `plan` or `check`, perhaps on a laptop that can neither reach into the cluster nor run the bundle's Helm.
    Preview,
}

/// What all the scopes of one run share.
pub(crate) struct Sources<'a> {
    pub(crate) connection: &'a Connection,
    pub(crate) pipeline: &'a Pipeline,
    pub(crate) ledger: &'a Ledger<'a>,
    inputs: &'a Inputs,
    /// The value of `$inputs`.
    marked_inputs: Data,
    vantage: Vantage,
    /// How long a step may wait or retry if it does not say.
    default_limit: Duration,
    /// The name of the journal, once it is known and will be written.
    journal: Option<String>,
    /// The folders of extract steps, by their variables.
    folders: RefCell<HashMap<StepPath, TempDir>>,
    /// The charts that Helm has been asked about, by reference and version.
    charts: RefCell<HashMap<(String, Option<String>), Chart>>,
    /// Large captured values as jq holds them, so that a loop or a wait does not convert them again and again.
    converted: RefCell<HashMap<String, (Stored, Data)>>,
    kept: KeepMemo,
    /// In a plan: why a variable has no value yet.
    unknown: RefCell<HashMap<StepPath, String>>,
    /// In a plan: what earlier steps would have done to the host's files.
    draft: Draft,
}

impl<'a> Sources<'a> {
    pub(crate) fn new(
        connection: &'a Connection,
        pipeline: &'a Pipeline,
        inputs: &'a Inputs,
        ledger: &'a Ledger<'a>,
        vantage: Vantage,
        default_limit: Duration,
    ) -> Self {
        let definition = &pipeline.definition;
        connection.masker().set_public_paths(&definition.public_values);
        let marked_inputs = inputs.marked(pipeline, connection.masker());
        let (journal, folders, charts, converted, kept, unknown) = Default::default();
        Self {
            connection,
            pipeline,
            ledger,
            inputs,
            marked_inputs,
            vantage,
            default_limit,
            journal,
            folders,
            charts,
            converted,
            kept,
            unknown,
            draft: Draft::default(),
        }
    }

    /// The same sources over another ledger.
    pub(crate) fn over<'b>(&self, ledger: &'b Ledger<'b>) -> Sources<'b>
    where
        'a: 'b,
    {
        let fresh = Sources::new(self.connection, self.pipeline, self.inputs, ledger, self.vantage, self.default_limit);
        Sources { charts: self.charts.clone(), ..fresh }
    }

    pub(crate) fn with_journal(self, name: &str, default_limit: Duration) -> Self {
        Self { journal: Some(name.into()), default_limit, ..self }
    }

    pub(crate) fn mark_unknown(&self, variable: StepPath, reason: &str) {
        self.unknown.borrow_mut().insert(variable, reason.into());
    }
}
