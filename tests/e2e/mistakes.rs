//! Pipelines that say something else than their author meant, or something unusual. None passes in silence.

use std::fs;

use anyhow::Result;
use pawl_sandbox::kinds::CONFIG_MAP;
use serde_json::json;

use crate::harness::exits;
use crate::harness::trial::*;

fn manifest(from: &str) -> serde_json::Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "twice"}, "data": {"from": from}})
}

#[tokio::test]
async fn a_folder_s_json_is_applied_too_and_the_later_manifest_of_an_object_wins() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let read = format!("read: {{objects: {{manifests: '{}'}}}}", trial.file("manifests"));
    trial.rewrite(&[&format!("{{id: put, {read}, apply: {{objects: '${{ $objects }}'}}}}")])?;
    fs::create_dir(trial.file("manifests"))?;
    assert_says(&exits(0, trial.run(&[])).await?.stdout, &["manifests holds no manifest"]);

    fs::write(trial.file("manifests/1.yaml"), format!("{}\n---\n", manifest("base")))?;
    fs::write(trial.file("manifests/2.json"), json!({"kind": "List", "items": [manifest("override")]}).to_string())?;
    exits(0, trial.run(&["--new"])).await?;
    assert_eq!(trial.api.get(CONFIG_MAP, "default/twice").await?["data"]["from"], "override");
    Ok(())
}

#[tokio::test]
async fn a_misspelt_resource_is_refused_and_a_missing_one_is_warned_of() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let uses = [
        "delete: {target: {resource: RESOURCE, namespace: default, name: old}}",
        "edit: {target: {resource: RESOURCE, namespace: default, name: old}, jq: ., ifAbsent: skip}",
        "read: {all: {resource: RESOURCE}}, forEach: '${ $all }', edit: {target: app, jq: .}",
        "read: {all: {resource: RESOURCE}}, check: {findings: '$all[] | \"found\"'}",
    ];
    for (step, resource) in uses.iter().zip(["configmap", "ConfigMaps", "cm", "confgimaps"]) {
        trial.rewrite(&[&format!("{{id: slip, {}}}", step.replace("RESOURCE", resource)), COUNT])?;
        assert_says(&exits(2, trial.run(&[])).await?.stderr, &["step slip", "did you mean `configmaps`?"]);
    }
    assert_eq!(trial.changes(), [""; 0]);
    trial.rewrite(&[&format!("{{id: tidy, {}}}", uses[0].replace("RESOURCE", "widgets.example.org"))])?;
    assert_says(&exits(0, trial.run(&[])).await?.stdout, &["does not serve `widgets.example.org`"]);
    Ok(())
}

#[tokio::test]
async fn a_repair_in_preflight_changes_nothing_and_lets_no_check_be_passed() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let wait = GATE.replace("wait:", "limit: 300ms, repair: [{after: 0s, run: [count]}], wait:");
    let check = r#"{id: sound, check: {findings: '"it is unsound"'}}"#;
    fs::write(trial.file("first.yaml"), format!("{{phase: first, preflight: true, steps: [{check}, {wait}]}}"))?;
    fs::write(trial.file("steps.yaml"), format!("{{phase: work, steps: [{PAUSE}], repairs: [{COUNT}]}}"))?;
    let definition = trial.file("pipeline.yaml");
    fs::write(&definition, fs::read_to_string(&definition)?.replace("[steps.yaml]", "[first.yaml, steps.yaml]"))?;
    for _ in 0..2 {
        assert_says(&exits(3, trial.run(&[])).await?.stderr, &["it is unsound", "its repair is not run"]);
    }
    assert_eq!(trial.changes(), [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_run_over_an_unfinished_one_names_it_and_what_it_holds() -> Result<()> {
    let trial = Trial::start(&[PAUSE, GATE]).await?;
    exits(1, trial.run(&["--max-wait=200ms"])).await?;
    let definition = trial.file("pipeline.yaml");
    fs::write(&definition, fs::read_to_string(&definition)?.replace("subject: app", "subject: another"))?;
    trial.open_gate().await?;
    let said = exits(0, trial.run(&[])).await?.stdout;
    assert_says(&said, &["another run of trial, for app, is unfinished", "configmaps default/app: data.paused"]);
    Ok(())
}

#[tokio::test]
async fn an_expression_that_spins_or_swells_ends_with_an_error_that_names_it() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    for expression in ["reduce range(40) as $i (\"a\"; . + .)", "\"[\" * 100000 | fromjson", "[range(1e12)]"] {
        trial.rewrite(&[&format!("{{id: wild, capture: {{x: '{expression}'}}}}")])?;
        assert_says(&exits(2, trial.run(&[])).await?.stderr, &["step wild", expression]);
    }
    Ok(())
}
