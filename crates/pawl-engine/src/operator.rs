//! What an operator can do to a run without its phase files: look at it, and give it orders.

use std::time::Duration;

use pawl_phases::unknown;

use crate::cluster::Request;
use crate::journal::{Holder, Journal, Ledger, Order, Record, belongs_to};
use crate::retry::Patience;
use crate::run::{let_go, restore};
use crate::stop::Result;
use crate::view::{Objects, Shape, View};
use crate::{Event, Link, Reason, RunStatus, State, StepState, preview};

pub struct Operator<'a> {
    link: &'a Link,
    view: View<'a>,
    patience: Patience<'a>,
    /// Where to look. Without it, journals are found in every namespace.
    namespace: Option<String>,
    /// A journal's name, a pipeline or a subject.
    run: Option<String>,
}

impl<'a> Operator<'a> {
    pub fn new(link: &'a Link, namespace: Option<String>, run: Option<String>) -> Self {
        Self {
            link,
            view: View::new(link),
            patience: Patience::new(link, "journal", Duration::from_secs(10)),
            namespace,
            run,
        }
    }

    async fn records(&mut self) -> Result<Vec<(Record, RunStatus)>> {
        let found = self.view.list(&Record::every(self.namespace.as_deref()), Shape::Whole, &self.patience).await?;
        let records = found.into_iter().flat_map(Objects::values).map(|object| Record(object.clone()));
        let mut runs: Vec<_> = records.map(|record| (record.clone(), RunStatus::of(&record))).collect();
        if let Some(wanted) = &self.run {
            runs.retain(|(record, run)| {
                [&run.journal, &record.address().name, &run.pipeline, &run.subject].contains(&wanted)
            });
        }
        runs.sort_by_key(|(_, run)| run.started);
        Ok(runs)
    }

    /// Every run, oldest first.
    pub async fn status(&mut self) -> Result<Vec<RunStatus>> {
        Ok(self.records().await?.into_iter().map(|(_, run)| run).collect())
    }

    /// Ends when [`Self::status`] may have something new to say.
    pub async fn changed(&mut self) {
        self.view.changed().await;
    }

    /// The run that an order is meant for: the only unfinished one, or the only one that is held.
    async fn open_run(&mut self) -> Result<(Record, Journal)> {
        self.view.forget();
        let mut runs = self.records().await?;
        runs.retain(|(_, run)| matches!(run.state, State::Unfinished | State::Aborting));
        if runs.iter().filter(|(_, run)| run.holder.is_some()).count() == 1 {
            runs.retain(|(_, run)| run.holder.is_some());
        }
        match &runs[..] {
            [(record, _)] => Ok((record.clone(), record.journal()?)),
            [] => Err(Reason::BadInput.because("there is no unfinished run")),
            _ => {
                let names = runs.iter().map(|(record, run)| {
                    format!("--run {} ({} for {})", record.address().name, run.pipeline, run.subject)
                });
                Err(Reason::BadInput.because("there are several unfinished runs; name one:").with(names.collect()))
            }
        }
    }

    /// Adds an order, and gives the run's status as it was.
    async fn order(&mut self, order: Order) -> Result<Record> {
        let patience = self.patience.clone();
        let mut retries = patience.begin("the journal");
        let mut position = None;
        loop {
            let (record, journal) = self.open_run().await?;
            let mut orders = record.orders()?;
            // An earlier attempt may have been stored although its reply was lost.
            if orders.get(*position.get_or_insert(orders.len())..).is_some_and(|newer| newer.contains(&order)) {
                return Ok(record);
            }
            ensure_applies(&order, &journal)?;
            orders.push(order.clone());
            match self
                .link
                .cluster
                .record(&record.address(), &Request::Replace(record.clone().with_orders(&orders).0))
                .await
            {
                Ok(_) => return Ok(record),
                Err(error) if error.is(409) => {}
                Err(error) => retries.after(&error).await?,
            }
        }
    }

    /// Has a step tried again. A write that the run stopped for, in doubt, is computed afresh.
    pub async fn retry(&mut self, step: String) -> Result<RunStatus> {
        Ok(RunStatus::of(&self.order(Order::Retry { step }).await?))
    }

    pub async fn skip(&mut self, step: String, reason: String) -> Result<RunStatus> {
        Ok(RunStatus::of(&self.order(Order::Skip { step, reason }).await?))
    }

    /// Aborts a run, and gives what was restored and what cannot be. A live holder does the work; otherwise this does.
    pub async fn abort(&mut self, interrupt: impl Future<Output = Reason>) -> Result<Vec<String>> {
        let (address, ledger) = (self.order(Order::Abort).await?.address(), Ledger::default());
        let holder = Holder::new(self.link, &ledger, address);
        let attempt = async || {
            let Some(record) = holder.stand_by().await? else { return Ok(()) };
            let journal = record.journal()?;
            match journal.state {
                State::Finished => return Err(Reason::Failed.because("the run finished before it could be aborted")),
                State::Aborted => *ledger.edit() = journal,
                _ => {
                    holder.take(Some(record), journal).await?;
                    tokio::select! {
                        stop = holder.keep() => return Err(stop),
                        restored = restore::restore(self.link, &holder) => restored?,
                    }
                }
            }
            Ok(())
        };
        let until_done = async {
            loop {
                match attempt().await {
                    Err(stop) if stop.reason == Reason::Lost => {}
                    outcome => return outcome,
                }
            }
        };
        let outcome = tokio::select! {
            outcome = until_done => outcome.map_err(|stop| self.link.masked(stop)),
            reason = interrupt => Err(reason.because("interrupted by a signal; the abort stays ordered")),
        };
        let_go(self.link, &holder, outcome.as_ref().err()).await;
        outcome.map(|()| restore::remarks(&ledger))
    }

    /// Emits what an abort would restore, and gives what it could not.
    pub async fn plan_abort(&mut self) -> Result<Vec<String>> {
        let ((record, journal), ledger) = (self.open_run().await?, Ledger::default());
        *ledger.edit() = journal;
        ledger.unseal(&record.address(), &self.patience).await?;
        for (key, intent) in restore::to_undo(&ledger)? {
            let write = restore::undoing(&ledger, &key, &intent);
            let (step, object) = (write.key.clone(), write.target.to_string());
            self.link.emit(
                match preview::pretend(&write, None, &self.patience, &[], |live| Ok(intent.undone(live))).await? {
                    Some((verb, diff, tried)) => Event::Planned { step, verb, object, diff, tried },
                    None => Event::Unchanged { step, object },
                },
            );
        }
        Ok(restore::remarks(&ledger))
    }
}

fn ensure_applies(order: &Order, journal: &Journal) -> Result<()> {
    let (Order::Retry { step } | Order::Skip { step, .. }) = order else { return Ok(()) };
    let ids = || {
        journal
            .outline
            .values()
            .flatten()
            .chain(journal.steps.keys())
            .chain(journal.steps.values().map(|record| &record.id))
    };
    if !ids().any(|id| id == step || (step.ends_with(']') && belongs_to(step, id))) {
        return Err(Reason::BadInput.because(unknown("step", step, ids())));
    }
    let states: Vec<_> = journal
        .steps
        .iter()
        .filter(|(key, record)| belongs_to(key, step) || record.id == *step)
        .map(|(_, r)| r.state)
        .collect();
    let blamed = journal.failure.as_ref().and_then(|stop| stop.step.as_ref()).is_some_and(|key| belongs_to(key, step));
    let open = states.contains(&StepState::Running) || blamed || !journal.committed;
    match order {
        Order::Retry { .. } if !open && states.is_empty() => {
            Err(Reason::BadInput.because(format!("step {step} has not begun")))
        }
        Order::Retry { .. } if !open => {
            Err(Reason::BadInput.because(format!("step {step} has finished, and pawl runs nothing twice")))
        }
        _ => Ok(()),
    }
}
