//! The steps and sources that use a host, on a plain folder; and those that ask servers other than the API server.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::Result;
use base64::prelude::*;
use pawl_sandbox::kinds::{CONFIG_MAP, NODE, SECRET};
use pawl_sandbox::{Fault, Request, Signal, pawl_binary};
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
async fn a_copy_takes_nothing_from_a_part_of_unknown_origin_and_respects_its_disk_limit() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let (host, original) = (trial.add_host()?, trial.file("original"));
    fs::write(&original, "0123456789")?;
    fs::write(host.join("copy.partial"), "kept")?;
    trial.rewrite(&[
        &format!("{{id: copy, hostFile: {{path: /copy, copyOf: {original}}}}}"),
        &format!("{{id: large, hostFile: {{path: /large, copyOf: {original}, diskLimit: 0}}}}"),
    ])?;
    assert_says(&exits(1, trial.run(&[])).await?.stderr, &["step large", "no room for"]);
    assert_eq!(fs::read_to_string(host.join("copy"))?, "0123456789");
    assert_eq!(fs::read_dir(&host)?.count(), 1);
    Ok(())
}

#[tokio::test]
async fn a_plan_sees_its_own_edits_copies_and_removals_of_host_files() -> Result<()> {
    let trial = Trial::start(&[
        r#"{id: first, hostFile: {path: /etc/a, jq: '"new\n"'}}"#,
        r#"{id: second, hostFile: {path: /etc/a, jq: 'if . == "new\n" then . + "more\n" end'}}"#,
        "{id: copy, hostFile: {path: /etc/b, copyOf: original}}",
        "{id: remove, hostFile: {path: /etc/old, remove: true}}",
        r#"{id: sum, read: {all: {hostFiles: '/etc/*'}}, hostFile: {path: /sum, jq: '$all | tojson'}}"#,
        "{id: fetch, hostFile: {path: /etc/c, copyOf: 'http://127.0.0.1:1/c'}}",
        r#"{id: blind, read: {c: {hostFile: /etc/c}}, hostFile: {path: /etc/d, jq: '$c'}}"#,
        r#"{id: after-blind, hostFile: {path: /etc/d, jq: '. + "x"'}}"#,
    ])
    .await?;
    let host = trial.add_host()?;
    fs::create_dir(host.join("etc"))?;
    fs::write(host.join("etc/old"), "old")?;
    fs::write(trial.file("original"), "copied")?;
    let plan = exits(0, trial.pawl(["plan", &trial.file("")])).await?.stdout;
    let sum = r#"+{"/etc/a":"new\nmore\n","/etc/b":"copied"}"#;
    assert_says(&plan, &["second: change host /etc/a", sum, "blind: unknown", "after-blind: unknown"]);
    assert_eq!(fs::read_dir(host.join("etc"))?.count(), 1);
    Ok(())
}

#[tokio::test]
async fn a_file_made_from_a_secret_is_private_and_a_private_text_stays_on_the_host() -> Result<()> {
    let trial = Trial::start(&[
        "{id: token, hostFile: {path: /token, jq: '$inputs.token'}}",
        "{id: gains, hostFile: {path: /open, jq: '. + $inputs.token'}}",
        "{id: copy, sensitive: true, hostFile: {path: /copy, copyOf: steps.yaml, executable: true}}",
        "{id: copy-private, hostFile: {path: /twin, copyOf: host/private}}",
        r#"{id: private, hostFile: {path: /private, jq: 'sub("old"; "new")'}}"#,
        r#"{id: in-folder, hostFile: {path: /keys/a, jq: 'sub("old"; "new")'}}"#,
    ])
    .await?;
    let host = trial.add_host()?;
    fs::create_dir(host.join("keys"))?;
    for file in ["open", "private", "keys/a"] {
        fs::write(host.join(file), if file == "open" { "" } else { "old correct-horse" })?;
    }
    for (path, mode) in [("open", 0o644), ("private", 0o600), ("keys", 0o700)] {
        fs::set_permissions(host.join(path), fs::Permissions::from_mode(mode))?;
    }
    let plan = exits(0, trial.pawl(["plan", &trial.file("")]).env("TOKEN", "battery-staple")).await?;
    // So that the intent of the last edit is in the vault, where a finished run would have dropped it.
    let edited = host.join("keys/a");
    let is_edited = move || fs::read_to_string(&edited).is_ok_and(|text| text.starts_with("new"));
    trial.proxy.inject(Fault::KillBefore.on(move |request: &Request| request.is_checkpoint() && is_edited()));
    let run = exits(137, trial.run(&[PATIENT]).env("TOKEN", "battery-staple")).await?;

    let modes = ["token", "open", "copy", "twin"].map(|file| host.join(file).metadata().unwrap().permissions().mode());
    assert_eq!(modes.map(|mode| mode & 0o777), [0o600, 0o600, 0o700, 0o600]);
    let mut everywhere = format!("{plan}{run}{}", json!(trial.api.list(CONFIG_MAP).await?));
    for secret in trial.api.list(SECRET).await? {
        for value in secret["data"].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str()) {
            everywhere += &String::from_utf8_lossy(&BASE64_STANDARD.decode(value)?);
        }
    }
    assert!(!everywhere.contains("correct-horse"), "{everywhere}");
    Ok(())
}

#[tokio::test]
async fn a_relative_path_is_beside_the_pipeline_unless_the_operator_gave_it() -> Result<()> {
    let trial = Trial::start(&[
        "{id: read, read: {one: {file: data/a.yaml}, all: {manifests: data}, names: {files: data},
           given: {file: '${ $inputs.chart }'}},
          hostFile: {path: /read, jq: '[$one.origin, $all[].origin, $names[], $given.origin] | join(\" \")'}}",
        "{id: copy, forEach: [data/a.yaml], hostFile: {path: /copy, copyOf: '${ $item }'}}",
        "{id: program, exec: {command: [./work, data/a.yaml, '${ $inputs.chart }'], rerunIsSafe: true}}",
    ])
    .await?;
    let host = trial.add_host()?;
    let pipeline = fs::read_to_string(trial.file("pipeline.yaml"))?;
    fs::write(trial.file("pipeline.yaml"), pipeline.replace(&trial.file("host"), "host"))?;
    let working = tempfile::tempdir()?;
    for (folder, origin) in [(trial.folder.path(), "beside"), (working.path(), "working")] {
        fs::create_dir(folder.join("data"))?;
        fs::write(folder.join("data/a.yaml"), format!("origin: {origin}\n"))?;
        fs::write(folder.join("given.yaml"), format!("origin: {origin}\n"))?;
    }
    fs::write(trial.file("work"), "#!/bin/sh\ncat \"$@\" > host/program\n")?;
    fs::set_permissions(trial.file("work"), fs::Permissions::from_mode(0o755))?;

    let [working, pawl] = [working.path(), &pawl_binary()?].map(|path| path.display().to_string());
    let words = ["-C", &working, &pawl, "run", &trial.file(""), "--set", "chart=given.yaml"];
    exits(0, trial.pawl(words).program("/usr/bin/env")).await?;
    let [read, copy, program] = ["read", "copy", "program"].map(|file| fs::read_to_string(host.join(file)).unwrap());
    assert_eq!(read, "beside beside a.yaml working");
    assert_eq!(copy, "origin: beside\n");
    assert_eq!(program, "origin: beside\norigin: working\n");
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
