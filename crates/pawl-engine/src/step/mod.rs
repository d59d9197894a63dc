//! One step: its items, its condition and its record, and the lowering of each kind to reads, writes and waits.

mod check;
mod manifest;
mod object;
mod probe;
mod program;

use std::time::Duration;

use pawl_phases::jq::Data;
use pawl_phases::model::{Action, OnFailure, Step};
use serde_json::Value;
use tokio::time::Instant;

pub(crate) use self::check::Gate;
use crate::cluster::Address;
use crate::journal::{StepRecord, StepState, belongs_to};
use crate::run::Run;
use crate::scope::Scope;
use crate::stop::Result;
use crate::view::View;
use crate::wait::Condition;
use crate::{Event, Reason, Stop};

/// One step for one of its items.
pub(crate) struct Task<'a, 'v> {
    pub(crate) run: &'a Run<'a>,
    pub(crate) step: &'a Step,
    pub(crate) key: String,
    pub(crate) scope: Scope<'a, 'v>,
    /// The object of the write that is being prepared, for a plan to name when the rest turns out to be unknown.
    pub(crate) aims_at: Option<Address>,
}

/// Why a step is being run.
#[derive(Clone, Copy)]
pub(crate) enum Turn<'t> {
    InOrder,
    /// A later step names it under `recheck`.
    Recheck,
    /// For the repair with this key, of a wait that has this item.
    Repair(&'t str, Option<&'t Value>),
}

impl<'a> Run<'a> {
    /// Runs what is left of a step.
    pub(crate) async fn step(&'a self, step: &'a Step, turn: Turn<'_>, view: &mut View<'a>) -> Result<()> {
        let (base, inherited) = match turn {
            Turn::Repair(repair, item) => (format!("{repair}/{}", &*step.id), item.cloned()),
            _ => (step.id.to_string(), None),
        };
        // Its list could not be had, and later steps have run since.
        if step.for_each.is_some() && self.ledger.step_state(&base) == StepState::Failed {
            return Ok(());
        }
        let mut task = Task::new(self, step, base.clone(), inherited, view);
        let items = match task.items(turn).await {
            Ok(Some(items)) => items,
            Ok(None) => return task.perform(turn).await,
            Err(stop) => {
                let (state, note) = task.excuse(stop).map_err(|stop| stop.in_step(&base))?;
                task.record(state, note, 0.0, false);
                return Ok(());
            }
        };
        for (label, item) in items {
            let mut each = Task::new(self, step, format!("{base}[{label}]"), Some(item), task.scope.view);
            each.scope.tainted = task.scope.tainted;
            each.perform(turn).await?;
        }
        Ok(())
    }
}

impl<'a, 'v> Task<'a, 'v> {
    pub(crate) fn new(
        run: &'a Run<'a>,
        step: &'a Step,
        key: String,
        item: Option<Value>,
        view: &'v mut View<'a>,
    ) -> Self {
        let mut scope = Scope::new(run, view, &key, Some(&step.read));
        scope.item = item;
        Self { run, step, key, scope, aims_at: None }
    }

    /// The key of one of the step's operations.
    pub(crate) fn operation(&self, name: &str) -> String {
        format!("{}/{name}", self.key)
    }

    /// The items of `forEach`, each with the label that goes into its key. They are journalled, so they cannot
    /// change on resume; a recheck adds those that are new.
    async fn items(&mut self, turn: Turn<'_>) -> Result<Option<Vec<(String, Value)>>> {
        let Some(template) = self.step.for_each.as_ref().filter(|_| self.skipped_by_operator().is_none()) else {
            return Ok(None);
        };
        let (ledger, name) = (self.run.ledger, format!("items of {}", self.key));
        let stored = ledger.captured(&name);
        self.scope.tainted |= stored.as_ref().is_some_and(|(_, secret)| *secret);
        let mut items = stored.as_ref().and_then(|(items, _)| items.as_array().cloned()).unwrap_or_default();
        if stored.is_none() || matches!(turn, Turn::Recheck) {
            let Value::Array(found) = self.scope.render(template).await? else {
                return Err(self.scope.bad("`forEach` must give a list"));
            };
            for item in found {
                if !items.contains(&item) {
                    items.push(item);
                }
            }
            ledger.capture(&name, items.clone().into(), self.is_sensitive());
        }
        let mut labelled: Vec<(String, Value)> = Vec::new();
        for (index, item) in items.into_iter().enumerate() {
            let name = item.as_str().or(item["name"].as_str()).filter(|_| !self.is_sensitive());
            let name = name.filter(|name| {
                name.len() <= 100 && labelled.iter().all(|(label, _)| label != name) && name.parse::<usize>().is_err()
            });
            labelled.push((name.map_or_else(|| index.to_string(), Into::into), item));
        }
        Ok(Some(labelled))
    }

    pub(crate) fn is_sensitive(&self) -> bool {
        self.step.sensitive || self.scope.tainted
    }

    fn skipped_by_operator(&self) -> Option<String> {
        let journal = self.run.ledger.read();
        let named = |step: &&String| **step == *self.step.id || **step == self.key;
        journal.skips.iter().find(|(step, _)| named(step)).map(|(_, reason)| reason.clone())
    }

    async fn perform(&mut self, turn: Turn<'_>) -> Result<()> {
        let state = self.run.ledger.step_state(&self.key);
        let afresh = matches!(turn, Turn::Recheck) && matches!(self.step.action(), Action::Check(_) | Action::Wait(_));
        if !matches!(state, StepState::Pending | StepState::Running) && !afresh {
            return Ok(());
        }
        let started = Instant::now();
        let outcome = self.decide_and_act(state).await.or_else(|stop| self.excuse(stop));
        let (step, seconds) = (self.key.clone(), (started.elapsed().as_secs_f64() * 1e3).round() / 1e3);
        let (state, note) = match outcome {
            Ok(ended) => ended,
            Err(stop) => {
                // A step whose condition could not be judged has not begun.
                if self.run.ledger.step_state(&step) == StepState::Running {
                    self.record(StepState::Running, None, seconds, self.run.ledger.has_begun_writing(&step));
                }
                return Err(stop.in_step(&step));
            }
        };
        self.record(state, note.clone(), seconds, false);
        self.run.link.resolved(&step);
        self.run.link.emit(match (state, note) {
            (StepState::Skipped, Some(reason)) => Event::Skipped { step, reason },
            _ => Event::StepDone { step, seconds },
        });
        Ok(())
    }

    /// With `in_flight`, a resume refuses a change to the step.
    fn record(&self, state: StepState, note: Option<String>, seconds: f64, in_flight: bool) {
        let steps = &mut self.run.ledger.edit().steps;
        let seconds = seconds + steps.get(&self.key).map_or(0.0, |record| record.seconds);
        let (digest, note) = (in_flight.then(|| self.step.digest()), note.map(|note| self.run.link.masker.text(&note)));
        steps.insert(self.key.clone(), StepRecord { id: self.step.id.to_string(), state, digest, seconds, note });
    }

    async fn decide_and_act(&mut self, state: StepState) -> Result<(StepState, Option<String>)> {
        if let Some(reason) = self.skipped_by_operator() {
            self.run.ledger.edit().intents.retain(|key, _| !belongs_to(key, &self.key));
            self.overridden(&reason);
            return Ok((StepState::Skipped, Some(format!("by an operator: {reason}"))));
        }
        if let Some(when) = self.step.when.as_ref().filter(|_| state != StepState::Running)
            && !self.scope.bind(when).await?.truth(&Data::default())?
        {
            let condition = when.text().split_whitespace().collect::<Vec<_>>().join(" ");
            return Ok((StepState::Skipped, Some(format!("only when {condition}"))));
        }
        self.record(StepState::Running, None, 0.0, true);
        self.run.link.emit(Event::Step { step: self.key.clone(), about: self.step.about.clone() });
        if let Some(limit) = self.scope.duration(self.step.limit.as_ref()).await? {
            self.scope.patience.limit = self.run.link.capped(limit);
        }
        // A Helm step rechecks before each of its attempts.
        if !self.run.ledger.has_begun_writing(&self.key) && !matches!(self.step.action(), Action::Helm(_)) {
            self.recheck().await?;
        }
        let acted = self.act().await;
        if self.run.holder.is_none() {
            for target in &self.step.unsettles {
                self.run.link.overlay.unsettle(self.scope.address(self.scope.source(target)).await?, &self.key);
            }
        }
        acted.map(|()| (StepState::Done, None))
    }

    async fn act(&mut self) -> Result<()> {
        match self.step.action() {
            Action::Capture(variables) => {
                for (name, expr) in variables {
                    let value = self.scope.value(expr).await?;
                    self.capture(name, value)?;
                }
                Ok(())
            }
            Action::Check(check) => self.check(check).await,
            Action::Edit(edit) => self.edit(edit).await,
            Action::Apply(apply) => self.apply(apply).await,
            Action::Delete(delete) => self.delete(delete).await,
            Action::Wait(wait) => self.wait(Condition::Clauses(wait), None).await,
            Action::Probe(probe) => self.probe(probe).await,
            Action::Helm(helm) => self.helm_upgrade(helm).await,
            Action::HelmRollback(rollback) => self.helm_rollback(rollback).await,
            Action::ManagedChart(chart) => self.managed_chart(chart).await,
            Action::NodePlan(plan) => self.node_plan(plan).await,
            Action::Extract(extract) => self.extract(extract).await,
            Action::Exec(exec) => self.exec(exec).await,
            Action::Approve(_) | Action::Group(_) => Err(self.scope.bad("this kind of step cannot be run")),
        }
    }

    fn capture(&self, name: &str, value: Value) -> Result<()> {
        let masker = &self.run.link.masker;
        let derived = self.is_sensitive() && !matches!(value, Value::Null | Value::Bool(_));
        if derived {
            masker.learn(&value);
        }
        self.run.ledger.ensure_room(name, &value).map_err(|why| self.scope.bad(why))?;
        let secret = derived || masker.finds_any(&value.to_string());
        match !secret && self.scope.values_read.finds_any(&value.to_string()) {
            true => self.run.ledger.capture_aside(name, value),
            false => self.run.ledger.capture(name, value, secret),
        }
        Ok(())
    }

    pub(crate) async fn recheck(&mut self) -> Result<()> {
        // One fresh view for all of them: the sooner they are through, the less can change before the step acts.
        let (run, mut view) = (self.run, View::new(self.run.link));
        for step in self.step.recheck.iter().filter_map(|id| run.pipeline.step(id)).filter(|_| run.holder.is_some()) {
            Box::pin(run.step(step, Turn::Recheck, &mut view)).await?;
        }
        Ok(())
    }

    /// Turns a stop into the step's outcome, where the run is to go on regardless.
    fn excuse(&self, stop: Stop) -> Result<(StepState, Option<String>)> {
        let (link, ledger) = (self.run.link, self.run.ledger);
        if stop.reason == Reason::Unknown {
            self.unknown(&stop.cause);
            return Ok((StepState::Done, None));
        }
        let in_doubt = ledger.read().intents.keys().any(|key| belongs_to(key, &self.key));
        if self.step.on_failure == OnFailure::Stop || stop.reason != Reason::Failed || in_doubt {
            return Err(stop);
        }
        let message = link.masker.text(&[vec![stop.cause], stop.details].concat().join("; "));
        ledger.warn(format!("{}: {message}", self.key));
        link.emit(Event::Warning { step: self.key.clone(), message });
        Ok((StepState::Failed, None))
    }

    /// In a plan: says that the step's effect is unknown, and makes what depends on it unknown too.
    fn unknown(&self, reason: &str) {
        let link = self.run.link;
        match self.step.action() {
            Action::Capture(variables) => variables
                .keys()
                .filter(|name| self.run.ledger.captured(name).is_none())
                .for_each(|name| link.overlay.forget_variable(name, reason)),
            Action::Extract(extract) => link.overlay.forget_variable(&extract.into, reason),
            Action::Check(_) => return self.unjudged(crate::CheckResult::Unknown, reason),
            _ => {}
        }
        self.aims_at.iter().for_each(|target| link.overlay.doubt(target.clone(), reason));
        let object = self.aims_at.as_ref().map(Address::to_string);
        link.emit(Event::Unknown { step: self.key.clone(), object, reason: reason.into() });
    }

    pub(crate) async fn soft_limit(&mut self) -> Result<Duration> {
        Ok(self.scope.duration(self.step.soft_limit.as_ref()).await?.unwrap_or(Duration::from_mins(5)))
    }
}
