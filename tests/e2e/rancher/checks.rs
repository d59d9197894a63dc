//! The pre-checks, but for those on node records and the backup.

use anyhow::Result;
use pawl_sandbox::kinds::*;
use pawl_sandbox::{ClusterHealth, Downstream, Fault, MachineHealth, Release, Sandbox, Seed, rancher_chart};
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_healthy_server_has_no_finding_but_a_failed_read_blocks() -> Result<()> {
    let sandbox = Sandbox::start(Seed { backup_operator: true, ..seed(14, 15) }).await?;
    let check = ["check", "rancher", "--output", "json", "--set", "backupEncryptionSecret=keys"];
    let report = Report::of(0, sandbox.pawl(check)).await?;
    assert_eq!(Vec::from_iter(report.checks().filter(|check| check["result"] != "passed")), [] as [&Value; 0]);
    report.has("chart-renders", &[]);
    assert!(sandbox.proxy.writes().is_empty());

    let forbidden = Fault::Status(403, "forbidden".into());
    sandbox.proxy.inject(forbidden.on(|request| request.resource == RANCHER_NODE.resource()).always());
    Report::check(3, &sandbox, &[]).await?.has("reused-node-names", &[&["block: could not be checked"]]);
    Ok(())
}

#[tokio::test]
async fn every_fault_of_a_server_is_reported_at_once() -> Result<()> {
    let rancher_values = json!({"rancherImage": "rancher/rancher@sha256", "rancherImageTag": "ab".repeat(32)});
    let sandbox = Sandbox::start(Seed { clusters: 3, ..seed(11, 12) }).await?;
    let (api, world, [first, second, third]) = (&sandbox.api, &sandbox.world, [0, 1, 2].map(Downstream));
    let mut deployed = api.helm_history(RELEASE).await?.remove(0);
    deployed.0["config"] = rancher_values;
    api.store_helm_revision(&deployed).await?;
    api.add_helm_revision(RELEASE, "pending-upgrade", "Preparing upgrade", 600).await?;
    api.add_helm_revision("cattle-fleet-system/fleet", "pending-upgrade", "Preparing upgrade", 600).await?;
    api.patch(RANCHER_SETTING, "agent-tls-mode", json!({"value": ""})).await?;
    api.patch(RANCHER_SETTING, "cacerts", json!({"value": ""})).await?;
    api.create(NODE_TEMPLATE, "fleet-default/old", json!({})).await?;
    world.set_cluster(first, ClusterHealth::Disconnected("agent is not connected".into())).await?;
    world.set_cluster(second, ClusterHealth::Updating("draining a node".into())).await?;
    world.set_machine(&third.machine(0), MachineHealth::NodeDown("kubelet is silent".into())).await?;
    api.patch(RANCHER_CLUSTER, &first.id(), json!({"spec": {"fleetWorkspaceName": ""}})).await?;
    api.patch(RANCHER_CLUSTER, &second.id(), json!({"spec": {"fleetWorkspaceName": "lost"}})).await?;
    let annotations = json!({"rke.cattle.io/delete-missing-custom-machines-after": "5m"});
    api.patch(PROVISIONING_CLUSTER, &third.key(), json!({"metadata": {"annotations": annotations}})).await?;

    let report = Report::of(3, pawl(&sandbox, "check", &["--output", "json"]).through_rancher()).await?;
    report.has("direct-kubeconfig", &[&["block: ", "/k8s/clusters/"]]);
    report.has("release-unlocked[rancher]", &[&["block: ", "pending-upgrade", "Do not roll Rancher back"]]);
    report.has("release-unlocked[fleet]", &[&["block: ", "pending-upgrade"]]);
    report.has("agent-tls", &[&["block: Setting agent-tls-mode is strict"]]);
    report.has("no-rke1-leftovers", &[&["block: node template fleet-default/old"]]);
    report.has("pinned-image", &[&["block: ", "by digest"], &["warn: ", "rancherImageTag", "moved to v2.12.1"]]);
    report.has("rancher-consistent", &[&["warn: ", "its Deployment v2.11.0"]]);
    report.has("backup-possible", &[&["warn: there is no way back", "not installed"]]);
    report.has(
        "downstream-ready",
        &[
            &["warn: cluster shop-0", "agent is not connected"],
            &["warn: cluster shop-1", "draining a node"],
            &["warn: ", &third.machine(0), "kubelet is silent"],
        ],
    );
    report.has("fleet-workspaces", &[&["warn: cluster shop-0", "has no"], &["warn: cluster shop-1", "lost"]]);
    report.has("missing-node-deletion", &[&["warn: ", &third.key(), "5m"]]);
    Ok(())
}

#[tokio::test]
async fn a_chart_that_does_not_fit_the_server_is_refused() -> Result<()> {
    let rancher_values = json!({"agentTLSMode": "strict"});
    let from = Release::rancher(10, 10);
    let sandbox = Sandbox::start(Seed { rancher_values, ..Seed::rancher(from, Release::rancher(11, 0)) }).await?;
    let chart = sandbox.folder.path().join("other.tgz");
    let check = async |release: Release, pod: PodSpec<'_>| {
        std::fs::write(&chart, rancher_chart(&release)?)?;
        Report::of(3, pod.env("RANCHER_CHART", &chart)).await
    };
    for (minor, patch, words) in [(10, 9, "is a downgrade"), (12, 0, "skips a minor version")] {
        let report = check(Release::rancher(minor, patch), pawl(&sandbox, "check", &["--output", "json"])).await?;
        report.has("supported-path", &[&["block: ", words]]);
    }
    sandbox.api.patch(RANCHER_SETTING, "cacerts", json!({"value": ""})).await?;
    sandbox.api.patch(RANCHER_SETTING, "server-version", json!({"value": "v2.7.9"})).await?;
    let narrow = Release { rancher_kube_version: "< 1.20.0-0".into(), ..Release::rancher(8, 0) };
    let report = check(narrow, sandbox.pawl(["check", "rancher", "--output", "json"])).await?;
    report.has("chart-renders", &[&["block: ", "kubeVersion"]]);
    report.has("supported-path", &[&["block: ", "older than v2.8"]]);
    report.has("agent-tls", &[&["block: the Helm value agentTLSMode is strict"]]);

    std::fs::create_dir(sandbox.folder.path().join("backup"))?;
    std::fs::write(
        sandbox.folder.path().join("backup/Chart.yaml"),
        "{apiVersion: v2, name: rancher-backup, version: 2.11.0}",
    )?;
    let other = pawl(&sandbox, "run", &[]).env("RANCHER_CHART", sandbox.folder.path().join("backup"));
    says(&exits(2, other).await?, &["rancher-backup, not Rancher's"]);
    says(&exits(2, pawl(&sandbox, "run", &["--set", "release=other"])).await?, &["no Helm release other"]);
    nothing_changed(&sandbox);
    Ok(())
}
