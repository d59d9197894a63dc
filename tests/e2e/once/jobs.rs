//! A Job runs its pod once, and one that may have run is not made again without an order.

use anyhow::Result;
use pawl_sandbox::kinds::JOB;
use pawl_sandbox::{Fault, Object, Request};

use crate::harness::exits;
use crate::harness::trial::*;

/// No controller acts on a Job here, so this step ends at its limit.
const MIGRATE: &str = "{id: migrate, limit: 1s, job: {namespace: default, name: migrate,
    spec: {template: {spec: {containers: [{name: migrate, image: migrate}]}}}}}";
const APPLY: &str = "{id: migrate, apply: {objects: {apiVersion: batch/v1, kind: Job,
    metadata: {namespace: default, name: migrate},
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: migrate}]}}}}}}";

async fn killed_at_the_create(step: &str, fault: Fault) -> Result<Trial> {
    let trial = Trial::start(&[step]).await?;
    trial.proxy.inject(fault.on(Request::is_cluster_write));
    exits(137, trial.run(&[])).await?;
    Ok(trial)
}

#[tokio::test]
async fn a_job_runs_its_pod_once_unless_its_author_says_otherwise() -> Result<()> {
    let patient = MIGRATE.replace("spec: {template", "spec: {backoffLimit: 2, template");
    for (step, retries) in [(MIGRATE, 0), (&patient, 2)] {
        let trial = killed_at_the_create(step, Fault::KillAfter).await?;
        let spec = &trial.api.list(JOB).await?[0]["spec"];
        assert_eq!(spec["backoffLimit"], retries);
        assert_eq!(spec["template"]["spec"]["restartPolicy"], "Never");
    }
    Ok(())
}

#[tokio::test]
async fn a_job_that_was_cleared_away_while_pawl_was_dead_is_made_again_only_on_an_order() -> Result<()> {
    for step in [MIGRATE, APPLY] {
        let trial = killed_at_the_create(step, Fault::KillAfter).await?;
        trial.api.delete(JOB, &trial.api.list(JOB).await?[0].key()).await?;
        assert_says(&exits(4, trial.run(&[])).await?.stderr, &["may have been created and then deleted"]);
        assert_eq!(trial.changes().len(), 1);

        exits(0, laptop(&trial, &["retry", "migrate"])).await?;
        trial.run(&[]).run().await?;
        assert_eq!(trial.changes().len(), 2);
    }
    Ok(())
}

#[tokio::test]
async fn a_job_whose_create_never_arrived_needs_no_order() -> Result<()> {
    for (step, code) in [(MIGRATE, 1), (APPLY, 0)] {
        let trial = killed_at_the_create(step, Fault::KillBefore).await?;
        exits(code, trial.run(&[])).await?;
        assert_eq!(trial.api.list(JOB).await?.len(), 1);
    }
    Ok(())
}
