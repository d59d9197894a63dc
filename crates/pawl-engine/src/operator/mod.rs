//! What an operator can do to a run without its phase files: look at it, and give it orders.

mod abort;
mod orders;
mod pulse;
mod status;

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::timeout_at;

pub use self::orders::{Order, Receipt, Unmatched};
use self::pulse::Pulses;
pub use self::status::{RunHistory, RunStatus, StepStatus};
use crate::cluster::{Address, Request};
use crate::connection::Connection;
use crate::journal::{self, Entry, Instruction, JournalMap, Ledger, ReplacedRun, read_history};
use crate::retry::RetryPolicy;
use crate::stop::{Reason, Result};
use crate::view::{Objects, Shape, View};

/// How long a read is retried, and how long an order that cannot be stored.
const READ_LIMIT: Duration = Duration::from_secs(10);
const ORDER_LIMIT: Duration = Duration::from_mins(3);
/// In bytes. Beyond it the only order that is taken is an abort.
const ALL_ORDERS: usize = 64 << 10;

pub struct Operator<'a> {
    connection: &'a Connection,
    view: View<'a>,
    retry: RetryPolicy<'a>,
    /// Where to look. Without it, journals are found in every namespace.
    namespace: Option<String>,
    /// A journal's name, a pipeline or a subject.
    run: Option<String>,
    pulses: Pulses,
}

impl<'a> Operator<'a> {
    pub fn new(connection: &'a Connection, namespace: Option<String>, run: Option<String>) -> Self {
        let retry = RetryPolicy::new(connection, "journal", READ_LIMIT);
        Self { connection, view: View::new(connection), retry, namespace, run, pulses: Pulses::default() }
    }

    /// The runs that are meant, oldest first, with only what their checkpoints say.
    async fn runs(&mut self) -> Result<Vec<(JournalMap, RunStatus)>> {
        let runs = self.runs_as_stored().await?;
        if self.connection.cluster.files().is_none() {
            let held = runs.iter().filter(|(_, run)| run.holder.is_some() && !run.state.has_ended());
            self.pulses.observe(held.map(|(_, run)| (run.journal.clone(), run.renewed)), Timestamp::now());
        }
        Ok(runs)
    }

    /// Ends once it is known of each holder whether it is at work.
    async fn judge_holders(&mut self) -> Result<()> {
        loop {
            self.runs().await?;
            let Some(end) = self.pulses.in_doubt_until() else { return Ok(()) };
            timeout_at(end, self.view.changed()).await.ok();
        }
    }

    fn has_lost_its_holder(&self, run: &RunStatus) -> bool {
        match self.connection.cluster.files() {
            Some(files) => files.taken_at().is_some_and(|then| pulse::is_overdue(run.renewed, then)),
            None => self.pulses.has_ceased(&run.journal),
        }
    }

    fn status_of(&self, map: &JournalMap, entries: &[Entry]) -> RunStatus {
        let mut run = RunStatus::of(map, entries);
        if self.has_lost_its_holder(&run) {
            run.lost_holder = run.holder.take();
        }
        run
    }

    async fn runs_as_stored(&mut self) -> Result<Vec<(JournalMap, RunStatus)>> {
        let found = self.view.list(&JournalMap::every(self.namespace.as_deref()), Shape::Whole, &self.retry).await?;
        let maps = found.into_iter().flat_map(Objects::values).map(|object| JournalMap(object.clone()));
        let mut runs: Vec<_> = maps.map(|map| (map.clone(), RunStatus::of(&map, &[]))).collect();
        if let Some(wanted) = &self.run {
            let is_named = |(map, run): &(JournalMap, RunStatus)| {
                [&run.journal, &map.address().name, &run.pipeline, &run.subject].contains(&wanted)
            };
            // A journal that cannot be read does not tell its subject, so it may be the one that is meant.
            let any_is_named = runs.iter().any(is_named);
            runs.retain(|entry| {
                if any_is_named { is_named(entry) } else { entry.1.unreadable.is_some() && !wanted.contains("pawl-") }
            });
        }
        runs.sort_by_key(|(_, run)| run.started);
        Ok(runs)
    }

    async fn entries(&mut self, map: &JournalMap) -> Result<Vec<Entry>> {
        let Ok(journal) = map.journal() else { return Ok(Vec::new()) };
        read_history(&map.address(), &journal, &mut self.view, &self.retry).await
    }

    /// Every run, oldest first.
    pub async fn status(&mut self) -> Result<Vec<RunStatus>> {
        self.judge_holders().await?;
        Ok(self.history().await?.into_iter().map(|run| run.status).collect())
    }

    /// Every run with all that has happened in it, oldest first.
    pub async fn history(&mut self) -> Result<Vec<RunHistory>> {
        let mut histories = Vec::new();
        for (map, _) in self.runs().await? {
            let entries = self.entries(&map).await?;
            histories.push(RunHistory { status: self.status_of(&map, &entries), entries });
        }
        Ok(histories)
    }

    /// The runs that the newest one has replaced, as with `--new`, newest first.
    pub async fn earlier_histories(&mut self) -> Result<Vec<RunHistory>> {
        let Some((map, _)) = self.runs().await?.pop() else { return Ok(Vec::new()) };
        let mut histories = Vec::new();
        for ReplacedRun { map, .. } in ReplacedRun::before(&map.address(), &map.journal()?.id, &self.retry).await? {
            let entries = self.entries(&map).await?;
            histories.push(RunHistory { status: RunStatus::of(&map, &entries), entries });
        }
        Ok(histories)
    }

    /// Ends when [`Self::status`] may have something new to say.
    pub async fn changed(&mut self) {
        match self.pulses.next_end() {
            Some(end) => _ = timeout_at(end, self.view.changed()).await,
            None => self.view.changed().await,
        }
    }

    /// Deletes every record of a run, if it has ended. Tells whether it did.
    pub async fn prune(&mut self, run: &RunStatus) -> Result<bool> {
        let (namespace, name) = run.journal.split_once('/').unwrap_or_default();
        let Some(map) = self.retry.get(&Address::new("configmaps", Some(namespace), name)).await?.map(JournalMap)
        else {
            return Ok(false);
        };
        let journal = map.journal()?;
        if !journal.state.has_ended() {
            return Ok(false);
        }
        for earlier in ReplacedRun::before(&map.address(), &journal.id, &self.retry).await? {
            earlier.delete(&self.retry).await?;
        }
        map.delete(&journal, &self.retry).await
    }

    /// The run that an order is meant for: the only unfinished one, or the only one that a process is working on.
    async fn open_run(&mut self) -> Result<JournalMap> {
        self.view.forget();
        let mut runs = self.runs().await?;
        runs.retain(|(_, run)| !run.state.has_ended());
        let is_worked_on =
            |(_, run): &(_, RunStatus)| run.holder.is_some() && !pulse::is_overdue(run.renewed, Timestamp::now());
        if runs.iter().filter(|run| is_worked_on(run)).count() == 1 {
            runs.retain(is_worked_on);
        }
        match &runs[..] {
            [(map, run)] => {
                self.connection.journal.replace(Some(run.journal.clone()));
                Ok(map.clone())
            }
            [] => Err(Reason::BadInput.because(match &self.run {
                Some(name) => format!("there is no unfinished run named {name}; `pawl status` lists all runs"),
                None => "there is no unfinished run".into(),
            })),
            _ => {
                let names = runs
                    .iter()
                    .map(|(map, run)| format!("--run {} ({} for {})", map.address().name, run.pipeline, run.subject));
                Err(Reason::BadInput.because("there are several unfinished runs; name one:").with(names.collect()))
            }
        }
    }

    /// The journal as it will be once the stored orders have been taken in.
    fn with_orders_obeyed(&self, map: &JournalMap) -> Result<Ledger<'a>> {
        let ledger = Ledger::new(&self.connection.reporter);
        ledger.load(map.journal()?);
        ledger.obey(&map.orders()?);
        Ok(ledger)
    }

    /// Stores an order beside the checkpoint, and gives who gave it.
    async fn store(&self, mut map: JournalMap, instruction: Instruction) -> Result<Option<String>> {
        let (cluster, address) = (&self.connection.cluster, map.address());
        if map.orders_size() > ALL_ORDERS && !matches!(instruction, Instruction::Abort { .. }) {
            let limit =
                format!("the run has had its {} KiB of orders, and takes no other than an abort", ALL_ORDERS >> 10);
            return Err(Reason::BadInput.because(limit));
        }
        let by = cluster.who_am_i().await.ok();
        let order =
            self.connection.reporter.mask(journal::Order { instruction, by, at: Some(Timestamp::now()) }).into_inner();
        let patient = RetryPolicy::new(self.connection, "order", ORDER_LIMIT);
        let (mut retries, mut has_made_room) = (patient.begin(&address), false);
        // An earlier attempt may have been stored although its reply was lost.
        while !map.orders()?.contains(&order) {
            if map.journal()?.state.has_ended() {
                return Err(Reason::Failed.because("the run ended before the order could be stored"));
            }
            match cluster.record(&address, &Request::Replace(map.with_order(&order).0)).await {
                Ok(_) => break,
                Err(error) if error.is(409) => {}
                Err(error) if error.too_large() && !std::mem::replace(&mut has_made_room, true) => {
                    abort::make_room(self.connection, &address).await?;
                }
                Err(error) => retries.after(&error).await?,
            }
            map = JournalMap(
                patient.get(&address).await?.ok_or_else(|| Reason::BadInput.because("there is no unfinished run"))?,
            );
        }
        Ok(order.by)
    }

    /// Gives an order to the one unfinished run. Whoever holds it, or resumes it, will obey.
    pub async fn order(&mut self, order: Order) -> Result<Receipt> {
        let map = self.open_run().await?;
        let instruction = order.instruction_for(&self.with_orders_obeyed(&map)?.read())?;
        let entries = self.entries(&map).await?;
        let leaves_out = orders::left_out_by(&instruction, &map.journal()?, &entries);
        let run = self.status_of(&map, &entries);
        let step = instruction.step().cloned().unwrap_or_default().to_string();
        let unmatched = orders::unmatched(&instruction, &map.journal()?, &run);
        Ok(Receipt { run, step, leaves_out, unmatched, by: self.store(map, instruction).await? })
    }

    /// Has a step tried again. A write that the run stopped for, in doubt, is computed afresh.
    pub async fn retry(&mut self, step: String) -> Result<RunStatus> {
        Ok(self.order(Order::Retry { step }).await?.run)
    }

    pub async fn skip(&mut self, step: String, reason: String) -> Result<RunStatus> {
        Ok(self.order(Order::Skip { step, reason }).await?.run)
    }

    /// Aborts a run, and gives what was restored and what cannot be. A live holder does the work; otherwise this does.
    pub async fn abort(&mut self, interrupt: impl Future<Output = Reason>) -> Result<Vec<String>> {
        self.abort_because(None, interrupt).await
    }

    /// Like [`Self::abort`], with a reason for the history.
    pub async fn abort_because(
        &mut self,
        reason: Option<String>,
        interrupt: impl Future<Output = Reason>,
    ) -> Result<Vec<String>> {
        let mut interrupt = std::pin::pin!(interrupt);
        let order = async {
            let map = self.open_run().await?;
            if self.with_orders_obeyed(&map)?.read().state == journal::State::Unfinished {
                self.store(map.clone(), Instruction::Abort { reason }).await?;
            }
            Ok(map.address())
        };
        let address = tokio::select! {
            address = order => address?,
            reason = &mut interrupt => return Err(reason.because("interrupted by a signal, before the abort was known to be ordered")),
        };
        self.connection.masked(abort::see_through(self.connection, address, interrupt).await)
    }

    /// Emits what an abort would restore, and gives what it could not.
    pub async fn plan_abort(&mut self) -> Result<Vec<String>> {
        let map = self.open_run().await?;
        self.connection.masked(abort::preview(&map, &self.retry).await)
    }
}
