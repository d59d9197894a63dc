//! The run loop. [`Run::phases`] is all that a run does; `holding` is how it survives.

mod holding;
mod identity;
mod inputs;
pub(crate) mod restore;

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use pawl_phases::model::Action;
use pawl_phases::{Pipeline, unknown};
use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::holding::run;
pub(crate) use self::holding::{aborted, let_go};
pub use self::inputs::Inputs;
use crate::journal::{Holder, Ledger, State};
use crate::scope::Scope;
use crate::step::{Gate, Turn};
use crate::stop::Result;
use crate::view::View;
use crate::{Event, Link, Reason, Stop, Summary};

#[derive(Default)]
pub struct Options {
    /// End after this phase.
    pub until: Option<String>,
    /// Once anything has been changed, try again for ever rather than end on a failure.
    pub hold: bool,
    /// Start afresh after a run that was aborted, finished or lost.
    pub new: bool,
    pub skip_checks: Vec<String>,
}

impl Options {
    /// Refuses a phase or a check that the pipeline does not have.
    pub fn validate(&self, pipeline: &Pipeline) -> Result<()> {
        let phases: Vec<&str> = pipeline.phases.iter().map(|phase| &*phase.phase).collect();
        let checks: Vec<&str> =
            pipeline.steps().filter(|step| matches!(step.action(), Action::Check(_))).map(|step| &*step.id).collect();
        let mut named = self
            .until
            .iter()
            .map(|name| ("phase", name, &phases))
            .chain(self.skip_checks.iter().map(|id| ("check", id, &checks)));
        match named.find(|(_, name, known)| !known.contains(&name.split_once('[').map_or(name.as_str(), |(id, _)| id)))
        {
            Some((what, name, known)) => Err(Reason::BadInput.because(unknown(what, name, known))),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Run,
    Plan,
    Check,
}

/// One pipeline applied to one cluster.
pub(crate) struct Run<'a> {
    pub(crate) link: &'a Link,
    pub(crate) pipeline: &'a Pipeline,
    pub(crate) inputs: &'a Inputs,
    options: &'a Options,
    pub(crate) ledger: &'a Ledger,
    mode: Mode,
    /// Without one, nothing can be written, and steps only say what they would do.
    pub(crate) holder: Option<&'a Holder<'a>>,
    pub(crate) gate: Gate,
    /// The folders of extract steps, by their variables.
    pub(crate) folders: RefCell<HashMap<String, TempDir>>,
    /// The metadata of the charts that Helm has been asked about.
    pub(crate) charts: RefCell<HashMap<String, Value>>,
    /// In a plan: the writes that the server refused to rehearse.
    pub(crate) refused_writes: RefCell<Vec<String>>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(
        link: &'a Link,
        pipeline: &'a Pipeline,
        inputs: &'a Inputs,
        options: &'a Options,
        ledger: &'a Ledger,
        mode: Mode,
    ) -> Self {
        for (name, _) in pipeline.definition.inputs.iter().filter(|(_, input)| input.sensitive) {
            link.masker.learn(&inputs.values[name]);
        }
        let (gate, folders, charts, refused_writes) = Default::default();
        Self { link, pipeline, inputs, options, ledger, mode, holder: None, gate, folders, charts, refused_writes }
    }

    /// Runs what is left of the pipeline. A step that the ledger shows as finished is passed over.
    pub(crate) async fn phases(&'a self) -> Result<Summary> {
        let mut view = View::new(self.link);
        self.ledger.rewind_unless_committed();
        self.note_overrides(&mut view).await?;
        self.gate.open();
        for files in self.pipeline.phases.chunk_by(|a, b| *a.phase == *b.phase) {
            let phase = &*files[0].phase;
            self.link.emit(Event::Phase { phase: phase.into() });
            for file in files {
                if !file.preflight && !self.pass_gate(&mut view).await? {
                    return self.verdict();
                }
                for step in &file.steps {
                    // Nothing changes during preflight, so its steps share what they have read.
                    if !file.preflight {
                        view.forget();
                    }
                    // What a check has already found says more than an error that follows from it.
                    self.step(step, Turn::InOrder, &mut view)
                        .await
                        .map_err(|stop| self.gate.refusal(self).unwrap_or(stop))?;
                }
            }
            if self.options.until.as_deref() == Some(phase)
                && !std::ptr::eq(files.as_ptr_range().end, self.pipeline.phases.as_ptr_range().end)
            {
                self.pass_gate(&mut view).await?;
                return Ok(Summary { until: Some(phase.into()), ..self.verdict()? });
            }
        }
        self.pass_gate(&mut view).await?;
        if self.holder.is_some() {
            self.finish(&mut view).await?;
        }
        self.verdict()
    }

    /// Ends preflight, and tells whether to go on. A plan goes on past a refusal, to show the rest.
    async fn pass_gate(&'a self, view: &mut View<'a>) -> Result<bool> {
        if self.gate.gathering.replace(false) && self.holder.is_some() {
            self.gate.pass(self, view).await?;
        }
        Ok(self.mode != Mode::Check)
    }

    fn verdict(&self) -> Result<Summary> {
        match (self.gate.refusal(self), self.refused_writes.take()) {
            (Some(refusal), _) => Err(refusal),
            (None, refused) if refused.is_empty() => Ok(self.ledger.read().summary()),
            (None, refused) => Err(Reason::Failed.because("the cluster would refuse these writes:").with(refused)),
        }
    }

    /// Notes the checks that the operator overrides.
    async fn note_overrides(&'a self, view: &mut View<'a>) -> Result<()> {
        let mut overrides: Vec<_> = self.options.skip_checks.iter().map(|id| (id.clone(), "--skip-check")).collect();
        if let Some(expr) = self.pipeline.definition.skip_checks.as_ref().filter(|_| !self.ledger.read().committed) {
            let ids = Scope::new(self, view, "skipChecks", None).value(expr).await?;
            let skip_checks = serde_json::from_value(ids)
                .map_err(|_| Reason::BadInput.because("skipChecks must give a list of ids"))?;
            let asked = Options { skip_checks, ..Options::default() };
            asked.validate(self.pipeline)?;
            overrides.extend(asked.skip_checks.into_iter().map(|id| (id, "the pipeline's skipChecks")));
        }
        self.ledger.edit().skips.extend(overrides.into_iter().map(|(id, reason)| (id, reason.into())));
        Ok(())
    }

    async fn finish(&'a self, view: &mut View<'a>) -> Result<()> {
        if let Some(versions) = &self.pipeline.definition.versions {
            let mut versions = Scope::new(self, view, "versions", None).render(versions).await?.to_string();
            versions = self.link.masker.text(&versions);
            self.ledger.edit().versions = serde_json::from_str(&versions).unwrap_or_default();
        }
        let journal = &mut *self.ledger.edit();
        journal.state = State::Finished;
        journal.writes.values_mut().for_each(|written| written.undo = None);
        Ok(())
    }

    /// Adds the pipeline's `advice` to a step's failure. A fault in the advice must not hide that failure.
    async fn advised(&'a self, mut stop: Stop) -> Stop {
        if let (Reason::Failed | Reason::InDoubt, Some(expr)) = (stop.reason, &self.pipeline.definition.advice) {
            let bound = Scope::new(self, &mut View::new(self.link), "advice", None).bind(expr).await;
            stop.details.extend(bound.and_then(|bound| bound.lines()).unwrap_or_else(|fault| vec![fault.cause]));
        }
        stop
    }

    /// The variable `$run`.
    pub(crate) fn description(&self) -> Value {
        let journal = self.ledger.read();
        let name = self.holder.map(|holder| &holder.address.name);
        json!({"id": journal.id, "journal": name, "preview": self.mode != Mode::Run, "server": self.link.cluster.url})
    }

    /// How long a step may wait or retry if it does not say. Someone is watching a plan, so that gives up soon.
    pub(crate) fn default_limit(&self) -> Duration {
        match self.mode {
            Mode::Run if self.holder.is_some() || self.options.hold => Duration::from_mins(30),
            Mode::Run => Duration::from_mins(1),
            Mode::Plan | Mode::Check => Duration::from_secs(10),
        }
    }

    /// Before the first change, a bad file or expression is bad input. After it, it is a step that failed.
    pub(crate) fn fault(&self) -> Reason {
        if self.ledger.read().committed { Reason::Failed } else { Reason::BadInput }
    }
}
