//! What a program gets from pawl, and that none outlives it or works beside another.

use std::fs;

use anyhow::{Context, Result};
use pawl_sandbox::{Fault, Pod, Request, Signal, eventually};

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::*;

/// A step that runs a script in the pipeline's folder.
fn script(trial: &Trial, text: &str, fields: &str) -> Result<String> {
    fs::write(trial.file("script"), text)?;
    Ok(format!("{{id: program, exec: {{command: [sh, script], directory: '{}', {fields}}}}}", trial.file("")))
}

/// Its child goes on until there is a file `go`. `timeout` puts that in a process group of its own.
const WORKER: &str =
    "timeout 600 sh -c 'echo $$ >> workers; echo working; while [ ! -e go ]; do sleep 0.05; done' & wait";

async fn working(options: &[&str], limit: &str) -> Result<(Trial, Pod)> {
    let trial = Trial::start(&[]).await?;
    let step = script(&trial, WORKER, "rerunIsSafe: false")?;
    trial.rewrite(&[&step.replace("exec:", &format!("limit: {limit}, exec:")), COUNT])?;
    let pod = trial.run(options).spawn().await?;
    pod.wait_for_output("program: working").await?;
    Ok((trial, pod))
}

/// Waits until the one worker that was started is in one of these states, as `/proc` spells them. `-` is gone.
async fn worker_becomes(trial: &Trial, states: &str) -> Result<()> {
    let id: u32 = fs::read_to_string(trial.file("workers"))?.trim().parse().context("not exactly one worker")?;
    eventually(&format!("the worker's state {states}"), || async {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
        Ok(states.contains(stat.rsplit_once(") ").map_or("-", |(_, rest)| &rest[..1])).then_some(()))
    })
    .await
}

#[tokio::test]
async fn a_program_gets_the_run_s_context_its_variables_and_its_folder() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let text = "echo \"$GREETING from $PWD\"; helm get values nothing 2>&1 | grep -o 'release: not found'";
    trial.rewrite(&[&script(&trial, text, "env: {GREETING: '${ \"$(hello)\" }'}, rerunIsSafe: true")?])?;
    // Its current context does not exist.
    let kubeconfig = trial.kubeconfig("operator", None).await?;
    let mut content: serde_json::Value = serde_json::from_str(&fs::read_to_string(&kubeconfig)?)?;
    let context = std::mem::replace(&mut content["current-context"], "another".into());
    fs::write(&kubeconfig, content.to_string())?;
    let run = trial.run(&["--context", context.as_str().context("no context")?]).env("KUBECONFIG", &kubeconfig);
    let greeting = format!("program: $(hello) from {}", trial.folder.path().display());
    assert_says(&exits(0, run).await?.stderr, &[&greeting, "program: release: not found"]);
    Ok(())
}

#[tokio::test]
async fn output_shows_while_it_runs_and_at_its_limit_its_children_end_too() -> Result<()> {
    let (trial, pod) = working(&[PATIENT], "1s").await?;
    assert_says(&pod.wait().await?.stderr, &["program sh did not end within 1s"]);
    worker_becomes(&trial, "-Z").await
}

#[tokio::test]
async fn its_children_end_when_pawl_alone_is_killed() -> Result<()> {
    let (trial, pod) = working(&[PATIENT], "1h").await?;
    pod.signal(Signal::KILL);
    worker_becomes(&trial, "-Z").await
}

#[tokio::test]
async fn without_an_api_server_it_is_paused_and_then_goes_on() -> Result<()> {
    let (trial, pod) = working(&["--takeover-after=2s"], "1h").await?;
    let outage = trial.proxy.inject(Fault::Reset.on(|_| true).always());
    worker_becomes(&trial, "T").await?;
    fs::write(trial.file("go"), "")?;
    outage.lift();
    assert_eq!((pod.wait().await?.code, trial.count().await?), (0, 1), "{}", pod.stderr());
    worker_becomes(&trial, "-Z").await
}

#[tokio::test]
async fn it_is_paused_while_pawl_is_frozen_and_killed_once_the_journal_has_been_taken() -> Result<()> {
    let (trial, frozen) = working(&["--takeover-after=2s"], "1h").await?;
    frozen.signal(Signal::STOP);
    assert_says(&exits(4, trial.run(&[])).await?.stderr, &["not safe to run again"]);
    worker_becomes(&trial, "T").await?;
    frozen.signal(Signal::CONT);
    worker_becomes(&trial, "-Z").await
}

#[tokio::test]
async fn evidence_settles_a_program_that_was_interrupted() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let step = script(&trial, "echo ran >> log", r#"rerunIsSafe: false, doneWhen: '$gate.data.open == "yes"'"#)?;
    trial.rewrite(&[&step])?;
    let is_its_end = |request: &Request| Journal::sent_by(request)["writes"]["program/exec"].is_object();
    trial.proxy.inject(Fault::KillBefore.on(is_its_end));
    exits(137, trial.run(&[PATIENT])).await?;
    Journal::forget_holder(&trial).await?;
    trial.open_gate().await?;
    assert_says(&exits(0, trial.run(&[PATIENT])).await?.stderr, &["not sent again"]);
    assert_eq!(fs::read_to_string(trial.file("log"))?, "ran\n");
    Ok(())
}
