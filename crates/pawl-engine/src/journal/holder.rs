//! The one process that may advance a journal.
//!
//! The holder's name is in the journal itself, and every store is a compare-and-swap, so each checkpoint proves
//! ownership at the moment that it matters. A separate Lease would fence nothing.
//!
//! Losing sight of the journal is not losing it. While stores fail the holder keeps trying, and its programs work on
//! for as long as a read shows no successor. A successor, in turn, waits out that lease before it starts one.

mod upkeep;

use std::cell::Cell;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::{Instant, sleep_until};

use super::format::HolderRecord;
use super::vault::vanished;
use super::{Happening, JournalMap, Ledger, ReplacedRun, Transition, Vault, kubernetes_event};
use crate::cluster::{Address, ApiError, Cluster, Request};
use crate::connection::Connection;
use crate::event::Diagnosis;
use crate::retry::RetryPolicy;
use crate::stop::{Reason, Result, Stop};

/// Short enough that a process with the default takeover time never takes the journal from a live holder.
const LONGEST_RENEWAL: Duration = Duration::from_secs(3);
/// A watch can die in silence, so a write relies on it for no longer than this after the guard was last read.
const GUARD_TRUST: Duration = Duration::from_secs(1);
const SLOW_CHECKPOINT: Duration = Duration::from_secs(10);
/// Steps that write nothing make a checkpoint after this many entries of history.
const MOST_UNSAVED_ENTRIES: u64 = 200;

/// Proof that an intent was journalled just now, by the holder. It is good for one send.
pub(crate) struct Permit(());

impl Permit {
    #[expect(clippy::disallowed_methods, reason = "the intent has been journalled")]
    pub(crate) async fn send(
        self,
        cluster: &Cluster,
        target: &Address,
        request: &Request,
    ) -> std::result::Result<Value, ApiError> {
        cluster.send_unjournalled(target, request).await
    }
}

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

/// What this process knows of the stored journal.
#[derive(Default)]
struct Known {
    /// As last read or written. `None` while this process makes no claim to it.
    map: Option<JournalMap>,
    /// Texts that were sent since, and may have been stored.
    sent: Vec<String>,
    vault: Vault,
    /// This process has stored the journal since it read the vault, so what it found there is no successor's.
    owned: bool,
}

pub(crate) struct Holder<'a> {
    pub(crate) ledger: &'a Ledger<'a>,
    pub(crate) address: Address,
    pub(crate) retry: RetryPolicy<'a>,
    pub(super) record: HolderRecord,
    known: Mutex<Known>,
    /// When the last successful store was sent, and how many entries of history it held.
    renewed: Cell<Instant>,
    stored_entries: Cell<u64>,
    saved: Notify,
    /// Until then, a program of the holder before this one may still be at work.
    predecessor_until: Cell<Instant>,
    pub(crate) guard: watch::Sender<Guard>,
    /// Set when an order concerns what is running, until that work has been dropped.
    pub(crate) interrupted: watch::Sender<bool>,
}

impl<'a> Holder<'a> {
    pub(crate) fn new(connection: &'a Connection, ledger: &'a Ledger<'a>, address: Address) -> Self {
        let record = HolderRecord {
            takeover_seconds: connection.settings.takeover_after.as_secs_f64(),
            name: connection.settings.holder.clone(),
            id: format!("{:016x}", fastrand::u64(..)),
        };
        Self {
            ledger,
            address,
            record,
            retry: RetryPolicy::new(connection, "journal", Duration::from_mins(30)),
            known: Mutex::default(),
            renewed: Cell::new(Instant::now()),
            stored_entries: Cell::new(0),
            saved: Notify::new(),
            predecessor_until: Cell::new(Instant::now()),
            guard: watch::Sender::new(Guard::Unused),
            interrupted: watch::Sender::new(false),
        }
    }

    fn interval(&self) -> Duration {
        (self.record.takeover_after() / 5).min(LONGEST_RENEWAL)
    }

    /// Makes the ledger's journal the stored one, held by this process, in place of what `stand_by` found. `verify`
    /// may still refuse it once its values have been read.
    pub(crate) async fn take(&self, found: Option<JournalMap>, verify: impl FnOnce() -> Result<()>) -> Result<()> {
        let ledger = self.ledger;
        *self.known.lock().await = Known::default();
        let map = found.unwrap_or_else(|| JournalMap::blank(&self.address, &ledger.read().identity.pipeline));
        let vault = Vault::open(&map, ledger, &self.retry).await?;
        let predecessor = ledger.read().holder.clone().filter(|holder| holder.id != self.record.id);
        let has_program = ledger.read().intents.values().any(|pending| !pending.target.is_object());
        let (holder, version) = (self.record.name.clone(), env!("CARGO_PKG_VERSION").into());
        let (resumed, took_over) = (ledger.read().committed, predecessor.is_some());
        let predecessor_seen = Some(ledger.read().renewed).filter(|_| ledger.read().sequence > 0);
        ledger.note(Happening::Attempt { holder, version, resumed, took_over, predecessor_seen });
        ledger.apply(Transition::HeldBy(Some(self.record.clone())))?;
        ledger.obey(&map.orders()?);
        verify()?;

        *self.known.lock().await = Known { map: Some(map), vault, ..Known::default() };
        self.stored_entries.set(0);
        self.save().await?;
        self.interrupted.send_replace(false);
        if let Some(predecessor) = predecessor.filter(|_| has_program) {
            self.predecessor_until.set(Instant::now() + predecessor.lease().mul_f64(1.2));
        }
        Ok(())
    }

    /// Ends when no program of an earlier holder can be at work any more.
    pub(crate) async fn outwait_predecessor(&self) {
        if Instant::now() < self.predecessor_until.get() {
            let reporter = &self.retry.connection.reporter;
            let observed = "a program of the last holder may still be at work, until its lease ends";
            reporter.explain(Diagnosis::new(&self.retry.step, None, "takeover", observed));
            sleep_until(self.predecessor_until.get()).await;
            reporter.resolved(&self.retry.step);
        }
    }

    /// Stores the ledger, with the intent that has just been noted there, while the guard holds.
    pub(crate) async fn permit(&self) -> Result<Permit> {
        loop {
            if matches!(*self.guard.borrow(), Guard::Held(read) if read.elapsed() > GUARD_TRUST) {
                self.guard.send_replace(Guard::Unsure);
            }
            self.guarded().await;
            let before = Instant::now();
            self.checkpoint().await?;
            match *self.guard.borrow() {
                Guard::Unused => return Ok(Permit(())),
                // A checkpoint that had to be retried leaves the guard's last read too old.
                Guard::Held(_) if before.elapsed() <= SLOW_CHECKPOINT => return Ok(Permit(())),
                _ => {}
            }
        }
    }

    pub(crate) async fn guarded(&self) {
        self.guard.subscribe().wait_for(|guard| *guard != Guard::Unsure).await.ok();
    }

    /// Stores the ledger for the steps. It never returns if it meets an order that interrupts them.
    pub(crate) async fn checkpoint(&self) -> Result<()> {
        self.save().await?;
        if *self.interrupted.borrow() && *self.guard.borrow() != Guard::Unused {
            std::future::pending::<()>().await;
        }
        Ok(())
    }

    /// Keeps a long stretch of steps that write nothing from piling up in one checkpoint.
    pub(crate) async fn checkpoint_if_due(&self) -> Result<()> {
        let unsaved = self.ledger.read().history.next_number().saturating_sub(self.stored_entries.get());
        if unsaved > MOST_UNSAVED_ENTRIES { self.checkpoint().await } else { Ok(()) }
    }

    /// Stores the ledger, if the journal is still this process's.
    pub(crate) async fn save(&self) -> Result<()> {
        let Known { map: claimed, sent, vault, owned } = &mut *self.known.lock().await;
        let connection = self.retry.connection;
        let mut retries = self.retry.begin(&self.address).with_longest_pause(self.interval() / 2);
        loop {
            let map = claimed.clone().ok_or_else(|| Reason::Lost.because("the journal is not held"))?;
            self.ledger.compact();
            let is_spent =
                |key: &str| *owned && !map.text().contains(key) && !sent.iter().any(|text| text.contains(key));
            vault.store(&map, self.ledger, is_spent, &self.retry).await?;
            self.ledger
                .apply(Transition::Renewed { at: Timestamp::now(), diagnosis: connection.reporter.diagnosis() })?;
            let text = serde_json::to_string(&*self.ledger.read()).expect("a journal is plain data");
            let (sent_at, entries) = (Instant::now(), self.ledger.read().history.next_number());
            let request =
                if map.is_stored() { Request::Replace } else { Request::Create }(map.clone().with_journal(&text).0);
            sent.push(text);
            let error = match connection.cluster.record(&self.address, &request).await {
                Ok(stored) => {
                    (*claimed, *sent, *owned) = (Some(JournalMap(stored)), Vec::new(), true);
                    self.renewed.set(sent_at);
                    self.stored_entries.set(entries);
                    self.extend_lease(sent_at);
                    self.saved.notify_one();
                    return Ok(());
                }
                Err(error) => error,
            };
            sent.pop_if(|_| error.refused());
            match error.code {
                Some(404) if !map.is_stored() => {
                    return Err(Reason::BadInput.because(format!("{}: {error}", self.address)));
                }
                Some(404 | 409) => {
                    let found = self.retry.get(&self.address).await?;
                    *claimed = None;
                    *claimed = Some(self.catch_up(found.map(JournalMap), &map, sent)?);
                }
                code => {
                    // A program that needs the API server would fail too. Paused, it may ride the outage out.
                    if code.is_none() {
                        connection.programs.set_lease(Some(Instant::now()));
                    }
                    retries.after(&error).await?;
                }
            }
        }
    }

    /// After a conflict: finds out whether it was an order, a store whose reply was lost, or another holder.
    fn catch_up(&self, found: Option<JournalMap>, last: &JournalMap, sent: &[String]) -> Result<JournalMap> {
        let found = match found {
            Some(found) => found,
            None if self.ledger.read().committed => return Err(vanished(&self.address)),
            None => return Err(Reason::Lost.because("the journal was removed")),
        };
        if found.text() != last.text() && !sent.iter().any(|sent| sent == found.text()) {
            return Err(match self.is_named_in(&found)? {
                true => found.unfit("it was edited by hand during the run"),
                false => taken(),
            });
        }
        // An order that arrives as the journal is let go is left for the next holder.
        let is_holding = self.ledger.read().holder.is_some();
        if is_holding && self.ledger.obey(&found.orders()?) {
            self.interrupted.send_replace(true);
        }
        Ok(found)
    }

    fn is_named_in(&self, map: &JournalMap) -> Result<bool> {
        Ok(map.journal()?.holder.is_some_and(|holder| holder.id == self.record.id))
    }

    /// The journal was this process's at some moment after `since`.
    fn extend_lease(&self, since: Instant) {
        self.retry.connection.programs.set_lease(Some(since + self.record.lease()));
    }

    /// Posts a Kubernetes Event about the journal.
    pub(crate) async fn announce(&self, reason: &str, warning: bool, message: String) {
        let connection = self.retry.connection;
        let uid = self.known.lock().await.map.as_ref().map(|map| map.uid().clone()).unwrap_or_default();
        kubernetes_event::post(
            &connection.cluster,
            &self.address,
            uid,
            reason,
            warning,
            connection.reporter.mask(message),
        )
        .await;
    }

    /// Lets go, so that a successor can start at once.
    pub(crate) async fn release(&self) -> Result<()> {
        if self.known.lock().await.map.is_none() {
            return Ok(());
        }
        // A successor that saw no holder would not wait for the predecessor's program.
        if Instant::now() >= self.predecessor_until.get() {
            self.ledger.apply(Transition::HeldBy(None))?;
        }
        self.save().await?;
        let known = &mut *self.known.lock().await;
        known.map = None;
        if self.ledger.read().state.has_ended() {
            // The run is over whether or not its spent values leave the vault.
            known.vault.sweep(&self.address, self.ledger, &self.retry).await.ok();
        }
        Ok(())
    }

    /// Removes a journal that records no change, so that a refused run leaves nothing behind. One that has replaced
    /// another run is only released, since that run's history would go with it.
    pub(crate) async fn discard(&self) -> Result<()> {
        if self.known.lock().await.map.is_none() {
            return Ok(());
        }
        let id = self.ledger.read().id.clone();
        if !ReplacedRun::before(&self.address, &id, &self.retry).await?.is_empty() {
            return self.release().await;
        }
        // A process that was stalled may no longer hold the journal, and its successor may have changed things.
        self.save().await?;
        let Some(map) = self.known.lock().await.map.take() else { return Ok(()) };
        let journal = self.ledger.read().clone();
        map.delete(&journal, &self.retry).await.map(drop)
    }
}

fn taken() -> Stop {
    Reason::Lost.because("another process has taken the journal")
}
