//! A plan that can be reviewed, and a status that tells skipped from done.

use std::fs;

use anyhow::Result;

use crate::harness::exits;
use crate::harness::trial::*;

const PHASE: &str = r#"
phase: work
about: Moves the shop
  to its next version.
steps:
  - {id: pause, edit: {target: app, jq: '.data.paused = "<b>``` @all"'}, onAbort: restore}
  - {id: scale, edit: {target: web, jq: '.spec.replicas = 2'}, onAbort: restore}
  - {id: image, edit: {target: web, jq: '.spec.template.spec.containers[0].image = "web:2"'}}
  - {id: delete, delete: {target: {resource: configmaps, namespace: default, name: old}}}
  - {id: program, exec: {command: ["true"], rerunIsSafe: true}}
  - id: migrate
    about: Only a shop from before 2020 has tables in the old format, which this step converts one after the other.
    when: 1 > 2
    exec: {command: ["false"], rerunIsSafe: true}
"#;

const OVERVIEW: &str = "
Phases
  work: Moves the shop to its next version.

Summary
  Phase  Create  Change  Delete  Run  Restart  Skip  Unknown
  work        0       3       1    1        1     1        0
  Total       0       3       1    1        1     1        0

Deletions
  configmaps default/old (delete)

Restarts
  deployments.apps default/web (image)

Cannot be undone by an abort
  image: change deployments.apps default/web
  delete: delete configmaps default/old
  program: run program true

Checks: 0 blocking, 0 with warnings.
Plan: 0 to create, 3 to change, 1 to delete, 1 to run.
";

#[tokio::test]
async fn a_plan_ends_with_an_overview_fits_80_columns_and_can_be_markdown() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    trial.add_web().await?;
    fs::write(trial.file("steps.yaml"), PHASE)?;
    let plan = async |options: &[&str]| {
        let pod = laptop(&trial, &[&["plan", &trial.file("")], options].concat());
        anyhow::Ok(exits(0, pod).await?.stdout)
    };

    let summary = plan(&["--summary"]).await?;
    assert!(summary.starts_with(OVERVIEW), "{summary}");

    let whole = plan(&[]).await?;
    assert_says(
        &whole,
        &["work\nMoves the shop", "migrate: skipped (does not apply here: Only a shop", "\nRestarts\n"],
    );
    assert!(whole.lines().all(|line| line.chars().count() <= 80), "{whole}");

    let markdown = plan(&["--output", "markdown"]).await?;
    assert_says(&markdown, &["## work\n", "  ````diff\n", "| work | 0 | 3 | 1 | 1 | 1 | 1 | 0 |"]);
    Ok(())
}

#[tokio::test]
async fn status_shows_a_phase_of_skipped_steps_as_skipped_and_says_why() -> Result<()> {
    let trial = Trial::start(&[&COUNT.replace("id: count,", "id: count, when: 1 > 2,")]).await?;
    exits(0, trial.run(&[])).await?;
    let shown = exits(0, laptop(&trial, &["status"])).await?.stdout;
    let words = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_says(&words, &["work skipped", "count skipped", "only when 1 > 2"]);
    Ok(())
}

#[tokio::test]
async fn a_plan_lists_what_an_abort_leaves_whatever_its_step_asks_for() -> Result<()> {
    let restored = |step: &str| step.replacen(", ", ", onAbort: restore, ", 1);
    let job = "{id: job, job: {namespace: default, name: a, into: result,
        spec: {template: {spec: {containers: [{name: a, image: a}]}}}}}";
    let unknown_loop = "{id: each, forEach: '${ [$result] }', exec: {command: ['true'], rerunIsSafe: true}}";
    let unknown_edit = "{id: note, edit: {target: web, jq: .data.job = $result.name}}";
    let steps = [PAUSE, &restored(CREATE), &restored(job), unknown_loop, &restored(unknown_edit), DELETE];
    let gate = GATE.replacen(", ", ", repair: [{after: 1m, run: [restart, mark]}], ", 1);
    let trial = Trial::start(&[&steps[..], &[&gate]].concat()).await?;
    let repairs = [DELETE.replace("id: delete", "id: restart"), PAUSE.replace("id: pause", "id: mark")].join(", ");
    let phase = fs::read_to_string(trial.file("steps.yaml"))?;
    fs::write(trial.file("steps.yaml"), format!("{phase}repairs: [{repairs}]"))?;
    let plan = exits(0, laptop(&trial, &["plan", &trial.file(""), "--summary"])).await?.stdout;
    let lasting = "Cannot be undone by an abort
  job: run jobs.batch default/a-xxxxx
  each: whatever it changes
  delete: delete configmaps default/old
  gate: if stuck, runs restart

";
    assert_says(&plan, &[lasting]);
    Ok(())
}
