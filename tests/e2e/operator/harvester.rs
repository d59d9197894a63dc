//! Giving up a Harvester upgrade, and an Upgrade that ends under its run.

use anyhow::Result;
use pawl_sandbox::kinds::{MANAGED_CHART, UPGRADE};
use pawl_sandbox::{Fault, Object, PodSpec, Request, Sandbox, Seed, eventually};
use serde_json::{Value, json};

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::{PATIENT, assert_says, laptop, status};

fn upgrade<'a>(sandbox: &'a Sandbox, options: &[&'a str]) -> PodSpec<'a> {
    sandbox.pawl(["run", "harvester"].iter().chain(options).copied())
}

/// Whether each ManagedChart is paused, and its values.
async fn charts(sandbox: &Sandbox) -> Result<Vec<Value>> {
    let outline = |chart: &Value| json!([chart.name(), chart["spec"]["paused"] == true, chart["spec"]["values"]]);
    Ok(sandbox.api.list(MANAGED_CHART).await?.iter().map(outline).collect())
}

#[tokio::test]
async fn abort_after_quiesce_unpauses_the_charts_newest_first_and_a_new_run_can_follow() -> Result<()> {
    let sandbox = Sandbox::start(Seed::patch()).await?;
    let before = charts(&sandbox).await?;
    let summary = exits(0, upgrade(&sandbox, &["--until", "quiesce"])).await?.stdout;
    assert_says(&summary, &["Paused after quiesce", "image-prep"]);
    assert!(!summary.contains("rancher-bump"), "a phase that has not begun has no time: {summary}");
    assert_ne!(charts(&sandbox).await?, before);
    assert_says(&status(&sandbox).await?["held"].to_string(), &["harvester-crd: spec.paused", "workloadUpdateMethods"]);

    let (made, writes) = (sandbox.proxy.changes().len(), sandbox.proxy.writes().len());
    let preview = exits(0, laptop(&sandbox, &["abort", "--dry-run"])).await?.stdout;
    assert_says(&preview, &["fleet-local/rancher-logging-crd", "paused"]);
    assert_eq!(sandbox.proxy.writes().len(), writes);

    assert_says(&exits(0, laptop(&sandbox, &["abort"])).await?.stdout, &["restored", "cannot undo", "rke2-multus"]);
    assert_eq!(charts(&sandbox).await?, before);
    let mut restored: Vec<_> = sandbox.proxy.changes()[made..].iter().map(|change| change.key.clone()).collect();
    restored.dedup();
    let newest_first = ["harvester", "rancher-logging-crd", "rancher-monitoring-crd", "harvester-crd"];
    assert_eq!(restored, newest_first.map(|name| format!("fleet-local/{name}")));
    assert_eq!(status(&sandbox).await?["held"], json!([]));

    exits(4, upgrade(&sandbox, &[])).await?;
    sandbox.world.settled().await?;
    exits(0, upgrade(&sandbox, &["--new", "--set", "settle=0s", PATIENT])).await?;
    assert_eq!(sandbox.world.effects().harms, []);
    Ok(())
}

#[tokio::test]
async fn under_the_script_s_name_pawl_holds_on_a_denial_and_carries_out_an_abort() -> Result<()> {
    let sandbox = Sandbox::start(Seed::patch()).await?;
    let before = charts(&sandbox).await?;
    let is_last_pause = |request: &Request| request.writes(MANAGED_CHART, "fleet-local/rancher-logging-crd");
    let denial = sandbox.proxy.inject(Fault::denied("rancher.cattle.io", "not today").on(is_last_pause).always());
    let job = sandbox.pawl([""; 0]).invoked_as("upgrade_manifests.sh").spawn().await?;
    job.wait_for_output("holding: ").await?;
    eventually("another attempt", || async { Ok((denial.hits().len() > 1).then_some(())) }).await?;
    assert_ne!(charts(&sandbox).await?, before);

    assert_says(&exits(0, laptop(&sandbox, &["abort", PATIENT])).await?.stdout, &["restored"]);
    let outcome = job.wait().await?;
    assert_eq!(outcome.code, 4, "{outcome}");
    assert_says(&outcome.stderr, &["not today", "aborted"]);
    assert_eq!(charts(&sandbox).await?, before);
    assert!(sandbox.proxy.changes().iter().all(|change| change.client == job.name));
    Ok(())
}

#[tokio::test]
async fn an_upgrade_that_has_failed_is_going_or_is_gone_ends_its_run_even_under_hold() -> Result<()> {
    let sandbox = Sandbox::start(Seed::minor()).await?;
    let (api, key) = (&sandbox.api, sandbox.world.seed.upgrade_key());
    let (before, healthy) = (charts(&sandbox).await?, api.get(UPGRADE, &key).await?["status"].take());
    let settling = async || {
        let pod = upgrade(&sandbox, &["--hold", "--set", "settle=20m"]).spawn().await?;
        pod.wait_for_output("capi-settled-before: waiting").await.map(|()| pod)
    };
    let mut made = None;
    let failed = json!({"status": {"conditions": [{"type": "Completed", "status": "False", "reason": "Failed"}]}});
    for (ending, cause) in [(Some(failed), "has failed"), (None, "is being deleted")] {
        api.patch(UPGRADE, &key, json!({"metadata": {"finalizers": ["example.com/keep"]}, "status": healthy})).await?;
        let pod = settling().await?;
        made.get_or_insert_with(|| sandbox.proxy.changes().len());
        match ending {
            Some(patch) => drop(api.patch(UPGRADE, &key, patch).await?),
            None => api.delete(UPGRADE, &key).await?,
        }
        let running = pod.wait().await?;
        assert_eq!(running.code, 4, "{running}");
        for outcome in [running, exits(4, upgrade(&sandbox, &["--hold", "--set", "settle=0s"])).await?] {
            assert_says(&outcome.stderr, &[&key, cause, "pawl abort"]);
        }
        Journal::until(&sandbox, |journal| journal["holder"].is_null()).await?;
        api.patch(UPGRADE, &key, json!({"status": {"conditions": null}})).await?;
    }
    api.patch(UPGRADE, &key, json!({"metadata": {"finalizers": null}})).await?;
    assert_says(&exits(4, upgrade(&sandbox, &["--hold"])).await?.stderr, &[&key, "does not exist"]);
    assert_eq!(Some(sandbox.proxy.changes().len()), made);

    exits(0, laptop(&sandbox, &["abort"])).await?;
    assert_eq!(charts(&sandbox).await?, before);
    Ok(())
}
