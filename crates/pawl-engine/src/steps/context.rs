//! What one step, for one of its items, can see and do.

use std::time::Duration;

use futures::future::LocalBoxFuture;
use pawl_phases::model::{Action, OnAbort, Step};
use serde_json::Value;

use super::Mode;
use super::gate::Gate;
use super::passed::PassedChecks;
use super::visit::Visit;
use crate::cluster::{Address, ApiError, Served};
use crate::effects::{ObjectWrite, Operation};
use crate::journal::StepPath;
use crate::sources::{Frame, Scope};
use crate::stop::Result;
use crate::view::View;

/// The steps that a step may have run in the middle of its own work. `frame` is that step's.
pub(super) trait OtherSteps<'a> {
    /// Those that it names under `recheck`.
    fn recheck(&'a self, step: &'a Step, frame: Frame<'a>) -> LocalBoxFuture<'a, Result<()>>;

    /// The steps with these ids, as the repair with this key.
    fn repair(&'a self, ids: Vec<String>, key: StepPath, frame: Frame<'a>) -> LocalBoxFuture<'a, Result<()>>;
}

pub(super) struct StepContext<'a, 'v> {
    pub(super) step: &'a Step,
    pub(super) path: StepPath,
    pub(super) scope: Scope<'a, 'v>,
    pub(super) mode: Mode<'a>,
    pub(super) gate: &'a Gate,
    pub(super) passed: &'a PassedChecks<'a>,
    pub(super) others: &'a dyn OtherSteps<'a>,
    /// The step's own limit, if it sets one.
    pub(super) limit: Option<Duration>,
    /// The target of the effect that is being prepared, for a plan to name when the rest turns out to be unknown.
    pub(super) aims_at: Option<Address>,
}

impl<'a> StepContext<'a, '_> {
    /// The context of another step of the same pass.
    pub(super) fn for_another<'w>(&self, visit: &Visit<'a>, view: &'w mut View<'a>) -> StepContext<'a, 'w> {
        StepContext {
            step: visit.step,
            path: visit.path.clone(),
            scope: Scope::new(self.scope.sources, view, &visit.path.to_string(), visit.frame()),
            mode: self.mode,
            gate: self.gate,
            passed: self.passed,
            others: self.others,
            limit: None,
            aims_at: None,
        }
    }

    /// For a step that has changed nothing yet: runs its `recheck`, and judges the stale checks before it again.
    pub(super) async fn look_before_acting(&self) -> Result<()> {
        // A Helm step rechecks before each of its attempts.
        if !matches!(self.step.action(), Action::Helm(_)) {
            self.others.recheck(self.step, self.scope.frame.clone()).await?;
        }
        if self.step.action().writes() {
            Box::pin(self.passed.judge_again(self)).await?;
        }
        Ok(())
    }

    /// Whether there is something to look at before acting, which was left out only because this operation is in doubt.
    pub(super) fn has_put_off_looking(&self, operation: &Operation) -> bool {
        let has_something = !self.step.recheck.is_empty() || self.passed.any_is_stale();
        has_something && self.mode.is_live() && self.scope.ledger().read().has_only_intended(&self.path, &operation.key)
    }

    /// Ask only once the step's expressions have been bound, since what they read decides it.
    pub(super) fn is_sensitive(&self) -> bool {
        self.step.sensitive || self.scope.tainted
    }

    pub(super) fn aim(&mut self, target: Address) -> Address {
        self.aims_at.insert(target).clone()
    }

    /// Journals hold `name`, so it must stay the same in every release.
    pub(super) fn operation(&self, name: &str) -> Operation<'a> {
        Operation {
            key: self.scope.ledger().read().operation_key(&self.path, name),
            restorable: self.step.on_abort == OnAbort::Restore,
            transient: self.step.is_transient(),
            sensitive: self.is_sensitive(),
            retry: self.scope.retry.clone(),
        }
    }

    /// Makes a write, and gives the server's reply if there was one.
    pub(super) async fn write(
        &mut self,
        operation: &Operation<'a>,
        mut write: ObjectWrite<'_>,
    ) -> Result<Option<Value>> {
        write.sensitive = operation.sensitive;
        if self.has_put_off_looking(operation) && self.mode.driver.is_unsent(operation, &mut write).await? {
            self.look_before_acting().await?;
        }
        self.scope.view.forget();
        self.mode.driver.make(operation, &mut write).await?;
        self.aims_at = None;
        Ok(write.reply)
    }

    pub(super) async fn await_kind(
        &self,
        kind: &str,
        mut find: impl AsyncFnMut() -> std::result::Result<Option<Served>, ApiError>,
    ) -> Result<Served> {
        let mut retries = self.scope.retry.begin(kind);
        loop {
            match self.scope.retry.request(kind, &mut find).await? {
                Some(served) => return Ok(served),
                None => self.mode.pause_for_kind(kind, &mut retries).await?,
            }
        }
    }
}
