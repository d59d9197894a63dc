//! A bad API server. What may pass is ridden out within one process; what will not pass stops the run at once.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, VALIDATING_WEBHOOKS};
use pawl_sandbox::{Fault, Request, eventually};
use serde_json::json;

use crate::harness::exits;
use crate::harness::trial::*;

const EACH_ONCE: [&str; 3] =
    ["PATCH configmaps default/app", "DELETE configmaps default/old", "POST configmaps default/made"];

fn is_gate_s_watch(request: &Request) -> bool {
    request.is_watch && request.uri.contains("gate")
}

#[tokio::test]
async fn every_kind_of_request_may_fail_the_first_time() -> Result<()> {
    let unavailable = |code| Fault::Status(code, "try again".into());
    for fault in
        [Fault::Reset, Fault::Throttle(0), unavailable(500), unavailable(502), unavailable(503), unavailable(504)]
    {
        let trial = Trial::start(&[COUNT, DELETE, CREATE]).await?;
        let mut seen = HashSet::new();
        let is_new = move |request: &Request| {
            let path = request.uri.split("&resourceVersion").next().map(String::from);
            seen.insert((request.method.clone(), path, request.is_dry_run))
        };
        let faults = trial.proxy.inject(fault.clone().on(is_new).always());
        exits(0, trial.run(&[])).await?;
        assert_eq!(trial.changes(), EACH_ONCE, "{fault:?}");
        assert_eq!(faults.hits().iter().filter(|hit| hit.is_cluster_write()).count(), 3, "{fault:?}");
    }
    Ok(())
}

#[tokio::test]
async fn lost_replies_to_writes_and_to_checkpoints_repeat_nothing() -> Result<()> {
    for fault in [Fault::LoseReply, Fault::ReplaceReply(504), Fault::ReplaceReply(500)] {
        let trial = Trial::start(&[COUNT, DELETE, CREATE]).await?;
        let mut lost_the_last = false;
        let every_other_checkpoint = move |request: &Request| {
            lost_the_last ^= request.is_checkpoint();
            lost_the_last || !request.is_checkpoint()
        };
        let lost = trial.proxy.inject(fault.clone().on(every_other_checkpoint).always());
        let outcome = exits(0, trial.run(&[PATIENT])).await?;
        assert_eq!(trial.changes(), EACH_ONCE, "{fault:?}");
        assert!(lost.hits().iter().filter(|hit| hit.is_checkpoint()).count() >= 4, "{fault:?}");
        assert!(!outcome.stderr.contains("standing by"), "it took its own checkpoint for another's: {outcome}");
    }
    Ok(())
}

#[tokio::test]
async fn a_throttled_request_is_not_repeated_before_its_retry_after() -> Result<()> {
    let trial = Trial::start(&[COUNT]).await?;
    trial.proxy.inject(Fault::Throttle(1).on(Request::is_cluster_write));
    exits(0, trial.run(&[])).await?;
    let sends: Vec<_> = trial.proxy.writes().into_iter().filter(Request::is_cluster_write).collect();
    assert_eq!((sends.len(), trial.count().await?), (2, 1));
    assert!(sends[1].received - sends[0].received >= Duration::from_secs(1));
    Ok(())
}

#[tokio::test]
async fn a_change_that_came_first_is_built_on_and_not_overwritten() -> Result<()> {
    let trial = Trial::start(&[COUNT]).await?;
    let held = trial.proxy.inject(Fault::Hold.on(Request::is_cluster_write));
    let pod = trial.run(&[]).spawn().await?;
    held.hit().await?;
    trial.set_count(10).await?;
    held.lift();
    assert_eq!(pod.wait().await?.code, 0, "{}", pod.stderr());
    assert_eq!(trial.count().await?, 11);
    Ok(())
}

#[tokio::test]
async fn a_wait_outlives_expired_watches() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE, CREATE]).await?;
    let pod = trial.run(&[]).spawn().await?;
    pod.wait_for_output("gate: waiting").await?;
    let expired = trial.proxy.inject(Fault::ExpireWatch.on(is_gate_s_watch).times(4));
    let all_struck = || async {
        trial.proxy.expire_watches();
        Ok((expired.hits().len() == 4).then_some(()))
    };
    eventually("the watches to be opened again", all_struck).await?;
    trial.open_gate().await?;
    assert_eq!(pod.wait().await?.code, 0, "{}", pod.stderr());
    assert_eq!(trial.changes(), ["PATCH configmaps default/app", "POST configmaps default/made"]);
    Ok(())
}

#[tokio::test]
async fn a_watch_that_dies_in_silence_is_reopened_and_misses_nothing() -> Result<()> {
    let old_is_set = "{id: old, wait: {target: {resource: configmaps, namespace: default, name: old}, until: {set: '.data != null'}}}";
    let trial = Trial::start(&[old_is_set, COUNT]).await?;
    let is_its_watch = |request: &Request| request.is_watch && request.uri.contains("%3Dold");
    let dead = trial.proxy.inject(Fault::Silence.on(is_its_watch));
    let pod = trial.run(&[PATIENT]).spawn().await?;
    dead.hit().await?;
    trial.api.patch(CONFIG_MAP, "default/old", json!({"data": {"set": "yes"}})).await?;
    assert_eq!((pod.wait().await?.code, trial.count().await?), (0, 1), "{}", pod.stderr());
    assert_eq!(trial.proxy.requests().into_iter().filter(is_its_watch).count(), 2);
    Ok(())
}

#[tokio::test]
async fn a_run_outlives_a_restart_of_the_api_server() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE, DELETE, CREATE]).await?;
    let pod = trial.run(&[]).spawn().await?;
    pod.wait_for_output("gate: waiting").await?;
    trial.restart_apiserver().await?;
    trial.open_gate().await?;
    assert_eq!(pod.wait().await?.code, 0, "{}", pod.stderr());
    assert_eq!(trial.changes(), EACH_ONCE);
    Ok(())
}

#[tokio::test]
async fn a_webhook_that_is_down_is_named_and_waited_for_up_to_the_cap() -> Result<()> {
    let trial = Trial::start(&[COUNT]).await?;
    let down = Fault::webhook_down("rancher.cattle.io", "rancher-webhook");
    let outage = trial.proxy.inject(down.on(|request| request.writes(CONFIG_MAP, APP)).always());
    let capped = exits(1, trial.run(&[]).env("PAWL_MAX_WAIT", "1s")).await?;
    assert_says(&capped.stderr, &["error: step count", "gave up after 1s", "no endpoints available"]);

    // No send can have landed, so the change is computed afresh, and nothing is in doubt.
    trial.set_count(10).await?;
    let pod = trial.run(&[]).spawn().await?;
    pod.wait_for_output("no endpoints available for service \"rancher-webhook\"").await?;
    outage.lift();
    assert_eq!(pod.wait().await?.code, 0, "{}", pod.stderr());
    assert_eq!(trial.count().await?, 11);
    Ok(())
}

#[tokio::test]
async fn a_probe_passes_only_when_a_real_webhook_has_answered_and_stores_nothing() -> Result<()> {
    let trial = Trial::start(&["{id: probe, probe: {target: app}}"]).await?;
    let webhook = json!({
        "name": "app.example.com", "clientConfig": {"service": {"namespace": "default", "name": "absent"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["UPDATE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}},
        "sideEffects": "None", "admissionReviewVersions": ["v1"],
    });
    trial.api.create(VALIDATING_WEBHOOKS, "app", json!({"webhooks": [webhook]})).await?;
    eventually("the webhook to be called", || async { Ok(trial.set_count(0).await.err()) }).await?;
    let stuck = exits(1, trial.run(&[]).env("PAWL_MAX_WAIT", "500ms")).await?;
    assert_says(&stuck.stderr, &["error: step probe: configmaps default/app", "service \"absent\" not found"]);

    trial.proxy.inject(Fault::denied("app.example.com", "no").on(|request| request.is_dry_run));
    exits(0, trial.run(&[])).await?;
    assert!(!trial.proxy.writes().iter().any(Request::is_cluster_write));
    Ok(())
}

#[tokio::test]
async fn a_denial_stops_at_once_and_quotes_the_server() -> Result<()> {
    let trial = Trial::start(&[COUNT]).await?;
    let denied = Fault::denied("validator.harvesterhci.io", "the count is frozen");
    let denial = trial.proxy.inject(denied.on(Request::is_cluster_write).always());
    let outcome = exits(1, trial.run(&[])).await?;
    assert_says(
        &outcome.stderr,
        &["error: step count: configmaps default/app", "denied the request: the count is frozen"],
    );
    assert_eq!(denial.hits().len(), 1);
    denial.lift();

    let everything =
        json!({"apiGroups": [""], "resources": ["*"], "verbs": ["get", "list", "watch", "create", "update"]});
    trial.add_user("no-patch", json!([everything])).await?;
    assert_says(&exits(1, trial.run(&[]).user("no-patch")).await?.stderr, &["403", "cannot patch resource"]);

    trial.api.patch(CONFIG_MAP, APP, json!({"immutable": true})).await?;
    assert_says(&exits(1, trial.run(&[])).await?.stderr, &["422", "field is immutable"]);
    assert_eq!(trial.changes(), [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_read_that_fails_is_not_taken_for_an_absent_object() -> Result<()> {
    let trial = Trial::start(&[COUNT, DELETE, CREATE]).await?;
    let is_read = |request: &Request| request.key == "default/old";
    trial.proxy.inject(Fault::Status(403, "not for you".into()).on(is_read));
    assert_says(&exits(1, trial.run(&[])).await?.stderr, &["step delete", "not for you"]);
    exits(0, trial.run(&[])).await?;
    assert_eq!(trial.changes(), EACH_ONCE);
    Ok(())
}
