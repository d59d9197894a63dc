//! What each pre-check finds, as `pawl check` reports it.

use std::fs;

use anyhow::Result;
use pawl_sandbox::kinds::*;
use pawl_sandbox::{BOOTSTRAP_PASSWORD, ChartFailure, Fault, LOCAL, MachineHealth, Release, Seed, StandIn, eventually};
use serde_json::json;

use super::cluster::*;
use super::report::{CHECK, Report};

/// Among them are the causes of harvester/harvester#3041, #8518, #3616 and #9680, and of rancher/rancher#50286.
#[tokio::test]
async fn every_blocking_finding_is_reported_at_once_with_its_cause() -> Result<()> {
    let cluster = Cluster::start(Seed::minor()).await?;
    let (api, world) = (&cluster.api, &cluster.world);
    world.set_node_ready("node-2", false).await?;
    world.set_machine("fleet-local/custom-0", MachineHealth::Provisioning).await?;
    api.patch_status(world.capi().machine(), "fleet-local/custom-1", json!({"nodeRef": {"name": "gone"}})).await?;
    cluster.pause_capi(true).await?;
    for release in [RANCHER, "harvester-system/harvester-crd"] {
        api.add_helm_revision(release, "pending-upgrade", "Preparing upgrade", 86400).await?;
    }
    let mut fleet = api.helm_history(FLEET).await?.remove(0);
    fleet.0["chart"]["metadata"]["version"] = "110.0.0+up0.16.0-rc.1".into();
    api.store_helm_revision(&fleet).await?;
    api.create(RANCHER_CLUSTER, "c-rke1", json!({"spec": {"rancherKubernetesEngineConfig": {}}})).await?;
    cluster.repository.unlist("bci-base")?;
    cluster.repository.unlist("rancher/fleet-agent:")?;

    let report = Report::of(3, cluster.pod(CHECK).through_rancher()).await?;
    let blocks = |id, parts: &[&str]| report.assert_check(id, "blocked", parts);
    blocks("direct-kubeconfig", &["/k8s/clusters/local"]);
    blocks("release-unlocked[rancher]", &["revision 2 is pending-upgrade", "Do not roll Rancher back"]);
    blocks(
        "release-unlocked[harvester-crd]",
        &["harvester-system/harvester-crd revision 2", "since 20", "helm rollback"],
    );
    blocks("nodes-ready", &["node-2", "Kubelet stopped posting node status"]);
    blocks("machines-running", &["custom-0 is Provisioning", "custom-1 has no Node"]);
    blocks("capi-provisioned", &["fleet-local/local: it is paused"]);
    blocks("dependency-installable[fleet]", &["110.0.0+up0.16.0-rc.1", "never install 110.0.0+up0.16.0"]);
    blocks("bundle-images", &["bci-base:16.0", "fleet-agent:v0.16.0"]);
    blocks("no-rke1-leftovers", &["c-rke1"]);
    assert_eq!(report.checks(&["blocked"]).len(), 9);
    assert_eq!(cluster.proxy.writes().len(), 0);
    Ok(())
}

#[tokio::test]
async fn every_warning_is_reported_and_none_blocks() -> Result<()> {
    let cluster = Cluster::start(Seed { rancher_values: json!({"features": "rke1-ui=true"}), ..Seed::minor() }).await?;
    let (api, world) = (&cluster.api, &cluster.world);
    world.set(|levers| levers.chart_failures.insert("rancher-logging-crd".into(), ChartFailure::NotReady));
    let longhorn = json!({"defaultSettings": {"concurrentAutomaticEngineUpgradePerNodeLimit": "null"}});
    cluster.edit_chart("harvester", json!({"paused": true, "values": {"longhorn": longhorn}})).await?;
    api.add_helm_revision(RANCHER, "failed", "context canceled", 600).await?;
    api.patch(RANCHER_SETTING, "server-version", json!({"value": "v2.14.0"})).await?;
    world.pause(StandIn::Plans);
    let plan = json!({"spec": {"upgrade": {"image": "old"}}});
    api.create(PLAN, "cattle-system/hvst-upgrade-old-skip-restart-rancher-system-agent", plan).await?;
    api.patch_as("kubectl-patch", KUBEVIRT, KUBEVIRT_KEY, update_methods(json!([]))).await?;
    world.set_endpoints("cattle-system/rancher-webhook", false).await?;
    let values = json!({"spec": {"valuesContent": "fullnameOverride: ours"}});
    api.patch(ADDON, "harvester-system/harvester-seeder", values).await?;
    cluster.repository.unlist("virt-launcher")?;

    let report = Report::of(0, cluster.pod(CHECK).user(cluster.add_reader().await?)).await?;
    let warns = |id, parts: &[&str]| report.assert_check(id, "warned", parts);
    warns("rancher-consistent", &["revision 2 is failed", "context canceled", "server-version v2.14.0"]);
    warns("charts-healthy", &["harvester is already paused", "rancher-logging-crd is not ready", "NotReady(1)"]);
    warns("no-leftovers", &["hvst-upgrade-old-skip-restart"]);
    warns("kubevirt-unowned", &["kubectl-patch owns", "workloadUpdateMethods", KUBEVIRT_KEY]);
    warns("webhooks-served", &["rancher.cattle.io", "cattle-system/rancher-webhook"]);
    warns("addon-values", &["harvester-seeder keeps its own fullnameOverride"]);
    warns("longhorn-values", &["concurrentAutomaticEngineUpgradePerNodeLimit", "\"null\""]);
    warns("rancher-features", &["`rke1-ui=true` will be dropped"]);
    warns("bundle-images", &["virt-launcher"]);
    report.assert_check("permissions", "noted", &["the caller lacks"]);
    assert_eq!(report.checks(&["warned"]).len(), 9);
    Ok(())
}

#[tokio::test]
async fn only_the_same_line_or_the_next_is_a_supported_path() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    let (upgrade, file) = (cluster.world.seed.upgrade_key(), cluster.repository.folder.join("harvester-release.yaml"));
    let release = fs::read_to_string(&file)?;
    let paths = [
        ("v1.6.1", "v1.8.1", "the source v1.6.1 is older than v1.7"),
        ("v1.7.1", "v1.9.0", "v1.7.1 to v1.9.0 is not a supported path"),
        ("v1.9.0", "v1.8.1", "v1.9.0 to v1.8.1 is not a supported path"),
        ("v1.9.0", "v1.10.0", "v1.10, which this pawl does not support"),
        ("v1.8.10", "v1.8.9", "v1.8.10 to v1.8.9 is a downgrade"),
        ("v1.8.1-rc2", "v1.8.1", ""),
        ("v1.8.2", "v1.8-head", ""),
        ("v1.7.1", "v1.8.0", "cannot be upgraded again"),
        ("aff907f8", "v1.8.1", ""),
        ("v1.8.2", "12345678", ""),
    ];
    for (from, to, refusal) in paths {
        cluster.api.patch(UPGRADE, &upgrade, json!({"status": {"previousVersion": from}})).await?;
        fs::write(&file, release.replace("harvester: v1.8.1", &format!("harvester: {to}")))?;
        let (code, result) = if refusal.is_empty() { (0, "passed") } else { (3, "blocked") };
        let report = Report::of(code, cluster.pod(&format!("{CHECK} --until preflight"))).await?;
        report.assert_check("supported-path", result, &[refusal]);
    }
    Ok(())
}

/// rancher/rancher#41295.
#[tokio::test]
async fn a_rancher_chart_that_refuses_the_cluster_blocks_with_helms_words() -> Result<()> {
    let too_new = Release { rancher_kube_version: "< 1.20.0-0".into(), ..Release::v1_8_1() };
    let seeds = [
        (Seed::harvester(Release::v1_8_0(), too_new), "kubeVersion: < 1.20.0-0"),
        (Seed { rancher_values: json!({"failRender": "PSPs are gone"}), ..Seed::minor() }, "secret.yaml:2"),
    ];
    for (seed, complaint) in seeds {
        let cluster = Cluster::start(seed).await?;
        let report = Report::of(3, cluster.pod(CHECK)).await?;
        report.assert_check("chart-renders", "blocked", &[complaint]);
        assert!(!report.0.to_string().contains(BOOTSTRAP_PASSWORD));
    }
    Ok(())
}

#[tokio::test]
async fn a_failed_read_never_passes_and_a_kind_that_is_not_served_does_not_apply() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    let unreadable = ["machines.cluster.x-k8s.io", "kubevirts.kubevirt.io"];
    let forbidden = Fault::Status(403, "it is forbidden".into()).on(move |read| unreadable.contains(&&*read.resource));
    let forbidden = cluster.proxy.inject(forbidden.always());
    cluster.api.patch_status(cluster.world.capi().cluster(), LOCAL, json!({"phase": "Provisioning"})).await?;
    let report = Report::of(3, cluster.pod(CHECK)).await?;
    report.assert_check("machines-running", "blocked", &["could not be checked", "it is forbidden"]);
    report.assert_check("kubevirt-unowned", "warned", &["could not be checked"]);
    report.assert_check("capi-provisioned", "blocked", &["its phase is Provisioning"]);

    forbidden.lift();
    for kind in ["clusters", "machines", "machinedeployments"] {
        cluster.api.delete(CRD, &format!("{kind}.cluster.x-k8s.io")).await?;
    }
    let is_gone = || async { Ok(cluster.api.read("/apis/cluster.x-k8s.io/v1beta2").await.err()) };
    eventually("Cluster API to go", is_gone).await?;
    let report = Report::of(0, cluster.pod(CHECK)).await?;
    assert_eq!(report.checks(&["notApplicable"]), ["machines-running", "capi-provisioned", "machines-paired"]);
    Ok(())
}
