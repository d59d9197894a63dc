//! An abort takes back pawl's own changes, all that it can of them, and nobody else's.

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, SECRET};
use pawl_sandbox::{Fault, Request};
use serde_json::json;

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::*;

async fn stopped_at_the_gate(trial: &Trial) -> Result<String> {
    Ok(exits(1, trial.run(&[PATIENT, "--max-wait=1s"])).await?.stderr)
}

#[tokio::test]
async fn a_change_through_string_data_is_planned_reported_and_restored() -> Result<()> {
    let rotate =
        r#"{id: rotate, edit: {target: credentials, jq: '.stringData = {password: "new"}'}, onAbort: restore}"#;
    let trial = Trial::start(&[rotate, GATE]).await?;
    let before = trial.api.create(SECRET, "default/credentials", json!({"stringData": {"password": "old"}})).await?;
    assert_says(&exits(0, trial.run(&["--dry-run"])).await?.stdout, &["rotate: change secrets default/credentials"]);
    assert_says(&stopped_at_the_gate(&trial).await?, &["rotate: changed secrets default/credentials (data.password)"]);
    exits(0, laptop(&trial, &["abort"])).await?;
    assert_eq!(trial.api.get(SECRET, "default/credentials").await?["data"], before["data"]);
    Ok(())
}

#[tokio::test]
async fn of_a_write_in_doubt_it_restores_what_nobody_has_changed_and_names_the_rest() -> Result<()> {
    let trial = Trial::start(&[&PAUSE.replace(r#""yes""#, r#""yes" | .data.owner = "pawl""#)]).await?;
    trial.proxy.inject(Fault::KillAfter.on(Request::is_cluster_write));
    exits(137, trial.run(&[PATIENT])).await?;
    Journal::forget_holder(&trial).await?;
    trial.api.patch(CONFIG_MAP, APP, json!({"data": {"owner": "someone"}})).await?;
    assert_says(
        &exits(0, laptop(&trial, &["abort"])).await?.stdout,
        &["left what someone else has changed", "data.owner"],
    );
    assert_eq!(trial.api.get(CONFIG_MAP, APP).await?["data"], json!({"count": "0", "owner": "someone"}));
    Ok(())
}

#[tokio::test]
async fn an_object_that_has_only_the_name_of_one_that_pawl_made_stays() -> Result<()> {
    let trial = Trial::start(&[&CREATE.replace("id: create,", "id: create, onAbort: restore,"), GATE]).await?;
    stopped_at_the_gate(&trial).await?;
    trial.api.delete(CONFIG_MAP, "default/made").await?;
    trial.api.create(CONFIG_MAP, "default/made", json!({})).await?;
    exits(0, laptop(&trial, &["abort"])).await?;
    assert!(trial.api.find(CONFIG_MAP, "default/made").await?.is_some());
    Ok(())
}

#[tokio::test]
async fn an_undo_that_is_refused_holds_up_no_other_and_can_be_waived() -> Result<()> {
    let mark = r#"{id: mark, edit: {target: {resource: configmaps, namespace: default, name: old}, jq: '.data = {a: "b"}'}, onAbort: restore}"#;
    let trial = Trial::start(&[PAUSE, mark, GATE]).await?;
    stopped_at_the_gate(&trial).await?;
    trial.api.patch(CONFIG_MAP, "default/old", json!({"immutable": true})).await?;
    assert_says(
        &exits(1, laptop(&trial, &["abort"])).await?.stderr,
        &["default/old", "immutable", "pawl skip abort/mark/edit"],
    );
    assert_eq!(trial.api.get(CONFIG_MAP, APP).await?["data"], json!({"count": "0"}));
    assert_eq!(status(&trial).await?["state"], "aborting");

    exits(0, laptop(&trial, &["skip", "abort/mark/edit", "--reason", "it can stay"])).await?;
    assert_says(&exits(0, laptop(&trial, &["abort"])).await?.stdout, &["left the change to configmaps default/old"]);
    Ok(())
}

#[tokio::test]
async fn an_order_that_a_webhook_refuses_says_so_and_is_stored_once_it_can_be() -> Result<()> {
    let trial = Trial::start(&[PAUSE, GATE]).await?;
    stopped_at_the_gate(&trial).await?;
    let outage =
        trial.proxy.inject(Fault::webhook_down("disks.example.org", "disks").on(Request::is_checkpoint).always());
    let abort = laptop(&trial, &["abort"]).spawn().await?;
    abort.wait_for_output("failed calling webhook \"disks.example.org\"").await?;
    outage.lift();
    assert_eq!(
        (abort.wait().await?.code, trial.api.get(CONFIG_MAP, APP).await?["data"].take()),
        (0, json!({"count": "0"}))
    );
    Ok(())
}
