//! An abort: the restorable writes are taken back, newest first, through the write protocol.
//!
//! It needs only the journal, so it works without the phase files and after the run's subject has gone.

use std::time::Duration;

use crate::journal::{Holder, Ledger, State};
use crate::retry::Patience;
use crate::stop::Result;
use crate::write::{Intent, Write, recognise};
use crate::{Link, Verb};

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

/// What an abort would take back, newest first. A write in flight is among them: if it never landed, its fields do
/// not hold its values, and taking it back changes nothing.
pub(crate) fn to_undo(ledger: &Ledger) -> Result<Vec<(String, Intent)>> {
    let in_flight: Vec<String> = ledger
        .read()
        .intents
        .iter()
        .rev()
        .filter(|(_, pending)| pending.restorable)
        .map(|(key, _)| key.clone())
        .collect();
    let mut undos = Vec::new();
    for key in in_flight {
        undos.extend(ledger.intent(&key)?.map(|intent| (key, intent)));
    }
    undos.extend(ledger.undos()?);
    undos.retain(|(key, _)| !ledger.is_written(&format!("{UNDO}{key}")));
    Ok(undos)
}

pub(crate) async fn restore(link: &Link, holder: &Holder<'_>) -> Result<()> {
    holder.guarded.send_replace(true);
    holder.ordered.send_replace(false);
    for (key, mut intent) in to_undo(holder.ledger)? {
        let write = undoing(holder.ledger, &key, &intent);
        let patience = Patience::new(link, &write.key, Duration::from_mins(5));
        if !holder.ledger.is_written(&key) {
            let live = patience.retry(&intent.target, async || link.cluster.get(&intent.target).await).await?;
            intent = recognise(&intent, live.as_ref(), &patience).await?.unwrap_or(intent);
        }
        write.make(holder, &patience, |live| Ok(intent.undone(live))).await.map_err(|stop| stop.in_step(&write.key))?;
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
        let what = match written.verb? {
            _ if key.starts_with(UNDO) => "restored",
            _ if written.restorable => return None,
            Verb::Create => "cannot undo the creation of",
            Verb::Change => "cannot undo the change to",
            Verb::Delete => "cannot undo the deletion of",
            Verb::Run => "cannot undo running",
        };
        Some(format!("{what} {} ({})", written.target, step(key)))
    });
    let doubtful = journal.intents.iter().filter(|(_, pending)| !pending.restorable);
    done.chain(doubtful.map(|(key, pending)| {
        format!("cannot undo a write to {} that may have been stored ({})", pending.target, step(key))
    }))
    .collect()
}
