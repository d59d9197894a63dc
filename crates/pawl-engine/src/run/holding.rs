//! A run's life around its phases: taking the journal, keeping it, and obeying orders.
//!
//! Dropping the phases at any await is as safe as a kill there, so that is how every interruption is handled.

use std::pin::{Pin, pin};
use std::time::Duration;

use pawl_phases::jq::Data;
use tokio::time::{Instant, sleep, timeout};

use super::ending::{aborted, let_go, note_stop, restore};
use super::phases::{self, Extent};
use super::start::{self, Start};
use super::{Runner, guard, identity, inputs, outline};
use crate::connection::Connection;
use crate::effects::{Driver, verify_journal};
use crate::event::{Event, Summary};
use crate::journal::{Guard, Holder, Identity, Journal, JournalMap, Ledger, State, Transition};
use crate::journal::{ensure_not_lost, stand_by};
use crate::retry::Pauses;
use crate::sources::{Scope, Sources, Vantage, line};
use crate::steps::Mode;
use crate::stop::{Reason, Result, Stop};
use crate::view::View;

/// How long a step may wait or retry if it does not say.
const DEFAULT_LIMIT: Duration = Duration::from_mins(30);
/// The same before the run is known, when a wrong address is likelier than an outage.
const FIRST_CONTACT: Duration = Duration::from_mins(1);
/// A run goes on even if the record of the one before it cannot be stored.
const KEEPING_A_REPORT: Duration = Duration::from_secs(10);

pub(super) async fn run(runner: &Runner<'_>, interrupt: impl Future<Output = Reason>) -> Result<()> {
    let Runner { connection, pipeline, inputs, options, .. } = *runner;
    let (mut interrupt, ledger) = (pin!(interrupt), Ledger::new(&connection.reporter));
    let limit = if options.hold { DEFAULT_LIMIT } else { FIRST_CONTACT };
    let sources = Sources::new(connection, pipeline, inputs, &ledger, Vantage::Run, limit);
    let identify = async {
        match identity::identify(&sources).await? {
            Some(identity) => Ok(identity),
            None => Err(identity::why_no_subject(&sources).await?),
        }
    };
    let identity = unless_interrupted(connection, identify, interrupt.as_mut()).await?;

    let holder =
        Holder::new(connection, &ledger, JournalMap::address_for(&identity, &pipeline.definition.journal.namespace));
    connection.journal.replace(Some(holder.address.reference()));
    let sources = sources.with_journal(&holder.address.name, DEFAULT_LIMIT);
    let holding = Holding { runner, sources: &sources, holder: &holder, identity };
    let outcome =
        unless_interrupted(connection, holding.until_an_end(), interrupt).await.map_err(|stop| {
            match ledger.read().running_step().filter(|_| stop.reason != Reason::Unfit) {
                Some(step) => stop.in_step(step),
                None => stop,
            }
        });
    let_go(&holder, outcome.as_ref().err()).await;
    connection.reporter.emit(Event::Finished(outcome?));
    Ok(())
}

async fn unless_interrupted<T>(
    connection: &Connection,
    work: impl Future<Output = Result<T>>,
    mut interrupt: Pin<&mut impl Future<Output = Reason>>,
) -> Result<T> {
    let mut work = Box::pin(work);
    tokio::select! {
        biased;
        reason = &mut interrupt => {
            let waited_for = connection.reporter.diagnosis().map(|now| now.lines()).unwrap_or_default();
            Err(reason.because("interrupted by a signal").with(waited_for))
        }
        outcome = &mut work => match outcome {
            // An expression hears of a signal first, and cannot tell which it was.
            Err(stop) if stop.reason.is_signal() => {
                Err(Stop { reason: timeout(Duration::from_secs(1), interrupt).await.unwrap_or(stop.reason), ..stop })
            }
            outcome => outcome,
        },
    }
}

fn pauses_between_attempts() -> Pauses {
    Pauses::between(Duration::from_secs(1), Duration::from_mins(1))
}

struct Holding<'a> {
    runner: &'a Runner<'a>,
    sources: &'a Sources<'a>,
    holder: &'a Holder<'a>,
    identity: Identity,
}

impl Holding<'_> {
    /// Holds the journal whenever it can be had, and stands by whenever it is lost.
    async fn until_an_end(&self) -> Result<Summary> {
        let (connection, mut new) = (self.runner.connection, self.runner.options.new);
        loop {
            let outcome = match self.take_over(std::mem::take(&mut new)).await {
                Ok(Some(done)) => return Ok(done),
                Ok(None) => self.hold().await,
                Err(stop) => Err(stop),
            };
            match outcome {
                Err(stop) if stop.reason == Reason::Lost => connection.programs.kill(),
                // An API server that is away for longer than any limit must not use up the Job's retries.
                Err(stop) if stop.reason == Reason::Failed && self.holds_on() => {
                    connection.reporter.emit(Event::Holding(stop));
                    connection.programs.kill();
                    sleep(Duration::from_secs(1)).await;
                }
                outcome => return outcome,
            }
            connection.programs.reaped().await;
        }
    }

    fn holds_on(&self) -> bool {
        self.runner.options.hold && self.holder.ledger.read().committed
    }

    fn state(&self) -> State {
        self.holder.ledger.read().state
    }

    /// Takes the journal, or gives the summary of a run that is already done.
    async fn take_over(&self, new: bool) -> Result<Option<Summary>> {
        let Self { holder, identity, sources, .. } = self;
        let (journal, map, replaces) = match stand_by(holder).await? {
            Some(map) => match start::from_stored(self.runner, sources, identity, map, new).await? {
                Start::AlreadyDone(summary) => return Ok(Some(summary)),
                Start::From { journal, map, replaces } => (*journal, Some(map), replaces),
            },
            None if new => (Journal::new(identity.clone()), None, None),
            None => ensure_not_lost(&holder.address, &holder.retry)
                .await
                .map(|()| (Journal::new(identity.clone()), None, None))?,
        };
        let (ledger, outline) = (holder.ledger, outline::of(sources.pipeline));
        let started = Event::Started {
            pipeline: identity.pipeline.clone(),
            subject: identity.subject.clone(),
            journal: holder.address.reference(),
            resumed: journal.committed,
            phases: outline.phases.keys().cloned().collect(),
        };
        let has_no_history = journal.history.is_empty();
        ledger.load(journal);
        ledger.apply(Transition::Outlined(outline))?;
        let describe = || {
            outline::descriptions(sources.pipeline)
                .into_iter()
                .filter(|_| has_no_history)
                .for_each(|entry| ledger.note(entry))
        };
        let verify = || {
            verify_journal(ledger)?;
            inputs::settle(self.runner, ledger)?;
            if new {
                ledger.apply(Transition::ApprovalsVoided)?;
            }
            describe();
            Ok(())
        };
        if let Some(earlier) = replaces
            && let Err(stop) = earlier.keep(&holder.retry.at_most(KEEPING_A_REPORT)).await
        {
            ledger.warn(&"journal", &format!("the report of the earlier run could not be kept: {}", stop.cause));
        }
        holder.take(map, verify).await?;
        sources.connection.reporter.emit(started);
        Ok(None)
    }

    /// Works while the journal is renewed beside it.
    async fn hold(&self) -> Result<Summary> {
        let holder = self.holder;
        let work = async {
            holder.guard.send_replace(Guard::Unsure);
            let summary = tokio::select! {
                biased;
                Err(stop) = guard::keep(self.sources, holder), if self.state() == State::Unfinished => return Err(stop),
                summary = self.obediently() => summary?,
            };
            match summary {
                Some(summary) => holder.save().await.map(|()| summary),
                None => Err(self.abort().await?),
            }
        };
        tokio::select! {
            biased;
            stop = holder.keep() => Err(stop),
            outcome = Box::pin(work) => outcome,
        }
    }

    /// Runs the phases, again after each order and, under `--hold`, after each failure. `None` means an abort.
    async fn obediently(&self) -> Result<Option<Summary>> {
        let (holder, mut pauses) = (self.holder, pauses_between_attempts());
        let mut interrupted = holder.interrupted.subscribe();
        while self.state() == State::Unfinished {
            holder.interrupted.send_replace(false);
            holder.ledger.apply(Transition::Stopped(None))?;
            tokio::select! {
                biased;
                _ = interrupted.wait_for(|interrupted| *interrupted) => {}
                outcome = self.attempt(&mut pauses) => if let Some(summary) = outcome? { return Ok(Some(summary)) },
            }
            let connection = self.runner.connection;
            connection.programs.reaped().await;
            connection.reporter.diagnosis().iter().for_each(|stale| connection.reporter.resolved(&stale.step));
        }
        Ok(None)
    }

    /// `None` if it failed, and the run holds.
    async fn attempt(&self, pauses: &mut Pauses) -> Result<Option<Summary>> {
        self.holder.outwait_predecessor().await;
        self.holder.guarded().await;
        let (started, mode) = (Instant::now(), Mode { driver: Driver::Live(self.holder) });
        let stop = match Box::pin(phases::pass(self.runner, self.sources, mode, Extent::Whole)).await {
            Ok(summary) => return Ok(Some(summary)),
            Err(stop) => self.advised(stop).await,
        };
        // A wait that reached its limit goes straight on. A step that fails at once must not spin.
        if started.elapsed() > Duration::from_secs(10) {
            *pauses = pauses_between_attempts();
        }
        self.hold_on(stop, pauses).await.map(|()| None)
    }

    /// Says why the work has stopped, and pauses. Without `--hold`, it gives the stop back.
    async fn hold_on(&self, stop: Stop, pauses: &mut Pauses) -> Result<()> {
        if !(matches!(stop.reason, Reason::Failed | Reason::InDoubt) && self.holds_on()) {
            return Err(stop);
        }
        note_stop(self.holder, &stop, true);
        self.runner.connection.reporter.emit(Event::Holding(stop.clone()));
        self.holder.save().await?;
        self.holder.announce("Holding", true, stop.to_string()).await;
        let mut interrupted = self.holder.interrupted.subscribe();
        timeout(pauses.next(), interrupted.wait_for(|interrupted| *interrupted)).await.ok();
        Ok(())
    }

    /// Restores what the run holds, and gives the stop that says so.
    async fn abort(&self) -> Result<Stop> {
        let mut pauses = pauses_between_attempts();
        while let Err(stop) = restore(self.holder).await {
            self.hold_on(stop, &mut pauses).await?;
        }
        Ok(aborted().with(self.holder.ledger.read().remarks.to_vec()))
    }

    /// Adds the pipeline's `advice` to a step's failure. A fault in the advice must not hide that failure.
    async fn advised(&self, mut stop: Stop) -> Stop {
        if let (Reason::Failed | Reason::InDoubt, Some(expr)) = (stop.reason, &self.sources.pipeline.definition.advice)
        {
            let bound =
                Scope::of_pipeline(self.sources, &mut View::new(self.sources.connection), "advice").bind(expr).await;
            match bound.and_then(|bound| bound.shown(&Data::default())) {
                Ok(outputs) => stop.details.extend(outputs.iter().map(line)),
                Err(fault) => stop.details.push(fault.cause),
            }
        }
        stop
    }
}
