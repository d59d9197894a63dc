//! Steps as a tree: groups, loops inside them, includes, and their paths.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};
use pawl_sandbox::kinds::CONFIG_MAP;
use pawl_sandbox::{Fault, Request};
use serde_json::{Value, json};

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::*;

/// For each node: cordon it, note the count, add a line to the log for each of two disks, and uncordon it.
const NODES: &str = r#"{id: each-node, forEach: [{name: a}, {name: b}, {name: c}], as: node, steps: [
    {id: cordon, edit: {target: app, jq: '.data[$node.name] = "cordoned"'}, onAbort: restore},
    {id: note, capture: {before: $app.data.count}},
    {id: disks, forEach: [1, 2], edit: {target: app,
        jq: '.data.log += "\($node.name)\($item):\($before) " | .data.count |= (tonumber + 1 | tostring)'}},
    {id: uncordon, edit: {target: app, jq: 'del(.data[$node.name])'}}]}"#;
const LOG: &str = "a1:0 a2:0 b1:2 b2:2 c1:4 c2:4 ";
const WRITES: usize = 12;

async fn data(trial: &Trial) -> Result<Value> {
    Ok(trial.api.get(CONFIG_MAP, APP).await?["data"].take())
}

#[tokio::test]
async fn a_loop_inside_a_group_for_each_node_survives_a_kill_at_every_point() -> Result<()> {
    let trial = Trial::start(&[NODES]).await?;
    let mut passed = BTreeSet::new();
    let is_new_point = move |request: &Request| {
        let journal = Journal::sent_by(request);
        let intents = journal["intents"].as_object().map(|intents| intents.keys().cloned().collect::<Vec<_>>());
        request.is_cluster_write() || passed.insert(json!([request.resource, intents, journal["state"]]).to_string())
    };
    let kills = trial.proxy.inject(Fault::KillAfter.on(is_new_point).always());
    while trial.run(&[PATIENT]).run().await?.code != 0 {
        ensure!(kills.hits().len() < 5 * WRITES, "the run goes round in circles");
        Journal::forget_holder(&trial).await?;
    }
    assert!(kills.hits().len() > 2 * WRITES, "{}", kills.hits().len());
    assert_eq!((data(&trial).await?, trial.changes().len()), (json!({"count": "6", "log": LOG}), WRITES));
    Ok(())
}

#[tokio::test]
async fn it_can_be_aborted_after_a_kill_at_any_of_its_writes() -> Result<()> {
    let trial = Trial::start(&[NODES]).await?;
    for (earlier_writes, fault) in (0..WRITES).flat_map(|count| [(count, Fault::KillAfter), (count, Fault::KillBefore)])
    {
        trial.api.patch(CONFIG_MAP, APP, json!({"data": {"count": "0", "log": null}})).await?;
        trial.proxy.inject(fault.on(Request::is_cluster_write).skip(earlier_writes));
        exits(137, trial.run(&[PATIENT, "--new"])).await?;
        Journal::forget_holder(&trial).await?;
        let mut expected = data(&trial).await?;
        expected.as_object_mut().into_iter().for_each(|data| data.retain(|_, value| value != "cordoned"));
        exits(0, laptop(&trial, &["abort"])).await?;
        assert_eq!(data(&trial).await?, expected, "after {earlier_writes} writes");
    }
    Ok(())
}

#[tokio::test]
async fn an_order_names_one_step_of_one_item_and_a_plan_shows_the_same_paths() -> Result<()> {
    let trial = Trial::start(&[PAUSE, GATE, NODES]).await?;
    exits(1, trial.run(&["--max-wait=200ms"])).await?;
    exits(0, laptop(&trial, &["skip", "each-node[b]/disks[2]", "--reason", "it is a spare"])).await?;
    exits(0, laptop(&trial, &["skip", "each-node[c]", "--reason", "it is away"])).await?;
    assert_says(
        &exits(2, laptop(&trial, &["skip", "each-node[b]/disk", "--reason", "x"])).await?.stderr,
        &["each-node/disks"],
    );
    assert_says(
        &exits(0, trial.run(&["--dry-run"])).await?.stdout,
        &["each-node[b]/disks[1]: change", "+  log: \"a1:0 a2:0 b1:2 \""],
    );
    trial.open_gate().await?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(data(&trial).await?["log"], "a1:0 a2:0 b1:2 ");
    Ok(())
}

#[tokio::test]
async fn a_file_is_included_twice_with_other_arguments() -> Result<()> {
    let trial = Trial::start(&[
        "{id: small, include: add.yaml, with: {amount: 1}}",
        "{id: large, include: add.yaml, with: {amount: 10}}",
    ])
    .await?;
    fs::write(trial.file("add.yaml"), format!("steps: [{}]", COUNT.replace("+ 1", "+ $amount")))?;
    assert_says(&exits(0, trial.run(&[])).await?.stderr, &["small/count: changed", "large/count: changed"]);
    assert_eq!(trial.count().await?, 11);
    Ok(())
}

#[tokio::test]
async fn equal_items_all_run() -> Result<()> {
    let trial = Trial::start(&[&COUNT.replace("edit:", "forEach: [5, 5, 7], edit:").replace("+ 1", "+ $item")]).await?;
    assert_says(&exits(0, trial.run(&[])).await?.stderr, &["count[5]: ", "count[5#2]: ", "count[7]: "]);
    assert_eq!(trial.count().await?, 17);
    Ok(())
}
