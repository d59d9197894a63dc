//! What an upgrade and a rollback share: the writes beside Helm's, running Helm, and reading what became of that.

use std::time::Duration;

use serde_json::{Value, json};

use super::hook_run::wait_while;
use super::{Attempt, Outcome};
use crate::cluster::Address;
use crate::effects::protocol::{Answer, Failure, Fate, Next};
use crate::effects::{Driver, ObjectWrite, Operation};
use crate::event::Diagnosis;
use crate::helm::{
    self, Action, Complaint, Forecast, Phase, Release, Revision, Stage, marked_failed, without_own_claims,
};
use crate::journal::Transition;
use crate::sources::Scope;
use crate::stop::{Reason, Result, Stop};
use crate::view::View;
use crate::waits::{Causes, keep_explaining};

/// The pause after a failed revision doubles from the first of these to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(500), Duration::from_mins(2));

/// Makes pawl's own writes beside a Helm operation. Each may be computed again.
pub(crate) struct Side<'s, 'a> {
    pub(crate) driver: Driver<'a>,
    pub(crate) helm: &'s Operation<'a>,
}

impl<'a> Side<'_, 'a> {
    pub(super) fn operation(&self, name: &str) -> Operation<'a> {
        let key = self.helm.key.parent().unwrap_or_default().child(name);
        Operation { key, restorable: false, ..self.helm.clone() }
    }

    /// What it writes may come from a chart's values, so it is secret.
    pub(super) async fn write(
        &self,
        name: &str,
        target: &Address,
        transform: impl Fn(Option<&Value>) -> Result<Option<Value>>,
    ) -> Result<()> {
        let mut write = ObjectWrite::new(target.clone(), self.helm.retry.clone(), transform);
        write.repeatable = true;
        let operation = Operation { sensitive: true, ..self.operation(name) };
        Box::pin(self.driver.make(&operation, &mut write)).await
    }

    /// Marks a pending revision failed.
    pub(crate) async fn unlock(&self, revision: &Revision) -> Result<()> {
        let marked =
            |live: Option<&Value>| live.map(marked_failed).transpose().map_err(|error| Reason::Failed.because(error));
        self.write(&format!("unlock-{}", revision.revision), &revision.secret(), marked).await
    }

    /// Lets Helm apply the fields that pawl has set. Forcing the apply would overrule everyone else as well.
    pub(super) async fn give_up_fields(&self, forecast: &Forecast) -> Result<()> {
        for change in forecast.changes.iter().filter(|change| change.has_own_fields) {
            let live = self.helm.retry.get(&change.target).await?.unwrap_or_default();
            let version = live["metadata"]["resourceVersion"].as_str().unwrap_or_default();
            let name = format!("yield-{}-{version}", change.target.digest());
            self.write(&name, &change.target, |live| Ok(live.map(without_own_claims))).await?;
        }
        Ok(())
    }

    /// Deletes the object that has a hook's name, and waits until it has gone.
    pub(super) async fn remove(&self, scope: &mut Scope<'_, '_>, target: &Address) -> Result<()> {
        let Some(old) = scope.retry.get(target).await? else { return Ok(()) };
        let is_old = |live: &&Value| live["metadata"]["uid"] == old["metadata"]["uid"];
        let name = format!("remove-{}", old["metadata"]["uid"].as_str().unwrap_or_default());
        self.write(&name, target, |live| Ok(live.filter(|live| !is_old(live)).cloned())).await?;
        let why = "it has been deleted to make way for a hook, and has not gone yet";
        wait_while(scope, target, |live| live.filter(is_old).map(|_| why)).await.map(drop)
    }

    /// Once Helm's operation is over, a write beside it that a kill has left in doubt no longer matters.
    pub(crate) fn forget_doubts(&self) -> Result<()> {
        let ledger = self.driver.ledger();
        let step = self.helm.key.parent();
        let keys: Vec<_> = ledger.read().intents.keys().filter(|key| key.parent() == step).cloned().collect();
        keys.into_iter().try_for_each(|key| ledger.apply(Transition::IntentDropped { key }))
    }
}

/// Carries an attempt out: Helm's part, and around it the hooks that pawl has taken over.
pub(super) async fn send<'a>(
    scope: &mut Scope<'a, '_>,
    side: &Side<'_, 'a>,
    target: &Address,
    attempt: &Attempt,
    action: Action,
    release: &Release,
    helm: impl Future<Output = helm::Answer<()>>,
) -> Result<Answer<Attempt>> {
    let Some(hooks) = &attempt.hooks else { return run_helm(scope, target, attempt, action, helm).await };
    if !matches!(attempt.outcome(release), Outcome::Deployed) {
        match hooks.finish(scope, side, release, Stage::Pre).await {
            Err(stop) if matches!(stop.reason, Reason::Failed | Reason::InDoubt) => {
                return Ok(Err(half_way(scope, stop)));
            }
            other => other?,
        }
        if let Err(failure) = run_helm(scope, target, attempt, action, helm).await? {
            return Ok(Err(failure));
        }
    }
    hooks.finish(scope, side, release, Stage::Post).await?;
    Ok(Ok(Some(attempt.clone())))
}

/// A failure after which the attempt stays in the journal, since a hook has run for it.
fn half_way(scope: &Scope<'_, '_>, mut stop: Stop) -> Failure {
    let step = &scope.retry.step;
    stop.details.push(format!(
        "a resume repeats no hook that has succeeded; `pawl retry {step}` starts afresh, hooks included"
    ));
    Failure::stop(Fate::Partial, stop)
}

/// Runs Helm for an attempt, if its base is still the newest revision.
async fn run_helm(
    scope: &Scope<'_, '_>,
    target: &Address,
    attempt: &Attempt,
    action: Action,
    helm: impl Future<Output = helm::Answer<()>>,
) -> Result<Answer<Attempt>> {
    if !attempt.builds_on(&Release::read_afresh(target, &scope.retry).await?) {
        let next = Next::Conflict("someone else has just made a revision".into());
        return Ok(Err(Failure { fate: Fate::Refused, next }));
    }
    let observed = format!("Helm is making revision {} at {}", attempt.revision, attempt.version);
    let diagnosis = Diagnosis::new(&scope.retry.step, Some(target.to_string()), "helm", observed);
    let answer = tokio::select! {
        biased;
        never = keep_explaining(target, diagnosis, scope.sources) => match never {},
        answer = helm => answer,
    };
    let answer = match answer {
        Ok(answer) => answer,
        Err(error) => return Ok(Err(Failure::stop(Fate::Refused, scope.bad(format!("cannot run Helm: {error}"))))),
    };
    let release = Release::read_afresh(target, &scope.retry).await?;
    let outcome = attempt.outcome(&release);
    let Err(complaint) = answer else {
        let replaced = outcome.doubt(target).filter(|_| matches!(outcome, Outcome::Replaced(_)));
        return Ok(replaced.map_or(Ok(Some(attempt.clone())), |stop| Err(Failure::stop(Fate::Partial, stop))));
    };
    let at_least = pause(&release).min(scope.retry.limit / 4);
    let has_worked = attempt.hooks.is_some() || has_a_hook_worked(scope, attempt, &release, &complaint).await?;
    // Whatever its words, a Helm that could not even record its failure was cut off from the cluster.
    let was_cut_off = matches!(outcome, Outcome::LeftPending(_) | Outcome::Deployed)
        && !complaint.timed_out()
        && !complaint.is_about_a_hook();
    // Once Helm has recorded its failure, nothing is in doubt, and a later attempt may have other values.
    let is_over = matches!(outcome, Outcome::NotDeployed) && !has_worked;
    if complaint.may_pass() || was_cut_off || (action == Action::Rollback && complaint.missed_an_object()) {
        // A rollback that was computed afresh would find nothing pending, and leave the release half rolled back.
        let is_void = is_over && !attempt.builds_on(&release) && action != Action::Rollback;
        let next = Next::Retry { trouble: complaint.0, at_least };
        return Ok(Err(Failure { fate: if is_void { Fate::Void } else { Fate::Unknown }, next }));
    }
    let stop = failed(scope, target, &complaint, Some(&release)).await;
    Ok(Err(match outcome {
        _ if is_over => Failure::stop(Fate::Void, stop),
        Outcome::NotDeployed | Outcome::LeftPending(_) if has_worked => half_way(scope, stop),
        _ => Failure::stop(Fate::Unknown, stop),
    }))
}

/// Whether a hook's Job or Pod has succeeded in this attempt, or may yet.
async fn has_a_hook_worked(
    scope: &Scope<'_, '_>,
    attempt: &Attempt,
    release: &Release,
    complaint: &Complaint,
) -> Result<bool> {
    let Some(revision) = release.numbered(attempt.revision) else { return Ok(false) };
    let hooks = revision.begun_hooks(&scope.retry).await?;
    let may_go_on = complaint.may_pass() || complaint.timed_out() || helm::is_about_a_slow_hook(&complaint.0);
    Ok(hooks.iter().any(|hook| hook.does_work() && (hook.phase != Phase::Failed || may_go_on)))
}

/// It follows from the release, so it keeps growing across restarts.
fn pause(release: &Release) -> Duration {
    let failures = release.0.iter().rev().take_while(|revision| !revision.is_deployed()).count();
    failures
        .checked_sub(1)
        .map_or(Duration::ZERO, |earlier| PAUSES.0.saturating_mul(1 << earlier.min(16)).min(PAUSES.1))
}

/// Helm's complaint and, if a hook of `release` has not succeeded, why not, with the end of its log.
pub(super) async fn failed(
    scope: &Scope<'_, '_>,
    target: &Address,
    complaint: &Complaint,
    release: Option<&Release>,
) -> Stop {
    let masker = scope.connection().masker();
    let mut details: Vec<String> = masker.text(&complaint.0).lines().map(Into::into).collect();
    if release.and_then(Release::last).is_some_and(|last| !last.hooks.is_empty()) {
        let causes = Causes::of(vec![json!(target)], scope.sources, &mut View::new(scope.connection())).await;
        details.extend(masker.first_few(&causes.complaints).iter().map(|cause| format!("because {cause}")));
        details.extend(causes.log_tail(scope.sources).await);
    }
    Reason::Failed.because(format!("{target}: Helm failed")).with(details)
}
