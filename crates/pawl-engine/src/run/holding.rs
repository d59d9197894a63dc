//! A run's life around its phases: taking the journal, keeping it, obeying orders, and letting go.
//!
//! Dropping the phases at any await is as safe as a kill there, so that is how every interruption is handled.

use std::time::Duration;

use futures::TryFutureExt;
use pawl_phases::Pipeline;
use tokio::time::{Instant, sleep, timeout};

use super::{Inputs, Mode, Options, Run, restore};
use crate::journal::{Guard, Holder, Identity, Journal, Ledger, State};
use crate::retry::Pauses;
use crate::stop::Result;
use crate::{Event, Link, Reason, Stop, Summary};

/// How long a process that is about to exit tries to let go of the journal.
const FAREWELL: Duration = Duration::from_millis(1500);

/// Starts or resumes a run. `interrupt` ends with the reason to give when a signal arrives.
pub async fn run(
    link: &Link,
    pipeline: &Pipeline,
    inputs: &Inputs,
    options: &Options,
    interrupt: impl Future<Output = Reason>,
) -> Result<()> {
    let mut interrupt = std::pin::pin!(async { interrupt.await.because("interrupted by a signal") });
    let ledger = Ledger::default();
    let scout = Run::new(link, pipeline, inputs, options, &ledger, Mode::Run);
    let identity = async {
        Ok(if let Some(identity) = scout.identify().await? {
            identity
        } else {
            match scout.subject_missing().await? {}
        })
    };
    let identity = tokio::select! {
        identity = identity => identity.map_err(|stop| link.masked(stop))?,
        stop = &mut interrupt => return Err(stop),
    };
    let holder = Holder::new(link, &ledger, identity.address(&pipeline.definition.journal.namespace));
    let run = Run {
        holder: Some(&holder),
        charts: scout.charts.clone(),
        ..Run::new(link, pipeline, inputs, options, &ledger, Mode::Run)
    };
    let outcome = tokio::select! {
        outcome = run.until_an_end(&holder, &identity) => outcome,
        stop = &mut interrupt => Err(stop.with(link.diagnosis().map(|now| now.lines()).unwrap_or_default())),
    };
    let outcome = outcome.map_err(|stop| link.masked(run.at_current_step(stop)));
    let_go(link, &holder, outcome.as_ref().err()).await;
    link.emit(Event::Finished(outcome?));
    Ok(())
}

pub(crate) fn aborted() -> Stop {
    Reason::Aborted.because("the run has been aborted, and never resumes")
}

/// Reaps Helm, and only then releases the journal.
pub(crate) async fn let_go(link: &Link, holder: &Holder<'_>, failure: Option<&Stop>) {
    tokio::select! {
        biased;
        () = link.children.reaped() => {}
        _ = holder.keep() => link.children.kill(),
    }
    link.children.reaped().await;
    let signalled = failure.is_some_and(|stop| matches!(stop.reason, Reason::Interrupted | Reason::Terminated));
    let refused = failure.is_some_and(|stop| matches!(stop.reason, Reason::BadInput | Reason::Refused));
    let finished = holder.ledger.read().state == State::Finished;
    holder.ledger.edit().failure = failure.filter(|_| !finished).cloned();
    let farewell = async {
        if let Some(stop) = failure.filter(|_| !signalled) {
            holder.announce("Stopped", true, &stop.to_string()).await;
        }
        if refused && !holder.ledger.read().committed { holder.discard().await } else { holder.release().await }
    };
    if let Err(why) = timeout(if signalled { FAREWELL } else { FAREWELL * 10 }, farewell)
        .await
        .map_err(anyhow::Error::from)
        .and_then(|done| Ok(done?))
    {
        let message = format!("the journal was not released, so the next run waits before it takes over: {why}");
        link.emit(Event::Warning { step: "journal".into(), message });
    }
}

impl<'a> Run<'a> {
    /// Holds the journal whenever it can be had, and stands by whenever it is lost.
    async fn until_an_end(&'a self, holder: &'a Holder<'a>, identity: &Identity) -> Result<Summary> {
        let mut new = self.options.new;
        loop {
            let outcome = match self.take_over(holder, identity, std::mem::take(&mut new)).await {
                Ok(Some(done)) => return Ok(done),
                Ok(None) => self.hold(holder).await,
                Err(stop) => Err(stop),
            };
            match outcome {
                Err(stop) if stop.reason == Reason::Lost => self.link.children.kill(),
                // An API server that is away for longer than any limit must not use up the Job's retries.
                Err(stop) if stop.reason == Reason::Failed && self.holds_on() => {
                    self.link.emit(Event::Holding(stop));
                    self.link.children.kill();
                    sleep(Duration::from_secs(1)).await;
                }
                outcome => return outcome,
            }
            self.link.children.reaped().await;
        }
    }

    fn holds_on(&self) -> bool {
        self.options.hold && self.ledger.read().committed
    }

    /// Takes the journal, or gives the summary of a run that is already done. A journal that does not fit is left as it is.
    async fn take_over(&'a self, holder: &Holder<'_>, identity: &Identity, new: bool) -> Result<Option<Summary>> {
        let found = holder.stand_by().await?;
        let fresh = Journal::new(identity.clone());
        let mut journal = match &found {
            None if new => fresh,
            None => holder.ensure_not_lost().await.map(|()| fresh)?,
            Some(record) => {
                let (old, orders) = (record.journal()?, record.orders()?.len());
                let secret_uid = old.secret_uid.clone();
                match old.state {
                    State::Finished if !new && self.is_done(&old).await? => {
                        return Ok(Some(Summary { already_done: true, ..old.summary() }));
                    }
                    State::Aborted if !new => return Err(aborted()),
                    State::Finished | State::Aborted => Journal { obeyed: orders, secret_uid, ..fresh },
                    // Until the first intent, every start begins at the top, and operators' orders are taken in again.
                    State::Unfinished if !old.committed => {
                        Journal { obeyed: old.first_order, first_order: old.first_order, secret_uid, ..fresh }
                    }
                    _ if new => {
                        return Err(Reason::BadInput
                            .because("--new would forget an unfinished run: resume it, or abort it first"));
                    }
                    _ => self.ensure_fits(record, &old).map(|()| old)?,
                }
            }
        };
        if !journal.committed {
            journal.first_order = journal.obeyed;
        }
        journal.outline.clear();
        for phase in &self.pipeline.phases {
            journal
                .outline
                .entry(phase.phase.to_string())
                .or_default()
                .extend(phase.steps.iter().map(|step| step.id.to_string()));
        }
        let started = Event::Started {
            pipeline: identity.pipeline.clone(),
            subject: identity.subject.clone(),
            journal: holder.address.reference(),
            resumed: journal.committed,
            phases: journal.outline.keys().cloned().collect(),
        };
        holder.take(found, journal).await?;
        self.link.emit(started);
        Ok(None)
    }

    /// Works while the journal is renewed beside it.
    async fn hold(&'a self, holder: &'a Holder<'a>) -> Result<Summary> {
        let work = async {
            holder.guard.send_replace(Guard::Unsure);
            let summary = tokio::select! {
                biased;
                Err(stop) = self.guard(holder), if self.ledger.read().state == State::Unfinished => return Err(stop),
                summary = self.obediently(holder) => summary?,
            };
            let Some(summary) = summary else {
                restore::restore(self.link, holder).await?;
                return Err(aborted().with(restore::remarks(self.ledger)));
            };
            holder.save().await?;
            Ok(summary)
        };
        tokio::select! {
            biased;
            stop = holder.keep() => Err(stop),
            outcome = work => outcome,
        }
    }

    /// Runs the phases, again after each order and, under `--hold`, after each failure. `None` means an abort.
    async fn obediently(&'a self, holder: &Holder<'_>) -> Result<Option<Summary>> {
        let pauses = || Pauses::between(Duration::from_secs(1), Duration::from_mins(1));
        let (mut pause, mut orders) = (pauses(), holder.ordered.subscribe());
        while self.ledger.read().state == State::Unfinished {
            holder.ordered.send_replace(false);
            self.ledger.edit().failure = None;
            let attempt = async {
                holder.guarded().await;
                let started = Instant::now();
                match self.phases().or_else(async |stop| Err(self.advised(stop).await)).await {
                    Err(stop) if matches!(stop.reason, Reason::Failed | Reason::InDoubt) && self.holds_on() => {
                        let stop = self.link.masked(stop);
                        self.ledger.edit().failure = Some(stop.clone());
                        self.link.emit(Event::Holding(stop.clone()));
                        holder.save().await?;
                        holder.announce("Holding", true, &stop.to_string()).await;
                        // A wait that reached its limit goes straight on. A step that fails at once must not spin.
                        pause = if started.elapsed() > Duration::from_secs(10) {
                            pauses()
                        } else {
                            std::mem::take(&mut pause)
                        };
                        sleep(pause.next()).await;
                        Ok(None)
                    }
                    outcome => outcome.map(Some),
                }
            };
            tokio::select! {
                biased;
                _ = orders.wait_for(|urgent| *urgent) => {}
                outcome = attempt => if let Some(summary) = outcome? { return Ok(Some(summary)) },
            }
            self.link.children.reaped().await;
        }
        Ok(None)
    }

    fn at_current_step(&self, stop: Stop) -> Stop {
        let journal = self.ledger.read();
        match journal.steps.iter().rfind(|(_, step)| step.state == crate::StepState::Running) {
            Some((key, _)) if stop.reason != Reason::Unfit => stop.in_step(key),
            _ => stop,
        }
    }
}
