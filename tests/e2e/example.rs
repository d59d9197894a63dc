//! The example pipeline of the manual.

use std::fs;

use anyhow::Result;
use pawl_sandbox::kinds::{DEPLOYMENT, Kind, NAMESPACE};
use pawl_sandbox::{Sandbox, Seed};
use serde_json::json;

use crate::harness::exits;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/example");
const CRON_JOB: Kind = Kind { group: "batch", version: "v1", kind: "CronJob", plural: "cronjobs" };
const TEMPLATE: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: shop, image: 'shop:{{ .Chart.Version }}'}]}
";

#[tokio::test]
async fn the_example_deploys_its_chart_while_the_nightly_job_is_suspended_and_refuses_a_downgrade() -> Result<()> {
    let sandbox = Sandbox::start(Seed::bare()).await?;
    let api = &sandbox.api;
    api.create(NAMESPACE, "shop", json!({})).await?;
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}});
    api.create(
        CRON_JOB,
        "shop/nightly",
        json!({"spec": {"schedule": "@daily", "jobTemplate": {"spec": {"template": pod}}}}),
    )
    .await?;
    let chart = sandbox.folder.path().join("shop");
    fs::create_dir_all(chart.join("templates"))?;
    fs::write(chart.join("templates/deployment.yaml"), TEMPLATE)?;
    let at_version =
        |version: &str| fs::write(chart.join("Chart.yaml"), format!("apiVersion: v2\nname: shop\nversion: {version}"));
    let run = || sandbox.pawl(["run", EXAMPLE, "--set", &format!("chart={}", chart.display())]);

    at_version("1.1.0")?;
    let pawl = run().spawn().await?;
    pawl.wait_for_output("[rolled-out]").await?;
    assert_eq!(api.get(CRON_JOB, "shop/nightly").await?["spec"]["suspend"], true);
    assert_eq!(api.get(DEPLOYMENT, "shop/shop").await?["spec"]["replicas"], 2);
    let status = json!({"observedGeneration": 1, "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2});
    api.patch_status(DEPLOYMENT, "shop/shop", status).await?;
    assert_eq!(pawl.wait().await?.code, 0);
    assert_eq!(api.get(CRON_JOB, "shop/nightly").await?["spec"]["suspend"], false);

    at_version("1.0.0")?;
    assert!(exits(3, run()).await?.stderr.contains("1.1.0 is newer than 1.0.0"));
    Ok(())
}
