//! What a holder does beside the steps: it renews the journal, looks out for a successor, and tidies up.

use std::convert::Infallible;
use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{Holder, Known, taken};
use crate::event::Diagnosis;
use crate::journal::vault::{secret_of, vanished};
use crate::journal::{Happening, JournalMap, Transition, config_map, history};
use crate::secret::Masked;
use crate::stop::{Result, Stop};
use crate::view::View;

impl Holder<'_> {
    /// Renews the journal for as long as it is polled, and gives the reason if that becomes impossible.
    pub(crate) async fn keep(&self) -> Stop {
        let Err(stop) = tokio::select! {
            biased;
            result = self.renew() => result,
            result = self.look_for_successor() => result,
            result = self.watch_secret() => result,
            never = self.tidy() => match never {},
        };
        stop
    }

    async fn renew(&self) -> Result<Infallible> {
        let mut published = None;
        loop {
            sleep_until(self.renewed.get() + self.interval()).await;
            if self.renewed.get().elapsed() < self.interval() {
                continue;
            }
            // Only an obstacle that has stood from one renewal to the next is worth an entry and an Event.
            let now = self.retry.connection.reporter.diagnosis();
            let is_standing = |now: &Masked<Diagnosis>| self.ledger.read().diagnosis.as_ref() == Some(now);
            let news = now
                .filter(|now| is_standing(now) && now.clause != Diagnosis::STABLE && published.as_ref() != Some(now));
            news.iter().for_each(|now| self.ledger.note(Happening::Stalled { diagnosis: (**now).clone() }));
            self.save().await?;
            if let Some(now) = news {
                let message = format!("{}: {}", now.step, now.lines().join("; "));
                timeout(self.interval(), self.announce("Waiting", now.overdue, message)).await.ok();
                published = Some(now);
            }
        }
    }

    /// While renewals fail, reads keep the lease alive.
    async fn look_for_successor(&self) -> Result<Infallible> {
        loop {
            sleep_until(self.renewed.get() + self.interval().mul_f64(1.5)).await;
            if self.renewed.get().elapsed() < self.interval().mul_f64(1.5) {
                continue;
            }
            let asked_at = Instant::now();
            if let Ok(Some(found)) = self.retry.connection.cluster.get(&self.address).await {
                if !self.is_named_in(&JournalMap(found))? {
                    return Err(taken());
                }
                self.extend_lease(asked_at.max(self.renewed.get()));
            }
            sleep(self.interval()).await;
        }
    }

    async fn watch_secret(&self) -> Result<Infallible> {
        let (address, mut view) = (secret_of(&self.address), View::new(self.retry.connection));
        loop {
            let Some(uid) = self.ledger.read().secret_uid.clone() else {
                sleep(Duration::from_millis(50)).await;
                continue;
            };
            if view.object(&address, &self.retry).await?.is_none_or(|secret| secret["metadata"]["uid"] != uid) {
                return Err(vanished(&address));
            }
            view.changed().await;
        }
    }

    /// After each store: gives the history its pages, and deletes spent Secrets. Nothing waits for this, and what fails
    /// is no reason to stop.
    async fn tidy(&self) -> Infallible {
        loop {
            self.saved.notified().await;
            let (map, spent) = {
                let Known { map, vault, sent, .. } = &mut *self.known.lock().await;
                let Some(map) = map.clone().filter(|_| sent.is_empty()) else { continue };
                // An ended run's archive is swept when the journal is let go.
                let (wanted, has_ended) = (self.ledger.read().vault_keys(), self.ledger.read().state.has_ended());
                let is_spent = |key: &str| !has_ended && !wanted.contains(key) && !map.text().contains(key);
                let spent = vault.take_spent_pieces(&self.address, is_spent);
                (map, spent)
            };
            while self.write_page(&map).await.is_some() {}
            for piece in spent {
                config_map::delete(&piece, json!({}), &self.retry.at_most(Duration::ZERO)).await.ok();
            }
        }
    }

    async fn write_page(&self, map: &JournalMap) -> Option<()> {
        let (first, entries, (address, request)) = {
            let journal = self.ledger.read();
            let (first, page) = (journal.history.first, journal.history.full_page()?);
            (first + page.len() as u64 <= self.stored_entries.get()).then_some(())?;
            (first, page.len(), history::page(map, &journal, page))
        };
        let answer = self.retry.connection.cluster.record(&address, &request).await;
        let is_stored = answer.map_or_else(|error| error.is(409), |_| true);
        (is_stored && self.ledger.read().history.first == first)
            .then(|| self.ledger.always(Transition::HistoryPaged { entries }))
    }
}
