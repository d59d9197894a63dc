//! The steps and sources that use a host, on a plain folder; and those that ask servers other than the API server.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, NODE};
use pawl_sandbox::{Fault, Request, Signal};
use serde_json::{Value, json};

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::*;

#[tokio::test]
async fn a_resume_repeats_a_transient_step_and_no_other() -> Result<()> {
    let once = r#"{id: once, hostFile: {path: /etc/once, jq: '. + "line\n"'}}"#;
    let each = r#"{id: each, transient: true, steps: [{id: add, hostFile: {path: /run/each, jq: '. + "x"'}}]}"#;
    let trial = Trial::start(&[once, each, GATE]).await?;
    let host = trial.add_host()?;

    let plan = exits(0, trial.pawl(["plan", &trial.file("")])).await?;
    assert_says(&plan.stdout, &["create host /etc/once", "+line"]);
    assert_eq!(fs::read_dir(&host)?.count(), 0);

    let first = trial.run(&[]).spawn().await?;
    first.wait_for_output("[open]").await?;
    first.signal(Signal::TERM);
    first.wait().await?;
    trial.open_gate().await?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(fs::read_to_string(host.join("etc/once"))?, "line\n");
    assert_eq!(fs::read_to_string(host.join("run/each"))?, "xx");
    Ok(())
}

/// A run that was killed when it had changed `/etc/log`, and had not yet recorded that.
async fn with_an_edit_in_doubt() -> Result<(Trial, PathBuf)> {
    let trial = Trial::start(&[PAUSE, r#"{id: add, hostFile: {path: /etc/log, jq: '. + "x"'}}"#]).await?;
    let file = trial.add_host()?.join("etc/log");
    let written = file.clone();
    trial.proxy.inject(Fault::KillBefore.on(move |request: &Request| request.is_checkpoint() && written.exists()));
    exits(137, trial.run(&[PATIENT])).await?;
    Journal::forget_holder(&trial).await?;
    Ok((trial, file))
}

#[tokio::test]
async fn an_edit_in_doubt_is_not_made_again_and_a_third_text_is_left_to_an_operator() -> Result<()> {
    let (trial, file) = with_an_edit_in_doubt().await?;
    fs::write(&file, "another")?;
    exits(4, trial.run(&[PATIENT])).await?;
    fs::write(&file, "x")?;
    assert_says(&exits(0, trial.run(&[PATIENT])).await?.stderr, &["not sent again"]);
    assert_eq!(fs::read_to_string(&file)?, "x");
    Ok(())
}

#[tokio::test]
async fn an_abort_names_a_change_to_the_host_that_is_in_doubt_and_restores_the_rest() -> Result<()> {
    let (trial, _) = with_an_edit_in_doubt().await?;
    let said = exits(0, laptop(&trial, &["abort"])).await?.stdout;
    assert_says(&said, &["cannot undo a write to host /etc/log", "restored configmaps default/app"]);
    Ok(())
}

#[tokio::test]
async fn a_copy_goes_on_from_what_was_left_and_respects_its_disk_limit() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let (host, original) = (trial.add_host()?, trial.file("original"));
    fs::write(&original, "0123456789")?;
    fs::write(host.join("copy.partial"), "kept")?;
    trial.rewrite(&[
        &format!("{{id: copy, hostFile: {{path: /copy, copyOf: {original}}}}}"),
        &format!("{{id: large, hostFile: {{path: /large, copyOf: {original}, diskLimit: 0}}}}"),
    ])?;
    assert_says(&exits(1, trial.run(&[])).await?.stderr, &["step large", "no room for"]);
    assert_eq!(fs::read_to_string(host.join("copy"))?, "kept456789");
    assert_eq!(fs::read_dir(&host)?.count(), 1);
    Ok(())
}

#[tokio::test]
async fn a_served_certificate_is_read_and_a_kubelet_that_does_not_answer_fails_nothing() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let address = trial.api.endpoint().url.trim_start_matches("https://").trim_end_matches('/').to_owned();
    trial.api.create(NODE, "without-an-address", json!({})).await?;
    trial.rewrite(&[&format!(
        "{{id: note, read: {{served: {{certificates: ['{address}']}}, answers: {{kubelets: configz}}}},
          edit: {{target: app, jq: '.data.found = ({{$served, $answers}} | tojson)'}}}}"
    )])?;
    exits(0, trial.run(&[])).await?;
    let found: Value = serde_json::from_str(trial.api.get(CONFIG_MAP, APP).await?["data"]["found"].as_str().unwrap())?;
    assert!(found["served"][&address][0].as_str().is_some_and(|time| *time > *pawl_sandbox::seconds_ago(0)), "{found}");
    assert_eq!(found["answers"], json!({"without-an-address": null}));
    Ok(())
}
