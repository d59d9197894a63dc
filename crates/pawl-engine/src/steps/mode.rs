//! How a preview's steps differ from a run's, beyond their effects. No kind of step asks which of the two it is in.

use std::time::Duration;

use pawl_phases::model::Target;

use crate::effects::Driver;
use crate::event::Event;
use crate::journal::Happening;
use crate::retry::Retries;
use crate::sources::Scope;
use crate::stop::{Reason, Result, Stop};

#[derive(Clone, Copy)]
pub(crate) struct Mode<'a> {
    pub(crate) driver: Driver<'a>,
}

impl<'a> Mode<'a> {
    /// Whether time passes between the steps, so that looking again can show something new.
    pub(crate) fn is_live(self) -> bool {
        matches!(self.driver, Driver::Live(_))
    }

    /// A preview only says what would happen at this point. Tells whether it did, so that the step has no more to do.
    pub(super) fn only_says(self, scope: &Scope, what: impl ToString) -> bool {
        if !self.is_live() {
            scope.connection().reporter.emit(Event::Awaits { step: scope.retry.step.clone(), what: what.to_string() });
        }
        !self.is_live()
    }

    /// The stop for an object that a step needs. In a preview, a controller may yet make it.
    pub(super) fn lacks(self, object: &impl std::fmt::Display) -> Stop {
        match self.driver {
            Driver::Live(_) => Reason::Failed.because(format!("{object} does not exist")),
            Driver::Preview(_) => Reason::Unknown.because("it does not exist now, and must by then"),
        }
    }

    /// A kind is served a moment after its CRD is created, which a preview only pretends.
    pub(super) async fn pause_for_kind(self, kind: &str, retries: &mut Retries<'_>) -> Result<()> {
        match self.driver {
            Driver::Live(_) => retries.pause("this kind is not served", Duration::ZERO).await,
            Driver::Preview(_) => Err(Reason::Unknown.because(format!("{kind} is not served yet"))),
        }
    }

    /// A preview cannot know what controllers will make of these objects.
    pub(super) async fn unsettle(self, scope: &mut Scope<'a, '_>, targets: &'a [Target]) -> Result<()> {
        for target in targets.iter().filter(|_| !self.is_live()) {
            let address = scope.address(target).await?;
            scope.connection().overlay.unsettle(address, &scope.retry.step);
        }
        Ok(())
    }

    /// Adds to the history, which only a run has.
    pub(crate) fn note(self, what: Happening) {
        if let Driver::Live(holder) = self.driver {
            holder.ledger.note(what);
        }
    }

    /// Lets `pawl status` see at once what the run is waiting for.
    pub(super) async fn publish(self) -> Result<()> {
        match self.driver {
            Driver::Live(holder) => holder.checkpoint().await,
            Driver::Preview(_) => Ok(()),
        }
    }

    /// Keeps finished steps from piling up, and gives renewals and signals their turn.
    pub(super) async fn after_step(self) -> Result<()> {
        match self.driver {
            Driver::Live(holder) => holder.checkpoint_if_due().await?,
            Driver::Preview(_) => self.driver.ledger().compact(),
        }
        tokio::task::yield_now().await;
        Ok(())
    }
}
