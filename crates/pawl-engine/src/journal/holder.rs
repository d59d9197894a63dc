//! The one process that may advance a journal.
//!
//! The holder's name is in the journal itself, and every store is a compare-and-swap, so each checkpoint proves
//! ownership at the moment that it matters. A separate Lease would fence nothing.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::format::Tenant;
use super::secret::{secret_of, vanished};
use super::{Ledger, Record};
use crate::cluster::{Address, Request};
use crate::retry::Patience;
use crate::stop::Result;
use crate::view::View;
use crate::write::{Intent, Write};
use crate::{Link, Reason, Stop};

/// Short enough that a process with the default takeover time never takes the journal from a live holder.
const LONGEST_RENEWAL: Duration = Duration::from_secs(3);

/// A watch can die in silence, so a write relies on it for no longer than this after the guard was last read.
const GUARD_TRUST: Duration = Duration::from_secs(1);

const SLOW_CHECKPOINT: Duration = Duration::from_secs(10);

/// Proof that an intent was journalled just now, by the holder. It is good for one send.
pub(crate) struct Permit(());

/// What is known of the pipeline's guard.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Guard {
    /// An abort needs none.
    Unused,
    /// No permit is given until a read has shown that it holds.
    Unsure,
    /// It was read at this time, and no watch has shown it broken since.
    Held(Instant),
}

impl Guard {
    fn covers(self, delayed: bool) -> bool {
        self == Self::Unused || (self != Self::Unsure && !delayed)
    }
}

/// What this process knows of the stored journal.
#[derive(Default)]
pub(super) struct Known {
    /// As last read or written. `None` while this process makes no claim to it.
    pub(super) record: Option<Record>,
    /// Texts that were sent since, and may have been stored.
    pub(super) sent: Vec<String>,
    pub(super) secret_keys: BTreeSet<String>,
}

pub(crate) struct Holder<'a> {
    pub(super) link: &'a Link,
    pub(crate) ledger: &'a Ledger,
    pub(crate) address: Address,
    pub(super) me: Tenant,
    pub(super) patience: Patience<'a>,
    pub(super) known: Mutex<Known>,
    /// When the last successful store was sent.
    renewed: Cell<Instant>,
    pub(crate) guard: watch::Sender<Guard>,
    /// Set when an order concerns what is running, until that work has been dropped.
    pub(crate) ordered: watch::Sender<bool>,
}

impl<'a> Holder<'a> {
    pub(crate) fn new(link: &'a Link, ledger: &'a Ledger, address: Address) -> Self {
        Self {
            link,
            ledger,
            address,
            me: Tenant {
                takeover_seconds: link.settings.takeover_after.as_secs(),
                name: link.settings.holder.clone(),
                id: format!("{:016x}", fastrand::u64(..)),
            },
            patience: Patience::new(link, "journal", Duration::from_mins(30)),
            known: Mutex::default(),
            renewed: Cell::new(Instant::now()),
            guard: watch::Sender::new(Guard::Unused),
            ordered: watch::Sender::new(false),
        }
    }

    /// Journals the intent of a write to one object.
    pub(crate) async fn checkpoint(&self, key: &str, intent: &Intent, write: &Write) -> Result<Permit> {
        self.permit(key, &intent.target, intent, write.sensitive || intent.is_confidential(), write.restorable).await
    }

    /// Journals any intent.
    pub(crate) async fn permit(
        &self,
        key: &str,
        target: &Address,
        intent: &impl Serialize,
        secret: bool,
        restorable: bool,
    ) -> Result<Permit> {
        let intent = json!(intent);
        let secret = secret || self.link.masker.finds_any(&intent.to_string());
        self.ledger.note_intent(key, target, intent, secret, restorable);
        loop {
            if matches!(*self.guard.borrow(), Guard::Held(read) if read.elapsed() > GUARD_TRUST) {
                self.guard.send_replace(Guard::Unsure);
            }
            self.guarded().await;
            let before = Instant::now();
            self.save().await?;
            if *self.ordered.borrow() && *self.guard.borrow() != Guard::Unused {
                // The work that asked is about to be dropped.
                std::future::pending::<()>().await;
            }
            // A checkpoint that had to be retried leaves the guard's last read too old.
            if self.guard.borrow().covers(before.elapsed() > SLOW_CHECKPOINT) {
                return Ok(Permit(()));
            }
        }
    }

    pub(crate) async fn guarded(&self) {
        self.guard.subscribe().wait_for(|guard| *guard != Guard::Unsure).await.ok();
    }

    /// Stores the ledger, if the journal is still this process's.
    pub(crate) async fn save(&self) -> Result<()> {
        let known = &mut *self.known.lock().await;
        let mut retries = self.patience.begin(&self.address);
        loop {
            let record = known.record.clone().ok_or_else(|| Reason::Lost.because("the journal is not held"))?;
            self.seal(&mut known.secret_keys, &(known.sent.concat() + record.text()), false).await?;
            let text = self.next_text();
            known.sent.push(text.clone());
            let request = if record.is_stored() { Request::Replace } else { Request::Create };
            let sent_at = Instant::now();
            match self.link.cluster.record(&self.address, &request(record.clone().with_journal(&text).0)).await {
                Ok(stored) => {
                    (known.record, known.sent) = (Some(Record(stored)), Vec::new());
                    self.renewed.set(sent_at);
                    return Ok(());
                }
                Err(error) if error.is(409) || (error.is(404) && record.is_stored()) => {
                    self.catch_up(known, &record).await?
                }
                Err(error) if error.is(404) => {
                    return Err(Reason::BadInput.because(format!("{}: {error}", self.address)));
                }
                Err(error) => retries.after(&error).await?,
            }
        }
    }

    fn next_text(&self) -> String {
        let mut journal = self.ledger.edit();
        journal.sequence += 1;
        journal.renewed = Timestamp::now();
        journal.diagnosis = self.link.diagnosis().filter(|_| journal.holder.is_some());
        serde_json::to_string(&*journal).expect("a journal is plain data")
    }

    /// After a conflict: finds out whether it was an order, a store whose reply was lost, or another holder.
    async fn catch_up(&self, known: &mut Known, last: &Record) -> Result<()> {
        let found = self.patience.get(&self.address).await?;
        known.record = None;
        let found = match found.map(Record) {
            Some(found) => found,
            None if self.ledger.read().committed => return Err(vanished(&self.address)),
            None => return Err(Reason::Lost.because("the journal was removed")),
        };
        if found.text() != last.text() && !known.sent.iter().any(|sent| sent == found.text()) {
            return Err(if found.journal()?.holder.as_ref() == Some(&self.me) {
                found.unfit("it was edited by hand during the run")
            } else {
                Reason::Lost.because("another process has taken the journal")
            });
        }
        // An order that arrives as the journal is let go is left for the next holder.
        if self.ledger.read().holder.is_some() && self.ledger.obey(&found.orders()?) {
            self.ordered.send_replace(true);
        }
        known.record = Some(found);
        Ok(())
    }

    /// Renews the journal for as long as it is polled, and gives the reason if that becomes impossible.
    pub(crate) async fn keep(&self) -> Stop {
        let Err(stop) = tokio::select! {
            result = self.renew() => result,
            result = self.fence_children() => result,
            result = self.watch_secret() => result,
        };
        stop
    }

    async fn renew(&self) -> Result<std::convert::Infallible> {
        let interval = (self.link.settings.takeover_after / 5).min(LONGEST_RENEWAL);
        let mut published = None;
        loop {
            sleep_until(self.renewed.get() + interval).await;
            if self.renewed.get().elapsed() < interval {
                continue;
            }
            let earlier = self.ledger.read().diagnosis.clone();
            self.save().await?;
            // Only an obstacle that has stood from one renewal to the next is worth an Event.
            let standing = self
                .ledger
                .read()
                .diagnosis
                .clone()
                .filter(|now| earlier.as_ref() == Some(now) && now.clause != crate::wait::STABLE);
            if let Some(diagnosis) = standing.filter(|now| published.as_ref() != Some(now)) {
                let message = format!("{}: {}", diagnosis.step, diagnosis.lines().join("; "));
                tokio::time::timeout(interval, self.announce("Waiting", diagnosis.overdue, &message)).await.ok();
                published = Some(diagnosis);
            }
        }
    }

    /// Helm's writes cannot be pinned, so it must be dead well before another process may take over.
    async fn fence_children(&self) -> Result<std::convert::Infallible> {
        let limit = self.link.settings.takeover_after / 2;
        loop {
            sleep(limit.saturating_sub(self.renewed.get().elapsed()).max(limit / 10)).await;
            if self.link.children.any()
                && self.renewed.get().elapsed() >= limit
                && !self.ledger.read().intents.is_empty()
            {
                self.link.children.kill();
                return Err(Reason::Lost.because("the journal could not be renewed while a program was running"));
            }
        }
    }

    async fn watch_secret(&self) -> Result<std::convert::Infallible> {
        let (address, mut view) = (secret_of(&self.address), View::new(self.link));
        loop {
            let Some(uid) = self.ledger.read().secret_uid.clone() else {
                sleep(Duration::from_millis(50)).await;
                continue;
            };
            if view.object(&address, &self.patience).await?.is_none_or(|secret| secret["metadata"]["uid"] != uid) {
                return Err(vanished(&address));
            }
            view.changed().await;
        }
    }
}
