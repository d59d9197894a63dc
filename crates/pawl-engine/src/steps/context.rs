//! What one step, for one of its items, can see and do.

use std::time::Duration;

use futures::future::LocalBoxFuture;
use pawl_phases::model::{OnAbort, Step};
use serde_json::Value;

use super::Mode;
use super::gate::Gate;
use crate::cluster::{Address, ApiError, Served};
use crate::effects::{ObjectWrite, Operation};
use crate::journal::StepPath;
use crate::sources::{Frame, Scope};
use crate::stop::Result;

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
    pub(super) others: &'a dyn OtherSteps<'a>,
    /// The step's own limit, if it sets one.
    pub(super) limit: Option<Duration>,
    /// The target of the effect that is being prepared, for a plan to name when the rest turns out to be unknown.
    pub(super) aims_at: Option<Address>,
}

impl<'a> StepContext<'a, '_> {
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
            key: self.path.child(name),
            restorable: self.step.on_abort == OnAbort::Restore,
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
