//! What the caller asks of a run, besides its inputs.

use pawl_phases::model::Action;
use pawl_phases::{Pipeline, unknown};

use super::outline::every_step;
use crate::journal::{Instruction, StepPath};
use crate::stop::{Reason, Result};

#[derive(Default)]
pub struct Options {
    /// End after this phase.
    pub until: Option<String>,
    /// Once anything has been changed, try again for ever rather than end on a failure.
    pub hold: bool,
    /// Start afresh after a run that was aborted, finished or lost.
    pub new: bool,
    pub skip_checks: Vec<String>,
    /// The inputs that may differ from those with which the run began.
    pub changed_inputs: Vec<String>,
}

impl Options {
    /// Refuses a phase, a check or an input that the pipeline does not have.
    pub fn validate(&self, pipeline: &Pipeline) -> Result<()> {
        self.until.iter().try_for_each(|phase| ensure_phase(pipeline, phase))?;
        let declared = &pipeline.definition.inputs;
        if let Some(name) = self.changed_inputs.iter().find(|name| !declared.contains_key(*name)) {
            return Err(Reason::BadInput.because(unknown("input", name, declared.keys())));
        }
        self.skip_checks.iter().try_for_each(|typed| checks_named(pipeline, typed).map(drop))
    }
}

/// The orders that come with the command, rather than through the journal.
#[derive(Default)]
pub(super) struct Steering {
    pub(super) pauses: Vec<String>,
    pub(super) acceptances: Vec<Instruction>,
}

impl Steering {
    pub(super) fn validate(&self, pipeline: &Pipeline) -> Result<()> {
        self.pauses.iter().try_for_each(|phase| ensure_phase(pipeline, phase))?;
        self.acceptances.iter().filter_map(Instruction::step).try_for_each(|step| ensure_step(pipeline, step))
    }
}

pub(super) fn ensure_step(pipeline: &Pipeline, step: &StepPath) -> Result<()> {
    let paths: Vec<_> = every_step(pipeline).into_iter().map(|(path, _)| path).collect();
    if paths.contains(&step.without_items()) {
        return Ok(());
    }
    Err(Reason::BadInput.because(unknown("step", &step.to_string(), paths.iter().map(StepPath::to_string))))
}

pub(super) fn ensure_phase(pipeline: &Pipeline, name: &str) -> Result<()> {
    let phases: Vec<&str> = pipeline.phases.iter().map(|phase| &*phase.phase).collect();
    if phases.contains(&name) { Ok(()) } else { Err(Reason::BadInput.because(unknown("phase", name, &phases))) }
}

/// The checks that an operator means by a path, or by the bare id of checks inside groups.
pub(super) fn checks_named(pipeline: &Pipeline, typed: &str) -> Result<Vec<StepPath>> {
    let mut checks = every_step(pipeline);
    checks.retain(|(_, step)| matches!(step.action(), Action::Check(_)));
    let path = StepPath::parse(typed);
    if checks.iter().any(|(known, _)| *known == path.without_items()) {
        return Ok(vec![path]);
    }
    let namesakes: Vec<_> =
        checks.iter().filter(|(_, step)| *step.id == *typed).map(|(known, _)| known.clone()).collect();
    match namesakes.is_empty() {
        true => {
            Err(Reason::BadInput.because(unknown("check", typed, checks.iter().map(|(known, _)| known.to_string()))))
        }
        false => Ok(namesakes),
    }
}
