//! The `drain` step.

use anyhow::Result;
use pawl_sandbox::kinds::{DEPLOYMENT, DISRUPTION_BUDGET, NODE, POD};
use pawl_sandbox::{Nodes, Object};
use serde_json::json;

use crate::harness::exits;
use crate::harness::trial::{Trial, assert_says, laptop};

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
