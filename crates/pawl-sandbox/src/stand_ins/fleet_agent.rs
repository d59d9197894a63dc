//! fleet-agent: it runs Helm for each new deployment ID, and reports on the release.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::prelude::*;
use serde_json::{Value, json};

use super::fleet_cluster::AGENT;
use super::workloads::is_rolled_out;
use super::{ChartFailure, Effect, Harm, World, harvester_chart};
use crate::api::kinds::*;
use crate::helm::Revision;
use crate::object::{Object, condition, explained, merged, omit_empty, split_key};

/// The latest Helm run of each release.
pub(super) type Memory = BTreeMap<String, Run>;

#[derive(Clone)]
pub(super) struct Run {
    id: Value,
    agent_uid: String,
    history: Vec<Revision>,
    revision: Revision,
    /// None while it runs.
    outcome: Option<Result<(), ChartFailure>>,
    /// The real agent retries a failure for ever; this one does when the circumstances have changed.
    circumstances: u64,
}

fn circumstances(world: &World) -> u64 {
    world.api.cache.changes(&[KUBEVIRT, STORAGE_CLASS]) + world.state(|state| state.nudges)
}

pub(super) async fn reconcile(world: &World) -> Result<()> {
    let Some(agent) = world.get(DEPLOYMENT, AGENT).filter(|agent| is_rolled_out(agent)) else { return Ok(()) };
    for deployment in world.all(BUNDLE_DEPLOYMENT) {
        let options = &deployment["spec"]["options"];
        let release = format!("{}/{}", options.text("/defaultNamespace"), options.text("/helm/releaseName"));
        // A pause does not interrupt a run, but it freezes the status.
        let is_paused = deployment["spec"]["paused"] == true;
        let run = match world.state(|state| state.agent.get(&release).cloned()) {
            Some(run) if run.outcome.is_none() && run.agent_uid == agent.uid() => finish(world, &release, run).await?,
            _ if is_paused => continue,
            Some(run) if is_final(world, &run, &deployment) => run,
            previous => {
                if previous.is_some_and(|run| run.outcome.is_none()) {
                    world.harm(Harm::HelmRunKilled(release.clone()));
                }
                let run = begin(world, &release, &deployment, agent.uid()).await?;
                world.state(|state| state.agent.insert(release, run));
                world.api.cache.touch(BUNDLE_DEPLOYMENT);
                continue;
            }
        };
        world.state(|state| state.agent.insert(release.clone(), run.clone()));
        if !is_paused && let Some(status) = status(world, &release, &run, &deployment) {
            world.api.report(BUNDLE_DEPLOYMENT, &deployment, status).await?;
        }
    }
    Ok(())
}

fn is_final(world: &World, run: &Run, deployment: &Value) -> bool {
    run.id == deployment["spec"]["deploymentID"]
        && match &run.outcome {
            None => false,
            Some(Err(ChartFailure::Error(_) | ChartFailure::Conflict(_))) => run.circumstances == circumstances(world),
            Some(_) => true,
        }
}

async fn begin(world: &World, release: &str, deployment: &Value, agent_uid: &str) -> Result<Run> {
    let mut history = world.api.helm_history(release).await?;
    for orphan in history.iter_mut().filter(|revision| revision.is_pending()) {
        *orphan = orphan.with_status("failed", "Orphaned by an interrupted operation");
        world.api.store_helm_revision(orphan).await?;
    }
    let values = match world.api.find(SECRET, &deployment.key()).await? {
        Some(secret) => serde_json::from_slice(&BASE64_STANDARD.decode(secret.text("/data/values"))?)?,
        None => Value::Null,
    };
    let (chart, version) = (split_key(release).1, deployment.text("/spec/options/helm/version"));
    let is_new_version = history.last().is_some_and(|last| last.chart_version() != version);
    let fleet = world.system_chart_version(&world.seed.to, "fleet", &world.seed.to.fleet);
    if is_new_version && world.state(|state| state.system_charts.fleet != fleet) {
        world.harm(Harm::ChartBeforeFleet(chart.into()));
    }
    let defaults = if chart == "harvester" { harvester_chart::defaults(world, version) } else { json!({}) };
    let metadata = json!({"name": chart, "version": version, "appVersion": format!("v{version}")});
    let revision = Revision::after(&history, release, metadata, defaults, values);
    world.api.store_helm_revision(&revision).await?;
    world.count(Effect::ChartRun(chart.into()));
    let id = deployment["spec"]["deploymentID"].clone();
    Ok(Run { id, agent_uid: agent_uid.into(), history, revision, outcome: None, circumstances: 0 })
}

async fn finish(world: &World, release: &str, run: Run) -> Result<Run> {
    let chart = split_key(release).1;
    let lasting = world.state(|state| state.levers.chart_failures.get(chart).cloned());
    let once = world.state(|state| state.levers.chart_failures_once.remove(chart));
    let circumstances = circumstances(world);
    let failure = match once.clone().or(lasting) {
        Some(ChartFailure::Hang) => return Ok(run),
        None | Some(ChartFailure::NotReady | ChartFailure::Modified) if chart == "harvester" => {
            harvester_chart::apply(world, &run.revision).await?.or(once.clone())
        }
        None | Some(ChartFailure::NotReady | ChartFailure::Modified) => once.clone(),
        failure => failure,
    };
    match &failure {
        Some(ChartFailure::Error(text) | ChartFailure::NotInstalled(text) | ChartFailure::Conflict(text)) => {
            let failed = run.revision.with_status("failed", &format!("Upgrade {chart:?} failed: {text}"));
            world.api.store_helm_revision(&failed).await?;
        }
        _ => {
            world
                .api
                .finish_helm_revision(&run.history, &run.revision, if chart == "harvester" { 10 } else { 2 })
                .await?
        }
    }
    if once.is_some() {
        world.nudge();
    }
    Ok(Run { outcome: Some(failure.map_or(Ok(()), Err)), circumstances, ..run })
}

/// The BundleDeployment's status after a run; none if the agent would leave it as it is.
fn status(world: &World, release: &str, run: &Run, deployment: &Value) -> Option<Value> {
    let (namespace, chart) = split_key(release);
    let lasting = world.state(|state| state.levers.chart_failures.get(chart).cloned());
    let drift = lasting.filter(|failure| matches!(failure, ChartFailure::NotReady | ChartFailure::Modified));
    let conditions = |problems: &[(&str, &str)]| -> Vec<Value> {
        let of = |kind| match problems.iter().find(|(failed, _)| *failed == kind) {
            Some((_, message)) => explained(kind, false, "Error", message),
            None => condition(kind, true),
        };
        ["Deployed", "Installed", "Monitored", "Ready"].map(of).into()
    };
    let healthy = json!({
        "appliedDeploymentID": run.id, "release": format!("{release}:{}", run.revision.number()),
        "ready": true, "nonModified": true, "conditions": conditions(&[]),
    });
    let object = json!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": namespace, "name": chart});
    let trouble = match run.outcome.clone()?.err().or(drift) {
        None => json!({}),
        Some(ChartFailure::Hang | ChartFailure::Conflict(_)) => return None,
        Some(ChartFailure::Error(message)) => {
            return Some(merged(
                deployment["status"].clone(),
                &json!({"conditions": conditions(&[("Deployed", &message)])}),
            ));
        }
        Some(ChartFailure::NotInstalled(message)) => {
            let message = format!("not installed: {message}");
            let conditions = conditions(&[("Installed", &message), ("Ready", &message)]);
            json!({"release": "", "ready": false, "conditions": conditions})
        }
        Some(ChartFailure::NotReady) => {
            let cause = "Deployment does not have minimum availability.";
            let summary = json!({"summary": {"state": "updating", "transitioning": true, "message": [cause]}});
            let message = format!("deployment.apps {release} [progressing] {cause}");
            let unready = [merged(object, &summary)];
            json!({"ready": false, "nonReadyStatus": unready, "conditions": conditions(&[("Ready", &message)])})
        }
        Some(ChartFailure::Modified) => {
            let patch = r#"{"spec":{"minReadySeconds":5}}"#;
            let message = format!("deployment.apps {release} modified {patch}");
            let modified = [merged(object, &json!({"patch": patch}))];
            json!({"nonModified": false, "modifiedStatus": modified, "conditions": conditions(&[("Ready", &message)])})
        }
    };
    Some(omit_empty(merged(healthy, &trouble)))
}
