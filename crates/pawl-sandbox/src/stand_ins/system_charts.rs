//! Rancher's installation of Fleet and of its webhook. It tries once for each leader and each download of
//! `rancher-charts`, and silently skips a release that is pending.

use anyhow::Result;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::pods::workload;
use super::{Effect, World};
use crate::api::kinds::*;
use crate::helm::Revision;
use crate::object::{merged, seconds_ago};
use crate::release::{Release, app_version, numbers};
use crate::seed::FLEET_CONFIG;

#[derive(Default)]
pub(super) struct Memory {
    /// The leader's version and the number of the download that were last acted on.
    attempted: (String, u32),
    /// The deployed version of Fleet's chart.
    pub(super) fleet: String,
}

impl World {
    pub(super) fn system_chart_version(&self, release: &Release, chart: &str, pinned: &str) -> String {
        let other = self.state(|state| state.levers.system_chart_versions.get(chart).cloned());
        other.filter(|_| release.rancher == self.seed.to.rancher).unwrap_or_else(|| pinned.into())
    }
}

pub(super) async fn reconcile(world: &World) -> Result<()> {
    let known = world.state(|state| state.rancher.leader.clone().zip(state.indexes.get("rancher-charts").cloned()));
    let Some((leader, index)) = known else { return Ok(()) };
    let occasion = (leader.rancher.clone(), index.downloads);
    if world.get(CLUSTER_REPO, "rancher-charts").is_none()
        || world.state(|state| state.system_charts.attempted == occasion)
    {
        return Ok(());
    }
    for (chart, namespace, pinned) in leader.system_charts() {
        let version = world.system_chart_version(&leader, chart, pinned);
        if index.has(chart, &version) {
            install(world, chart, &format!("{namespace}/{chart}"), &version).await?;
        }
    }
    world.state(|state| state.system_charts.attempted = occasion);
    Ok(())
}

async fn install(world: &World, chart: &str, release: &str, version: &str) -> Result<()> {
    let history = world.api.helm_history(release).await?;
    // Semantic versions that differ only after the `+` are equal.
    let is_current =
        |revision: &Revision| revision.status() == "deployed" && numbers(revision.chart_version()) >= numbers(version);
    // Rancher asks `helm list`, which shows only the newest revision. A rollback leaves the one before it pending.
    if history.last().is_some_and(Revision::is_pending) || history.iter().any(is_current) {
        return Ok(());
    }
    let metadata = json!({"name": chart, "version": version, "appVersion": app_version(version)});
    let values = json!({"global": {"cattle": {"systemDefaultRegistry": ""}}});
    let pending = Revision::after(&history, release, metadata, json!({}), values);
    if let Some(age) = world.state(|state| state.levers.stuck_system_charts.remove(chart)) {
        let stuck = Revision(merged(pending.0, &json!({"info": {"last_deployed": seconds_ago(age)}})));
        return world.api.store_helm_revision(&stuck).await;
    }
    world.api.store_helm_revision(&pending).await?;
    sleep(world.state(|state| state.levers.lag)).await;
    let image = format!("rancher/{chart}:v{}", app_version(version));
    let deployment = match chart {
        "fleet" => Some(("cattle-fleet-system", "fleet-controller")),
        "rancher-webhook" => Some(("cattle-system", "rancher-webhook")),
        _ => None,
    };
    if chart == "fleet" && !history.is_empty() {
        let config = json!({
            "agentTLSMode": "system-store", "apiServerURL": "", "apiServerCA": "", "agentCheckinInterval": "15m",
        });
        let text = Value::from(serde_json::to_string_pretty(&config)?);
        world.api.patch(CONFIG_MAP, FLEET_CONFIG, json!({"data": {"config": text}})).await?;
    }
    if let Some((namespace, name)) = deployment {
        world.api.upsert(DEPLOYMENT, &format!("{namespace}/{name}"), workload(name, name, &image)).await?;
    }
    if chart == "fleet" {
        world.state(|state| state.system_charts.fleet = version.into());
    }
    world.api.finish_helm_revision(&history, &pending, 5).await?;
    world.count(Effect::SystemChartInstalled(chart.into()));
    Ok(())
}
