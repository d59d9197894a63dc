//! Standing by, and taking a journal over.

use tokio::time::{Instant, sleep_until};

use super::holder::Known;
use super::secret::{secret_of, vanished};
use super::{Holder, Journal, Record, State};
use crate::Event;
use crate::stop::Result;
use crate::view::View;

impl Holder<'_> {
    /// Waits until the journal has no live holder, and gives it; `None` if there is none.
    ///
    /// A holder counts as dead once its journal has shown no change for the takeover time. That is measured on this
    /// process's clock alone, so clocks that disagree do no harm.
    pub(crate) async fn stand_by(&self) -> Result<Option<Record>> {
        let mut view = View::new(self.link);
        let mut seen: Option<(String, Instant)> = None;
        let (mut reported, mut begun) = (None, self.ledger.read().committed);
        loop {
            let Some(record) = view.object(&self.address, &self.patience).await?.map(Record) else {
                return if begun { Err(vanished(&self.address)) } else { Ok(None) };
            };
            let Journal { holder, state, committed, .. } = record.journal()?;
            begun |= committed;
            let over = matches!(state, State::Finished | State::Aborted);
            let Some(holder) = holder.filter(|holder| *holder != self.me && !over) else { return Ok(Some(record)) };
            if reported.replace(holder.clone()).as_ref() != Some(&holder) {
                self.link.emit(Event::StandingBy { holder: holder.name });
            }
            seen.take_if(|(text, _)| text != record.text());
            let since = seen.get_or_insert_with(|| (record.text().to_owned(), Instant::now())).1;
            tokio::select! {
                () = view.changed() => {}
                // If a renewal has gone unseen, the compare-and-swap that follows fails.
                () = sleep_until(since + self.link.settings.takeover_after) => return Ok(Some(record)),
            }
        }
    }

    /// Refuses to start afresh where only the Secret of a journal is left.
    pub(crate) async fn ensure_not_lost(&self) -> Result<()> {
        // In this order, since a twin creates the ConfigMap first.
        if self.patience.get(&secret_of(&self.address)).await?.is_some()
            && self.patience.get(&self.address).await?.is_none()
        {
            return Err(vanished(&self.address));
        }
        Ok(())
    }

    /// Makes `journal` the stored one, held by this process, in place of what [`Self::stand_by`] found.
    pub(crate) async fn take(&self, found: Option<Record>, mut journal: Journal) -> Result<()> {
        let record = found.unwrap_or_else(|| Record::blank(&self.address, &journal.identity.pipeline));
        journal.holder = Some(self.me.clone());
        *self.ledger.edit() = journal;
        self.ledger.obey(&record.orders()?);
        let secret_keys = self.ledger.unseal(&self.address, &self.patience).await?;
        self.ledger.verify()?;
        *self.known.lock().await = Known { record: Some(record), sent: Vec::new(), secret_keys };
        self.ordered.send_replace(false);
        self.save().await
    }
}
