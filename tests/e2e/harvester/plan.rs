//! `pawl plan` from a laptop: with few rights, with few inputs, and in the middle of a run.

use std::fs;

use anyhow::Result;
use pawl_sandbox::kinds::*;
use pawl_sandbox::{BOOTSTRAP_PASSWORD, Fault, Object, Seed};
use serde_json::{Value, json};

use super::cluster::*;
use super::report::{PLAN_JSON, Report};
use crate::harness::exits;

#[tokio::test]
async fn a_reader_gets_the_whole_plan_from_a_mounted_iso_before_the_upgrade_exists() -> Result<()> {
    let cluster = Cluster::start(Seed::legacy()).await?;
    cluster.api.delete(UPGRADE, &cluster.world.seed.upgrade_key()).await?;
    let pod = cluster.pod(PLAN_JSON).user(cluster.add_reader().await?).without_env("HARVESTER_UPGRADE_NAME");
    let plan = Report::of(0, pod.env("HARVESTER_UPGRADE_REPO_URL", &cluster.repository.folder)).await?;

    assert_eq!((cluster.proxy.writes().len(), cluster.repository.fetched().len()), (0, 0));
    assert_eq!(plan.checks(&["blocked", "warned", "unknown"]), [""; 0]);
    // The source's line came from the cluster.
    assert_eq!(plan.step("keep-overcommit")["event"], "planned");
    assert_eq!(plan.step("traefik-config")["event"], "skipped");
    assert_eq!(plan.step("save-live-migration")["event"], "unknown");
    assert_says(plan.step("upgrade-rancher").text("/diff"), &["-    rancherImageTag: v2.13.1", "+      tag: v2.14.2"]);
    assert_says(plan.step("deploy-harvester").text("/diff"), &["-  paused: true", "+  version: 1.8.1"]);
    let pause = plan.step("pause-charts[harvester]");
    assert_eq!(pause["tried"], json!({"result": "notTried", "message": "the caller may not write it"}));
    Ok(())
}

#[tokio::test]
async fn without_the_repository_or_the_share_folder_a_plan_says_which_input_it_lacks() -> Result<()> {
    let cluster = Cluster::start(Seed::minor()).await?;
    let cases = [
        ("HARVESTER_UPGRADE_REPO_URL", "repository", ["upgrade-chart-server", "deploy-harvester"]),
        ("HARVESTER_UPGRADE_SHARE_DIR", "share", ["cdi-manifests", "upgrade-addons[descheduler]"]),
    ];
    for (variable, input, steps) in cases {
        let plan = Report::of(0, cluster.pod(PLAN_JSON).without_env(variable)).await?;
        for step in steps.map(|id| plan.step(id)) {
            assert_eq!(step["event"], "unknown", "{:#}", plan.0);
            assert_says(step.text("/reason"), &[&format!("--set {input}=")]);
        }
        assert_eq!(plan.step("pause-charts[harvester]")["tried"]["result"], "accepted");
        plan.assert_check("nodes-ready", "passed", &[]);
        assert_eq!(plan.checks(&["blocked", "warned"]), [""; 0]);
    }
    Ok(())
}

#[tokio::test]
async fn on_an_unfinished_run_a_plan_shows_only_what_remains() -> Result<()> {
    let cluster = Cluster::start(Seed::patch()).await?;
    cluster.run_until("quiesce").await?;
    let writes = cluster.proxy.writes().len();

    let plan = Report::of(0, cluster.pod(PLAN_JSON)).await?;
    assert_eq!(plan.0["checks"], json!([]));
    assert!(plan.0.items("/steps").iter().all(|step| step["phase"] != "quiesce"), "{:#}", plan.0);
    assert_eq!(plan.step("upgrade-rancher")["event"], "planned");
    let abort = exits(0, cluster.pod("abort --dry-run")).await?.stdout;
    assert_says(&abort, &["fleet-local/rancher-logging-crd", "-  paused: true", "workloadUpdateMethods"]);
    assert_eq!(cluster.proxy.writes().len(), writes);
    Ok(())
}

#[tokio::test]
async fn a_plan_shows_what_a_webhook_or_a_schema_would_refuse_and_masks_secrets() -> Result<()> {
    let cluster = Cluster::start(Seed::minor()).await?;
    let secrets =
        ["addon-pa55word", "chart-pa55word", "manifest-pa55word", "bWFuaWZlc3QtcGE1NXdvcmQ", BOOTSTRAP_PASSWORD];
    let values = format!("fullnameOverride: seeder\nimage: {{tag: v1.8.1}}\nipmi: {{password: {}}}", secrets[0]);
    cluster.api.patch(ADDON, "harvester-system/harvester-seeder", json!({"spec": {"valuesContent": values}})).await?;
    cluster.edit_chart("harvester", json!({"values": {"longhorn": {"backupToken": secrets[1]}}})).await?;
    let extra = cluster.repository.share.join("extra_manifests/v1.8.1");
    let object = |kind: Kind, field: &str, content: Value| {
        let metadata = json!({"namespace": "kube-system", "name": "extra"});
        json!({"apiVersion": kind.api_version(), "kind": kind.kind, "metadata": metadata, field: content}).to_string()
    };
    fs::create_dir(&extra)?;
    fs::write(extra.join("secret.yaml"), object(SECRET, "stringData", json!({"password": secrets[2]})))?;
    fs::write(extra.join("typo.yaml"), object(HELM_CHART_CONFIG, "spec", json!({"valuesContnet": ""})))?;
    let denial = Fault::denied("rancher.cattle.io", "the cluster is locked");
    cluster
        .proxy
        .inject(denial.on(|request| request.is_dry_run && request.resource == RANCHER_CLUSTER.resource()).always());

    let plan = exits(1, cluster.pod("plan harvester")).await?;
    let unwrapped = plan.stdout.replace("\n          ", " ");
    let refused: Vec<_> = unwrapped.lines().filter(|line| line.contains("REFUSED")).collect();
    assert_eq!(refused.len(), 2, "{plan}");
    assert_says(refused[0], &["the cluster is locked"]);
    assert_says(refused[1], &["unknown field", "valuesContnet"]);
    assert_says(&plan.stdout, &["password: <masked>", "+      tag: v1.9.0", "to create", "to delete"]);
    for secret in secrets {
        assert!(!plan.to_string().contains(secret), "{secret} is in {plan}");
    }
    assert_eq!(cluster.proxy.writes().len(), 0);
    Ok(())
}
