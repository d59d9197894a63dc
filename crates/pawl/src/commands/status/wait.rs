//! `pawl status --wait`: follows one run, and ends as it ends.

use std::time::Duration;

use anyhow::Context as _;
use pawl_engine::{Event, Operator, Reason, RunStatus, State, Stop};
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{info, warn};

use super::Board;
use crate::commands::which;
use crate::context::Context;
use crate::display::lines;
use crate::ending::Followed;
use crate::next::Advice;

/// How long to wait for a run to appear, for a successor to a holder that has gone, or for the API server.
const LONGEST_SILENCE: Duration = Duration::from_mins(10);
const PAUSE: Duration = Duration::from_secs(1);

pub(super) async fn until_an_end(
    operator: &mut Operator<'_>,
    board: &mut Board<'_>,
    context: &Context,
) -> anyhow::Result<()> {
    let limit = context.options.max_wait.map_or(LONGEST_SILENCE, |cap| cap.min(LONGEST_SILENCE));
    let mut deadline = Instant::now() + limit;
    let mut last: Option<RunStatus> = None;
    let outcome = loop {
        let runs = match operator.status().await {
            Ok(runs) => runs,
            // An upgrade may well restart the API server.
            Err(stop) if last.is_some() && Instant::now() < deadline => {
                warn!("{}; trying again", stop.cause);
                sleep(PAUSE).await;
                continue;
            }
            Err(stop) => return Err(stop.into()),
        };
        let run = match &last {
            Some(last) => runs.into_iter().find(|run| run.journal == last.journal),
            None => which::current(runs)?,
        };
        match run {
            Some(run) => {
                if last.as_ref().is_none_or(|last| last.renewed != run.renewed) {
                    deadline = Instant::now() + limit;
                }
                context.next.follow(&run);
                log_news(last.as_ref(), &run, context);
                if board.arguments.watch {
                    board.show(std::slice::from_ref(&run));
                }
                if let Some(outcome) = outcome_of(last.insert(run)) {
                    break outcome;
                }
            }
            // A run that is refused before its first change takes its journal with it.
            None if last.is_some() => {
                let refusal = last.take().and_then(|last| last.failure);
                let gone = || stop(Reason::Refused, "the run's journal is gone, as when a run is refused: see its log");
                break Err(refusal.unwrap_or_else(gone));
            }
            None => {}
        }
        if timeout_at(deadline, operator.changed()).await.is_err() {
            break Err(after_silence(last.as_ref(), limit));
        }
    };
    board.show(last.as_slice());
    outcome.context(Followed)
}

/// `None` while the run goes on.
fn outcome_of(run: &RunStatus) -> Option<Result<(), Stop>> {
    if let Some(why) = &run.unreadable {
        return Some(Err(stop(Reason::Unfit, why)));
    }
    match (run.state, &run.failure) {
        (State::Finished, _) => Some(Ok(())),
        (State::Aborted, _) => Some(Err(stop(Reason::Aborted, "the run has been aborted"))),
        // A pod that was killed is replaced.
        _ if run.holder.is_some() || run.lost_holder.is_some() => None,
        // So is one that was evicted.
        (_, Some(failure)) if failure.reason == Reason::Terminated => None,
        // Someone has answered the failure with an order, so a resume is to be expected.
        (_, Some(_)) if !run.orders.is_empty() => None,
        (_, Some(failure)) => Some(Err(failure.clone())),
        (State::Aborting, None) => None,
        // It was told to stop after a phase.
        (_, None) => Some(Ok(())),
    }
}

fn after_silence(run: Option<&RunStatus>, limit: Duration) -> Stop {
    let limit = jiff::SignedDuration::try_from(limit).unwrap_or_default();
    match run {
        None => stop(Reason::Failed, &format!("no run has appeared in {limit:#}")),
        Some(RunStatus { holder: None, lost_holder: None, failure: Some(failure), .. }) => failure.clone(),
        Some(_) => stop(Reason::Failed, &format!("nobody has worked on the run for {limit:#}")),
    }
}

fn log_news(last: Option<&RunStatus>, run: &RunStatus, context: &Context) {
    if last.is_none() {
        info!("following {} for {}, with journal {}", run.pipeline, run.subject, run.journal);
    }
    if let Some(name) = run.lost_holder.as_ref().filter(|_| last.is_none_or(|last| last.lost_holder.is_none())) {
        warn!("no process is at work: {name} has fallen silent; waiting for another");
    }
    let wait = |run: &RunStatus| run.diagnosis.clone();
    if let Some(diagnosis) = wait(run).filter(|_| last.and_then(wait) != wait(run)) {
        let approval = Advice::during(&diagnosis, &context.next);
        lines::log(&Event::Waiting(diagnosis));
        approval.iter().flat_map(Advice::lines).for_each(|line| info!("{line}"));
    }
}

fn stop(reason: Reason, cause: &str) -> Stop {
    Stop { reason, step: None, cause: cause.into(), details: Vec::new() }
}
