//! Controllers that the pipeline does not know by name, and those that it depends on.

use anyhow::Result;
use pawl_sandbox::PodFailure;
use pawl_sandbox::kinds::{CLUSTER_REPO, DAEMON_SET, DEPLOYMENT};
use serde_json::json;

use super::*;

const AGENT: &str = "kube-system/policy-agent";

#[tokio::test]
async fn a_daemon_set_that_the_new_rancher_breaks_fails_the_run_with_its_cause() -> Result<()> {
    let sandbox = Sandbox::start(seed(12, 13)).await?;
    let agent = |image: &str| {
        let labels = json!({"app": "policy-agent"});
        let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "agent", "image": image}]}});
        json!({"spec": {"selector": {"matchLabels": labels}, "template": pod}})
    };
    sandbox.api.create(DAEMON_SET, AGENT, agent("policy:1")).await?;
    sandbox.world.set(|levers| levers.broken_images.insert("policy:2".into(), PodFailure::CrashLoop));
    sandbox.world.settled().await?;
    sandbox
        .world
        .on_rancher_start(async move |world| world.api.patch(DAEMON_SET, AGENT, agent("policy:2")).await.map(drop));

    let failed = exits(1, pawl(&sandbox, "run", &["--set", "watchLimit=2s"])).await?;
    let named = format!("DaemonSet {AGENT} was available before the upgrade");
    says(&failed, &["error: step controllers-available", &named, "CrashLoopBackOff", "this run took no backup"]);

    sandbox.world.set(|levers| levers.broken_images.clear());
    exits(0, pawl(&sandbox, "run", &[])).await.map(drop)
}

#[tokio::test]
async fn a_catalog_or_a_backup_operator_that_is_down_refuses_the_run() -> Result<()> {
    let sandbox = Sandbox::start(Seed { backup_operator: true, ..seed(12, 13) }).await?;
    let operator = "cattle-resources-system/rancher-backup";
    sandbox.world.set(|levers| levers.failing_downloads.insert("rancher-charts".into(), "no such host".into()));
    sandbox.api.patch(CLUSTER_REPO, "rancher-charts", json!({"spec": {"gitBranch": "other"}})).await?;
    sandbox.api.patch(DEPLOYMENT, operator, json!({"spec": {"replicas": 0}})).await?;
    sandbox.world.settled().await?;
    let report = Report::check(3, &sandbox, &["--set", "requireBackup=true"]).await?;
    report.has("chart-catalog", &[&["block: ClusterRepo rancher-charts", "no such host", "kubectl patch"]]);
    report.has("backup-operator-running", &[&["block: ", operator]]);
    report.has("backup-required", &[]);

    sandbox.api.delete(DEPLOYMENT, operator).await?;
    says(&exits(3, pawl(&sandbox, "run", &["--set", "requireBackup=true"])).await?, &["a backup is required"]);
    nothing_changed(&sandbox);
    Ok(())
}
