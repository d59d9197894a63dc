//! What a stuck wait says and where, its limits, its stability window, and `--hold`.

use std::fs;

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, DEPLOYMENT, EVENT, POD};
use pawl_sandbox::{Fault, Object, Pod, Request, eventually};
use serde_json::{Value, json};

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::*;

const CLOSED: &str = r#"configmaps default/gate [open]: expected "yes", observed "no""#;

async fn event_with(trial: &Trial, reason: &str, text: &str) -> Result<Value> {
    let fits = |event: &Value| event["reason"] == reason && event.text("/message").contains(text);
    eventually("the Event", || async { Ok(trial.api.list(EVENT).await?.into_iter().find(fits)) }).await
}

#[tokio::test]
async fn a_diagnosis_reaches_the_log_the_journal_an_event_and_the_termination_log() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE]).await?;
    let pod = trial.run(&[]).spawn().await?;
    let journal = Journal::until(&trial, |journal| journal["diagnosis"]["step"] == "gate").await?;
    assert_eq!(journal["diagnosis"]["observed"], json!([r#""no""#]));
    let event = event_with(&trial, "Waiting", CLOSED).await?;
    assert_eq!(event["involvedObject"]["uid"], Journal::of(&trial).await?.0.uid());

    trial.api.patch(CONFIG_MAP, "default/gate", json!({"data": {"open": "ajar"}})).await?;
    event_with(&trial, "Waiting", r#"observed "ajar""#).await?;
    assert_says(&pod.stderr(), &[CLOSED, r#"observed "ajar""#]);
    drop(pod);

    let log = trial.file("termination-log");
    fs::write(&log, "")?;
    let outcome = exits(1, trial.run(&[]).env("PAWL_MAX_WAIT", "1s").env("PAWL_TERMINATION_LOG", &log)).await?;
    let last_words = ["step gate: gave up after 1s", "configmaps default/gate [open]", r#"observed "ajar""#];
    for text in [&outcome.stderr, &fs::read_to_string(&log)?] {
        assert_says(text, &last_words);
        assert_says(text, &["next: to resume here", "pawl run "]);
    }
    assert_says(event_with(&trial, "Stopped", "gave up").await?.text("/message"), &last_words);
    assert_eq!(status(&trial).await?["failure"]["step"], "gate");
    Ok(())
}

#[tokio::test]
async fn a_wait_watches_and_logs_an_unchanged_diagnosis_once() -> Result<()> {
    let trial = Trial::start(&[GATE]).await?;
    let outcome = exits(1, trial.run(&["--max-wait=3s"])).await?;
    assert_eq!(outcome.stderr.matches(&format!("gate: waiting for {CLOSED}")).count(), 1, "{outcome}");
    // The guard and the wait each list it, and the search for a cause may.
    let reads = trial.proxy.requests().iter().filter(|read| !read.is_watch && read.uri.contains("gate")).count();
    assert!((2..=3).contains(&reads), "{reads} reads");
    Ok(())
}

#[tokio::test]
async fn a_stuck_rollout_is_traced_to_a_reason_that_pawl_has_never_heard_of() -> Result<()> {
    let trial =
        Trial::start(&["{id: rollout, limit: 1s, wait: {target: web, until: {rolled-out: rolled_out}}}"]).await?;
    trial.add_web().await?;
    let progress = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1});
    trial.api.patch_status(DEPLOYMENT, "default/web", progress).await?;
    let waiting = json!({"waiting": {"reason": "MoonInWrongPhase", "message": "try at full moon"}});
    let pod = json!({
        "metadata": {"labels": {"app": "web"}},
        "spec": {"containers": [{"name": "web", "image": "web:1"}]},
        "status": {"containerStatuses": [{"name": "web", "image": "web:1", "ready": false, "state": waiting}]},
    });
    trial.api.create(POD, "default/web-1", pod).await?;
    let said = exits(1, trial.run(&[])).await?.stderr;
    let last_words = said.split_once("error: ").unwrap_or_default().1;
    assert_says(last_words, &["0 of 1 pods are available", "web-1", "MoonInWrongPhase", "try at full moon"]);
    Ok(())
}

#[tokio::test]
async fn nothing_but_a_literal_true_on_an_existing_object_passes_a_wait() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    for (target, clause, observed) in [
        ("{resource: configmaps, namespace: default, name: absent}", "true", "not found"),
        ("{resource: configmaps, namespace: default, labels: app=none}", "true", "not found"),
        ("{resource: widgets.example.com, name: first}", "true", "this kind is not served"),
        ("app", "1", "gave 1"),
        ("app", "true, true", "gave true,true"),
        ("app", "empty", "[holds]"),
    ] {
        trial.rewrite(&[&format!(
            "{{id: never, limit: 100ms, wait: {{target: {target}, until: {{holds: '{clause}'}}}}}}"
        )])?;
        assert_says(&exits(1, trial.run(&[])).await?.stderr, &["error: step never: gave up", observed]);
    }
    Ok(())
}

#[tokio::test]
async fn a_soft_limit_only_reports_and_a_hard_limit_ends_a_run_that_can_resume() -> Result<()> {
    let limited = |limits: &str| GATE.replacen("wait:", &format!("{limits}, wait:"), 1);
    let trial = Trial::start(&[COUNT, &limited("limit: 1s")]).await?;
    assert_says(&exits(1, trial.run(&[])).await?.stderr, &["gave up after 1s", CLOSED]);

    trial.rewrite(&[COUNT, &limited("softLimit: 100ms")])?;
    let pod = trial.run(&[]).spawn().await?;
    pod.wait_for_output(&format!("WARN gate: overdue, still waiting for {CLOSED}")).await?;
    let is_warning = |event: &Value| event["reason"] == "Waiting" && event["type"] == "Warning";
    eventually("a warning", || async { Ok(trial.api.list(EVENT).await?.into_iter().find(is_warning)) }).await?;
    trial.open_gate().await?;
    assert_eq!(pod.wait().await?.code, 0, "{}", pod.stderr());
    assert_eq!(trial.count().await?, 1);
    Ok(())
}

async fn await_windows(pod: &Pod, count: usize) -> Result<()> {
    let begun = || pod.stdout().matches(r#""of":"window""#).count();
    eventually(&format!("window {count}"), || async { Ok((begun() >= count).then_some(())) }).await
}

#[tokio::test]
async fn a_stability_window_restarts_on_a_new_generation_and_on_a_lost_watch() -> Result<()> {
    let steady = "{id: steady, limit: 2h, wait: {target: web, until: {some: '.spec.replicas > 0'}, stableFor: 1h}}";
    let trial = Trial::start(&[steady, COUNT]).await?;
    trial.add_web().await?;
    let pod = trial.run(&["--output=json"]).spawn().await?;
    await_windows(&pod, 1).await?;
    trial.api.patch_status(DEPLOYMENT, "default/web", json!({"replicas": 1})).await?;
    trial.api.patch(DEPLOYMENT, "default/web", json!({"spec": {"replicas": 2}})).await?;
    await_windows(&pod, 2).await?;
    trial.api.patch(DEPLOYMENT, "default/web", json!({"spec": {"replicas": 0}})).await?;
    pod.wait_for_output(r#""clause":"some""#).await?;
    assert_eq!(pod.stdout().matches(r#""of":"window""#).count(), 2, "a change of status restarted it");
    trial.api.patch(DEPLOYMENT, "default/web", json!({"spec": {"replicas": 2}})).await?;
    await_windows(&pod, 3).await?;
    trial.proxy.expire_watches();
    await_windows(&pod, 4).await?;
    assert_eq!(trial.count().await?, 0);
    Ok(())
}

#[tokio::test]
async fn hold_exits_as_usual_while_nothing_has_been_changed() -> Result<()> {
    let trial = Trial::start(&[GATE, COUNT]).await?;
    assert_says(&exits(1, trial.run(&["--hold", "--max-wait=500ms"])).await?.stderr, &[CLOSED]);
    Ok(())
}

#[tokio::test]
async fn hold_outlasts_limits_denials_and_doubt_and_obeys_retry_and_skip() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE, DELETE, CREATE]).await?;
    trial.proxy.inject(Fault::KillAfter.on(Request::is_cluster_write));
    exits(137, trial.run(&[])).await?;
    trial.set_count(7).await?;
    let denied = || Fault::denied("guard.example.com", "not today");
    trial.proxy.inject(denied().on(|request| request.writes(CONFIG_MAP, "default/old")).always());
    let passing = trial.proxy.inject(denied().on(|request| request.writes(CONFIG_MAP, "default/made")).always());

    let pod = trial.run(&["--hold", "--max-wait=1s"]).spawn().await?;
    pod.wait_for_output(r#"before "0", intended "1", now "7""#).await?;
    exits(0, laptop(&trial, &["retry", "count"])).await?;
    pod.wait_for_output("step gate: gave up after 1s").await?;
    event_with(&trial, "Holding", CLOSED).await?;
    trial.open_gate().await?;
    Journal::until(&trial, |journal| journal["failure"]["step"] == "delete").await?;
    exits(0, laptop(&trial, &["skip", "delete", "--reason", "still in use"])).await?;
    passing.hit().await?;
    passing.lift();

    let outcome = pod.wait().await?;
    assert_eq!(outcome.code, 0, "{outcome}");
    assert_says(&outcome.stderr, &["not today", "delete: skipped (by an operator: still in use)"]);
    assert_eq!(
        trial.changes(),
        ["PATCH configmaps default/app", "PATCH configmaps default/app", "POST configmaps default/made"]
    );
    assert_eq!(trial.count().await?, 8);
    Ok(())
}

#[tokio::test]
async fn hold_outlasts_an_outage_that_is_longer_than_every_limit() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE, CREATE]).await?;
    let pod = trial.run(&["--hold", "--max-wait=1s"]).spawn().await?;
    pod.wait_for_output("gate: waiting").await?;
    let outage = trial.proxy.inject(Fault::Status(503, "etcd is away".into()).on(|_| true).always());
    trial.proxy.expire_watches();
    let gave_up = || pod.stderr().matches("gave up after 1s: the API server answered 503").count();
    eventually("pawl to hold twice", || async { Ok((gave_up() >= 2 || !pod.is_running()).then_some(())) }).await?;
    trial.open_gate().await?;
    outage.lift();
    assert_eq!(pod.wait().await?.code, 0, "{}", pod.stderr());
    assert_eq!(trial.changes(), ["PATCH configmaps default/app", "POST configmaps default/made"]);
    Ok(())
}
