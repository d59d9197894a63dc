//! Whatever is printed, and whoever reads it, the text stays text and the run goes on.

use std::fs;

use anyhow::Result;
use pawl_sandbox::Object;
use pawl_sandbox::kinds::CONFIG_MAP;
use serde_json::json;

use super::shell;
use crate::harness::exits;
use crate::harness::trial::*;

const UNRULY: &str = "bad\x1b[2J\x07\u{9b}\u{202e}\rDone.\nFORGED line";

#[track_caller]
fn assert_tame(text: &str) {
    assert_says(text, &[r"bad\u{1b}[2J"]);
    let is_raw = |character: char| (character.is_control() && character != '\n') || character == '\u{202e}';
    assert!(!text.contains(is_raw), "{text:?}");
    assert!(text.lines().all(|line| !line.trim_start().starts_with("FORGED")), "{text}");
}

#[tokio::test]
async fn text_from_the_cluster_or_a_user_can_neither_steer_the_terminal_nor_begin_a_line() -> Result<()> {
    let wait = "{id: wait, wait: {target: gate, until: {calm: .data.message}}}";
    let trial = Trial::start(&[COUNT, wait]).await?;
    trial.api.patch(CONFIG_MAP, "default/gate", json!({"data": {"message": UNRULY}})).await?;
    let log = trial.file("termination-log");
    fs::write(&log, "")?;

    assert_tame(&exits(1, trial.run(&["--max-wait=500ms"]).env("PAWL_TERMINATION_LOG", &log)).await?.stderr);
    assert_tame(&fs::read_to_string(&log)?);
    assert_tame(&exits(0, laptop(&trial, &["status"])).await?.stdout);
    assert_says(status(&trial).await?.text("/failure/cause"), &[UNRULY]);

    exits(0, laptop(&trial, &["skip", "wait", "--reason", UNRULY])).await?;
    assert_tame(&exits(0, trial.run(&["--dry-run"])).await?.stdout);
    let finished = exits(0, trial.run(&[])).await?;
    assert_tame(&finished.stderr);
    assert_tame(&finished.stdout);
    assert_tame(&exits(0, laptop(&trial, &["status"])).await?.stdout);
    Ok(())
}

#[tokio::test]
async fn a_run_goes_on_when_its_output_is_closed_or_full() -> Result<()> {
    let trial = Trial::start(&[COUNT]).await?;
    for (runs, redirection) in (1..).zip(["2>&1 | true", "&>/dev/full", ">&- 2>&-", "--output json | true"]) {
        exits(0, shell(&trial, &format!("pawl run $PIPELINE --new {redirection}")).await?).await?;
        assert_eq!(trial.count().await?, runs);
    }
    Ok(())
}

#[tokio::test]
async fn a_run_ends_although_nobody_reads_its_full_pipe() -> Result<()> {
    let trial = Trial::start(&[COUNT]).await?;
    // The shell holds the pipe open, and dd fills it.
    let script = "mkfifo pipe; exec 3<>pipe; dd if=/dev/zero of=pipe oflag=nonblock; pawl run $PIPELINE &>pipe";
    exits(0, shell(&trial, script).await?).await?;
    assert_eq!((trial.count().await?, &status(&trial).await?["state"]), (1, &json!("finished")));
    Ok(())
}
