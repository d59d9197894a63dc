//! Waits: judged on the changes that watches bring, and explained for as long as they do not hold.

mod acceptance;
mod causes;
mod clauses;
mod job;
mod managed_chart;
mod node_plan;
mod verdict;
mod waiting;

use std::time::Duration;

use pawl_phases::model::{Wait, duration_text};
use serde_json::Value;
use tokio::time::Instant;

use self::acceptance::offer;
pub(crate) use self::acceptance::{can_be_accepted, is_accepted, warn_of_idle_acceptances};
use self::causes::EXPLAIN_AFTER;
pub(crate) use self::causes::{Causes, keep_explaining, other_managers};
pub(crate) use self::clauses::failing_clause;
pub(crate) use self::job::{JobEnding, follow_job};
use self::verdict::{Pending, Verdict};
pub(crate) use self::waiting::Waiting;
use crate::cluster::Address;
use crate::event::{Diagnosis, Event, Progress};
use crate::sources::Scope;
use crate::stop::{Reason, Result};
use crate::view::{Pace, TICK};

/// What a step waits for. `stored` is the object as the step has just left it, which spares a read.
pub(crate) enum Condition<'a> {
    Clauses(&'a Wait),
    ManagedChart { chart: Address, version: Option<String>, stored: Option<Value> },
    NodePlan { plan: Address, stored: Option<Value> },
}

/// What a stuck wait may try.
pub(crate) trait Repairs<'a> {
    /// Runs a repair if one is due, and tells whether it did.
    async fn attempt(&self, scope: &mut Scope<'a, '_>, clause: &str, stuck_for: Duration) -> Result<bool>;
}

/// A value, and since when it has been the same.
struct Steady<T>(Option<(T, Instant)>);

impl<T: PartialEq> Steady<T> {
    /// Gives the time of the last change, and whether that is now.
    fn observe(&mut self, value: T) -> (Instant, bool) {
        self.0.take_if(|(old, _)| *old != value);
        let changed = self.0.is_none();
        (self.0.get_or_insert((value, Instant::now())).1, changed)
    }
}

impl<'a> Condition<'a> {
    /// How long it must hold without a break.
    async fn window(&self, scope: &mut Scope<'a, '_>) -> Result<Duration> {
        let Self::Clauses(wait) = self else { return Ok(Duration::ZERO) };
        Ok(scope.duration(wait.stable_for.as_ref()).await?.unwrap_or_default())
    }

    async fn judge(&self, scope: &mut Scope<'a, '_>) -> Result<Verdict> {
        scope.refresh();
        match self {
            Self::Clauses(wait) => clauses::judge(scope, wait).await,
            Self::ManagedChart { chart, version, .. } => managed_chart::judge(scope, chart, version.as_deref()).await,
            Self::NodePlan { plan, .. } => node_plan::judge(scope, plan).await,
        }
    }

    /// For a plan.
    pub(crate) async fn describe(&self, scope: &mut Scope<'a, '_>) -> Result<String> {
        let window = self.window(scope).await?;
        let what = match self {
            Self::ManagedChart { chart, .. } => format!("Fleet to deploy {}", chart.reference()),
            Self::NodePlan { plan, .. } => format!("{plan} to complete on every node that it selects"),
            Self::Clauses(wait) => {
                let clauses = wait.until.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
                let selection = match &wait.target {
                    Some(target) => scope.selection(&scope.target(target)).await?,
                    None => None,
                };
                selection.map(|selection| format!("{selection} ")).unwrap_or_default() + &format!("[{clauses}]")
            }
        };
        Ok(if window.is_zero() {
            format!("waits for {what}")
        } else {
            format!("waits for {what}, steady for {}", duration_text(window))
        })
    }

    /// For a test of a pipeline: judges the clauses once, and emits the diagnosis unless they hold.
    pub(crate) async fn judge_once(&self, scope: &mut Scope<'a, '_>) -> Result<()> {
        let Self::Clauses(_) = self else { return Ok(()) };
        let diagnosis = match self.judge(scope).await {
            Ok(Verdict::Holds(_)) => return Ok(()),
            Ok(Verdict::Pending(pending)) => pending.diagnosis,
            Err(stop) if stop.reason == Reason::Unknown || stop.reason.is_signal() => return Err(stop),
            Err(stop) => Diagnosis::new("", None, "fail", [vec![stop.cause], stop.details].concat().join(" ")),
        };
        scope.connection().reporter.emit(Event::Waiting(Diagnosis { step: scope.retry.step.clone(), ..diagnosis }));
        Ok(())
    }

    /// Ends when it holds, and fails at the scope's limit. After `soft_limit` it is reported as overdue.
    pub(crate) async fn wait(
        &self,
        scope: &mut Scope<'a, '_>,
        soft_limit: Duration,
        repairs: &impl Repairs<'a>,
    ) -> Result<()> {
        let (window, started) = (self.window(scope).await?, Instant::now());
        let (overdue_at, deadline) = (started + soft_limit, started + scope.retry.limit);
        let (mut holding, mut stuck, mut confirmed) = (Steady(None), Steady(None), false);
        scope.view.forget();
        if let Self::ManagedChart { chart: address, stored: Some(stored), .. }
        | Self::NodePlan { plan: address, stored: Some(stored) } = self
        {
            scope.view.remember(address, stored.clone()).await;
        }
        let mut pace = Pace::new();
        loop {
            let wake_at = match self.judge(scope).await? {
                Verdict::Holds(_) if window.is_zero() => return Ok(()),
                Verdict::Holds(identities) => {
                    let (since, restarted) = holding.observe((identities, scope.view.gaps));
                    if restarted && since > deadline {
                        let window = duration_text(window);
                        return Err(Reason::Failed.because(format!("it never held for {window} without a change")));
                    } else if restarted {
                        (stuck.0, confirmed) = (None, false);
                        announce_window(scope, window);
                    } else if confirmed {
                        return Ok(());
                    } else if since.elapsed() >= window {
                        // A watch can die in silence, so the window ends with a fresh list.
                        scope.view.forget();
                        confirmed = true;
                        continue;
                    }
                    since + window
                }
                Verdict::Pending(mut pending) => {
                    holding.0 = None;
                    let (since, changed) = stuck.observe(pending.diagnosis.clone());
                    pending.progress.take_if(|_| !changed);
                    if repairs.attempt(scope, &pending.diagnosis.clause, since.elapsed()).await? {
                        stuck.0 = None;
                        continue;
                    }
                    let now = Instant::now();
                    let is_stuck = now >= deadline.min(overdue_at).min(since + EXPLAIN_AFTER);
                    pending.diagnosis.overdue = now >= overdue_at;
                    explain(scope, *pending, is_stuck, now >= deadline).await?;
                    deadline.min(now + TICK)
                }
            };
            pace.next(scope.view, wake_at).await;
        }
    }
}

fn announce_window(scope: &Scope, window: Duration) {
    let (reporter, step) = (&scope.connection().reporter, &scope.retry.step);
    let observed = format!("every clause holds, and must go on holding for {}", duration_text(window));
    reporter.explain(Diagnosis::new(step, None, Diagnosis::STABLE, observed));
    reporter.emit(Event::Progress { step: step.clone(), progress: Progress::Window { seconds: window.as_secs_f64() } });
}

/// Says why the wait goes on. With `is_stuck` that includes the causes, and with `gives_up` it fails the step.
async fn explain(scope: &mut Scope<'_, '_>, pending: Pending, is_stuck: bool, gives_up: bool) -> Result<()> {
    let Pending { mut diagnosis, suspects, at_fault, progress } = pending;
    let reporter = &scope.connection().reporter;
    diagnosis.step = scope.retry.step.clone();
    if let Some(progress) = progress {
        reporter.emit(Event::Progress { step: diagnosis.step.clone(), progress });
    }
    if is_stuck {
        diagnosis.causes = Causes::of(suspects, scope.sources, scope.view).await.complaints;
    }
    reporter.explain(diagnosis.clone());
    warn_of_idle_acceptances(scope, &diagnosis.acceptable);
    if !gives_up {
        return Ok(());
    }
    offer(scope, at_fault);
    let diagnosis = reporter.mask(diagnosis);
    let cause = format!("gave up after {} of waiting for {diagnosis}", duration_text(scope.retry.limit));
    Err(Reason::Failed.because(cause).with(diagnosis.details()))
}
