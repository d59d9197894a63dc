//! An abort: the restorable writes are taken back, newest first, through the write protocol.
//!
//! It needs only the journal, so it works without the phase files and after the run's subject has gone.

use std::time::Duration;

use crate::journal::{Guard, Holder, Ledger, State};
use crate::retry::Patience;
use crate::stop::Result;
use crate::write::{Intent, Write};
use crate::{Link, Reason, Verb};

const UNDO: &str = "abort/";

/// The write that takes back the write with this key.
pub(crate) fn undoing(ledger: &Ledger, key: &str, intent: &Intent) -> Write {
    let status = intent.is_of_status();
    Write {
        status,
        repeatable: true,
        sensitive: ledger.is_secret(key),
        ..Write::new(format!("{UNDO}{key}"), intent.target.clone())
    }
}

fn in_flight(ledger: &Ledger) -> Result<Vec<(String, Intent)>> {
    let journal = ledger.read();
    let keys = journal.intents.iter().rev().filter(|(_, pending)| pending.restorable).map(|(key, _)| key);
    keys.filter_map(|key| ledger.intent(key).map(|intent| Some((key.clone(), intent?))).transpose()).collect()
}

/// What an abort would take back, newest first. A write in flight is among them: if it never landed, its fields do
/// not hold its values, and taking it back changes nothing.
pub(crate) fn to_undo(ledger: &Ledger) -> Result<Vec<(String, Intent)>> {
    let mut undos = in_flight(ledger)?;
    undos.extend(ledger.undos()?);
    undos.retain(|(key, _)| !ledger.is_written(&format!("{UNDO}{key}")));
    Ok(undos)
}

pub(crate) async fn restore(link: &Link, holder: &Holder<'_>) -> Result<()> {
    holder.guard.send_replace(Guard::Unused);
    holder.ordered.send_replace(false);
    let patience = |key: &str| Patience::new(link, key, Duration::from_mins(5));
    // A patch that is still on its way could land after the abort. Making it first moves the version that it is pinned to.
    for (key, intent) in in_flight(holder.ledger)?.into_iter().filter(|(_, intent)| intent.verb() == Verb::Change) {
        let settle = Write { key: key.clone(), restorable: true, ..undoing(holder.ledger, &key, &intent) };
        match settle.make(holder, &patience(&key), |live| Ok(live.cloned())).await {
            Err(stop) if stop.reason != Reason::Failed => return Err(stop),
            // What the server refuses now, it refuses of the late patch too.
            _ => {}
        }
    }
    for (key, intent) in to_undo(holder.ledger)? {
        let write = undoing(holder.ledger, &key, &intent);
        write
            .make(holder, &patience(&write.key), |live| Ok(intent.undone(live)))
            .await
            .map_err(|stop| stop.in_step(&write.key))?;
    }
    {
        let journal = &mut *holder.ledger.edit();
        journal.state = State::Aborted;
        journal.intents.retain(|_, pending| !pending.restorable);
        journal.writes.values_mut().for_each(|written| written.undo = None);
    }
    holder.save().await
}

/// What an abort has restored, and what it cannot undo.
pub(crate) fn remarks(ledger: &Ledger) -> Vec<String> {
    let journal = ledger.read();
    let step = |key: &str| key.trim_start_matches(UNDO).split('/').next().unwrap_or_default().to_owned();
    let done = journal.writes.iter().filter_map(|(key, written)| {
        let what = match written.verb {
            None if key.starts_with(UNDO) => "found pawl's change already gone from",
            Some(_) if key.starts_with(UNDO) => "restored",
            _ if written.restorable => return None,
            None => return None,
            Some(Verb::Create) => "cannot undo the creation of",
            Some(Verb::Change) => "cannot undo the change to",
            Some(Verb::Delete) => "cannot undo the deletion of",
            Some(Verb::Run) => "cannot undo running",
        };
        Some(format!("{what} {} ({})", written.target, step(key)))
    });
    let doubtful = journal.intents.iter().filter(|(_, pending)| !pending.restorable);
    done.chain(doubtful.map(|(key, pending)| {
        format!("cannot undo a write to {} that may have been stored ({})", pending.target, step(key))
    }))
    .collect()
}
