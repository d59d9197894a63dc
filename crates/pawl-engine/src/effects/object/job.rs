//! A run of a Kubernetes Job: a create whose intent stays in the journal until the Job has ended.
//!
//! The intent is journalled twice. The first time it has the Job's name, which no other attempt has, so a create that is
//! sent again cannot make a second Job beside the first. The second time it has the Job's UID too.
//!
//! A Job that fails leaves the intent to an operator, and so does one that is absent and may have run: see
//! [`super::workload`]. `pawl retry` drops the intent, which makes room for another name.

use std::time::Duration;

use serde_json::Value;

use super::{Kind, ObjectIntent, ObjectWrite, Observed, workload};
use crate::cluster::Address;
use crate::effects::Operation;
use crate::effects::protocol::{Answer, Decision, Description, Effect, Failure, Fate, Next, Planned};
use crate::event::Verb;
use crate::journal::{Permit, StepPath, Transition};
use crate::sources::Scope;
use crate::stop::{Reason, Result, Stop};
use crate::waits::{JobEnding, follow_job};

const SUFFIX_LENGTH: usize = 5;

pub(crate) struct JobRun<'s, 'a, 'v> {
    scope: &'s mut Scope<'a, 'v>,
    create: ObjectWrite<'a>,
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
        let begun = scope.ledger().intent::<ObjectIntent>(&operation.key)?.map(|intent| intent.target);
        let target = begun.unwrap_or_else(|| Address { name: format!("{}-{suffix}", job.name), ..job });
        let metadata = serde_json::json!({"namespace": target.namespace, "name": target.name});
        let body = serde_json::json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec});
        let mut create = ObjectWrite::new(target, operation.retry.clone(), move |_| Ok(Some(body.clone())));
        create.sensitive = operation.sensitive;
        Ok(Self { scope, create, soft_limit: Duration::ZERO, failure_is_final: false, into: None })
    }

    /// Whether the attempt that is in doubt was cut short before it had created the Job.
    pub(crate) async fn was_never_made(mut self, operation: &Operation<'_>) -> Result<bool> {
        let begun = self.scope.ledger().intent(&operation.key)?;
        let observed = self.observe(begun.as_ref()).await?;
        Ok(observed.seen.is_none() && !observed.may_have_run)
    }

    fn until_retried(&self, stop: Stop) -> Stop {
        stop.until_retried(&self.scope.retry.step)
    }

    /// A Job that was given a secret may give it back in any form.
    fn capture(&self, name: StepPath, result: &Value) -> Result<()> {
        const WHAT: &str = "the Job's result";
        let ledger = self.scope.ledger();
        let masker = self.scope.connection().masker();
        let is_sensitive = self.create.sensitive;
        ledger.ensure_readable(WHAT, result)?;
        let marked = masker.marked(result, |_, _| is_sensitive);
        masker.learn_result(&marked, is_sensitive);
        let value = ledger.store_result(WHAT, result.to_string(), &marked.marks(), is_sensitive)?;
        ledger.apply(Transition::Captured { name, value })
    }

    async fn follow(&mut self, intent: &ObjectIntent) -> Result<Answer<ObjectIntent>> {
        let failure = match follow_job(self.scope, &intent.target, self.soft_limit).await {
            Ok(JobEnding::Complete(result)) => {
                // With no await between this and the record of the effect, no checkpoint has one without the other.
                if let Some(name) = self.into.clone() {
                    self.capture(name, &result)?;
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
    type Intent = ObjectIntent;
    type Observed = Observed;
    /// A Job that has ended may be cleared away at any time.
    const LEAVES_EVIDENCE: bool = false;

    fn target(&self) -> &Address {
        self.create.target()
    }

    async fn observe(&mut self, in_doubt: Option<&ObjectIntent>) -> Result<Observed> {
        self.create.observe(in_doubt).await
    }

    async fn intend(&mut self, observed: &Observed) -> Result<Option<ObjectIntent>> {
        if observed.seen.is_some() {
            return Err(Reason::Failed.because(format!("{} exists already", self.target())));
        }
        self.create.intend(observed).await
    }

    fn decide(&self, intent: &ObjectIntent, observed: &Observed, _: bool) -> Decision<ObjectIntent> {
        let live_uid = observed.seen.as_ref().map(|job| &job["metadata"]["uid"]);
        let is_replaced = uid_in(intent).is_some_and(|uid| Some(uid) != live_uid);
        if observed.may_have_run || is_replaced { Decision::Doubt(workload::doubt(intent)) } else { Decision::Send }
    }

    async fn prepare(&mut self, intent: ObjectIntent, observed: &Observed) -> Result<Answer<ObjectIntent>> {
        match &observed.seen {
            Some(job) => Ok(Ok(Some(intent.made(Some(job))))),
            None => self.create.prepare(intent, observed).await,
        }
    }

    async fn send(
        &mut self,
        permit: Permit,
        intent: &ObjectIntent,
        observed: &Observed,
    ) -> Result<Answer<ObjectIntent>> {
        if observed.seen.is_some() {
            return self.follow(intent).await;
        }
        Ok(self.create.send(permit, intent, observed).await?.and(Err(look_again("it has just been created"))))
    }

    async fn preview(&mut self, intent: ObjectIntent, observed: &Observed) -> Result<Vec<Planned>> {
        // A run will draw another suffix, unless it has drawn this one.
        let name = self.target().name.clone();
        let suffix_at = name.len() - SUFFIX_LENGTH;
        let shown = if observed.seen.is_some() { name.clone() } else { format!("{}xxxxx", &name[..suffix_at]) };
        let as_run = |planned: Planned| Planned {
            verb: Verb::Run,
            object: planned.object.replace(&name, &shown),
            diff: planned.diff.replace(&name, &shown),
            ..planned
        };
        let planned = self.create.preview(intent, observed).await?;
        if let Some(variable) = self.into.clone() {
            self.scope
                .sources
                .mark_unknown(variable, &format!("it depends on the result of {}", self.scope.retry.step));
        }
        Ok(planned.into_iter().map(as_run).collect())
    }

    fn describe(&self, intent: &ObjectIntent, observed: &Observed) -> Description {
        Description { verb: Verb::Run, ..self.create.describe(intent, observed) }
    }
}
