//! A starting Rancher. Its first pod rewrites the settings; when the old pods are gone, it leads.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::workloads::{HASH, is_rolled_out, template_hash};
use super::{Effect, Harm, World, pods};
use crate::api::kinds::*;
use crate::api::unless;
use crate::object::Object;
use crate::release::Release;
use crate::seed::{Flavour, LEGACY_CAPI_SERVICE, LOCAL};

const REPOS: [(&str, &str); 3] = [
    ("rancher-charts", "charts"),
    ("rancher-partner-charts", "partner-charts"),
    ("rancher-rke2-charts", "rke2-charts"),
];

/// Features that Rancher 2.13 to 2.15 all know. Not Rancher's whole list: a test may use only these.
const FEATURES: &str = "auth continuous-delivery fleet harvester istio-virtual-service-ui legacy \
    managed-system-upgrade-controller multi-cluster-management multi-cluster-management-agent provisioningv2 rke2 \
    token-hashing turtles ui-sql-cache uiextension unsupported-storage-drivers";

#[derive(Default)]
pub(super) struct Memory {
    /// The templates whose pods last started and last led.
    started: String,
    leading: String,
    pub(super) leader: Option<Release>,
    /// ClusterRepos that a Rancher other than the seeded one made.
    pub(super) new_repos: BTreeSet<String>,
    pub(super) hook_error: Option<anyhow::Error>,
}

pub(super) async fn reconcile(world: &World) -> Result<()> {
    // An upgrade may rename it, and then there are two for a moment.
    let servers =
        world.all(DEPLOYMENT).into_iter().filter(|found| found.annotation("meta.helm.sh/release-name") == "rancher");
    let Some(deployment) = servers.max_by_key(|server| server.text("/metadata/creationTimestamp").to_owned()) else {
        return Ok(());
    };
    let Some(release) = world.release(|release| release.rancher == pods::tag(pods::image(&deployment))) else {
        return Ok(());
    };
    let hash = template_hash(&deployment);
    if !pods::of(world, &deployment).iter().any(|pod| pod.label(HASH) == hash && pod.is("Ready")) {
        return Ok(());
    }
    if world.state(|state| state.rancher.started != hash) {
        for hook in world.state(|state| std::mem::take(&mut state.hooks)) {
            if let Err(error) = hook(world.clone()).await {
                world.state(|state| state.rancher.hook_error = Some(error));
            }
        }
        world.start_rancher_pod(release).await?;
        world.state(|state| state.rancher.started = hash.clone());
    }
    if is_rolled_out(&deployment) && world.state(|state| state.rancher.leading != hash) {
        lead(world, &deployment, release).await?;
        world.state(|state| state.rancher.leading = hash);
        world.count(Effect::RancherStarted);
    }
    Ok(())
}

impl World {
    /// Does to the settings what any pod of this release does as it starts, also an old one that restarts.
    pub async fn start_rancher_pod(&self, release: &Release) -> Result<()> {
        let allowed_services = "tls-internal-cn-allowed-services";
        if release.rancher_minor() < 15 {
            self.api.delete(RANCHER_SETTING, allowed_services).await?;
        } else {
            let empty = json!({"value": "", "default": "", "source": "", "customized": false});
            unless(409, self.api.create(RANCHER_SETTING, allowed_services, empty).await)?;
        }
        let from_environment = [
            ("chart-default-branch", &branch(release)),
            ("fleet-version", &self.system_chart_version(release, "fleet", &release.fleet)),
            ("rancher-webhook-version", &self.system_chart_version(release, "rancher-webhook", &release.webhook)),
            ("server-version", &release.rancher),
        ];
        for (name, value) in from_environment {
            let setting = json!({"value": value, "default": "", "source": "env", "customized": false});
            self.api.upsert(RANCHER_SETTING, name, setting).await?;
        }
        Ok(())
    }
}

fn branch(release: &Release) -> String {
    format!("release-v2.{}", release.rancher_minor())
}

async fn lead(world: &World, deployment: &Value, release: &Release) -> Result<()> {
    if let Some(previous) = world.state(|state| state.rancher.leader.clone()) {
        if world.seed.flavour == Flavour::Harvester {
            check_features(world, deployment, release);
            if previous.rancher != release.rancher {
                check_quiesced(world).await?;
            }
        }
        if release.rancher_minor() < 12 {
            remove_stale_records(world).await?;
        }
        if previous.capi() != release.capi() {
            world.api.delete(SERVICE, LEGACY_CAPI_SERVICE).await?;
            world.serve_capi(release.capi()).await?;
        }
        // Only a new minor version touches the CAPI cluster, and even that is not promised.
        if previous.rancher_minor() != release.rancher_minor() {
            let touch = json!({"spec": {"controlPlaneEndpoint": {"host": format!("localhost.{}", branch(release))}}});
            world.api.patch(world.capi().cluster(), LOCAL, touch).await?;
        }
    }
    world.state(|state| state.rancher.leader = Some(release.clone()));
    if !world.state(|state| std::mem::take(&mut state.levers.leader_forgets_repos)) {
        add_repos(world, release).await?;
    }
    world.nudge();
    Ok(())
}

async fn add_repos(world: &World, release: &Release) -> Result<()> {
    for (name, repository) in REPOS {
        let branch = if name == "rancher-charts" { branch(release) } else { "main".into() };
        let repo =
            json!({"spec": {"gitRepo": format!("https://git.rancher.invalid/{repository}"), "gitBranch": branch}});
        if unless(409, world.api.create(CLUSTER_REPO, name, repo.clone()).await)?.is_none() {
            world.api.patch(CLUSTER_REPO, name, repo).await?;
            continue;
        }
        world.count(Effect::RepoCreated(name.into()));
        if release.rancher != world.seed.from.rancher {
            world.state(|state| state.rancher.new_repos.insert(name.into()));
        }
    }
    Ok(())
}

/// One unknown name makes Rancher discard the whole list.
fn check_features(world: &World, deployment: &Value, release: &Release) {
    let variables = deployment.items("/spec/template/spec/containers/0/env");
    let list = variables.iter().find(|variable| variable["name"] == "CATTLE_FEATURES").map_or("", |v| v.text("/value"));
    let is_known = |entry: &str| match entry.split_once('=') {
        Some(("embedded-cluster-api", _)) => release.rancher_minor() < 14,
        Some(("crt-token-ttl-rotation", _)) => release.rancher_minor() >= 15,
        Some((name, value)) => FEATURES.split(' ').any(|known| known == name) && value.parse::<bool>().is_ok(),
        None => false,
    };
    if !list.split(',').all(is_known) || !list.split(',').any(|entry| entry == "multi-cluster-management=false") {
        world.harm(Harm::MultiClusterManagementOn(list.into()));
    }
}

async fn check_quiesced(world: &World) -> Result<()> {
    for node in world.all(NODE).iter().filter(|node| node.label("harvesterhci.io/managed") == "true") {
        if !world.state(|state| state.plans.has_drop_in(node)) {
            world.harm(Harm::Rke2Restarted(node.name().into()));
        }
    }
    let multus = world.api.find(HELM_CHART_CONFIG, "kube-system/rke2-multus").await?;
    if multus.is_none_or(|config| config["spec"]["failurePolicy"] != "abort") {
        world.harm(Harm::MultusUnprotected);
    }
    for name in ["harvester", "harvester-crd", "rancher-monitoring-crd", "rancher-logging-crd"] {
        if world.get(MANAGED_CHART, &format!("fleet-local/{name}")).is_some_and(|chart| chart["spec"]["paused"] != true)
        {
            world.harm(Harm::ChartNotPaused(name.into()));
        }
    }
    Ok(())
}

/// rancher/rancher#44245: finishing the removal of a record deletes whichever node has its name now.
async fn remove_stale_records(world: &World) -> Result<()> {
    let is_armed = |record: &&Value| {
        !record.text("/metadata/deletionTimestamp").is_empty()
            && record.items("/metadata/finalizers").contains(&"controller.cattle.io/node-controller".into())
    };
    for record in world.api.list(RANCHER_NODE).await?.iter().filter(is_armed) {
        let node = record.text("/status/nodeName");
        let is_spared = record["status"]["nodeLabels"]["cattle.rancher.io/node-status"] == "ignore";
        let machines = world.api.list(world.capi().machine()).await?;
        if let Some(machine) =
            machines.iter().find(|machine| !is_spared && machine["status"]["nodeRef"]["name"] == node)
        {
            world.harm(Harm::NodeDeleted(node.into()));
            world.set_machine(&machine.key(), crate::MachineHealth::NodeDown("Node not found".into())).await?;
        }
        world.api.patch(RANCHER_NODE, &record.key(), json!({"metadata": {"finalizers": null}})).await?;
    }
    Ok(())
}
