//! A resume trusts neither its inputs to be the same, nor its checks to pass still.

use anyhow::Result;
use pawl_sandbox::{Fault, Request};
use serde_json::json;

use super::{data, hasty, set_data, stop_at_the_gate};
use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::*;

const BACKED_UP: &str =
    r#"{id: backed-up, check: {findings: 'select($gate.data.backup == "lost") | "there is no backup"'}}"#;

#[tokio::test]
async fn other_inputs_are_refused_until_they_are_named() -> Result<()> {
    let note = |field: &str| format!("{{id: {field}, edit: {{target: app, jq: .data.{field} = $inputs.chart}}}}");
    let trial = Trial::start(&[&note("web"), GATE, &note("worker")]).await?;
    exits(1, hasty(&trial).env("CHART", "one").env("TOKEN", "first-token")).await?;
    trial.open_gate().await?;

    let resume = |options: &[&str]| trial.run(options).env("CHART", "two").env("TOKEN", "second-token");
    let refusal = exits(2, resume(&[])).await?.stderr;
    assert_says(&refusal, &[r#"chart was "one", and is now "two""#, "token has another", "--change-input chart,token"]);
    assert!(!refusal.contains("-token"), "{refusal}");
    assert!(!Journal::of(&trial).await?.0.to_string().contains("-token"));
    exits(2, resume(&["--change-input=token"])).await?;
    assert_eq!(trial.changes().len(), 1);

    exits(0, resume(&["--change-input=chart,token"])).await?;
    assert_eq!(data(&trial).await?, json!({"count": "0", "web": "one", "worker": "two"}));
    let again = exits(0, trial.run(&[]).env("CHART", "three")).await?.stderr;
    assert_says(&again, &["the run is done", r#"is now "three""#]);
    Ok(())
}

#[tokio::test]
async fn a_check_that_no_longer_passes_stops_the_next_change() -> Result<()> {
    let trial = Trial::start(&[BACKED_UP, PAUSE, GATE, COUNT]).await?;
    stop_at_the_gate(&trial).await?;
    set_data(&trial, "default/gate", json!({"open": "yes", "backup": "lost"})).await?;
    for _ in 0..2 {
        assert_says(&exits(1, trial.run(&[])).await?.stderr, &["blocked by backed-up", "there is no backup"]);
    }
    assert_eq!(trial.count().await?, 0);
    set_data(&trial, "default/gate", json!({"backup": "made"})).await?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(trial.count().await?, 1);
    Ok(())
}

#[tokio::test]
async fn it_also_stops_a_change_that_was_journalled_and_never_sent() -> Result<()> {
    let trial = Trial::start(&[BACKED_UP, COUNT]).await?;
    trial.proxy.inject(Fault::KillBefore.on(Request::is_cluster_write));
    exits(137, trial.run(&[])).await?;
    set_data(&trial, "default/gate", json!({"backup": "lost"})).await?;
    assert_says(&exits(1, trial.run(&[])).await?.stderr, &["there is no backup"]);
    assert_eq!(trial.count().await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_check_is_judged_again_after_an_approval_was_waited_for() -> Result<()> {
    let trial = Trial::start(&[PAUSE, BACKED_UP, "{id: ask, approve: {message: Go on}}", COUNT]).await?;
    let pod = trial.run(&[]).spawn().await?;
    Journal::until(&trial, |journal| journal["diagnosis"]["step"] == "ask").await?;
    set_data(&trial, "default/gate", json!({"backup": "lost"})).await?;
    exits(0, laptop(&trial, &["approve"])).await?;
    assert_eq!((pod.wait().await?.code, trial.count().await?), (1, 0), "{}", pod.stderr());
    Ok(())
}

#[tokio::test]
async fn a_check_that_the_run_itself_may_have_made_false_is_a_warning() -> Result<()> {
    let running = r#"{id: running, check: {findings: 'select($app.data.paused) | "it is paused"'}}"#;
    let trial = Trial::start(&[running, PAUSE, GATE, COUNT]).await?;
    stop_at_the_gate(&trial).await?;
    trial.open_gate().await?;
    assert_says(&exits(0, trial.run(&[])).await?.stdout, &["running: it no longer passes", "it is paused"]);
    assert_eq!(trial.count().await?, 1);
    Ok(())
}
