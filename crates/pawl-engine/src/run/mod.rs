//! A pipeline applied to a cluster. `phases` is all that a run does, and `holding` is how it survives.

mod edits;
mod ending;
mod evaluation;
mod guard;
mod holding;
mod identity;
mod inputs;
mod options;
mod outline;
mod phases;
mod preview;
mod start;

use std::time::Duration;

use pawl_phases::Pipeline;
use pawl_phases::model::Expr;
use serde_json::Value;

pub(crate) use self::ending::{let_go, restore};
pub use self::options::Options;
use self::options::Steering;
use self::phases::Extent;
use crate::connection::Connection;
use crate::journal::{Instruction, StepPath};
use crate::sources::Inputs;
use crate::stop::{Reason, Result};

/// Someone is usually watching a plan, so it gives up on a request soon.
const PATIENCE: Duration = Duration::from_secs(10);

/// One pipeline with its inputs and options, ready to be run, planned or checked.
pub struct Runner<'a> {
    connection: &'a Connection,
    pipeline: &'a Pipeline,
    inputs: &'a Inputs,
    options: &'a Options,
    steering: Steering,
    patience: Duration,
}

impl<'a> Runner<'a> {
    pub fn new(connection: &'a Connection, pipeline: &'a Pipeline, inputs: &'a Inputs, options: &'a Options) -> Self {
        Self { connection, pipeline, inputs, options, steering: Steering::default(), patience: PATIENCE }
    }

    /// Sets how long a plan, a check or an expression retries a request. A run goes by the limits of its steps.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// Waits for an operator's approval before this phase.
    pub fn pause_before(mut self, phase: &str) -> Self {
        self.steering.pauses.push(phase.into());
        self
    }

    /// Has a check or a wait pass over one object.
    pub fn accept(mut self, step: &str, object: &str, reason: &str) -> Self {
        let (step, object, reason) = (StepPath::parse(step), object.into(), reason.into());
        self.steering.acceptances.push(Instruction::Accept { step, object, reason });
        self
    }

    /// Starts or resumes the run. `interrupt` ends with the reason to give when a signal arrives.
    pub async fn run(&self, interrupt: impl Future<Output = Reason>) -> Result<()> {
        self.validate()?;
        tokio::select! {
            biased;
            outcome = holding::run(self, interrupt) => self.connection.masked(outcome),
            never = edits::warn_of_edits(self) => match never {},
        }
    }

    /// Shows what a run would do from where its journal stands, and stores nothing.
    pub async fn plan(&self) -> Result<()> {
        self.validate()?;
        self.connection.masked(preview::preview(self, Extent::Whole).await)
    }

    /// Runs only the preflight phases, and gives no grace. It fails if what might block is unknown.
    pub async fn check(&self) -> Result<()> {
        self.validate()?;
        self.connection.masked(preview::preview(self, Extent::Preflight).await)
    }

    /// Refuses what [`Self::pause_before`] and [`Self::accept`] could not be given, before there is a connection.
    pub fn ensure_known<'n>(
        pipeline: &Pipeline,
        phases: impl IntoIterator<Item = &'n str>,
        steps: impl IntoIterator<Item = &'n str>,
    ) -> Result<()> {
        phases.into_iter().try_for_each(|phase| options::ensure_phase(pipeline, phase))?;
        steps.into_iter().try_for_each(|step| options::ensure_step(pipeline, &StepPath::parse(step)))
    }

    /// The outputs, masked, of an expression from [`Pipeline::load_with_expression`].
    pub async fn evaluate(&self, expr: &Expr) -> Result<Vec<Value>> {
        self.connection.masked(evaluation::evaluate(self, expr).await)
    }

    fn validate(&self) -> Result<()> {
        self.steering.validate(self.pipeline)?;
        outline::ensure_room(self.pipeline)
    }
}

/// See [`Runner::run`].
pub async fn run(
    connection: &Connection,
    pipeline: &Pipeline,
    inputs: &Inputs,
    options: &Options,
    interrupt: impl Future<Output = Reason>,
) -> Result<()> {
    Runner::new(connection, pipeline, inputs, options).run(interrupt).await
}

/// See [`Runner::plan`].
pub async fn plan(connection: &Connection, pipeline: &Pipeline, inputs: &Inputs, options: &Options) -> Result<()> {
    Runner::new(connection, pipeline, inputs, options).plan().await
}

/// See [`Runner::check`].
pub async fn check(connection: &Connection, pipeline: &Pipeline, inputs: &Inputs, options: &Options) -> Result<()> {
    Runner::new(connection, pipeline, inputs, options).check().await
}
