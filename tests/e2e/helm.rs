//! Helm steps under a bad API server, and beside other people's revisions. Kills inside Helm are in `crashes`.

mod charts;
mod generated;
mod hooks;
mod losses;
mod plans;

use std::collections::HashSet;
use std::fs;

use anyhow::Result;
use pawl_sandbox::kinds::{JOB, POD};
use pawl_sandbox::{Fault, Method, Request, Tool, seconds_ago};
use serde_json::{Value, json};

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::*;

/// A release with one replica, and a pipeline that is about to give it two.
async fn installed(helm: Tool) -> Result<Trial> {
    let trial = Trial::start(&[HELM]).await?;
    let chart = trial.repository.rancher_chart.display().to_string();
    let install = trial.pawl(["helm", "install", "rancher", &chart, "--set", "replicas=1"]);
    exits(0, install.program("/usr/bin/env").helm(helm)).await?;
    Ok(trial)
}

async fn assert_raised_once(trial: &Trial) -> Result<()> {
    let (history, statuses) = (trial.api.helm_history(RELEASE).await?, trial.helm_statuses().await?);
    let last = history.last().map(|last| (last.status(), last.values()["replicas"].as_i64()));
    assert_eq!(last, Some(("deployed", Some(2))), "{statuses:?}");
    assert!(!statuses.iter().any(|status| status.starts_with("pending")), "{statuses:?}");
    Ok(())
}

/// Lets each kind of write that Helm makes meet the fault once.
async fn upgrade_through(fault: Fault, helm: Tool) -> Result<()> {
    let trial = installed(helm).await?;
    let mut seen = HashSet::new();
    let is_new = move |request: &Request| {
        let labels = ["superseded", "deployed"].map(|label| request.body_contains(label));
        request.by_helm && request.is_write() && seen.insert((request.method.clone(), request.resource.clone(), labels))
    };
    let faults = trial.proxy.inject(fault.on(is_new).always());
    exits(0, trial.run(&[PATIENT]).helm(helm)).await?;
    assert!(faults.hits().len() >= 4, "{:?}", faults.hits());
    assert_raised_once(&trial).await
}

#[tokio::test]
async fn helm_3_is_run_again_when_the_api_server_is_unavailable() -> Result<()> {
    upgrade_through(Fault::Status(503, "apiserver is shutting down".into()), Tool::Helm3).await
}

#[tokio::test]
async fn helm_4_is_run_again_when_the_replies_to_its_writes_are_lost() -> Result<()> {
    upgrade_through(Fault::LoseReply, Tool::Helm4).await
}

#[tokio::test]
async fn helm_4_is_run_again_when_a_gateway_times_out() -> Result<()> {
    upgrade_through(Fault::ReplaceReply(504), Tool::Helm4).await
}

#[tokio::test]
async fn someone_else_s_pending_revision_is_waited_for_and_not_touched() -> Result<()> {
    let trial = installed(Tool::Helm4).await?;
    trial.api.add_helm_revision(RELEASE, "pending-upgrade", "Preparing upgrade", 0).await?;
    let said = exits(1, trial.run(&[PATIENT, "--max-wait=2s"])).await?.stderr;
    assert_says(&said, &["another operation holds the release", "revision 2 is pending-upgrade"]);
    assert_eq!(trial.helm_statuses().await?, ["deployed", "pending-upgrade"]);
    Ok(())
}

#[tokio::test]
async fn someone_else_s_revision_after_a_kill_is_left_to_an_operator() -> Result<()> {
    let trial = installed(Tool::Helm4).await?;
    trial.proxy.inject(Fault::KillAfter.on(|request| request.by_helm && request.method == Method::POST));
    exits(137, trial.run(&[PATIENT])).await?;
    Journal::forget_holder(&trial).await?;
    exits(0, trial.pawl(["helm", "rollback", "rancher", "1"]).program("/usr/bin/env")).await?;
    assert_says(&exits(4, trial.run(&[PATIENT])).await?.stderr, &["someone else's revision 3 is deployed"]);

    exits(0, laptop(&trial, &["retry", "helm"])).await?;
    exits(0, trial.run(&[PATIENT])).await?;
    let history = trial.api.helm_history(RELEASE).await?;
    assert_eq!(
        (history.len(), history[3].status(), history[3].values()["replicas"].as_i64()),
        (4, "deployed", Some(2))
    );
    Ok(())
}

const HOOK: &str = "
apiVersion: batch/v1
kind: Job
metadata: {name: pre-upgrade, annotations: {helm.sh/hook: pre-upgrade}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: hook, image: shell}]}}}
";

/// No controller runs here, so the test plays the Job's and the kubelet.
async fn a_hook_is_explained(helm: Tool) -> Result<()> {
    let (trial, key) = (installed(helm).await?, "default/pre-upgrade");
    fs::create_dir_all(trial.file("chart/templates"))?;
    fs::write(trial.file("chart/Chart.yaml"), "{apiVersion: v2, name: rancher, version: 9.0.0}")?;
    fs::write(trial.file("chart/templates/hook.yaml"), HOOK)?;
    let run = trial.run(&[PATIENT]).helm(helm).env("CHART", trial.file("chart")).spawn().await?;

    let job = trial.api.until(JOB, key, |_| true).await?;
    let status = |state: Value| json!({"containerStatuses": [{"name": "hook", "image": "shell", "ready": false, "state": state}]});
    let mut pod = job["spec"]["template"].clone();
    pod["status"] = status(json!({"waiting": {"reason": "ImagePullBackOff"}}));
    trial.api.create(POD, "default/pre-upgrade-1", pod).await?;
    run.wait_for_output("because pods default/pre-upgrade-1: container hook: ImagePullBackOff").await?;

    let ended = json!({"waiting": null, "terminated": {"reason": "Error", "exitCode": 3, "message": "RKE1 is left"}});
    trial.api.patch_status(POD, "default/pre-upgrade-1", status(ended)).await?;
    let failed = |kind| json!({"type": kind, "status": "True", "reason": "BackoffLimitExceeded"});
    let failed =
        json!({"startTime": seconds_ago(1), "failed": 1, "conditions": (["FailureTarget", "Failed"].map(failed))});
    trial.api.patch_status(JOB, key, failed).await?;
    let outcome = run.wait().await?;
    assert_eq!(outcome.code, 1, "{outcome}");
    let last_words = outcome.stderr.split_once("error: step helm").unwrap_or_default().1;
    assert_says(last_words, &["pre-upgrade hooks failed", "container hook: Error (exit code 3): RKE1 is left"]);
    assert_eq!(trial.helm_statuses().await?, ["deployed", "failed"]);
    Ok(())
}

#[tokio::test]
async fn a_hook_that_hangs_and_then_fails_is_traced_to_its_pod_with_helm_3() -> Result<()> {
    a_hook_is_explained(Tool::Helm3).await
}

#[tokio::test]
async fn a_hook_that_hangs_and_then_fails_is_traced_to_its_pod_with_helm_4() -> Result<()> {
    a_hook_is_explained(Tool::Helm4).await
}
