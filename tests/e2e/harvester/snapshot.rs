//! `pawl snapshot`, and what the commands that take `--from` make of one.

use std::fs;

use anyhow::Result;
use base64::prelude::*;
use pawl_sandbox::kinds::*;
use pawl_sandbox::{BOOTSTRAP_PASSWORD, MachineHealth, Object, PodSpec, Seed};
use serde_json::{Value, json};

use super::cluster::*;
use super::report::{CHECK, PLAN_JSON, Report};
use crate::harness::exits;

/// With the repository as a folder, which a cluster from files can use too.
fn pod<'a>(cluster: &'a Cluster, arguments: &str) -> PodSpec<'a> {
    cluster.pod(arguments).env("HARVESTER_UPGRADE_REPO_URL", &cluster.repository.folder)
}

/// Takes a snapshot, and gives its path and its text.
async fn snapshot(cluster: &Cluster) -> Result<(String, String)> {
    let (path, taken) =
        (cluster.folder.path().join("snapshot.json"), exits(0, pod(cluster, "snapshot harvester")).await?);
    fs::write(&path, &taken.stdout)?;
    Ok((path.display().to_string(), taken.stdout))
}

/// Compares every check but those that a snapshot cannot answer, and gives the report from the snapshot.
async fn compare(cluster: &Cluster, code: i32, unknown: &[&str]) -> Result<Report> {
    let (live, (path, _)) = (Report::of(code, pod(cluster, CHECK)).await?, snapshot(cluster).await?);
    let requests = cluster.proxy.requests().len();
    // Some of the unknown checks might block.
    let offline_code = if code == 0 { 5 } else { code };
    let offline = Report::of(offline_code, pod(cluster, &format!("{CHECK} --from {path}"))).await?;
    assert_eq!(cluster.proxy.requests().len(), requests);
    assert_eq!(offline.checks(&["unknown"]), unknown);
    let judged = |report: &Report| -> Vec<Value> {
        report.0.items("/checks").iter().filter(|check| !unknown.contains(&check.text("/check"))).cloned().collect()
    };
    assert_eq!(judged(&offline), judged(&live));
    Ok(offline)
}

#[tokio::test]
async fn a_snapshot_gives_the_findings_of_its_cluster_sound_or_broken() -> Result<()> {
    // They compare private Helm values, read a Secret, and need Helm to ask the API server.
    const UNKNOWN: &[&str] = &["addon-values", "kubeconfig-labelled", "chart-renders"];
    let cluster = Cluster::start(Seed::minor()).await?;
    let (api, world) = (&cluster.api, &cluster.world);
    compare(&cluster, 0, UNKNOWN).await?;

    world.set_node_ready("node-2", false).await?;
    world.set_machine("fleet-local/custom-0", MachineHealth::Provisioning).await?;
    cluster.pause_capi(true).await?;
    api.add_helm_revision("harvester-system/harvester-crd", "pending-upgrade", "Preparing upgrade", 86400).await?;
    api.create(RANCHER_CLUSTER, "c-rke1", json!({"spec": {"rancherKubernetesEngineConfig": {}}})).await?;
    world.settled().await?;
    let blocked =
        ["release-unlocked[harvester-crd]", "nodes-ready", "machines-running", "capi-provisioned", "no-rke1-leftovers"];
    assert_eq!(compare(&cluster, 3, UNKNOWN).await?.checks(&["blocked"]), blocked);
    Ok(())
}

#[tokio::test]
async fn a_snapshot_holds_no_secret_and_still_gives_a_plan_and_the_status() -> Result<()> {
    let cluster = Cluster::start(Seed::minor()).await?;
    let values = json!({"spec": {"valuesContent": "token: canary-in-an-addon"}});
    cluster.api.patch(ADDON, "harvester-system/harvester-seeder", values).await?;
    let copy = json!({"metadata": {"annotations": {"note": format!("the password is {BOOTSTRAP_PASSWORD}")}}});
    cluster.api.patch(NODE, "node-0", copy).await?;
    cluster.run_until("preflight").await?;

    let (path, text) = snapshot(&cluster).await?;
    let mut unpacked = text.clone();
    for secret in serde_json::from_str::<Value>(&text)?["objects"]["secrets"].as_object().into_iter().flatten() {
        let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(secret.1.text("/data/release"))?)?;
        unpacked += &std::io::read_to_string(flate2::read::GzDecoder::new(&packed[..]))?;
    }
    assert_says(&unpacked, &["bootstrapPassword", "the password is <", "token: "]);
    assert!(!unpacked.contains(BOOTSTRAP_PASSWORD) && !unpacked.contains("canary"));

    let plan = Report::of(0, pod(&cluster, &format!("{PLAN_JSON} --from {path}"))).await?;
    assert_says(plan.step("pause-charts[harvester]").text("/diff"), &["+  paused: true"]);
    assert_eq!(plan.step("upgrade-rancher")["tried"]["result"], "notTried");
    let status = exits(0, pod(&cluster, &format!("status --from {path}"))).await?;
    assert_says(&status.stdout, &[&format!("harvester for {}", cluster.world.seed.upgrade)]);
    Ok(())
}
