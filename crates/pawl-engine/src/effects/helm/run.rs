//! What an upgrade and a rollback share: unlocking the release, running Helm, and reading what became of that.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Attempt, Outcome};
use crate::cluster::Address;
use crate::effects::protocol::{Answer, Failure, Fate, Next};
use crate::effects::{Driver, ObjectWrite, Operation};
use crate::event::Diagnosis;
use crate::helm::{self, Complaint, Release, Revision, marked_failed};
use crate::sources::Scope;
use crate::stop::{Reason, Result, Stop};
use crate::view::View;
use crate::waits::{Causes, keep_explaining};

/// The pause after a failed revision doubles from the first of these to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(500), Duration::from_mins(2));

/// Marks a pending revision failed, as a write beside the Helm operation.
pub(crate) async fn unlock(driver: Driver<'_>, helm: &Operation<'_>, revision: &Revision) -> Result<()> {
    let key = helm.key.parent().unwrap_or_default().child(&format!("unlock-{}", revision.revision));
    let marked =
        |live: Option<&Value>| live.map(marked_failed).transpose().map_err(|error| Reason::Failed.because(error));
    let mut write = ObjectWrite::new(revision.secret(), helm.retry.clone(), marked);
    write.repeatable = true;
    Box::pin(driver.make(&Operation { key, restorable: false, ..helm.clone() }, &mut write)).await
}

/// Runs Helm for an attempt, if its base is still the newest revision.
pub(super) async fn send(
    scope: &Scope<'_, '_>,
    target: &Address,
    attempt: &Attempt,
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
    let retry = |fate, Complaint(trouble)| Failure { fate, next: Next::Retry { trouble, at_least } };
    Ok(Err(match outcome {
        // Helm has recorded its failure, so nothing is in doubt, and a later run may have other values.
        Outcome::NotDeployed if complaint.may_pass() && !attempt.builds_on(&release) => retry(Fate::Void, complaint),
        // Whatever its words, a Helm that could not even record its failure was cut off from the cluster.
        _ if complaint.may_pass()
            || (matches!(outcome, Outcome::LeftPending(_) | Outcome::Deployed) && !complaint.timed_out()) =>
        {
            retry(Fate::Unknown, complaint)
        }
        // Helm has ended and left no lock, so the next run may compute its values afresh.
        Outcome::NotDeployed => Failure::stop(Fate::Void, failed(scope, target, &complaint, Some(&release)).await),
        _ => Failure::stop(Fate::Unknown, failed(scope, target, &complaint, Some(&release)).await),
    }))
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
