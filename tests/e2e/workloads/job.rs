//! The `job` step.

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, JOB};
use pawl_sandbox::{Nodes, Object, Script};

use crate::harness::exits;
use crate::harness::trial::{APP, Trial, assert_says, laptop};

const MIGRATE: &str = "{id: migrate, job: {namespace: default, name: migrate, into: result, spec: {backoffLimit: 0,
    template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: migrate}]}}}}}";
const NOTE: &str = "{id: note, edit: {target: app, jq: .data.schema = $result.message}}";

fn script(log: &[&str], exit_code: Option<i32>) -> impl Fn(&serde_json::Value) -> Script + use<> {
    let script =
        Script { log: log.iter().map(|line| line.to_string()).collect(), exit_code, message: Some("42".into()) };
    move |_| script.clone()
}

#[tokio::test]
async fn a_job_that_fails_or_vanishes_runs_again_only_on_an_order() -> Result<()> {
    let trial = Trial::start(&[MIGRATE, NOTE]).await?;
    let nodes = Nodes::start(&trial.api, 1).await?;
    let plan = exits(0, trial.pawl(["plan", &trial.file("")])).await?;
    assert_says(&plan.stdout, &["run jobs.batch default/migrate-xxxxx", "the result of migrate"]);

    nodes.script(script(&["adding a column"], None));
    let pawl = trial.run(&[]).spawn().await?;
    pawl.wait_for_output("adding a column").await?;
    nodes.script(script(&["adding a column", "the table is locked"], Some(3)));
    let failure = pawl.wait().await?;
    assert_eq!(failure.code, 1, "{failure}");
    assert_says(&failure.stderr, &["BackoffLimitExceeded", "exit code 3", "its log ends with:", "pawl retry migrate"]);
    assert_eq!(
        failure.stderr.matches("adding a column").count(),
        2,
        "once as it came, and once in the error: {failure}"
    );

    assert_says(&exits(1, trial.run(&[])).await?.stderr, &["the table is locked"]);
    trial.api.delete(JOB, &trial.api.list(JOB).await?[0].key()).await?;
    assert_says(&exits(4, trial.run(&[])).await?.stderr, &["was deleted before its end was seen"]);
    assert_eq!(nodes.started().len(), 1);

    nodes.script(script(&["done"], Some(0)));
    exits(0, laptop(&trial, &["retry", "migrate"])).await?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(nodes.started().len(), 2);
    assert_eq!(trial.api.get(CONFIG_MAP, APP).await?["data"]["schema"], "42");
    Ok(())
}
