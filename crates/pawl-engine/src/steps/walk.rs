//! The walk through the tree of steps: loops, groups and conditions, and the record of each.
//!
//! A walk passes over whatever the journal shows as ended, so a resume is the same walk as a start.

use std::cell::RefCell;

use futures::future::LocalBoxFuture;
use pawl_phases::model::{Action, Phase, Step};
use serde_json::Value;
use tokio::time::Instant;

use super::context::{OtherSteps, StepContext};
use super::gate::{Gate, Grace};
use super::outcome::{self, Outcome};
use super::{Mode, act, items};
use crate::event::Event;
use crate::journal::{Happening, Ledger, StepPath, StepState, Transition};
use crate::sources::{Frame, Scope, Sources};
use crate::stop::{Result, Stop};
use crate::view::View;

/// Why a step is being run.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    InOrder,
    /// A later step names it under `recheck`.
    Recheck,
    Repair,
    /// Preflight is over, but for the checks that block and may yet clear.
    Grace,
}

/// A step, or one item of it, and where it stands.
#[derive(Clone)]
struct Visit<'a> {
    step: &'a Step,
    path: StepPath,
    /// The frame around the step.
    outer: Frame<'a>,
    /// With whether it is secret.
    item: Option<(Value, bool)>,
    /// Another path by which an operator may have named it.
    alias: Option<StepPath>,
    turn: Turn,
}

impl<'a> Visit<'a> {
    fn of(step: &'a Step, outer: &Frame<'a>, turn: Turn) -> Self {
        Self { step, path: outer.group_path().child(&step.id), outer: outer.clone(), item: None, alias: None, turn }
    }

    fn is_loop(&self) -> bool {
        self.step.for_each.is_some() && self.item.is_none()
    }

    /// Whether it does its own work, rather than hold items or steps.
    fn is_leaf(&self) -> bool {
        !self.is_loop() && !matches!(self.step.action(), Action::Group(_))
    }

    /// Whether a step that has ended runs again. What a group had captured was dropped when the group ended.
    fn reopens(&self, state: StepState) -> bool {
        self.turn == Turn::Recheck
            && match self.step.action() {
                _ if !self.is_leaf() => state != StepState::Failed,
                Action::Check(_) | Action::Wait(_) => true,
                Action::Capture(_) => self.path.parent().is_some(),
                _ => false,
            }
    }
}

pub(crate) struct Walker<'a> {
    sources: &'a Sources<'a>,
    mode: Mode<'a>,
    gate: Gate,
    /// For the history.
    phase: RefCell<String>,
}

impl<'a> Walker<'a> {
    pub(crate) fn new(sources: &'a Sources<'a>, mode: Mode<'a>) -> Self {
        Self { sources, mode, gate: Gate::default(), phase: RefCell::default() }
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

    /// The refusal, if a check of preflight blocks.
    pub(crate) fn refusal(&self) -> Option<Stop> {
        self.gate.refusal(self.sources)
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
        if visit.step.transient == Some(true) && visit.turn == Turn::InOrder {
            ledger.apply(Transition::StepForgotten { path: path.clone() })?;
        }
        let state = ledger.read().step_state(&path);
        if state.has_ended() {
            if !visit.reopens(state) {
                return Ok(());
            }
            ledger.apply(Transition::StepReopened { path: path.clone() })?;
        }
        if visit.turn == Turn::InOrder {
            self.sources.connection.masker().forget_step_values();
        }
        let frame = visit.outer.enter(visit.step, visit.item.clone());
        let scope = Scope::new(self.sources, view, &path.to_string(), frame);
        let (mode, gate) = (self.mode, &self.gate);
        let mut context =
            StepContext { step: visit.step, path, scope, mode, gate, others: self, limit: None, aims_at: None };

        let started = Instant::now();
        let outcome =
            Box::pin(self.attempt(&visit, &mut context)).await.or_else(|stop| outcome::excuse(&context, stop));
        self.conclude(&visit, outcome, (started.elapsed().as_secs_f64() * 1e3).round() / 1e3)?;
        self.mode.after_step().await
    }

    async fn attempt(&'a self, visit: &Visit<'a>, context: &mut StepContext<'a, '_>) -> Result<Outcome> {
        if let Some(skipped) = outcome::left_out(context, visit.alias.as_ref(), visit.is_loop()).await? {
            return Ok(skipped);
        }
        self.begin(visit)?;
        if visit.is_loop() {
            for item in items::of(context, visit.turn == Turn::Recheck).await? {
                let (path, alias) =
                    (visit.path.item(&item.label), item.former_label.map(|label| visit.path.item(&label)));
                let each = Visit { path, alias, item: Some((item.value, item.secret)), ..visit.clone() };
                self.visit(each, context.scope.view).await?;
            }
            return Ok(Outcome::Done);
        }
        if let Some(limit) = context.scope.duration(visit.step.limit.as_ref()).await? {
            context.scope.retry.limit = *context.limit.insert(self.sources.connection.capped(limit));
        }
        // A Helm step rechecks before each of its attempts.
        if !self.ledger().read().has_begun_writing(&visit.path) && !matches!(visit.step.action(), Action::Helm(_)) {
            self.recheck(visit.step, context.scope.frame.clone()).await?;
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

    fn begin(&self, visit: &Visit) -> Result<()> {
        let Visit { step, path, .. } = visit;
        let digest = visit.is_leaf().then(|| step.digest());
        self.ledger().apply(Transition::StepBegan { path: path.clone(), id: step.id.to_string(), digest })?;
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
                path,
                id,
                state,
                seconds,
                note: note.clone().map(|note| reporter.mask(note)),
            })?;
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
