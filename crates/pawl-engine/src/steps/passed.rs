//! Checks that have passed, and are judged again before the run goes on to change something.
//!
//! A check is *stale* once the run has stood still since it passed: it was killed, it failed, it ended at `--until`, or
//! it waited for approval. Before the next step that changes anything, each stale check is judged again. One that
//! blocks stops the run, unless the run's own changes may have made it false: a pre-check would otherwise refuse a
//! cluster for being in mid-upgrade. Then it is a warning.
//!
//! What controllers make of a change cannot be told, so any change may have done that, with one exception: a ConfigMap
//! or a Secret is only data, and bears only on a check that reads it. The shipped pre-checks are known to fail in
//! mid-upgrade, and are spared the warning; their pipelines name the ones that must still hold under `recheck`.
//!
//! A drain that has ended counts as a check that its node is cordoned, until the run itself changes that node.
//!
//! Nothing of this goes into the steps' records, so a kill in the middle leaves the checks as passed, and stale.

use std::cell::RefCell;

use pawl_phases::model::{Action, Check, Drain, Step};
use serde_json::Value;

use super::context::StepContext;
use super::visit::Visit;
use super::{capture, check, drain, items, outcome};
use crate::cluster::{Address, Selection};
use crate::journal::{Journal, StepPath, StepState, Written};
use crate::stop::{Reason, Result};
use crate::view::View;

const ONLY_DATA: [&str; 2] = ["configmaps", "secrets"];

/// The checks, and the groups and loops of them, that this pass has left behind.
#[derive(Default)]
pub(super) struct PassedChecks<'a> {
    /// In the order of the walk, each with whether it is stale.
    visits: RefCell<Vec<(Visit<'a>, bool)>>,
}

pub(super) fn holds_a_check(step: &Step) -> bool {
    match step.action() {
        Action::Check(_) | Action::Drain(_) => true,
        Action::Group(steps) => steps.iter().any(holds_a_check),
        _ => false,
    }
}

impl<'a> PassedChecks<'a> {
    /// A group or a loop takes the place of what is inside it.
    pub(super) fn add(&self, visit: Visit<'a>, mut is_stale: bool) {
        let visits = &mut *self.visits.borrow_mut();
        while let Some((_, was_stale)) = visits.pop_if(|(inner, _)| visit.path.contains(&inner.path)) {
            is_stale |= was_stale;
        }
        if holds_a_check(visit.step) {
            visits.push((visit, is_stale));
        }
    }

    pub(super) fn make_stale(&self) {
        self.visits.borrow_mut().iter_mut().for_each(|(_, is_stale)| *is_stale = true);
    }

    pub(super) fn any_is_stale(&self) -> bool {
        self.visits.borrow().iter().any(|(_, is_stale)| *is_stale)
    }

    /// Fails if a stale check blocks. `next` is the step that is about to make its first change.
    pub(super) async fn judge_again(&self, next: &StepContext<'a, '_>) -> Result<()> {
        let stale: Vec<_> = self.visits.take().into_iter().filter_map(|entry| self.keep_as_fresh(entry)).collect();
        if stale.is_empty() {
            return Ok(());
        }
        let Some(changes) = Changes::of(&next.scope.ledger().read(), &next.path) else { return Ok(()) };
        let judge = Judge { next, changes };
        for visit in stale {
            judge.visit(&visit, None, &mut View::new(next.scope.connection())).await?;
        }
        Ok(())
    }

    /// Gives the visit if it was stale.
    fn keep_as_fresh(&self, (visit, is_stale): (Visit<'a>, bool)) -> Option<Visit<'a>> {
        let stale = is_stale.then(|| visit.clone());
        self.visits.borrow_mut().push((visit, false));
        stale
    }
}

/// What the run has changed. Time is counted in its writes.
struct Changes {
    /// The number of the last write whose consequences cannot be told.
    last_far_reaching: u64,
    /// The writes of mere data, with their numbers.
    of_data: Vec<(u64, Address)>,
}

impl Changes {
    /// `None` if a change of another step than `next` is in doubt.
    fn of(journal: &Journal, next: &StepPath) -> Option<Self> {
        if journal.intents.keys().any(|key| !next.contains(key)) {
            return None;
        }
        let mut changes = Self { last_far_reaching: journal.last_helm_attempt, of_data: Vec::new() };
        for (_, written) in journal.writes.iter().filter(|(_, written)| written.may_have_changed_anything()) {
            match ONLY_DATA.contains(&written.target.resource.as_str()) {
                true => changes.of_data.push((written.number, (*written.target).clone())),
                false => changes.last_far_reaching = changes.last_far_reaching.max(written.number),
            }
        }
        Some(changes)
    }

    /// Whether the changes after this many writes may account for what the view has read.
    fn may_explain(&self, view: &View, since: u64) -> bool {
        let mut later = self.of_data.iter().filter(|(number, _)| *number > since);
        self.last_far_reaching > since
            || later.any(|(_, target)| view.selections().any(|selection| may_select(selection, target)))
    }
}

/// A name that the journal has masked may be any.
fn may_select(selection: &Selection, target: &Address) -> bool {
    let may_be = |wanted: &String, found: &String| wanted == found || found.contains(crate::secret::MASK);
    let namespaces = selection.namespace.iter().zip(&target.namespace);
    selection.resource == target.resource
        && namespaces.into_iter().all(|(wanted, found)| may_be(wanted, found))
        && selection.name.iter().all(|wanted| may_be(wanted, &target.name))
}

struct Judge<'n, 'a, 'v> {
    next: &'n StepContext<'a, 'v>,
    changes: Changes,
}

impl<'a> Judge<'_, 'a, '_> {
    /// `inherited` is when the group or loop around it passed, and counts for an item that has appeared since.
    async fn visit(&self, visit: &Visit<'a>, inherited: Option<u64>, view: &mut View<'a>) -> Result<()> {
        let ledger = self.next.scope.ledger();
        let record = ledger.read().steps.get(&visit.path).cloned();
        let passed_at = record.as_ref().map_or(inherited, |record| record.passed_at);
        let Some(passed_at) = passed_at else { return Ok(()) };
        if visit.step.shipped && self.changes.last_far_reaching > passed_at {
            return Ok(());
        }
        if [&visit.path].into_iter().chain(&visit.alias).any(|path| ledger.read().skip_reason(path).is_some()) {
            return Ok(());
        }
        let mut context = self.next.for_another(visit, view);
        let judged = Box::pin(self.step(visit, &mut context, passed_at, record.is_none())).await;
        match judged {
            Err(stop) if stop.step.is_some() => Err(stop),
            Err(stop) if stop.reason == Reason::Unknown => Ok(()),
            Err(stop) if stop.reason == Reason::Failed && self.changes.may_explain(view, passed_at) => Ok(()),
            judged => judged.map_err(|stop| stop.in_step(&visit.path)),
        }
    }

    async fn step(
        &self,
        visit: &Visit<'a>,
        context: &mut StepContext<'a, '_>,
        passed_at: u64,
        is_new: bool,
    ) -> Result<()> {
        let only_looks = !visit.step.action().acts();
        let inherited = only_looks.then_some(passed_at);
        if visit.is_loop() {
            for item in items::to_judge_again(context).await? {
                self.visit(&visit.of_item(item), inherited, context.scope.view).await?;
            }
            return Ok(());
        }
        if is_new && !condition_holds(context).await? {
            return Ok(());
        }
        match visit.step.action() {
            Action::Check(check) => self.check(context, check, passed_at).await,
            Action::Drain(drain) => self.drain(context, drain, passed_at).await,
            // What a group has captured is gone, and what it found before its own changes cannot be found again.
            Action::Group(steps) if only_looks || steps.iter().all(|step| step.action().variables().is_empty()) => {
                let judged = self.group(visit, steps, context, inherited).await;
                let ledger = context.scope.ledger();
                visit.dropping_captures().into_iter().try_for_each(|transition| ledger.apply(transition)).and(judged)
            }
            _ => Ok(()),
        }
    }

    async fn group(
        &self,
        visit: &Visit<'a>,
        steps: &'a [Step],
        context: &mut StepContext<'a, '_>,
        inherited: Option<u64>,
    ) -> Result<()> {
        let frame = context.scope.frame.enter_group(visit.path.clone(), steps);
        for step in steps {
            let inner = Visit::of(step, &frame, visit.turn);
            match step.action() {
                Action::Capture(variables) => {
                    let state = context.scope.ledger().read().step_state(&inner.path);
                    let context = &mut self.next.for_another(&inner, context.scope.view);
                    if state == StepState::Done || (state == StepState::Pending && condition_holds(context).await?) {
                        capture::capture(context, variables).await?;
                    }
                }
                _ if holds_a_check(step) => self.visit(&inner, inherited, context.scope.view).await?,
                _ => {}
            }
        }
        Ok(())
    }

    async fn drain(&self, context: &mut StepContext<'a, '_>, drain: &'a Drain, passed_at: u64) -> Result<()> {
        let node = drain::node_of(&mut context.scope, drain).await?;
        let digest = node.digest();
        let is_later_change = |written: &Written| written.object == digest && written.number > passed_at;
        let has_changed_it = context.scope.ledger().read().writes.iter().any(|(_, written)| is_later_change(written));
        if has_changed_it || !drain::is_uncordoned(&context.scope, &node).await? {
            return Ok(());
        }
        let trouble = format!("{node} has been uncordoned since it was drained");
        if self.changes.may_explain(context.scope.view, passed_at) {
            context.scope.warn(format!("{trouble}, which may be the run's own doing"));
            return Ok(());
        }
        Err(Reason::Failed.because(format!("{trouble}; drain it again, or skip this step if it may have pods")))
    }

    /// A check that still passes has nothing to say.
    async fn check(&self, context: &mut StepContext<'a, '_>, check: &'a Check, passed_at: u64) -> Result<()> {
        let Some(finding) = check::first_blocking(&mut context.scope, check).await? else { return Ok(()) };
        if self.changes.may_explain(context.scope.view, passed_at) {
            context.scope.warn(format!("it no longer passes, which may be the run's own doing: {finding}"));
            return Ok(());
        }
        if !context.mode.is_live() {
            return check::block_the_preview(context, check).await;
        }
        let judged = check::check(context, check).await;
        context.scope.connection().reporter.resolved(&context.path.to_string());
        judged.or_else(|stop| outcome::excuse(context, stop).map(drop))
    }
}

async fn condition_holds(context: &mut StepContext<'_, '_>) -> Result<bool> {
    let Some(when) = &context.step.when else { return Ok(true) };
    context.scope.truth(when, &Value::Null).await
}
