//! Standing by while another process holds the journal.

use tokio::time::{Instant, sleep_until};

use super::vault::{secret_of, vanished};
use super::{Holder, JournalMap};
use crate::cluster::{Address, Request};
use crate::event::Event;
use crate::retry::RetryPolicy;
use crate::stop::Result;
use crate::view::View;

/// Waits until the journal has no live holder, and gives it; `None` if there is none.
///
/// A holder counts as dead once its journal has shown no change for the takeover time: its own or this process's,
/// whichever is longer. That is measured on this process's clock alone, so clocks that disagree do no harm.
///
/// Silence says nothing while nobody can write. So halfway through, a dry run must show that a renewal would have been
/// stored; if it does not, the time starts again.
pub(crate) async fn stand_by(me: &Holder<'_>) -> Result<Option<JournalMap>> {
    let (connection, address) = (me.retry.connection, &me.address);
    let mut view = View::new(connection);
    let (mut seen, mut since, mut could_write) = (String::new(), Instant::now(), false);
    let (mut reported, mut begun) = (None, me.ledger.read().committed);
    loop {
        let Some(map) = view.object(address, &me.retry).await?.map(JournalMap) else {
            return if begun { Err(vanished(address)) } else { Ok(None) };
        };
        let journal = map.journal()?;
        begun |= journal.committed;
        let Some(holder) = journal.holder.filter(|holder| holder.id != me.record.id && !journal.state.has_ended())
        else {
            return Ok(Some(map));
        };
        if reported.replace(holder.id.clone()).as_ref() != Some(&holder.id) {
            connection.reporter.emit(Event::StandingBy { holder: holder.name.clone() });
        }
        if seen != map.text() {
            (seen, since, could_write) = (map.text().into(), Instant::now(), false);
        }
        let half = connection.settings.takeover_after.max(holder.takeover_after()) / 2;
        tokio::select! {
            biased;
            // If a renewal has gone unseen, the compare-and-swap that follows fails.
            () = sleep_until(since + half) => {}
            () = view.changed() => continue,
        }
        if could_write {
            return Ok(Some(map));
        }
        match connection.cluster.dry_run(address, &Request::Replace(map.0)).await {
            Err(error) if error.is(409) => view.forget(),
            answer => could_write = !answer.is_err_and(|error| error.may_pass()),
        }
        since = Instant::now();
    }
}

/// Refuses to start afresh where only the Secret of a journal is left.
pub(crate) async fn ensure_not_lost(journal: &Address, retry: &RetryPolicy<'_>) -> Result<()> {
    // In this order, since a twin creates the ConfigMap first.
    if retry.get(&secret_of(journal)).await?.is_some() && retry.get(journal).await?.is_none() {
        return Err(vanished(journal));
    }
    Ok(())
}
