//! The work for which an operator's command takes the journal itself, when no run holds it.

use crate::cluster::Address;
use crate::connection::Connection;
use crate::effects::{Driver, Plan, remarks, undo_all, verify_journal};
use crate::journal::{Holder, Instruction, JournalMap, Ledger, Order, State, Vault, stand_by};
use crate::retry::RetryPolicy;
use crate::run::{let_go, restore};
use crate::stop::{Reason, Result};

/// Ends when an abort that has been ordered is through, and gives its remarks.
pub(super) async fn see_through(
    connection: &Connection,
    journal: Address,
    interrupt: impl Future<Output = Reason>,
) -> Result<Vec<String>> {
    let ledger = Ledger::new(&connection.reporter);
    let holder = Holder::new(connection, &ledger, journal);
    let until_done = async {
        loop {
            match attempt(&holder).await {
                Err(stop) if stop.reason == Reason::Lost => {}
                outcome => return outcome,
            }
        }
    };
    let outcome = tokio::select! {
        outcome = until_done => outcome,
        reason = interrupt => Err(reason.because("interrupted by a signal; the abort stays ordered")),
    };
    let_go(&holder, outcome.as_ref().err()).await;
    outcome.map(|()| ledger.read().remarks.to_vec())
}

async fn attempt(holder: &Holder<'_>) -> Result<()> {
    let Some(map) = stand_by(holder).await? else { return Ok(()) };
    holder.ledger.load(map.journal()?);
    let state = holder.ledger.read().state;
    match state {
        State::Finished => Err(Reason::Failed.because("the run finished before it could be aborted")),
        State::Aborted => Ok(()),
        State::Unfinished | State::Aborting => {
            holder.take(Some(map), || verify_journal(holder.ledger)).await?;
            tokio::select! {
                biased;
                stop = holder.keep() => Err(stop),
                restored = restore(holder) => restored,
            }
        }
    }
}

/// Emits what an abort would restore, and gives its remarks.
pub(super) async fn preview(map: &JournalMap, retry: &RetryPolicy<'_>) -> Result<Vec<String>> {
    let reporter = &retry.connection.reporter;
    let ledger = Ledger::new(reporter);
    ledger.load(map.journal()?);
    Vault::open(map, &ledger, retry).await?;
    ledger.obey(&map.orders()?);
    ledger.take_order(&Order { instruction: Instruction::Abort { reason: None }, by: None, at: None }, false);
    let plan = Plan::new(&ledger);
    undo_all(Driver::Preview(&plan), retry.connection).await?;
    plan.verdict()?;
    let remarks = remarks(&ledger.read());
    Ok(reporter.mask(remarks).into_inner())
}

/// A journal of format 1 can be too full for an order. Taking it moves its finished work to the archive.
pub(super) async fn make_room(connection: &Connection, journal: &Address) -> Result<()> {
    let ledger = Ledger::new(&connection.reporter);
    let holder = Holder::new(connection, &ledger, journal.clone());
    let Some(map) = stand_by(&holder).await? else { return Ok(()) };
    ledger.load(map.journal()?);
    holder.take(Some(map), || Ok(())).await?;
    holder.release().await
}
