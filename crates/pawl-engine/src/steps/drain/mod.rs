//! The `drain` step: a cordon, an eviction for each pod, and a wait until they have gone.
//!
//! A pod whose eviction is put off does not hold up the others. It is tried again when a budget over it changes.

mod cordon;
mod pods;

use std::collections::HashMap;
use std::time::Duration;

use pawl_phases::model::Drain;
use serde_json::{Value, json};
use tokio::time::Instant;

use self::cordon::Cordon;
pub(super) use self::cordon::is_uncordoned;
use self::pods::{Owner, Rules, Treatment};
use super::context::StepContext;
use super::delete::finalizers_of;
use super::wait::soft_limit;
use crate::cluster::{Address, Selection};
use crate::effects::{Eviction, EvictionOptions, Operation};
use crate::event::Diagnosis;
use crate::sources::Scope;
use crate::stop::{Reason, Result};
use crate::view::{Objects, Shape};
use crate::waits::Waiting;

/// How long an eviction is put off if no budget changes. kubectl waits as long.
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(5);
/// Begins the name of an eviction in the journal. The pod's UID follows.
const EVICT: &str = "evict-";

/// An eviction to which the server has said "not now".
struct PutOff {
    at: Instant,
    /// As they were then.
    budgets: Vec<Value>,
    answer: String,
}

pub(super) async fn drain<'a>(context: &mut StepContext<'a, '_>, drain: &'a Drain) -> Result<()> {
    let scope = &mut context.scope;
    let node = node_of(scope, drain).await?;
    let (labels, fields) =
        (scope.maybe_text(drain.pod_selector.as_ref()).await?, format!("spec.nodeName={}", node.name));
    let selection = Selection { labels, fields: Some(fields), ..Selection::all("pods", None) };
    let grace_seconds = scope.duration(drain.grace_period.as_ref()).await?.map(|grace| grace.as_secs());
    let options = EvictionOptions { grace_seconds, respects_budgets: !drain.disable_eviction };
    // As in kubectl, zero means that no pod is passed over.
    let patience = scope.duration(drain.skip_wait_for_delete_timeout.as_ref()).await?.filter(|time| !time.is_zero());
    let rules = Rules { drain, patience };

    // A node that cannot be drained is better not cordoned.
    context.aim(node.clone());
    pods_to_evict(&mut context.scope, &selection, &rules, &node).await?;
    let mut cordon = Cordon::make(context, &node).await?;
    cordon.renew(context).await?;
    let mut left = pods_to_evict(&mut context.scope, &selection, &rules, &node).await?;
    settle_those_gone(context, &left, options).await?;

    let soft_limit = soft_limit(context.step, &mut context.scope).await?;
    let mut waiting = Waiting::begin(&context.scope, soft_limit);
    let mut put_off = HashMap::<String, PutOff>::new();
    loop {
        let mut has_evicted = false;
        for pod in left.iter().filter(|pod| options.would_hasten(pod)) {
            let (uid, budgets) = (uid_of(pod), budgets_over(&mut context.scope, pod).await);
            if put_off.get(uid).is_none_or(|last| last.budgets != budgets || last.at.elapsed() >= TRY_AGAIN_AFTER) {
                match evict(context, address_of(pod), uid, options).await? {
                    Some(answer) => put_off.insert(uid.into(), PutOff { at: Instant::now(), budgets, answer }),
                    None => put_off.remove(uid),
                };
                has_evicted |= !put_off.contains_key(uid);
            }
        }
        // What the view holds is from before the evictions, and must not be what the step gives up on.
        if has_evicted {
            context.scope.view.forget();
        }
        if context.mode.only_says(&context.scope, format!("waits until those pods have left {node}")) {
            return Ok(());
        }
        // A pod that has come since the cordon tolerates it, and would come back for ever.
        let now = context.scope.connection().now();
        let present = context.scope.view.list(&selection, Shape::Whole, &context.scope.retry).await?;
        let is_left =
            |pod: &&Value| left.iter().any(|known| uid_of(known) == uid_of(pod)) && !rules.is_overdue(pod, now);
        left = present.into_iter().flat_map(Objects::values).filter(is_left).cloned().collect();
        if !left.is_empty() {
            let (diagnosis, suspects) = diagnose(&node, &left, &put_off);
            waiting.go_on(&mut context.scope, diagnosis, suspects).await?;
        }
        if cordon.renew(context).await? {
            left = pods_to_evict(&mut context.scope, &selection, &rules, &node).await?;
        } else if left.is_empty() {
            return settle_those_gone(context, &left, options).await;
        }
    }
}

pub(super) async fn node_of<'a>(scope: &mut Scope<'a, '_>, drain: &'a Drain) -> Result<Address> {
    Ok(Address::new("nodes", None, &scope.text(&drain.node).await?))
}

fn uid_of(pod: &Value) -> &str {
    // The pods of a test need no UID.
    pod["metadata"]["uid"].as_str().unwrap_or_default()
}

fn address_of(pod: &Value) -> Address {
    Address::new("pods", pod["metadata"]["namespace"].as_str(), pod["metadata"]["name"].as_str().unwrap_or_default())
}

/// Fails if one of the node's pods may neither stay nor go.
async fn pods_to_evict(
    scope: &mut Scope<'_, '_>,
    selection: &Selection,
    rules: &Rules<'_>,
    node: &Address,
) -> Result<Vec<Value>> {
    let listed = scope.view.list(selection, Shape::Whole, &scope.retry).await?;
    let pods: Vec<Value> = listed.into_iter().flat_map(Objects::values).cloned().collect();
    let now = scope.connection().now();
    let mut to_evict = Vec::new();
    let mut refusals = Vec::new();
    for pod in pods.into_iter().filter(|pod| !rules.is_overdue(pod, now)) {
        let owner = match pods::daemon_set_of(&pod) {
            Some(set) if exists(scope, &set).await? => Owner::DaemonSet,
            Some(_) => Owner::DeletedDaemonSet,
            None => Owner::Other,
        };
        match rules.treatment(&pod, owner) {
            Treatment::Evict => to_evict.push(pod),
            Treatment::Leave => {}
            Treatment::Refuse(why) => refusals.push(format!("{}: {why}", address_of(&pod))),
        }
    }
    if refusals.is_empty() {
        return Ok(to_evict);
    }
    Err(Reason::Failed.because(format!("{node} cannot be drained:")).with(refusals))
}

async fn exists(scope: &Scope<'_, '_>, object: &Address) -> Result<bool> {
    let live = scope.retry.get(object).await?;
    Ok(scope.connection().overlay.seen(object, live.as_ref()).is_some())
}

/// Gives the server's answer if it has put the eviction off.
async fn evict(
    context: &StepContext<'_, '_>,
    pod: Address,
    uid: &str,
    options: EvictionOptions,
) -> Result<Option<String>> {
    let name = if uid.is_empty() { pod.digest() } else { uid.into() };
    let operation = Operation { restorable: false, ..context.operation(&format!("{EVICT}{name}")) };
    let mut eviction = Eviction::new(pod, uid, options, operation.retry.clone());
    match context.mode.driver.make(&operation, &mut eviction).await {
        Err(stop) if eviction.put_off.is_none() => Err(stop),
        _ => Ok(eviction.put_off),
    }
}

/// Records the evictions in doubt whose pods need no more evicting. No list of what is left would lead to them.
async fn settle_those_gone(context: &StepContext<'_, '_>, left: &[Value], options: EvictionOptions) -> Result<()> {
    let prefix = context.path.child(EVICT).to_string();
    let in_doubt = context.scope.ledger().read().intents.clone();
    for (key, pending) in in_doubt {
        if let Some(uid) = key.to_string().strip_prefix(&prefix)
            && !left.iter().any(|pod| uid_of(pod) == uid && options.would_hasten(pod))
        {
            evict(context, pending.target.into_inner(), uid, options).await?;
        }
    }
    Ok(())
}

/// None if the caller may not read them, which only makes the diagnosis poorer.
async fn budgets_over(scope: &mut Scope<'_, '_>, pod: &Value) -> Vec<Value> {
    let selection = Selection::all("poddisruptionbudgets.policy", pod["metadata"]["namespace"].as_str());
    let budgets = scope.view.glance(&selection, Shape::Whole).await.into_iter().flat_map(Objects::values);
    budgets.filter(|budget| pods::is_covered_by(pod, budget)).cloned().collect()
}

/// With the suspects: the other pods of a budget, one of which is not healthy, and the pods that are slow to end.
fn diagnose(node: &Address, left: &[Value], put_off: &HashMap<String, PutOff>) -> (Diagnosis, Vec<Value>) {
    let (mut observed, mut suspects) = (Vec::new(), Vec::new());
    for pod in left {
        let address = address_of(pod);
        observed.push(match put_off.get(uid_of(pod)).filter(|_| !pods::is_leaving(pod)) {
            Some(PutOff { budgets, answer, .. }) => match budgets.iter().find(|it| it["status"]["disruptionsAllowed"] == 0) {
                Some(budget) => {
                    let labels = pods::selector_of(budget).map(|selector| selector.to_string());
                    suspects.push(json!({"resource": "pods", "namespace": address.namespace, "labels": labels}));
                    let [healthy, needed] = ["currentHealthy", "desiredHealthy"].map(|field| &budget["status"][field]);
                    let name = crate::cluster::reference(budget);
                    format!("{address} is held by the disruption budget {name}, which needs {needed} healthy pods and has {healthy}")
                }
                None => format!("{address} may not be evicted yet: {answer}"),
            },
            None => {
                suspects.extend([json!(address), json!(node)]);
                match finalizers_of(pod) {
                    Some(finalizers) => format!("{address} is ending, and is held by {finalizers}"),
                    None => format!("{address} is ending"),
                }
            }
        });
    }
    (Diagnosis { object: Some(node.to_string()), clause: "drained".into(), observed, ..Diagnosis::default() }, suspects)
}
