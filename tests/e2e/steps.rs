//! Writes whose fate is hard to tell, edits that are wrong, and programs.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, DEPLOYMENT, SECRET};
use pawl_sandbox::{Fault, Object, Request, Signal, eventually};
use serde_json::json;

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::*;

/// A run that was killed after it had raised the count to 1. Someone has made it 7 since.
async fn in_doubt(steps: &[&str]) -> Result<Trial> {
    let trial = Trial::start(steps).await?;
    trial.proxy.inject(Fault::KillAfter.on(Request::is_cluster_write));
    exits(137, trial.run(&[])).await?;
    trial.set_count(7).await?;
    Ok(trial)
}

#[tokio::test]
async fn a_write_in_doubt_stops_with_three_values_until_an_operator_decides() -> Result<()> {
    for (order, count) in [(&["retry", "count"][..], 8), (&["skip", "count", "--reason", "7 is right"], 7)] {
        let trial = in_doubt(&[COUNT, CREATE]).await?;
        for _ in 0..2 {
            let said = exits(4, trial.run(&[])).await?.stderr;
            assert_says(&said, &["configmaps default/app", r#"data.count: before "0", intended "1", now "7""#]);
            assert_says(&said, &["pawl retry count", "pawl skip count"]);
        }
        assert_eq!(trial.changes().len(), 1);
        exits(0, laptop(&trial, order)).await?;
        exits(0, trial.run(&[])).await?;
        assert_eq!(trial.count().await?, count);
        assert!(trial.api.find(CONFIG_MAP, "default/made").await?.is_some());
    }
    Ok(())
}

#[tokio::test]
async fn a_retry_of_a_write_that_is_not_in_doubt_does_not_repeat_it() -> Result<()> {
    let trial = Trial::start(&[COUNT]).await?;
    trial.proxy.inject(Fault::KillAfter.on(Request::is_cluster_write));
    exits(137, trial.run(&[])).await?;
    exits(0, laptop(&trial, &["retry", "count"])).await?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(trial.count().await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_replaced_object_puts_a_write_in_doubt_even_if_it_has_the_old_value() -> Result<()> {
    let trial = in_doubt(&[COUNT]).await?;
    trial.api.delete(CONFIG_MAP, APP).await?;
    trial.api.create(CONFIG_MAP, APP, json!({"data": {"count": "0"}})).await?;
    assert_says(&exits(4, trial.run(&[])).await?.stderr, &["deleted or replaced"]);
    assert_eq!(trial.count().await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_step_that_expects_a_rewrite_plans_again_and_does_not_stop() -> Result<()> {
    let trial = in_doubt(&[r#"{id: set, edit: {target: app, jq: '.data.count = "1"', ifRewritten: replan}}"#]).await?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(trial.count().await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_write_that_the_server_alters_is_recognised_after_a_kill() -> Result<()> {
    let sidecar = r#"{id: sidecar, edit: {target: web, jq: '.spec.template.spec.containers +=
        [{name: "side", image: "side:1", resources: {limits: {cpu: "1000m"}}}]'}}"#;
    let secret = "{id: secret, apply: {objects:
        {apiVersion: v1, kind: Secret, metadata: {namespace: default, name: made}, stringData: {key: open-sesame}}}}";
    let trial = Trial::start(&[sidecar, secret]).await?;
    trial.add_web().await?;
    trial.proxy.inject(Fault::KillAfter.on(Request::is_cluster_write).always());
    for code in [137, 137, 0] {
        exits(code, trial.run(&[])).await?;
    }
    assert_eq!(trial.changes(), ["PATCH deployments.apps default/web", "POST secrets default/made"]);
    let web = trial.api.get(DEPLOYMENT, "default/web").await?;
    let containers = web.items("/spec/template/spec/containers");
    assert_eq!((containers.len(), containers[1].text("/resources/limits/cpu")), (2, "1"));
    assert_eq!(trial.api.get(SECRET, "default/made").await?["data"], json!({"key": "b3Blbi1zZXNhbWU="}));
    Ok(())
}

#[tokio::test]
async fn captures_conditions_and_items_do_not_flip_on_resume() -> Result<()> {
    let note = "{id: note, capture: {first: $app.data.count}}";
    let each = r#"{id: each, forEach: '${ [range(2 - ($app.data.count | tonumber))] }', when: '$first == "0"',
        edit: {target: app, jq: '.data.count |= (tonumber + 1 | tostring)'}}"#;
    let never = r#"{id: never, when: '$app.data.count == "1"', edit: {target: app, jq: '.data.flipped = "yes"'}}"#;
    let trial = Trial::start(&[note, never, each]).await?;
    trial.proxy.inject(Fault::KillAfter.on(Request::is_cluster_write));
    exits(137, trial.run(&[])).await?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(trial.api.get(CONFIG_MAP, APP).await?["data"], json!({"count": "2"}));
    Ok(())
}

#[tokio::test]
async fn an_edit_must_give_the_same_object_exactly_once() -> Result<()> {
    let trial = Trial::start(&[COUNT]).await?;
    for (jq, complaint) in [
        (r#".data.count = ("1", "2")"#, "exactly one output, and gave 2"),
        ("select(.data.typo)", "exactly one output, and gave 0"),
        (r#".metadata.name = "other""#, "may not change /metadata/name"),
        (r#".metadata.namespace = "kube-system""#, "may not change /metadata/namespace"),
        (r#".kind = "Secret""#, "may not change /kind"),
        (".data", "must give the whole object"),
    ] {
        trial.rewrite(&[&format!("{{id: wrong, edit: {{target: app, jq: '{jq}'}}}}")])?;
        assert_says(&exits(2, trial.run(&[])).await?.stderr, &["step wrong", jq, complaint]);
    }
    assert_eq!(trial.changes(), [""; 0]);

    trial.rewrite(&["{id: idle, edit: {target: app, jq: .}}"])?;
    assert_says(&exits(0, trial.run(&[])).await?.stderr, &["idle: no change to configmaps default/app"]);
    Ok(())
}

#[tokio::test]
async fn a_program_that_fails_says_whether_a_resume_will_run_it_again() -> Result<()> {
    for is_safe in [true, false] {
        let step = json!({"id": "program", "exec": {"command": ["false"], "rerunIsSafe": is_safe}});
        let said = exits(1, Trial::start(&[&step.to_string()]).await?.run(&[])).await?.stderr;
        assert_eq!(said.contains("it runs again only after `pawl retry program`"), !is_safe, "{said}");
    }
    Ok(())
}

/// A run that was killed while its program ran. Each start of the program adds a line to `starts`.
async fn interrupted_program(rerun_is_safe: bool) -> Result<Trial> {
    let trial = Trial::start(&[]).await?;
    let script = r#"echo >> "$0"; [ "$(wc -l < "$0")" -gt 1 ] || exec sleep 600"#;
    let exec = json!({"command": ["sh", "-c", script, trial.file("starts")], "rerunIsSafe": rerun_is_safe});
    trial.rewrite(&[&json!({"id": "program", "exec": exec}).to_string(), COUNT])?;
    let pod = trial.run(&[PATIENT]).spawn().await?;
    eventually("the program", || async { Ok((starts(&trial) == 1).then_some(())) }).await?;
    pod.signal_all(Signal::KILL);
    pod.wait().await?;
    Journal::forget_holder(&trial).await?;
    Ok(trial)
}

fn starts(trial: &Trial) -> usize {
    fs::read_to_string(trial.file("starts")).unwrap_or_default().lines().count()
}

#[tokio::test]
async fn an_interrupted_program_runs_again_if_that_is_safe_and_a_finished_one_never() -> Result<()> {
    let trial = interrupted_program(true).await?;
    trial.proxy.inject(Fault::KillBefore.on(|request| request.key == APP));
    exits(137, trial.run(&[])).await?;
    exits(0, trial.run(&[])).await?;
    assert_eq!((starts(&trial), trial.count().await?), (2, 1));
    Ok(())
}

#[tokio::test]
async fn an_interrupted_program_that_is_not_safe_to_rerun_waits_for_an_operator() -> Result<()> {
    for (order, total) in [(&["retry", "program"][..], 2), (&["skip", "program", "--reason", "it had finished"], 1)] {
        let trial = interrupted_program(false).await?;
        assert_says(&exits(4, trial.run(&[PATIENT])).await?.stderr, &["step program", "not safe to run again"]);
        assert_eq!((starts(&trial), trial.count().await?), (1, 0));
        exits(0, laptop(&trial, order)).await?;
        exits(0, trial.run(&[PATIENT])).await?;
        assert_eq!((starts(&trial), trial.count().await?), (total, 1));
    }
    Ok(())
}

#[tokio::test]
async fn a_program_gets_its_arguments_as_they_are_and_its_failure_stops_the_run() -> Result<()> {
    let echo = "{id: echo, exec: {command: [echo, '$HOME; `id` *'], rerunIsSafe: true}}";
    let fail = "{id: fail, exec: {command: [sh, -c, 'echo no luck >&2; exit 3'], rerunIsSafe: true}}";
    let trial = Trial::start(&[echo, fail, COUNT]).await?;
    let said = exits(1, trial.run(&[PATIENT])).await?.stderr;
    assert_says(&said, &["echo: $HOME; `id` *\n", "fail: no luck", "error: step fail", "exit status: 3"]);
    assert_eq!(trial.count().await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_write_that_the_server_alters_is_restored_by_an_abort() -> Result<()> {
    let sidecar = r#"{id: sidecar, onAbort: restore,
        edit: {target: web, jq: '.spec.template.spec.containers += [{name: "side", image: "side:1"}]'}}"#;
    let stop = "{id: stop, check: {findings: '\"enough\"'}}";
    for fault in [Fault::Delay(Duration::ZERO), Fault::LoseReply, Fault::KillAfter] {
        let trial = Trial::start(&[sidecar, stop]).await?;
        let before = trial.add_web().await?;
        trial.proxy.inject(fault.clone().on(Request::is_cluster_write));
        exits(if matches!(fault, Fault::KillAfter) { 137 } else { 1 }, trial.run(&[])).await?;
        exits(0, laptop(&trial, &["abort", "--takeover-after=500ms"])).await?;
        assert_eq!(trial.changes().len(), 2, "{fault:?}");
        assert_eq!(trial.api.get(DEPLOYMENT, "default/web").await?["spec"], before["spec"], "{fault:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_check_that_may_fail_is_a_warning_before_the_first_change_as_after_it() -> Result<()> {
    let check = |id: &str| format!("{{id: {id}, onFailure: warn, check: {{findings: '\"it is {id}\"'}}}}");
    let trial = Trial::start(&[&check("early"), COUNT, &check("late")]).await?;
    assert_says(&exits(0, trial.run(&[PATIENT])).await?.stdout, &["it is early", "it is late"]);
    assert_eq!(trial.count().await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_plan_of_the_rest_of_a_run_judges_the_checks_that_a_resume_would() -> Result<()> {
    let check = r#"{id: shut, check: {findings: '$gate | select(.data.open == "yes") | "the gate is open"'}}"#;
    let trial = Trial::start(&[check, COUNT, GATE, CREATE]).await?;
    exits(1, trial.run(&[PATIENT, "--max-wait=1s"])).await?;
    exits(0, trial.run(&["--dry-run"])).await?;
    trial.open_gate().await?;
    for options in [["--dry-run"], [PATIENT]] {
        assert_says(&exits(1, trial.run(&options)).await?.stderr, &["blocked by shut", "the gate is open"]);
    }
    Ok(())
}
