//! The walk through the tree of steps: loops, groups and conditions, and the record of each.
//!
//! A walk passes over whatever the journal shows as ended, so a resume is the same walk as a start.

use std::cell::RefCell;

use futures::future::LocalBoxFuture;
use pawl_phases::model::{Action, Phase, Step};
use tokio::time::Instant;

use super::basis::Bases;
use super::context::{OtherSteps, StepContext};
use super::gate::{Gate, Grace};
use super::outcome::{self, Outcome};
use super::passed::{PassedChecks, holds_a_check};
use super::visit::{Turn, Visit};
use super::{Mode, act, items};
use crate::effects::settle_last_round;
use crate::event::Event;
use crate::journal::{Basis, Happening, Ledger, StepPath, StepState, Transition};
use crate::sources::{Frame, Scope, Sources};
use crate::stop::{Result, Stop};
use crate::view::View;

pub(crate) struct Walker<'a> {
    sources: &'a Sources<'a>,
    mode: Mode<'a>,
    gate: Gate,
    passed: PassedChecks<'a>,
    bases: Bases,
    /// For the history.
    phase: RefCell<String>,
}

impl<'a> Walker<'a> {
    pub(crate) fn new(sources: &'a Sources<'a>, mode: Mode<'a>) -> Self {
        let bases = Bases::of(sources.pipeline);
        Self { sources, mode, gate: Gate::default(), passed: PassedChecks::default(), bases, phase: RefCell::default() }
    }

    fn ledger(&self) -> &'a Ledger<'a> {
        self.sources.ledger
    }

    /// Runs what is left of a phase file.
    pub(crate) async fn file(&'a self, file: &'a Phase, view: &mut View<'a>) -> Result<()> {
        // What a check has already found says more than an error that follows from it.
        let refusal_or = |stop: Stop| self.refusal().filter(|_| !stop.reason.is_signal()).unwrap_or(stop);
        self.walk_file(file, Turn::InOrder, view).await.map_err(refusal_or)
    }

    async fn walk_file(&'a self, file: &'a Phase, turn: Turn, view: &mut View<'a>) -> Result<()> {
        self.phase.replace(file.phase.to_string());
        self.steps(&file.steps, &Frame::of(self.sources.pipeline), turn, view).await
    }

    /// Ends preflight. A run gives the blocking findings their grace, and is refused if one outlasts it. A preview goes
    /// on, to show the rest.
    pub(crate) async fn pass_gate(&'a self, view: &mut View<'a>) -> Result<()> {
        let mut grace = Grace::new();
        while self.mode.is_live() && self.gate.blocks_within(&StepPath::default()) {
            grace.spend(&self.gate.begin_again(), self.sources, view).await?;
            for file in self.sources.pipeline.phases.iter().filter(|file| file.preflight) {
                self.walk_file(file, Turn::Grace, view).await?;
            }
        }
        self.gate.close();
        Ok(())
    }

    /// Says that the run has waited for a person, so that what the checks found is old.
    pub(crate) fn has_stood_still(&self) {
        self.passed.make_stale();
    }

    /// The refusal, if a check of preflight blocks.
    pub(crate) fn refusal(&self) -> Option<Stop> {
        self.gate.refusal(self.sources)
    }

    /// The stop, if a check of preflight that might block is unknown.
    pub(crate) fn doubt(&self) -> Option<Stop> {
        self.gate.doubt()
    }

    async fn steps(&'a self, steps: &'a [Step], frame: &Frame<'a>, turn: Turn, view: &mut View<'a>) -> Result<()> {
        for step in steps {
            // Nothing changes during preflight or a recheck, so those steps share what they have read.
            if !self.gate.is_gathering() && turn != Turn::Recheck {
                view.forget();
            }
            self.visit(Visit::of(step, frame, turn), view).await?;
        }
        Ok(())
    }

    async fn visit(&'a self, visit: Visit<'a>, view: &mut View<'a>) -> Result<()> {
        let (ledger, path) = (self.ledger(), visit.path.clone());
        if visit.begins_a_round() {
            if self.mode.is_live() {
                Box::pin(settle_last_round(self.mode.driver, self.sources.connection, &path)).await?;
            }
            ledger.apply(Transition::StepForgotten { path: path.clone() })?;
        }
        let state = ledger.read().step_state(&path);
        if state.has_ended() {
            if !visit.reopens(state) {
                if state == StepState::Done {
                    Box::pin(self.repeat_transient_steps(&visit, view)).await?;
                }
                self.leave_behind(visit, true);
                return Ok(());
            }
            ledger.apply(Transition::StepReopened { path: path.clone() })?;
        }
        let mut context = StepContext {
            step: visit.step,
            scope: Scope::new(self.sources, view, &path.to_string(), visit.frame()),
            path,
            mode: self.mode,
            gate: &self.gate,
            passed: &self.passed,
            others: self,
            limit: None,
            aims_at: None,
        };

        let started = Instant::now();
        let outcome =
            Box::pin(self.attempt(&visit, &mut context)).await.or_else(|stop| outcome::excuse(&context, stop));
        self.conclude(&visit, outcome, (started.elapsed().as_secs_f64() * 1e3).round() / 1e3)?;
        self.leave_behind(visit, false);
        self.mode.after_step().await
    }

    /// Runs the transient steps of a group that has ended.
    async fn repeat_transient_steps(&'a self, group: &Visit<'a>, view: &mut View<'a>) -> Result<()> {
        let Action::Group(steps) = group.step.action() else { return Ok(()) };
        // An earlier release dropped the group's variables, and never came back to it.
        let has_lost_a_variable = |step: &Step| {
            let journal = self.ledger().read();
            let is_lost = |name: &&String| !journal.captured.contains_key(&group.path.child(name));
            matches!(step.action(), Action::Capture(_) | Action::Job(_))
                && journal.step_state(&group.path.child(&step.id)) == StepState::Done
                && step.action().variables().iter().any(is_lost)
        };
        if steps.iter().any(has_lost_a_variable) {
            return Ok(());
        }
        let frame = group.frame().enter_group(group.path.clone(), steps);
        for step in group.step.steps_to_repeat() {
            view.forget();
            self.visit(Visit::of(step, &frame, group.turn), view).await?;
        }
        Ok(())
    }

    fn leave_behind(&self, visit: Visit<'a>, ended_before_this_pass: bool) {
        if visit.turn == Turn::InOrder {
            self.passed.add(visit, ended_before_this_pass);
        }
    }

    async fn attempt(&'a self, visit: &Visit<'a>, context: &mut StepContext<'a, '_>) -> Result<Outcome> {
        let basis = self.bases.of_step(visit.step, &context.scope.frame, &self.ledger().read());
        if let Some(skipped) = outcome::left_out(context, visit, &basis).await? {
            return Ok(skipped);
        }
        outcome::warn_of_a_late_edit(context, visit, &basis);
        self.begin(visit, &basis)?;
        if visit.is_loop() {
            for item in items::of(context, visit.turn == Turn::Recheck, &basis.items).await? {
                self.visit(visit.of_item(item), context.scope.view).await?;
            }
            return Ok(Outcome::Done);
        }
        if let Some(limit) = context.scope.duration(visit.step.limit.as_ref()).await? {
            context.scope.retry.limit = *context.limit.insert(self.sources.connection.capped(limit));
        }
        if visit.is_leaf() && !self.ledger().read().has_begun_writing(&visit.path) {
            context.look_before_acting().await?;
        }
        let acted = match visit.step.action() {
            Action::Group(steps) => {
                let frame = context.scope.frame.enter_group(visit.path.clone(), steps);
                self.steps(steps, &frame, visit.turn, context.scope.view).await
            }
            _ => act(context).await,
        };
        self.mode.unsettle(&mut context.scope, &visit.step.unsettles).await?;
        acted.map(|()| Outcome::Done)
    }

    fn begin(&self, visit: &Visit, basis: &Basis) -> Result<()> {
        let Visit { step, path, .. } = visit;
        let digest = (visit.is_leaf() && step.action().writes()).then(|| step.digest());
        let basis = Some(basis.clone());
        self.ledger().apply(Transition::StepBegan { path: path.clone(), id: step.id.to_string(), digest, basis })?;
        if visit.turn != Turn::Grace {
            self.mode.note(Happening::StepBegan { phase: self.phase.borrow().clone(), step: path.to_string() });
            if visit.is_leaf() {
                self.sources
                    .connection
                    .reporter
                    .emit(Event::Step { step: path.to_string(), about: step.about.clone() });
            }
        }
        Ok(())
    }

    /// Records how an attempt at a step went. A check that blocks at the gate has not ended, nor has what holds it.
    fn conclude(&self, visit: &Visit, outcome: Result<Outcome>, seconds: f64) -> Result<()> {
        let (ledger, reporter) = (self.ledger(), &self.sources.connection.reporter);
        let (path, step) = (visit.path.clone(), visit.path.to_string());
        let has_begun = ledger.read().step_state(&path) == StepState::Running;
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(stop) if has_begun => {
                return ledger.apply(Transition::StepStopped { path, seconds }).and(Err(stop.in_step(&step)));
            }
            Err(stop) => return Err(stop.in_step(&step)),
        };
        if has_begun && self.gate.blocks_within(&path) {
            ledger.apply(Transition::StepStopped { path, seconds })?;
        } else {
            let (state, note) = (outcome.state(), outcome.note(&reporter.masker));
            outcome::abandon_leftovers(ledger, &path)?;
            let id = visit.step.id.to_string();
            ledger.apply(Transition::StepEnded {
                path: path.clone(),
                id,
                state,
                seconds,
                note: note.clone().map(|note| reporter.mask(note)),
            })?;
            visit.dropping_captures().into_iter().try_for_each(|transition| ledger.apply(transition))?;
            if state == StepState::Done && holds_a_check(visit.step) {
                ledger.apply(Transition::ChecksPassed { path })?;
            }
            self.mode.note(Happening::StepEnded {
                phase: self.phase.borrow().clone(),
                step: step.clone(),
                state,
                seconds,
                note,
            });
            reporter.resolved(&step);
        }
        match outcome {
            _ if visit.turn == Turn::Grace => {}
            Outcome::Skipped(reason) => reporter.emit(Event::Skipped { step, reason }),
            _ if visit.is_leaf() => reporter.emit(Event::StepDone { step, seconds }),
            _ => {}
        }
        Ok(())
    }
}

impl<'a> OtherSteps<'a> for Walker<'a> {
    fn recheck(&'a self, step: &'a Step, frame: Frame<'a>) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            // One fresh view for all of them: the sooner they are through, the less can change before the step acts.
            let mut view = View::new(self.sources.connection);
            let has_record = |path: &StepPath| self.ledger().read().steps.get(path).is_some();
            for id in step.recheck.iter().filter(|_| self.mode.is_live()) {
                if let Some((earlier, frame)) = frame.earlier_step(id, has_record) {
                    self.visit(Visit::of(earlier, &frame, Turn::Recheck), &mut view).await?;
                }
            }
            Ok(())
        })
    }

    fn repair(&'a self, ids: Vec<String>, key: StepPath, frame: Frame<'a>) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            for (step, outer) in ids.iter().filter_map(|id| frame.repair(id)) {
                let (path, alias) = (key.child(&step.id), Some(StepPath::parse(&step.id)));
                let visit = Visit { path, alias, ..Visit::of(step, &outer, Turn::Repair) };
                self.visit(visit, &mut View::new(self.sources.connection)).await?;
            }
            Ok(())
        })
    }
}
