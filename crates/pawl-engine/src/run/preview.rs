//! `plan` and `check`: the same steps as a run, with no holder. Writes go to an overlay, and waits are only named.

use super::ending::aborted;
use super::phases::{self, Extent};
use super::start::{self, Start};
use super::{Runner, identity, inputs, outline};
use crate::effects::{Driver, Plan};
use crate::event::{Event, Summary};
use crate::journal::{Journal, JournalMap, Ledger, State, Transition, Vault};
use crate::retry::RetryPolicy;
use crate::sources::{Sources, Vantage};
use crate::steps::Mode;
use crate::stop::{Reason, Result};

pub(super) async fn preview(runner: &Runner<'_>, extent: Extent) -> Result<()> {
    let Runner { connection, pipeline, inputs, .. } = *runner;
    let ledger = Ledger::new(&connection.reporter);
    let (sources, plan) =
        (Sources::new(connection, pipeline, inputs, &ledger, Vantage::Preview, runner.patience), Plan::new(&ledger));
    if extent == Extent::Whole {
        let mut loaded = load_journal(runner, &sources).await;
        while loaded.as_ref().is_err_and(|stop| stop.reason == Reason::Lost) {
            loaded = load_journal(runner, &sources).await;
        }
        if let Some(summary) = loaded? {
            connection.reporter.emit(Event::Finished(summary));
            return Ok(());
        }
    }
    ledger.apply(Transition::Outlined(outline::of(pipeline)))?;
    phases::pass(runner, &sources, Mode { driver: Driver::Preview(&plan) }, extent).await?;
    plan.verdict()
}

/// Learns the secrets that an unfinished run has put to use, for a command that does not go on from it. A caller who may
/// not read its vault goes without.
pub(super) async fn recall_secrets(map: &JournalMap, retry: &RetryPolicy<'_>) {
    if let Some(journal) = map.journal().ok().filter(|journal| journal.committed && !journal.state.has_ended()) {
        let ledger = Ledger::new(&retry.connection.reporter);
        ledger.load(journal);
        Vault::open(map, &ledger, retry).await.ok();
    }
}

/// Fills the ledger as a run would, or gives the summary of a run that is already done.
async fn load_journal(runner: &Runner<'_>, sources: &Sources<'_>) -> Result<Option<Summary>> {
    let (ledger, retry) = (sources.ledger, RetryPolicy::new(sources.connection, "journal", runner.patience));
    let identity = identity::identify(sources)
        .await
        .or_else(|stop| if stop.reason == Reason::Unknown { Ok(None) } else { Err(stop) })?;
    let Some(identity) = identity else { return Ok(None) };
    let address = JournalMap::address_for(&identity, &sources.pipeline.definition.journal.namespace);
    ledger.load(Journal::new(identity.clone()));
    let map = retry.get(&address).await.or_else(|stop| {
        let message = format!("the plan starts from the top, since {}", stop.cause);
        (stop.reason == Reason::Unknown).then_some(()).ok_or(stop)?;
        sources.connection.reporter.emit(Event::Warning { step: "journal".into(), message });
        Ok(None)
    })?;
    let Some(map) = map else { return Ok(None) };
    if runner.options.new {
        recall_secrets(&JournalMap(map), &retry).await;
        return Ok(None);
    }
    match start::from_stored(runner, sources, &identity, JournalMap(map), false).await? {
        Start::AlreadyDone(summary) => return Ok(Some(summary)),
        Start::From { journal, map, .. } => {
            ledger.load(*journal);
            if ledger.read().committed {
                Vault::open(&map, ledger, &retry).await?;
            }
            ledger.obey(&map.orders()?);
            if ledger.read().committed {
                inputs::settle_for_a_plan(runner, ledger)?;
            }
        }
    }
    if ledger.read().state == State::Unfinished { Ok(None) } else { Err(aborted()) }
}
