//! A plan finds what Helm will fail for, and sees what the earlier steps do about that.

use anyhow::Result;
use pawl_sandbox::Tool;
use pawl_sandbox::kinds::DEPLOYMENT;
use serde_json::{Value, json};

use super::charts::*;
use crate::harness::exits;
use crate::harness::trial::{Trial, assert_says};

fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

#[tokio::test]
async fn an_absent_namespace_is_refused_unless_an_earlier_step_or_the_chart_creates_it() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let shop = Shop::open(&trial, "homes", Tool::Helm4).await?;
    let mut away = settings("settings", "a");
    away["metadata"]["namespace"] = "away".into();
    shop.chart("new", std::slice::from_ref(&away))?;
    let reader = trial.add_reader().await?;
    assert_says(&exits(1, shop.plan(&[]).user(reader)).await?.stderr, &["the namespace away does not exist"]);

    shop.chart("new", &[away, namespace("away"), namespace("home")])?;
    exits(0, shop.plan(&[])).await?;
    let install = shop.upgrade(json!({"namespace": "home"}));
    shop.steps(std::slice::from_ref(&install))?;
    assert_says(&exits(1, shop.plan(&[])).await?.stderr, &["the namespace home does not exist"]);

    shop.chart("new", &[settings("settings", "a")])?;
    let target = json!({"resource": "configmaps", "namespace": "home", "name": "settings"});
    let edit = json!({"id": "tune", "edit": {"target": target, "jq": ".data.mode += \"b\""}});
    shop.steps(&[json!({"id": "home", "apply": {"objects": namespace("home")}}), install, edit])?;
    assert_says(&exits(0, shop.plan(&[])).await?.stdout, &["+  mode: ab"]);
    exits(0, shop.run(&[])).await.map(drop)
}

#[tokio::test]
async fn pawl_s_own_edit_is_no_conflict_but_a_hotfix_beside_it_is() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let shop = Shop::open(&trial, "edits", Tool::Helm4).await?;
    let mut web = workload("Deployment", "web", 3);
    web["spec"]["minReadySeconds"] = 1.into();
    shop.between(std::slice::from_ref(&web), std::slice::from_ref(&web)).await?;
    let target = json!({"resource": "deployments.apps", "namespace": shop.namespace, "name": "web"});
    let stop = json!({"id": "stop", "edit": {"target": target, "jq": ".spec.replicas = 0"}});
    shop.steps(&[stop, shop.upgrade(json!({}))])?;
    let key = shop.key("web");
    let hotfix = async |spec| trial.api.patch_as("tuner", DEPLOYMENT, &key, json!({"spec": spec})).await;

    hotfix(json!({"replicas": 5})).await?;
    assert_says(&exits(0, shop.plan(&[])).await?.stdout, &["-  replicas: 0", "+  replicas: 3"]);
    hotfix(json!({"minReadySeconds": 9})).await?;
    assert_says(&exits(1, shop.plan(&[])).await?.stderr, &["conflict with \"tuner\"", "minReadySeconds"]);
    assert_says(&exits(1, shop.run(&[])).await?.stderr, &["Helm was not started", "\"tuner\""]);

    hotfix(json!({"minReadySeconds": 1})).await?;
    exits(0, shop.run(&[])).await?;
    assert_eq!(trial.api.get(DEPLOYMENT, &key).await?["spec"]["replicas"], 3);
    assert_eq!(shop.statuses().await?, ["superseded", "deployed"]);
    Ok(())
}
