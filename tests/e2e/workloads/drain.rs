//! The `drain` step.

use anyhow::Result;
use pawl_sandbox::kinds::{DEPLOYMENT, DISRUPTION_BUDGET, NODE, POD};
use pawl_sandbox::{Nodes, Object, Signal, eventually};
use serde_json::json;

use crate::harness::exits;
use crate::harness::trial::{COUNT, GATE, Trial, assert_says, laptop};

fn drain(node: &str, options: &str) -> String {
    format!("{{id: drain-{node}, drain: {{node: {node}, {options}}}, onAbort: restore}}")
}

async fn is_cordoned(trial: &Trial, node: &str) -> Result<bool> {
    Ok(trial.api.get(NODE, node).await?["spec"]["unschedulable"] == true)
}

#[tokio::test]
async fn a_drain_names_what_holds_it_up_and_an_abort_uncordons_only_what_it_cordoned() -> Result<()> {
    let trial = Trial::start(&[&drain("node-2", ""), &drain("node-1", "")]).await?;
    let (api, _nodes) = (&trial.api, Nodes::start(&trial.api, 2).await?);
    api.patch(NODE, "node-2", json!({"spec": {"unschedulable": true}})).await?;
    trial.add_web().await?;
    let budget = json!({"spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}});
    api.create(DISRUPTION_BUDGET, "default/web", budget).await?;
    api.create(
        POD,
        "default/bare",
        json!({"spec": {"nodeName": "node-1", "containers": [{"name": "a", "image": "a"}]}}),
    )
    .await?;
    api.until(DISRUPTION_BUDGET, "default/web", |budget| budget["status"]["currentHealthy"] == 1).await?;

    let refusal = exits(1, trial.run(&[])).await?;
    assert_says(
        &refusal.stderr,
        &["nodes node-1 cannot be drained", "pods default/bare: no controller would replace it"],
    );
    assert!(!is_cordoned(&trial, "node-1").await?);

    trial.rewrite(&[&drain("node-2", ""), &drain("node-1", "force: true")])?;
    let plan = exits(0, trial.pawl(["plan", &trial.file("")])).await?;
    assert_says(&plan.stdout, &["unschedulable: true", "delete pods default/bare", "the drain would have to wait"]);
    assert_eq!(trial.changes(), [] as [&str; 0]);

    let pawl = trial.run(&[]).spawn().await?;
    pawl.wait_for_output("is held by the disruption budget default/web, which needs 1 healthy pods and has 1").await?;
    assert!(api.find(POD, "default/bare").await?.is_none_or(|pod| pod["metadata"]["deletionTimestamp"].is_string()));
    assert_eq!(api.get(DEPLOYMENT, "default/web").await?["status"]["availableReplicas"], 1);
    exits(0, laptop(&trial, &["abort"])).await?;
    assert_eq!(pawl.wait().await?.code, 4);
    assert_eq!([is_cordoned(&trial, "node-1").await?, is_cordoned(&trial, "node-2").await?], [false, true]);

    trial.rewrite(&[&drain("node-1", "disableEviction: true, gracePeriod: 1s")])?;
    exits(0, trial.run(&["--new"])).await?;
    assert!(api.list(POD).await?.iter().all(|pod| pod.text("/spec/nodeName") != "node-1"));
    Ok(())
}

#[tokio::test]
async fn a_node_that_is_uncordoned_during_its_drain_is_cordoned_again_and_loses_its_new_pods() -> Result<()> {
    let trial = Trial::start(&[&drain("a", "force: true, gracePeriod: 0s"), GATE]).await?;
    let api = &trial.api;
    let add_pod = async |name: &str, finalizers: &[&str]| {
        let spec = json!({"nodeName": "a", "containers": [{"name": "a", "image": "a"}]});
        api.create(POD, &format!("default/{name}"), json!({"metadata": {"finalizers": finalizers}, "spec": spec})).await
    };
    let uncordon = async || api.patch(NODE, "a", json!({"spec": {"unschedulable": null}})).await;
    api.create(NODE, "a", json!({})).await?;
    add_pod("slow", &["example.com/hold"]).await?;

    let first = trial.run(&[]).spawn().await?;
    first.wait_for_output("is held by the finalizer example.com/hold").await?;
    add_pod("while-it-waits", &[]).await?;
    uncordon().await?;
    eventually("the new pod's end", || async {
        Ok(api.find(POD, "default/while-it-waits").await?.is_none().then_some(()))
    })
    .await?;
    assert!(is_cordoned(&trial, "a").await?);
    first.signal(Signal::KILL);
    first.wait().await?;

    uncordon().await?;
    add_pod("while-it-is-dead", &[]).await?;
    api.patch(POD, "default/slow", json!({"metadata": {"finalizers": null}})).await?;
    let second = trial.run(&[]).spawn().await?;
    second.wait_for_output("[open]").await?;
    assert_says(&second.stderr(), &["was uncordoned before it was drained"]);
    assert!(is_cordoned(&trial, "a").await? && api.list(POD).await?.is_empty());

    exits(0, laptop(&trial, &["abort"])).await?;
    assert!(!is_cordoned(&trial, "a").await?);
    Ok(())
}

#[tokio::test]
async fn a_resume_changes_nothing_while_a_drained_node_is_uncordoned_unless_the_run_did_that() -> Result<()> {
    let uncordon = "{id: uncordon, edit: {target: {resource: nodes, name: b}, jq: del(.spec.unschedulable)}}";
    let trial = Trial::start(&[&drain("b", ""), uncordon, &drain("a", ""), GATE, COUNT]).await?;
    for node in ["a", "b"] {
        trial.api.create(NODE, node, json!({})).await?;
    }
    assert_says(&exits(1, trial.run(&["--max-wait=1s"])).await?.stderr, &["step gate"]);
    trial.open_gate().await?;
    trial.api.patch(NODE, "a", json!({"spec": {"unschedulable": null}})).await?;
    let stopped = exits(1, trial.run(&[])).await?.stderr;
    assert_says(&stopped, &["step drain-a: nodes a has been uncordoned since it was drained"]);
    assert!(trial.count().await? == 0 && !stopped.contains("nodes b"), "{stopped}");

    trial.api.patch(NODE, "a", json!({"spec": {"unschedulable": true}})).await?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(trial.count().await?, 1);
    Ok(())
}
