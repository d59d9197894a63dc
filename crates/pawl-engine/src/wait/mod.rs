//! Waits: judged on the changes that watches bring, and explained for as long as they do not hold.

mod causes;
mod clauses;
mod managed_chart;
mod node_plan;
mod repair;

use std::time::Duration;

use pawl_phases::model::Wait;
use serde_json::Value;
use tokio::time::Instant;

pub(crate) use self::clauses::failing_clause;
use crate::cluster::Address;
use crate::pace::Pace;
use crate::step::Task;
use crate::stop::Result;
use crate::{Diagnosis, Event, Progress, Reason};

/// A wait whose diagnosis has changed more recently than this is getting on, and needs no search for a cause.
const EXPLAIN_AFTER: Duration = Duration::from_secs(2);
/// How often a wait is judged when nothing changes, for its limits and for expressions that use `$now`. No request
/// is made for that.
const TICK: Duration = Duration::from_secs(1);

/// The clause of a wait whose own clauses all hold, and whose window is still running.
pub(crate) const STABLE: &str = "stable";

pub(crate) enum Condition<'a> {
    Clauses(&'a Wait),
    ManagedChart { chart: Address, version: Option<String> },
    NodePlan(Address),
}

/// Readiness is never a bare boolean.
enum Verdict {
    /// With the UID and generation of what was judged. A stability window restarts when they change.
    Holds(Vec<Value>),
    Pending(Pending),
}

#[derive(Default)]
struct Pending {
    diagnosis: Diagnosis,
    /// Where the search for a cause begins, as `depends_on` in `phases/causes.jq` names objects.
    suspects: Vec<Value>,
    progress: Option<Progress>,
}

impl Pending {
    fn on(object: &Address, clause: &str, observed: impl ToString) -> Self {
        let (clause, observed) = (clause.into(), vec![observed.to_string()]);
        let diagnosis = Diagnosis { object: Some(object.to_string()), clause, observed, ..Diagnosis::default() };
        Self { diagnosis, suspects: vec![serde_json::json!(object)], progress: None }
    }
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

impl<'a> Task<'a, '_> {
    /// `written` is an object as the step has just left it.
    pub(crate) async fn wait(&mut self, condition: Condition<'a>, written: Option<(Address, Value)>) -> Result<()> {
        let window = match condition {
            Condition::Clauses(wait) => self.scope.duration(wait.stable_for.as_ref()).await?.unwrap_or_default(),
            _ => Duration::ZERO,
        };
        if self.run.holder.is_none() {
            return self.plan_wait(&condition, window).await;
        }
        self.resume_repairs().await?;
        let (link, started) = (self.run.link, Instant::now());
        let (overdue_at, deadline) = (started + self.soft_limit().await?, started + self.scope.patience.limit);
        let (mut holding, mut stuck, mut confirmed) = (Steady(None), Steady(None), false);
        self.scope.view.forget();
        if let Some((address, stored)) = written {
            self.scope.view.remember(&address, stored).await;
        }
        let mut pace = Pace::new();
        loop {
            let wake_at = match self.judge(&condition).await? {
                Verdict::Holds(_) if window.is_zero() => return Ok(()),
                Verdict::Holds(identities) => {
                    let (since, restarted) = holding.observe((identities, self.scope.view.gaps));
                    if restarted {
                        if since > deadline {
                            return Err(
                                Reason::Failed.because(format!("it never held for {window:?} without a change"))
                            );
                        }
                        (stuck.0, confirmed) = (None, false);
                        self.settling(window);
                    } else if confirmed {
                        return Ok(());
                    } else if since.elapsed() >= window {
                        // A watch can die in silence, so the window ends with a fresh list.
                        self.scope.view.forget();
                        confirmed = true;
                        continue;
                    }
                    since + window
                }
                Verdict::Pending(Pending { mut diagnosis, suspects, progress }) => {
                    holding.0 = None;
                    diagnosis.step = self.key.clone();
                    let (since, changed) = stuck.observe(diagnosis.clone());
                    progress
                        .filter(|_| changed)
                        .into_iter()
                        .for_each(|progress| link.emit(Event::Progress { step: self.key.clone(), progress }));
                    if self.repair(&diagnosis.clause, since.elapsed()).await? {
                        stuck.0 = None;
                        continue;
                    }
                    let now = Instant::now();
                    if now >= deadline.min(overdue_at).min(since + EXPLAIN_AFTER) {
                        diagnosis.causes = self.causes(suspects).await;
                    }
                    diagnosis.overdue = now >= overdue_at;
                    link.masker.diagnosis(&mut diagnosis);
                    link.explain(diagnosis.clone());
                    if now >= deadline {
                        let cause = format!("gave up after {:?} of waiting for {diagnosis}", self.scope.patience.limit);
                        return Err(Reason::Failed.because(cause).with(diagnosis.details()));
                    }
                    deadline.min(now + TICK)
                }
            };
            pace.next(self.scope.view, wake_at).await;
        }
    }

    async fn judge(&mut self, condition: &Condition<'a>) -> Result<Verdict> {
        self.scope.refresh();
        match condition {
            Condition::Clauses(wait) => self.judge_clauses(wait).await,
            Condition::ManagedChart { chart, version } => self.judge_managed_chart(chart, version.as_deref()).await,
            Condition::NodePlan(plan) => self.judge_node_plan(plan).await,
        }
    }

    fn settling(&self, window: Duration) {
        let (link, step) = (self.run.link, self.key.clone());
        let observed = vec![format!("every clause holds, and must go on holding for {window:?}")];
        link.explain(Diagnosis { step: step.clone(), clause: STABLE.into(), observed, ..Diagnosis::default() });
        link.emit(Event::Progress { step, progress: Progress::Window { seconds: window.as_secs_f64() } });
    }

    async fn plan_wait(&mut self, condition: &Condition<'a>, window: Duration) -> Result<()> {
        let mut what = match condition {
            Condition::ManagedChart { chart, .. } => format!("Fleet to deploy {}", chart.reference()),
            Condition::NodePlan(plan) => format!("{plan} to complete on every node that it selects"),
            Condition::Clauses(wait) => {
                let clauses = wait.until.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
                let selection = match &wait.target {
                    Some(target) => self.scope.selection(self.scope.source(target)).await?,
                    None => None,
                };
                selection.map(|selection| format!("{selection} ")).unwrap_or_default() + &format!("[{clauses}]")
            }
        };
        what.extend((!window.is_zero()).then(|| format!(", steady for {window:?}")));
        self.run.link.emit(Event::Awaits { step: self.key.clone(), what: format!("waits for {what}") });
        Ok(())
    }
}
