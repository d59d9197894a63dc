//! A transient step runs again on each resume, whatever else it has and wherever it stands.

use anyhow::Result;
use pawl_sandbox::kinds::CONFIG_MAP;
use pawl_sandbox::{Fault, Request};
use serde_json::json;

use super::{data, hasty, set_data, stop_at_the_gate};
use crate::harness::exits;
use crate::harness::trial::*;

fn transient(step: &str) -> String {
    step.replacen(", ", ", transient: true, ", 1)
}

#[tokio::test]
async fn it_runs_again_with_on_abort_restore_and_an_abort_still_restores() -> Result<()> {
    let trial = Trial::start(&[&transient(PAUSE), GATE]).await?;
    for _ in 0..2 {
        set_data(&trial, APP, json!({"paused": "no"})).await?;
        stop_at_the_gate(&trial).await?;
        assert_eq!(data(&trial).await?["paused"], "yes");
    }
    exits(0, laptop(&trial, &["abort"])).await?;
    assert_eq!(data(&trial).await?["paused"], "no");
    Ok(())
}

#[tokio::test]
async fn it_runs_again_in_a_group_that_has_ended_with_what_the_group_captured() -> Result<()> {
    let mark = "{id: mark, transient: true, edit: {target: app, jq: .data.mark = $before}}";
    let group =
        format!("{{id: prepare, steps: [{{id: note, capture: {{before: $app.data.count}}}}, {COUNT}, {mark}]}}");
    let trial = Trial::start(&[&group, GATE]).await?;
    stop_at_the_gate(&trial).await?;
    set_data(&trial, APP, json!({"mark": null})).await?;
    stop_at_the_gate(&trial).await?;
    assert_eq!(data(&trial).await?, json!({"count": "1", "mark": "0"}));
    Ok(())
}

#[tokio::test]
async fn it_does_not_take_back_what_a_later_step_has_done() -> Result<()> {
    let clear = transient(&DELETE.replace("name: old", "name: made"));
    let trial = Trial::start(&[&transient(PAUSE), UNPAUSE, &clear, CREATE, GATE]).await?;
    stop_at_the_gate(&trial).await?;
    stop_at_the_gate(&trial).await?;
    assert_eq!(data(&trial).await?, json!({"count": "0"}));
    assert!(trial.api.find(CONFIG_MAP, "default/made").await?.is_some());
    Ok(())
}

#[tokio::test]
async fn a_write_in_doubt_does_not_stand_for_the_next_round() -> Result<()> {
    let sign = "{id: sign, transient: true, onAbort: restore, edit: {target: app, jq: .data.by = $gate.data.pod}}";
    let trial = Trial::start(&[sign, GATE]).await?;
    set_data(&trial, "default/gate", json!({"pod": "first"})).await?;
    trial.proxy.inject(Fault::KillAfter.on(Request::is_cluster_write));
    exits(137, hasty(&trial)).await?;
    set_data(&trial, "default/gate", json!({"pod": "second"})).await?;
    stop_at_the_gate(&trial).await?;
    assert_eq!(data(&trial).await?["by"], "second");
    exits(0, laptop(&trial, &["abort"])).await?;
    assert_eq!(data(&trial).await?, json!({"count": "0"}));
    Ok(())
}
