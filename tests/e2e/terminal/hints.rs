//! The commands that a failure prints can be pasted into another shell.

use std::fs;

use anyhow::{Context, Result};
use pawl_sandbox::Object;
use pawl_sandbox::kinds::CONFIG_MAP;

use super::shell;
use crate::harness::exits;
use crate::harness::trial::*;

#[tokio::test]
async fn a_pasted_hint_acts_on_the_same_run_with_the_same_inputs_and_shows_no_secret() -> Result<()> {
    let gate = r#"{id: gate, forEach: ["it's mine"], wait: {target: gate, until: {open: '.data.open == "yes"'}}}"#;
    let note = "{id: note, edit: {target: app, jq: '.data.chart = $inputs.chart'}}";
    let trial = Trial::start(&[COUNT, gate, note]).await?;
    let (kubeconfig, inputs) = (trial.kubeconfig("operator", None).await?, trial.file("my inputs.yaml"));
    fs::write(&inputs, "chart: $HOME 1.10\ntoken: hunter1")?;
    let run = trial.run(&["--new", "-f", &inputs, "--set", "token=hunter2", "--max-wait=500ms"]);
    let log = exits(1, run.env("KUBECONFIG", &kubeconfig)).await?.stderr;
    assert_says(&log, &["using context sandbox, server http"]);
    assert!(!log.contains("hunter"), "{log}");

    let paste = async |start: &str| {
        let hint = log.lines().map(str::trim).find(|line| line.starts_with(start)).context("no such hint")?;
        anyhow::Ok(shell(&trial, hint).await?.env("KUBECONFIG", "/nonexistent"))
    };
    assert_says(&log, &["--run pawl-trial-", "--namespace kube-public"]);
    exits(0, paste("pawl skip").await?).await?;
    assert_says(&paste("pawl run").await?.run().await?.stderr, &["TOKEN: parameter"]);
    exits(0, paste("pawl run").await?.env("TOKEN", "hunter2")).await?;
    let app = trial.api.get(CONFIG_MAP, APP).await?;
    assert_eq!((app.text("/data/count"), app.text("/data/chart")), ("1", "$HOME 1.10"));
    Ok(())
}

#[tokio::test]
async fn as_a_plugin_of_kubectl_it_prints_commands_that_say_so() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE]).await?;
    let said = exits(1, trial.run(&["--max-wait=200ms"]).invoked_as("kubectl-pawl")).await?.stderr;
    assert_says(&said, &["kubectl pawl run ", "kubectl pawl skip gate"]);
    let help = exits(0, trial.pawl(["job", "--help"]).invoked_as("kubectl-pawl")).await?.stdout;
    assert_says(&help, &["Usage: kubectl pawl job", "  kubectl pawl job rancher"]);
    assert!(help.contains("`kubectl") && !help.contains("`pawl "), "{help}");
    let said = exits(2, trial.pawl(["report", "--run", "none"]).invoked_as("kubectl-pawl")).await?.stderr;
    assert_says(&said, &["`kubectl pawl status`"]);
    Ok(())
}
