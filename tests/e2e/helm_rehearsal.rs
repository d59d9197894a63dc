//! What pawl finds out about a Helm upgrade before Helm makes a revision.

use std::fs;

use anyhow::Result;
use pawl_sandbox::kinds::CONFIG_MAP;
use pawl_sandbox::{Fault, Kind, PodSpec, Request, Tool, eventually};
use serde_json::{Value, json};

use crate::harness::exits;
use crate::harness::trial::*;

const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: a}}";
const VOLUME: &str = "{apiVersion: v1, kind: PersistentVolume, metadata: {name: archive},
    spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /archive}}}";
const LOGIN: &str =
    "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: canary-in-a-chart}}";

fn write_chart(trial: &Trial, version: &str, objects: &[&str]) -> Result<()> {
    fs::create_dir_all(trial.file("chart/templates"))?;
    fs::write(trial.file("chart/Chart.yaml"), format!("{{apiVersion: v2, name: shop, version: {version}}}"))?;
    let documents: Vec<_> =
        objects.iter().map(|object| format!("# An object.\n{}\n", object.replace("}}", "} }"))).collect();
    Ok(fs::write(trial.file("chart/templates/all.yaml"), documents.join("---\n"))?)
}

fn helm<'a>(trial: &'a Trial, tool: Tool, arguments: &[&str]) -> PodSpec<'a> {
    trial.pawl(["helm"].iter().chain(arguments).copied()).program("/usr/bin/env").helm(tool)
}

/// A release with the objects `before`, and a pipeline that is about to give it those `after`.
async fn about_to_upgrade(tool: Tool, before: &[&str], after: &[&str]) -> Result<Trial> {
    let trial = Trial::start(&[HELM]).await?;
    write_chart(&trial, "1.0.0", before)?;
    exits(0, helm(&trial, tool, &["install", "rancher", &trial.file("chart")])).await?;
    write_chart(&trial, "2.0.0", after).map(|()| trial)
}

fn pawl<'a>(trial: &'a Trial, tool: Tool, options: &[&str]) -> PodSpec<'a> {
    trial.run(&[&[PATIENT], options].concat()).env("CHART", trial.file("chart")).helm(tool)
}

#[tokio::test]
async fn a_plan_shows_and_counts_each_object_and_a_step_refuses_to_lose_data_unless_it_says_otherwise() -> Result<()> {
    let tool = Tool::Helm3;
    let trial = about_to_upgrade(tool, &[SETTINGS, VOLUME], &[&SETTINGS.replace("mode: a", "mode: b"), LOGIN]).await?;
    trial.rewrite(&[&HELM.replace("values:", "ifDataLost: warn, values:")])?;
    let plan = exits(0, pawl(&trial, tool, &["--dry-run"])).await?.stdout;
    assert_says(
        &plan,
        &["+  mode: b", "create secrets default/login", "DATA WOULD BE LOST", "1 to create, 2 to change, 1 to delete"],
    );
    assert!(!plan.contains("canary"), "{plan}");

    trial.rewrite(&[HELM])?;
    exits(1, pawl(&trial, tool, &["--dry-run"])).await?;
    let refusal = exits(1, pawl(&trial, tool, &[])).await?.stderr;
    assert_says(&refusal, &["Helm deletes persistentvolumes archive", "helm.sh/resource-policy=keep"]);
    assert_eq!(trial.helm_statuses().await?, ["deployed"]);
    Ok(())
}

#[tokio::test]
async fn an_immutable_field_costs_no_revision() -> Result<()> {
    for tool in [Tool::Helm3, Tool::Helm4] {
        let trial = about_to_upgrade(tool, &[VOLUME], &[&VOLUME.replace("/archive", "/elsewhere")]).await?;
        assert_says(
            &exits(1, pawl(&trial, tool, &[])).await?.stderr,
            &["Helm was not started", "archive", "immutable"],
        );
        assert_eq!(trial.helm_statuses().await?, ["deployed"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_field_that_another_manager_owns_costs_no_revision() -> Result<()> {
    let trial = about_to_upgrade(Tool::Helm4, &[SETTINGS], &[SETTINGS]).await?;
    trial.api.patch_as("tuner", CONFIG_MAP, "default/settings", json!({"data": {"mode": "tuned"}})).await?;
    assert_says(
        &exits(1, pawl(&trial, Tool::Helm4, &[])).await?.stderr,
        &["Helm was not started", "conflict with \"tuner\""],
    );
    assert_eq!(trial.helm_statuses().await?, ["deployed"]);
    Ok(())
}

#[tokio::test]
async fn a_webhook_without_a_backend_is_waited_for_and_costs_no_revision() -> Result<()> {
    let trial = about_to_upgrade(Tool::Helm3, &[SETTINGS], &[SETTINGS, LOGIN]).await?;
    let is_login = |request: &Request| request.key == "default/login" && !request.method.is_safe();
    let outage = trial.proxy.inject(Fault::webhook_down("vault.example.org", "vault").on(is_login).always());
    let pod = pawl(&trial, Tool::Helm3, &[]).spawn().await?;
    pod.wait_for_output("failed calling webhook \"vault.example.org\"").await?;
    outage.lift();
    assert_eq!(
        (pod.wait().await?.code, trial.helm_statuses().await?),
        (0, vec!["superseded".into(), "deployed".into()])
    );
    Ok(())
}

#[tokio::test]
async fn a_plan_shows_the_hooks_that_would_run_and_a_dead_webhook_on_one_costs_no_revision() -> Result<()> {
    let hook = |name, event| {
        let metadata = format!("{{name: {name}, annotations: {{helm.sh/hook: {event}}}}}");
        LOGIN.replace("{name: login}", &metadata.replace("}}", "} }"))
    };
    let hooks = [hook("early", "pre-upgrade"), hook("never", "pre-install")];
    let trial = about_to_upgrade(Tool::Helm4, &[SETTINGS], &[SETTINGS, &hooks[0], &hooks[1]]).await?;
    let plan = exits(0, pawl(&trial, Tool::Helm4, &["--dry-run"])).await?.stdout;
    assert!(
        plan.contains("run secrets default/early") && !plan.contains("never") && !plan.contains("canary"),
        "{plan}"
    );

    let is_hook = |request: &Request| request.key == "default/early" && !request.method.is_safe();
    trial.proxy.inject(Fault::webhook_down("vault.example.org", "vault").on(is_hook).always());
    assert_says(&exits(1, pawl(&trial, Tool::Helm4, &["--max-wait=2s"])).await?.stderr, &["vault.example.org"]);
    assert_eq!(trial.helm_statuses().await?, ["deployed"]);
    Ok(())
}

#[tokio::test]
async fn after_a_failure_that_helm_has_recorded_the_next_run_takes_the_values_that_it_is_given() -> Result<()> {
    let trial = about_to_upgrade(Tool::Helm3, &[SETTINGS], &[SETTINGS, LOGIN]).await?;
    trial.rewrite(&[&HELM.replace(".replicas += 1", ".token = $inputs.token")])?;
    let is_helms = |request: &Request| request.by_helm && request.key == "default/login" && !request.method.is_safe();
    let outage = trial.proxy.inject(Fault::webhook_down("vault.example.org", "vault").on(is_helms).always());
    exits(1, pawl(&trial, Tool::Helm3, &["--max-wait=1s"]).env("TOKEN", "mistyped")).await?;
    outage.lift();
    exits(0, pawl(&trial, Tool::Helm3, &["--change-input=token"]).env("TOKEN", "corrected")).await?;
    let history = trial.api.helm_history(RELEASE).await?;
    assert_eq!((history[1].status(), history[history.len() - 1].values()), ("failed", &json!({"token": "corrected"})));
    Ok(())
}

#[tokio::test]
async fn a_revision_that_someone_makes_while_pawl_waits_is_built_on() -> Result<()> {
    let trial = about_to_upgrade(Tool::Helm4, &[SETTINGS], &[SETTINGS]).await?;
    let rehearsal = trial.proxy.inject(Fault::Hold.on(|request| request.is_dry_run && !request.by_helm));
    let pod = pawl(&trial, Tool::Helm4, &[]).spawn().await?;
    rehearsal.hit().await?;
    exits(0, helm(&trial, Tool::Helm4, &["upgrade", "rancher", &trial.file("chart"), "--set", "hotfix=applied"]))
        .await?;
    rehearsal.lift();
    assert_eq!(pod.wait().await?.code, 0, "{}", pod.stderr());
    let values: Vec<Value> =
        trial.api.helm_history(RELEASE).await?.iter().map(|revision| revision.values().clone()).collect();
    assert_eq!(values[1..], [json!({"hotfix": "applied"}), json!({"hotfix": "applied", "replicas": 1})]);
    Ok(())
}

#[tokio::test]
async fn a_release_that_something_else_also_manages_is_said_to_be_so() -> Result<()> {
    let trial = about_to_upgrade(Tool::Helm4, &[SETTINGS], &[SETTINGS]).await?;
    let kind = Kind { group: "helm.toolkit.fluxcd.io", version: "v2", kind: "HelmRelease", plural: "helmreleases" };
    trial.add_custom(kind, "default/ours", json!({"spec": {"releaseName": "rancher"}})).await?;
    trial.api.create(kind, "default/unrelated", json!({"spec": {}})).await?;
    let summary = exits(0, pawl(&trial, Tool::Helm4, &[])).await?.stdout;
    assert_says(&summary, &["helmreleases.helm.toolkit.fluxcd.io default/ours also manages this release"]);
    assert!(!summary.contains("unrelated"), "{summary}");
    Ok(())
}

#[tokio::test]
async fn a_hook_that_hangs_ends_at_the_step_s_limit_and_leaves_the_release_unlocked() -> Result<()> {
    let hook = "{apiVersion: v1, kind: Pod, metadata: {name: hook, annotations: {helm.sh/hook: pre-upgrade}},
        spec: {restartPolicy: Never, containers: [{name: hook, image: shell}]}}";
    let trial = about_to_upgrade(Tool::Helm3, &[SETTINGS], &[SETTINGS, hook]).await?;
    trial.rewrite(&[&HELM.replace("helm: {", "limit: 3s, helm: {")])?;
    assert_says(&exits(1, pawl(&trial, Tool::Helm3, &[])).await?.stderr, &["error: step helm"]);
    exits(0, laptop(&trial, &["abort"])).await?;
    let is_unlocked =
        || async { Ok(trial.helm_statuses().await?.iter().all(|it| !it.starts_with("pending")).then_some(())) };
    eventually("an unlocked release", is_unlocked).await
}
