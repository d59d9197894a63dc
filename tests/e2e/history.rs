//! What a run has settled stays settled, whatever is typed or restarted afterwards.

use std::fs;

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, SECRET};
use pawl_sandbox::{Fault, Signal};
use serde_json::json;

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::*;

fn done_while(trial: &Trial, expression: &str) -> Result<()> {
    let file = trial.file("pipeline.yaml");
    let rule = format!("subject: app, doneWhile: '{expression}'}}");
    Ok(fs::write(&file, fs::read_to_string(&file)?.replace("subject: app}", &rule))?)
}

#[tokio::test]
async fn a_finished_run_stays_done_by_a_value_that_its_secret_holds() -> Result<()> {
    let trial = Trial::start(&["{id: note, capture: {large: '[range(5000)]'}}", COUNT]).await?;
    done_while(&trial, "$large != null")?;
    exits(0, trial.run(&[])).await?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(trial.count().await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_plan_does_not_obey_the_orders_of_an_earlier_run() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE]).await?;
    done_while(&trial, "false")?;
    exits(1, trial.run(&["--max-wait=200ms"])).await?;
    exits(0, laptop(&trial, &["abort"])).await?;
    trial.open_gate().await?;
    exits(0, trial.run(&["--new"])).await?;
    assert_says(&exits(0, trial.run(&["--dry-run"])).await?.stdout, &["count: change configmaps default/app"]);
    Ok(())
}

#[tokio::test]
async fn a_step_whose_list_failed_with_a_warning_does_not_run_after_later_steps() -> Result<()> {
    let list = r#"forEach: '${ if $gate.data.open == "yes" then [1] else error("no list") end }'"#;
    let optional = COUNT.replace("id: count,", &format!("id: count, onFailure: warn, {list},"));
    let failing = "{id: program, onFailure: warn, exec: {command: ['false'], rerunIsSafe: false}}";
    let trial = Trial::start(&[PAUSE, &optional, failing, GATE]).await?;
    assert_says(&exits(1, trial.run(&[PATIENT, "--max-wait=2s"])).await?.stderr, &["step gate"]);
    trial.open_gate().await?;
    assert_says(&exits(0, trial.run(&[PATIENT])).await?.stdout, &["count: no list", "program false failed"]);
    assert_eq!(trial.count().await?, 0);
    Ok(())
}

#[tokio::test]
async fn an_abort_that_is_typed_twice_is_carried_out() -> Result<()> {
    let trial = Trial::start(&[PAUSE, GATE]).await?;
    let holder = trial.run(&[]).spawn().await?;
    holder.wait_for_output("gate: waiting").await?;
    let outage = trial
        .proxy
        .inject(Fault::webhook_down("app.example.org", "app").on(|request| request.writes(CONFIG_MAP, APP)).always());
    let first = laptop(&trial, &["abort", PATIENT]).spawn().await?;
    holder.wait_for_output("failed calling webhook").await?;
    let second = laptop(&trial, &["abort", PATIENT]).spawn().await?;
    second.wait_for_output("standing by").await?;
    outage.lift();
    assert_eq!([holder.wait().await?.code, first.wait().await?.code, second.wait().await?.code], [4, 0, 0]);
    assert_eq!(trial.api.get(CONFIG_MAP, APP).await?["data"], json!({"count": "0"}));
    Ok(())
}

#[tokio::test]
async fn a_pod_that_stands_by_does_not_start_from_the_top_when_the_whole_journal_vanishes() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE]).await?;
    let holder = trial.run(&[PATIENT]).spawn().await?;
    holder.wait_for_output("gate: waiting").await?;
    holder.signal(Signal::KILL);
    let twin = trial.run(&[PATIENT]).spawn().await?;
    twin.wait_for_output("standing by").await?;
    let key = Journal::of(&trial).await?.key();
    trial.api.delete(SECRET, &key).await?;
    trial.api.delete(CONFIG_MAP, &key).await?;
    assert_eq!((twin.wait().await?.code, trial.count().await?), (4, 1));
    Ok(())
}

#[tokio::test]
async fn a_stalled_pod_that_wakes_to_a_refusal_leaves_its_successors_journal() -> Result<()> {
    let check = r#"{id: open, check: {findings: 'select($gate.data.open != "yes") | "shut"', grace: 2s}}"#;
    let trial = Trial::start(&[check, COUNT]).await?;
    let stalled = trial.run(&["--takeover-after=2s"]).spawn().await?;
    stalled.wait_for_output("[checks]").await?;
    stalled.signal(Signal::STOP);
    exits(0, trial.run(&["--skip-check=open", "--takeover-after=2s"])).await?;
    stalled.signal(Signal::CONT);
    stalled.wait().await?;
    assert_eq!(status(&trial).await?["state"], "finished");
    Ok(())
}

#[tokio::test]
async fn overriding_one_blocked_check_while_it_waits_does_not_lift_another() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let check = r#"{id: open, forEach: [a, b], check: {findings: '"\($item) is shut"', grace: 1h}}"#;
    fs::write(trial.file("steps.yaml"), format!("phase: preflight\npreflight: true\nsteps: [{check}]"))?;
    let pod = trial.run(&[]).spawn().await?;
    pod.wait_for_output("[checks]").await?;
    exits(0, laptop(&trial, &["skip", "open[a]", "--reason", "known"])).await?;
    pod.wait_for_output("waiting for [checks]: open[b]: b is shut").await?;
    pod.signal(Signal::TERM);
    assert_eq!(pod.wait().await?.code, 143);
    exits(0, trial.run(&["--skip-check=open[b]"])).await.map(drop)
}
