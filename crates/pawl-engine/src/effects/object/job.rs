//! A run of a Kubernetes Job: a create whose intent stays in the journal until the Job has ended.
//!
//! The intent is journalled twice. The first time it has the Job's name, which no other attempt has, so a create that is
//! sent again cannot make a second Job beside the first. The second time it has the Job's UID too.
//!
//! Between the two, a Job that is absent may never have been made, or may have run and been cleared away. So the first
//! intent also has a version of the cluster from before the create, and the create is sent again only if the API server
//! vouches that no such Job has existed since. A Job that may have run, or that fails, leaves the intent to an operator.
//! `pawl retry` drops it, which makes room for another name.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Kind, ObjectIntent, ObjectWrite, Observed};
use crate::cluster::Address;
use crate::effects::Operation;
use crate::effects::protocol::{Answer, Decision, Description, Effect, Failure, Fate, Intent, Next, Planned};
use crate::event::Verb;
use crate::journal::{Permit, StepPath, Transition};
use crate::sources::Scope;
use crate::stop::{Reason, Result, Stop};
use crate::waits::{JobEnding, follow_job};

const SUFFIX_LENGTH: usize = 5;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct JobIntent {
    #[serde(flatten)]
    create: ObjectIntent,
    /// A `resourceVersion` at which the Job did not exist yet. Earlier releases noted none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    absent_at: Option<String>,
}

impl Intent for JobIntent {
    fn is_confidential(&self) -> bool {
        self.create.is_confidential()
    }

    fn as_object_change(&self) -> Option<&ObjectIntent> {
        Some(&self.create)
    }
}

pub(crate) struct ObservedJob {
    object: Observed,
    /// It is absent, and the create that is in doubt is known not to have been stored.
    was_never_made: bool,
}

pub(crate) struct JobRun<'s, 'a, 'v> {
    scope: &'s mut Scope<'a, 'v>,
    create: ObjectWrite<'a>,
    /// The intent that an earlier attempt has left.
    begun: Option<JobIntent>,
    pub(crate) soft_limit: Duration,
    /// The run goes on after a failure, so a Job that has failed is over.
    pub(crate) failure_is_final: bool,
    /// The variable that gets the result.
    pub(crate) into: Option<StepPath>,
}

impl<'s, 'a, 'v> JobRun<'s, 'a, 'v> {
    /// `job` has the name without its suffix.
    pub(crate) fn new(
        scope: &'s mut Scope<'a, 'v>,
        operation: &Operation<'a>,
        job: Address,
        spec: Value,
    ) -> Result<Self> {
        let suffix: String = std::iter::repeat_with(fastrand::lowercase).take(SUFFIX_LENGTH).collect();
        let begun = scope.ledger().intent::<JobIntent>(&operation.key)?;
        let target = begun.as_ref().map(|intent| intent.create.target.clone());
        let target = target.unwrap_or_else(|| Address { name: format!("{}-{suffix}", job.name), ..job });
        let metadata = serde_json::json!({"namespace": target.namespace, "name": target.name});
        let body = serde_json::json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec});
        let mut create = ObjectWrite::new(target, operation.retry.clone(), move |_| Ok(Some(body.clone())));
        create.sensitive = operation.sensitive;
        Ok(Self { scope, create, begun, soft_limit: Duration::ZERO, failure_is_final: false, into: None })
    }

    /// Whether an earlier attempt was cut short before it had created the Job.
    pub(crate) async fn was_never_made(mut self) -> Result<bool> {
        let begun = self.begun.take();
        Ok(self.observe(begun.as_ref()).await?.was_never_made)
    }

    async fn has_stayed_absent(&self, intent: &JobIntent) -> Result<bool> {
        let was_made = uid_in(&intent.create).is_some() || self.create.reply.is_some();
        let Some(since) = intent.absent_at.as_ref().filter(|_| !was_made) else { return Ok(false) };
        let cluster = &self.scope.connection().cluster;
        self.scope.retry.request(self.target(), async || cluster.has_stayed_absent(self.target(), since).await).await
    }

    fn until_retried(&self, stop: Stop) -> Stop {
        stop.until_retried(&self.scope.retry.step)
    }

    async fn follow(&mut self, intent: &JobIntent) -> Result<Answer<JobIntent>> {
        let failure = match follow_job(self.scope, &intent.create.target, self.soft_limit).await {
            Ok(JobEnding::Complete(result)) => {
                // With no await between this and the record of the effect, no checkpoint has one without the other.
                if let Some(name) = self.into.clone() {
                    let ledger = self.scope.ledger();
                    let value = ledger.store("the Job's result", result, self.create.sensitive)?;
                    ledger.apply(Transition::Captured { name, value })?;
                }
                return Ok(Ok(Some(intent.clone())));
            }
            Ok(JobEnding::Failed(stop)) if self.failure_is_final => Failure::stop(Fate::Spent, stop),
            Ok(JobEnding::Failed(stop)) => Failure::stop(Fate::Partial, self.until_retried(stop)),
            Ok(JobEnding::Gone) => look_again("it has been deleted"),
            // At the step's limit the Job works on, and a resume follows it again.
            Err(stop) => Failure::stop(Fate::Unknown, stop),
        };
        Ok(Err(failure))
    }
}

fn look_again(why: &str) -> Failure {
    Failure { fate: Fate::Unknown, next: Next::Conflict(why.into()) }
}

/// The UID of the Job that an intent has made, once that is known.
fn uid_in(intent: &ObjectIntent) -> Option<&Value> {
    match &intent.kind {
        Kind::Create { uid, .. } if !uid.is_null() => Some(uid),
        _ => None,
    }
}

impl Effect for JobRun<'_, '_, '_> {
    type Intent = JobIntent;
    type Observed = ObservedJob;
    /// A Job that has ended may be cleared away at any time.
    const LEAVES_EVIDENCE: bool = false;

    fn target(&self) -> &Address {
        self.create.target()
    }

    async fn observe(&mut self, in_doubt: Option<&JobIntent>) -> Result<ObservedJob> {
        let object = self.create.observe(None).await?;
        let Some(intent) = in_doubt.filter(|_| object.seen.is_none()) else {
            return Ok(ObservedJob { object, was_never_made: false });
        };
        let was_never_made = self.has_stayed_absent(intent).await?;
        // A create that was on its way may have arrived meanwhile.
        let object = if was_never_made { object } else { self.create.observe(None).await? };
        Ok(ObservedJob { object, was_never_made })
    }

    async fn intend(&mut self, observed: &ObservedJob) -> Result<Option<JobIntent>> {
        if observed.object.seen.is_some() {
            return Err(Reason::Failed.because(format!("{} exists already", self.target())));
        }
        Ok(self.create.intend(&observed.object).await?.map(|create| JobIntent { create, absent_at: None }))
    }

    fn decide(&self, intent: &JobIntent, observed: &ObservedJob, in_doubt: bool) -> Decision<JobIntent> {
        let live_uid = observed.object.seen.as_ref().map(|job| &job["metadata"]["uid"]);
        let what_became_of_it = match (uid_in(&intent.create), live_uid) {
            (None, None) if !in_doubt || observed.was_never_made => return Decision::Send,
            (None, Some(_)) => return Decision::Send,
            (Some(uid), Some(live)) if uid == live => return Decision::Send,
            (None, None) => "may have been created and then deleted",
            (Some(_), _) => "was deleted before its end was seen",
        };
        let cause = format!("{} {what_became_of_it}, so it may or may not have done its work", intent.create.target);
        Decision::Doubt(Reason::InDoubt.because(cause))
    }

    async fn prepare(&mut self, intent: JobIntent, observed: &ObservedJob) -> Result<Answer<JobIntent>> {
        let JobIntent { create, mut absent_at } = intent;
        if let Some(job) = &observed.object.seen {
            return Ok(Ok(Some(JobIntent { create: create.made(Some(job)), absent_at })));
        }
        if absent_at.is_none() {
            let cluster = &self.scope.connection().cluster;
            absent_at =
                self.scope.retry.request(self.target(), async || cluster.absent_at(self.target()).await).await?;
        }
        let prepared = self.create.prepare(create, &observed.object).await?;
        Ok(prepared.map(|create| create.map(|create| JobIntent { create, absent_at })))
    }

    async fn send(&mut self, permit: Permit, intent: &JobIntent, observed: &ObservedJob) -> Result<Answer<JobIntent>> {
        if observed.object.seen.is_some() {
            return self.follow(intent).await;
        }
        let sent = self.create.send(permit, &intent.create, &observed.object).await?;
        Ok(sent.and(Err(look_again("it has just been created"))))
    }

    async fn preview(&mut self, intent: JobIntent, observed: &ObservedJob) -> Result<Vec<Planned>> {
        let observed = &observed.object;
        // A run will draw another suffix, unless it has drawn this one.
        let name = self.target().name.clone();
        let suffix_at = name.len() - SUFFIX_LENGTH;
        let shown = if observed.seen.is_some() { name.clone() } else { format!("{}xxxxx", &name[..suffix_at]) };
        let as_run = |planned: Planned| Planned {
            verb: Verb::Run,
            object: planned.object.replace(&name, &shown),
            diff: planned.diff.replace(&name, &shown),
            tried: planned.tried,
        };
        let planned = self.create.preview(intent.create, observed).await?;
        if let Some(variable) = self.into.clone() {
            self.scope
                .sources
                .mark_unknown(variable, &format!("it depends on the result of {}", self.scope.retry.step));
        }
        Ok(planned.into_iter().map(as_run).collect())
    }

    fn describe(&self, intent: &JobIntent, observed: &ObservedJob) -> Description {
        Description { verb: Verb::Run, ..self.create.describe(&intent.create, &observed.object) }
    }
}
