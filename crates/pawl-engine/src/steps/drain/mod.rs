//! The `drain` step: a cordon, an eviction for each pod, and a wait until they have gone.
//!
//! A pod whose eviction is put off does not hold up the others. It is tried again when a budget over it changes.

mod pods;

use std::collections::HashMap;
use std::time::Duration;

use pawl_phases::model::{Drain, IfAbsent};
use serde_json::{Value, json};
use tokio::time::Instant;

use self::pods::Treatment;
use super::context::StepContext;
use super::edit::editing;
use super::wait::soft_limit;
use crate::cluster::{Address, Selection, laid_over};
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
    let node = Address::new("nodes", None, &scope.text(&drain.node).await?);
    let (labels, fields) =
        (scope.maybe_text(drain.pod_selector.as_ref()).await?, format!("spec.nodeName={}", node.name));
    let selection = Selection { labels, fields: Some(fields), ..Selection::all("pods", None) };
    let grace_seconds = scope.duration(drain.grace_period.as_ref()).await?.map(|grace| grace.as_secs());
    let options = EvictionOptions { grace_seconds, respects_budgets: !drain.disable_eviction };
    let patience = scope.duration(drain.skip_wait_for_delete_timeout.as_ref()).await?;

    // A node that cannot be drained is better not cordoned.
    context.aim(node.clone());
    pods_to_evict(&mut context.scope, &selection, drain, &node).await?;
    cordon(context, &node).await?;
    let mut left = pods_to_evict(&mut context.scope, &selection, drain, &node).await?;
    settle_those_gone(context, &left, options).await?;

    let soft_limit = soft_limit(context.step, &mut context.scope).await?;
    let (mut waiting, mut put_off) = (Waiting::begin(&context.scope, soft_limit), HashMap::<String, PutOff>::new());
    loop {
        for pod in left.iter().filter(|pod| !pods::is_leaving(pod)) {
            let (uid, budgets) = (uid_of(pod), budgets_over(&mut context.scope, pod).await);
            if put_off.get(uid).is_none_or(|last| last.budgets != budgets || last.at.elapsed() >= TRY_AGAIN_AFTER) {
                match evict(context, address_of(pod), uid, options).await? {
                    Some(answer) => put_off.insert(uid.into(), PutOff { at: Instant::now(), budgets, answer }),
                    None => put_off.remove(uid),
                };
            }
        }
        if context.mode.only_says(&context.scope, format!("waits until those pods have left {node}")) {
            return Ok(());
        }
        // A pod that has come since the cordon tolerates it, and would come back for ever.
        let present = context.scope.view.list(&selection, Shape::Whole, &context.scope.retry).await?;
        let is_left = |pod: &&Value| {
            left.iter().any(|known| uid_of(known) == uid_of(pod))
                && !patience.is_some_and(|it| pods::is_overdue(pod, it))
        };
        left = present.into_iter().flat_map(Objects::values).filter(is_left).cloned().collect();
        if left.is_empty() {
            return settle_those_gone(context, &left, options).await;
        }
        let (diagnosis, suspects) = diagnose(&node, &left, &put_off);
        waiting.go_on(&mut context.scope, diagnosis, suspects).await?;
    }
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
    drain: &Drain,
    node: &Address,
) -> Result<Vec<Value>> {
    let (mut to_evict, mut refusals) = (Vec::new(), Vec::new());
    for pod in scope.view.list(selection, Shape::Whole, &scope.retry).await?.into_iter().flat_map(Objects::values) {
        match pods::treatment(pod, drain) {
            Treatment::Evict => to_evict.push(pod.clone()),
            Treatment::Leave => {}
            Treatment::Refuse(why) => refusals.push(format!("{}: {why}", address_of(pod))),
        }
    }
    if refusals.is_empty() {
        return Ok(to_evict);
    }
    Err(Reason::Failed.because(format!("{node} cannot be drained:")).with(refusals))
}

/// On a node that is cordoned already this changes nothing, so an abort has nothing to take back.
async fn cordon(context: &mut StepContext<'_, '_>, node: &Address) -> Result<()> {
    let cordoned = |node: &Value| Ok(laid_over(node, &json!({"spec": {"unschedulable": true}})));
    let mut write = editing(context, node, IfAbsent::Fail, cordoned).await?;
    write.repeatable = true;
    context.write(&context.operation("cordon"), write).await.map(drop)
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
            && !left.iter().any(|pod| uid_of(pod) == uid && !pods::is_leaving(pod))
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
                format!("{address} is ending")
            }
        });
    }
    (Diagnosis { object: Some(node.to_string()), clause: "drained".into(), observed, ..Diagnosis::default() }, suspects)
}
