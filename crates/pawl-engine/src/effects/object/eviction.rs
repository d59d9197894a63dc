//! The eviction of one pod. It is a delete that is pinned to the pod's UID, and that the server may put off.

use serde_json::{Value, json};

use super::{ObjectIntent, ObjectWrite, Observed};
use crate::cluster::{Address, ApiError, Request};
use crate::effects::protocol::{Answer, Decision, Description, Effect, Failure, Fate, Planned};
use crate::event::{Tried, Verb};
use crate::journal::Permit;
use crate::retry::RetryPolicy;
use crate::stop::{Reason, Result};

#[derive(Clone, Copy)]
pub(crate) struct EvictionOptions {
    pub(crate) grace_seconds: Option<u64>,
    /// If not, the pod is deleted outright.
    pub(crate) respects_budgets: bool,
}

impl EvictionOptions {
    /// Whether an eviction would do anything to a pod. One that is ending already can only get less time.
    pub(crate) fn would_hasten(self, pod: &Value) -> bool {
        let metadata = &pod["metadata"];
        let times = self.grace_seconds.zip(metadata["deletionGracePeriodSeconds"].as_u64());
        metadata["deletionTimestamp"].is_null() || times.is_some_and(|(wanted, given)| wanted < given)
    }
}

pub(crate) struct Eviction<'w> {
    delete: ObjectWrite<'w>,
    options: EvictionOptions,
    request: Request,
    /// Why the server has said "not now", if that is what the effect stopped for. Other pods need not wait for this one.
    pub(crate) put_off: Option<String>,
}

impl<'w> Eviction<'w> {
    pub(crate) fn new(pod: Address, uid: &'w str, options: EvictionOptions, retry: RetryPolicy<'w>) -> Self {
        let is_another = move |pod: &&Value| pod["metadata"]["uid"].as_str().unwrap_or_default() != uid;
        let delete = ObjectWrite::new(pod, retry, move |live| Ok(live.filter(is_another).cloned()));
        let sent = json!({"preconditions": {"uid": uid}, "gracePeriodSeconds": options.grace_seconds});
        let request = Request::RemovePod { options: sent, evict: options.respects_budgets };
        Self { delete, options, request, put_off: None }
    }
}

/// A budget says so, and so does a webhook that first moves a virtual machine away. A namespace that is being deleted
/// takes no evictions, and removes its pods by itself. A pod under two budgets stays until someone has mended them.
fn is_put_off(error: &ApiError) -> bool {
    let says = |words| error.to_string().contains(words);
    error.is(429)
        || (error.is(403) && says("because it is being terminated"))
        || (error.is(500) && says("more than one PodDisruptionBudget"))
}

impl Effect for Eviction<'_> {
    type Intent = ObjectIntent;
    type Observed = Observed;

    fn target(&self) -> &Address {
        self.delete.target()
    }

    /// Only the pod's UID decides, so the intent in doubt is not needed.
    async fn observe(&mut self, _: Option<&ObjectIntent>) -> Result<Observed> {
        let mut observed = self.delete.observe(None).await?;
        // A pod that is to get less time than it has counts as not yet deleted.
        if let Some(pod) = observed.seen.as_mut().filter(|pod| self.options.would_hasten(pod)) {
            pod["metadata"]["deletionTimestamp"].take();
        }
        Ok(observed)
    }

    async fn intend(&mut self, observed: &Observed) -> Result<Option<ObjectIntent>> {
        self.delete.intend(observed).await
    }

    fn decide(&self, intent: &ObjectIntent, observed: &Observed, in_doubt: bool) -> Decision<ObjectIntent> {
        self.delete.decide(intent, observed, in_doubt)
    }

    async fn send(&mut self, permit: Permit, intent: &ObjectIntent, _: &Observed) -> Result<Answer<ObjectIntent>> {
        Ok(match permit.send(&self.delete.retry.connection.cluster, &intent.target, &self.request).await {
            Ok(_) => Ok(Some(intent.clone())),
            Err(error) if is_put_off(&error) => {
                self.put_off = Some(error.to_string());
                Err(Failure::stop(Fate::Refused, Reason::Failed.because(error)))
            }
            Err(error) => Err(self.delete.failure(&error, if error.refused() { Fate::Refused } else { Fate::Unknown })),
        })
    }

    async fn preview(&mut self, _: ObjectIntent, _: &Observed) -> Result<Vec<Planned>> {
        let (connection, pod) = (self.delete.retry.connection, self.target());
        let tried = match connection.cluster.dry_run(pod, &self.request).await {
            Ok(_) => Tried::Accepted,
            Err(error) if is_put_off(&error) => Tried::NotTried(format!("the drain would have to wait: {error}")),
            Err(error) if error.not_permitted() => Tried::NotTried("the caller may not evict it".into()),
            Err(error) if error.is(404) || error.dry_run_unsupported() || error.may_pass() => {
                Tried::NotTried(error.to_string())
            }
            Err(error) => Tried::Refused(error.to_string()),
        };
        connection.overlay.put(pod, None, false);
        Ok(vec![Planned { verb: Verb::Delete, object: pod.to_string(), diff: String::new(), tried, restarts: false }])
    }

    fn describe(&self, _: &ObjectIntent, _: &Observed) -> Description {
        Description { verb: Verb::Delete, fields: Vec::new(), diff: String::new() }
    }
}
