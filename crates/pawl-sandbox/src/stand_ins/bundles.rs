//! fleet-controller: it stages a Bundle's options in a BundleDeployment, promotes them unless the Bundle is paused,
//! and sums up what the agent reports.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::prelude::*;
use serde_json::{Value, json};

use super::World;
use crate::api::kinds::*;
use crate::object::{Object, condition, merged, omit_empty, sha256};
use crate::release::{app_version, numbers};
use crate::seed::FLEET_NAMESPACE;

/// The promoted values of each Bundle.
pub(super) type Memory = BTreeMap<String, Value>;

pub(super) async fn reconcile(world: &World) -> Result<()> {
    let (fleet, held) = world.state(|state| (state.system_charts.fleet.clone(), state.levers.stale_ready));
    for bundle in world.all(BUNDLE) {
        let key = format!("{FLEET_NAMESPACE}/{}", bundle.name());
        let before = world.get(BUNDLE_DEPLOYMENT, &key).map(|deployment| (*deployment).clone()).unwrap_or_default();
        let after =
            merged(json!({"spec": stage(world, &bundle, &key, &before).await?}), &json!({"status": before["status"]}));
        // Up to 0.15, Fleet sums up before it promotes: the new generation appears with the old "ready".
        let is_stale = numbers(app_version(&fleet)) < [0, 16, 0] && before["spec"] != after["spec"];
        let state = match (held, is_stale && before["status"]["ready"] == true) {
            (false, false) => state(&after),
            _ => "Ready",
        };
        world.api.report(BUNDLE, &bundle, status(&bundle, &after, state)).await?;
    }
    Ok(())
}

/// Writes the BundleDeployment and its options Secret, and gives the new spec.
async fn stage(world: &World, bundle: &Value, key: &str, deployment: &Value) -> Result<Value> {
    let (spec, old) = (&bundle["spec"], &deployment["spec"]);
    let options =
        merged(spec.clone(), &json!({"resources": null, "paused": null, "targets": null, "rolloutStrategy": null}));
    let hashed = merged(options.clone(), &json!({"diff": null}));
    let id = Value::from(format!("s-{}:{}", &sha256(spec["resources"].to_string())[..61], sha256(hashed.to_string())));
    let staged = merged(options, &json!({"helm": {"values": null}}));
    let (is_paused, staged_values) = (spec["paused"] == true, &spec["helm"]["values"]);
    let values = world.state(|state| {
        let promoted = state.bundles.entry(key.into()).or_default();
        if !is_paused {
            promoted.clone_from(staged_values);
        }
        promoted.clone()
    });
    let has_values = !(values.is_null() && staged_values.is_null());
    let new = omit_empty(json!({
        "paused": is_paused, "stagedDeploymentID": id, "stagedOptions": staged,
        "deploymentID": if is_paused { &old["deploymentID"] } else { &id },
        "options": if is_paused { &old["options"] } else { &staged },
        "valuesHash": has_values.then(|| sha256(format!("{values}{staged_values}"))),
    }));
    if has_values && new["valuesHash"] != old["valuesHash"] {
        let encode = |values: &Value| BASE64_STANDARD.encode(values.to_string());
        let data = json!({"values": encode(&values), "stagedValues": encode(staged_values)});
        world
            .api
            .upsert(SECRET, key, json!({"type": "fleet.cattle.io/bundle-deployment/v1alpha1", "data": data}))
            .await?;
    }
    if deployment.is_null() {
        let labels = json!({
            "fleet.cattle.io/bundle-name": bundle.name(), "fleet.cattle.io/bundle-namespace": bundle.namespace(),
        });
        world.api.create(BUNDLE_DEPLOYMENT, key, json!({"metadata": {"labels": labels}, "spec": new})).await?;
    } else {
        world.api.replace(BUNDLE_DEPLOYMENT, deployment, "spec", new.clone()).await?;
    }
    Ok(new)
}

fn state(deployment: &Value) -> &'static str {
    let (spec, status) = (&deployment["spec"], &deployment["status"]);
    if status["appliedDeploymentID"] != spec["deploymentID"] {
        let has_failed = deployment.condition("Deployed").is_some_and(|deployed| deployed["status"] == "False");
        if has_failed { "ErrApplied" } else { "WaitApplied" }
    } else if status["ready"] != true {
        "NotReady"
    } else if spec["deploymentID"] != spec["stagedDeploymentID"] {
        "OutOfSync"
    } else if status["nonModified"] != true {
        "Modified"
    } else {
        "Ready"
    }
}

fn status(bundle: &Value, deployment: &Value, state: &str) -> Value {
    let is_available = ["Ready", "OutOfSync", "Modified"].contains(&self::state(deployment));
    let ready = json!({
        "observedGeneration": bundle["metadata"]["generation"], "unavailable": u8::from(!is_available),
        "resourcesSha256Sum": sha256(bundle["spec"]["resources"].to_string()),
        "summary": {"desiredReady": 1, "ready": 1}, "display": {"readyClusters": "1/1"},
        "conditions": [condition("Ready", true)],
    });
    if state == "Ready" {
        return ready;
    }
    let messages = ["Deployed", "Installed", "Monitored"]
        .map(|kind| deployment.condition(kind).map_or("", |c| c.text("/message")));
    let message = messages.into_iter().find(|message| !message.is_empty()).unwrap_or_default();
    let resource = omit_empty(json!({
        "name": "fleet-local/local", "bundleState": state, "message": message,
        "modifiedStatus": deployment["status"]["modifiedStatus"],
        "nonReadyStatus": deployment["status"]["nonReadyStatus"],
    }));
    let mut summary =
        format!("{state}(1) [Cluster fleet-local/local{}{message}]", if message.is_empty() { "" } else { ": " });
    if let Some(detail) = deployment
        .condition("Ready")
        .map(|ready| ready.text("/message"))
        .filter(|text| !text.is_empty() && *text != message)
    {
        summary = format!("{summary}; {detail}");
    }
    let counter = state[..1].to_lowercase() + &state[1..];
    let not_ready = json!({
        "summary": {"ready": 0, counter: 1, "nonReadyResources": [resource]},
        "display": {"readyClusters": "0/1", "state": state},
        "conditions": [{"type": "Ready", "status": "False", "message": summary}],
    });
    merged(ready, &not_ready)
}
