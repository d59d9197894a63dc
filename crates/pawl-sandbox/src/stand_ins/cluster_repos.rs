//! Rancher's catalogue. A ClusterRepo is downloaded when its generation rises, and at no other time.

use anyhow::Result;
use base64::prelude::*;
use serde_json::{Value, json};

use super::{Effect, Harm, World, pods};
use crate::api::kinds::*;
use crate::object::{Object, condition, explained, merged, now, sha256};
use crate::release::app_version;

#[derive(Clone, Default)]
pub(super) struct Index {
    /// Names and versions.
    charts: Vec<(String, String)>,
    pub(super) downloads: u32,
}

impl Index {
    pub(super) fn has(&self, chart: &str, version: &str) -> bool {
        self.charts.iter().any(|entry| entry.0 == chart && entry.1 == version)
    }
}

pub(super) async fn reconcile(world: &World) -> Result<()> {
    for name in world.state(|state| state.rancher.new_repos.clone()) {
        if world.get(CLUSTER_REPO, &name).is_none() {
            world.harm(Harm::NewRepoDeleted(name));
        }
    }
    for repo in world.all(CLUSTER_REPO) {
        if repo["status"]["observedGeneration"] != repo["metadata"]["generation"] {
            download(world, &repo).await?;
        }
    }
    Ok(())
}

/// What the repository's server holds now.
fn served(world: &World, name: &str) -> Vec<(String, String)> {
    match name {
        "rancher-charts" => {
            let Some(leader) = world.state(|state| state.rancher.leader.clone()) else { return Vec::new() };
            let entry =
                |(chart, _, version): (&str, _, _)| (chart.into(), world.system_chart_version(&leader, chart, version));
            leader.system_charts().map(entry).into()
        }
        "harvester-charts" => {
            // Until a rollout is over, the oldest pod may be the one that answers.
            let server = world.get(DEPLOYMENT, "cattle-system/harvester-cluster-repo");
            let running = server.map(|server| pods::of(world, &server)).unwrap_or_default();
            let serves = |os: &str| running.iter().any(|pod| pods::tag(pod.text("/spec/containers/0/image")) == os);
            let release = if serves(&world.seed.to.os) && !serves(&world.seed.from.os) {
                &world.seed.to
            } else {
                &world.seed.from
            };
            release.managed_charts().map(|(chart, _, version)| (chart.into(), version.into())).into()
        }
        _ => Vec::new(),
    }
}

async fn download(world: &World, repo: &Value) -> Result<()> {
    let (name, generation) = (repo.name(), &repo["metadata"]["generation"]);
    if let Some(message) = world.state(|state| state.levers.failing_downloads.get(name).cloned()) {
        let failed = json!({
            "observedGeneration": generation, "numberOfRetries": 1, "nextRetryAt": crate::seconds_ago(-300),
            "conditions": [explained("Downloaded", false, "Error", &message)],
        });
        return world.api.report(CLUSTER_REPO, repo, merged(repo["status"].clone(), &failed)).await;
    }
    let fresh = served(world, name);
    let charts = world.state(|state| {
        let index = state.indexes.entry(name.into()).or_default();
        match state.levers.stale_downloads.get_mut(name) {
            Some(left @ 1..) => *left -= 1,
            _ => index.charts = fresh,
        }
        index.downloads += 1;
        index.charts.clone()
    });
    let entry = |(chart, version): &(String, String)| {
        (chart.clone(), json!([{"name": chart, "version": version, "appVersion": app_version(version)}]))
    };
    let index = json!({"apiVersion": "v1", "entries": charts.iter().map(entry).collect::<Value>()}).to_string();
    let holder = format!("{name}-0-{}", repo.uid());
    let content = json!({"binaryData": {"content": BASE64_STANDARD.encode(crate::helm::gzip(index.as_bytes())?)}});
    world.api.upsert(CONFIG_MAP, &format!("cattle-system/{holder}"), content).await?;
    let status = json!({
        "observedGeneration": generation, "downloadTime": now(), "commit": sha256(&index)[..40],
        "indexConfigMapNamespace": "cattle-system", "indexConfigMapName": holder,
        "conditions": [condition("FollowerDownloaded", true), condition("Downloaded", true)],
    });
    world.api.report(CLUSTER_REPO, repo, status).await?;
    world.count(Effect::RepoDownloaded(name.into()));
    Ok(())
}
