//! Node records that are stuck deleting: rancher/rancher#44245.

use anyhow::{Context, Result};
use pawl_sandbox::kinds::{BACKUP, RANCHER_CLUSTER, RANCHER_NODE, RANCHER_SETTING};
use pawl_sandbox::{Downstream, Effect, Fault, Harm, Object, Sandbox, Seed, StandIn, seconds_ago};
use serde_json::{Value, json};

use super::*;

const SHOP: Downstream = Downstream(0);
const FINALIZER: &str = "controller.cattle.io/node-controller";
const REMOVE: [&str; 2] = ["--set", "removeStaleFinalizers=true"];
const NO_PATIENCE: [&str; 2] = ["--set", "removalSeconds=0"];

/// Changes a record, deletes its Machine, and leaves the record deleting.
async fn strand_without_machine(sandbox: &Sandbox, number: usize, patch: Value) -> Result<()> {
    sandbox.api.delete(sandbox.world.capi().machine(), &SHOP.machine(number)).await?;
    sandbox.api.patch(RANCHER_NODE, &SHOP.record(number), patch).await?;
    sandbox.world.strand_record(SHOP, number).await
}

#[tokio::test]
async fn each_sign_of_a_live_namesake_blocks_and_records_that_rancher_spares_do_not() -> Result<()> {
    let sandbox = Sandbox::start(Seed { machines: 8, ..seed(8, 8) }).await?;
    let (api, world) = (&sandbox.api, &sandbox.world);
    world.strand_record(SHOP, 0).await?;
    let ready = json!([{"type": "Ready", "status": "True", "lastTransitionTime": seconds_ago(-600)}]);
    strand_without_machine(&sandbox, 1, json!({"status": {"internalNodeStatus": {"conditions": ready}}})).await?;
    strand_without_machine(&sandbox, 2, json!({})).await?;
    api.create(RANCHER_NODE, &SHOP.record(20), json!({"status": {"nodeName": SHOP.node(2)}})).await?;
    // A node of the same name in another cluster is no namesake.
    strand_without_machine(&sandbox, 3, json!({"status": {"nodeName": Downstream(1).node(3)}})).await?;

    let spared = [
        json!({"status": {"nodeLabels": {"cattle.rancher.io/node-status": "ignore"}}}),
        json!({"metadata": {"finalizers": ["example.com/other"]}}),
        json!({"status": {"nodeName": ""}}),
        json!({}),
    ];
    for (number, patch) in (4..).zip(spared) {
        api.patch(RANCHER_NODE, &SHOP.record(number), patch).await?;
        world.strand_record(SHOP, number).await?;
    }
    api.patch(RANCHER_SETTING, "ignore-node-name", json!({"value": SHOP.node(7)})).await?;
    world.strand_record(Downstream(1), 0).await?;
    api.delete(RANCHER_CLUSTER, &Downstream(1).id()).await?;

    let report = Report::check(3, &sandbox, &NO_PATIENCE).await?;
    let by_machine = ["block: ", &SHOP.record(0), "cluster shop-0", "etcd control-plane worker node shop-0-host-0"];
    report.has("reused-node-names", &[&by_machine, &["block: ", "became Ready"], &["block: ", "record machine-00020"]]);
    report.has("stuck-node-records", &[&["block: ", &SHOP.record(3), "kubectl -n c-m-00000000 patch"]]);
    Ok(())
}

#[tokio::test]
async fn up_to_2_12_a_namesake_refuses_the_run_and_both_remedies_remove_only_that_finalizer() -> Result<()> {
    let sandbox = Sandbox::start(seed(11, 12)).await?;
    let finalizers = json!({"metadata": {"finalizers": ["example.com/other", FINALIZER]}});
    sandbox.api.patch(RANCHER_NODE, &SHOP.record(1), finalizers).await?;
    sandbox.world.strand_record(SHOP, 1).await?;
    // Overriding the weaker check leaves the stronger one standing.
    let refusal = exits(3, pawl(&sandbox, "run", &["--skip-check", "stuck-node-records"])).await?;
    nothing_changed(&sandbox);

    let patch = refusal.stderr.rsplit_once("--type=json -p '").and_then(|(_, rest)| rest.split_once('\''));
    let patch: Value = serde_json::from_str(patch.context("no command is printed")?.0)?;
    let record = sandbox.api.get(RANCHER_NODE, &SHOP.record(1)).await?;
    let expected = json!([
        {"op": "test", "path": "/metadata/uid", "value": record.uid()},
        {"op": "test", "path": "/metadata/finalizers/1", "value": FINALIZER},
        {"op": "remove", "path": "/metadata/finalizers/1"},
    ]);
    assert_eq!(patch, expected);

    exits(0, pawl(&sandbox, "run", &REMOVE)).await?;
    let record = sandbox.api.get(RANCHER_NODE, &SHOP.record(1)).await?;
    assert_eq!(record["metadata"]["finalizers"], json!(["example.com/other"]));
    Ok(())
}

#[tokio::test]
async fn from_2_12_on_a_stuck_record_only_warns() -> Result<()> {
    let sandbox = Sandbox::start(seed(12, 13)).await?;
    sandbox.world.strand_record(SHOP, 0).await?;
    strand_without_machine(&sandbox, 1, json!({})).await?;
    let report = Report::check(0, &sandbox, &NO_PATIENCE).await?;
    report.has("reused-node-names", &[&["warn: ", &SHOP.record(0)]]);
    report.has("stuck-node-records", &[&["warn: ", &SHOP.record(1)]]);
    Ok(())
}

#[tokio::test]
async fn a_removal_that_has_just_begun_is_waited_out_and_never_cut_short() -> Result<()> {
    let sandbox = Sandbox::start(seed(9, 10)).await?;
    strand_without_machine(&sandbox, 0, json!({})).await?;
    let pod = pawl(&sandbox, "run", &[&REMOVE[..], &["--until", "backup"]].concat()).spawn().await?;
    pod.wait_for_output("waiting for [checks]").await?;
    assert!(pod.stderr().contains("its removal has only just begun"), "{}", pod.stderr());
    sandbox.api.patch(RANCHER_NODE, &SHOP.record(0), json!({"metadata": {"finalizers": null}})).await?;
    let outcome = pod.wait().await?;
    assert_eq!(outcome.code, 0, "{outcome}");
    nothing_changed(&sandbox);
    Ok(())
}

#[tokio::test]
async fn an_override_holds_at_the_repeated_check_and_rancher_then_deletes_the_node() -> Result<()> {
    let sandbox = Sandbox::start(Seed { backup_operator: true, ..seed(8, 9) }).await?;
    sandbox.world.strand_record(SHOP, 0).await?;
    exits(0, pawl(&sandbox, "run", &["--skip-check", "reused-node-names", "--until", "backup"])).await?;
    exits(0, pawl(&sandbox, "run", &["--until", "dependencies"])).await?;
    assert_eq!(sandbox.world.effects().harms, [Harm::NodeDeleted(SHOP.node(0))]);
    let outcome = exits(1, pawl(&sandbox, "run", &["--set", "watchLimit=0s"])).await?;
    says(&outcome, &[&SHOP.machine(0), "Node not found"]);
    Ok(())
}

#[tokio::test]
async fn a_record_that_gets_stuck_after_the_checks_stops_helm_even_with_removal_on() -> Result<()> {
    let sandbox = Sandbox::start(Seed { backup_operator: true, ..seed(8, 9) }).await?;
    sandbox.world.strand_record(SHOP, 0).await?;
    sandbox.world.pause(StandIn::Backups);
    let pod = pawl(&sandbox, "run", &REMOVE).spawn().await?;
    pod.wait_for_output(&format!("created {}", BACKUP.resource())).await?;
    sandbox.world.strand_record(SHOP, 1).await?;
    sandbox.world.resume(StandIn::Backups);
    let outcome = pod.wait().await?;
    assert_eq!(outcome.code, 1, "{outcome}");
    says(&outcome, &["blocked by reused-node-names", &SHOP.record(1)]);
    assert!(sandbox.api.find(RANCHER_NODE, &SHOP.record(0)).await?.is_none());
    assert_eq!(sandbox.api.helm_history(RELEASE).await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_record_whose_finalizer_was_to_go_and_did_not_stops_helm() -> Result<()> {
    let sandbox = Sandbox::start(Seed { backup_operator: true, ..seed(8, 9) }).await?;
    sandbox.world.strand_record(SHOP, 0).await?;
    let denial = Fault::denied("rancher.cattle.io", "not now");
    sandbox
        .proxy
        .inject(denial.on(|request| request.resource == RANCHER_NODE.resource() && request.is_write()).always());
    exits(1, pawl(&sandbox, "run", &REMOVE)).await?;
    exits(0, sandbox.pawl(["skip", "remove-stale-finalizers", "--reason", "denied"])).await?;
    says(&exits(1, pawl(&sandbox, "run", &REMOVE)).await?, &["blocked by stale-finalizers-gone"]);
    assert_eq!(sandbox.world.effects().count(&Effect::RancherStarted), 0);
    Ok(())
}

#[tokio::test]
async fn a_new_record_under_the_name_of_a_chosen_one_keeps_its_finalizer() -> Result<()> {
    let sandbox = Sandbox::start(Seed { backup_operator: true, ..seed(8, 9) }).await?;
    let (api, key) = (&sandbox.api, SHOP.record(0));
    sandbox.world.strand_record(SHOP, 0).await?;
    exits(0, pawl(&sandbox, "run", &[&REMOVE[..], &["--until", "backup"]].concat())).await?;
    api.patch(RANCHER_NODE, &key, json!({"metadata": {"finalizers": null}})).await?;
    let record = json!({"metadata": {"finalizers": [FINALIZER]}, "status": {"nodeName": SHOP.node(0)}});
    api.create(RANCHER_NODE, &key, record).await?;
    sandbox.world.strand_record(SHOP, 0).await?;
    says(&exits(1, pawl(&sandbox, "run", &REMOVE)).await?, &["blocked by reused-node-names"]);
    assert_eq!(api.get(RANCHER_NODE, &key).await?["metadata"]["finalizers"], json!([FINALIZER]));
    Ok(())
}
