//! The orders that touch one thing only: `approve`, `unskip` and `--accept`.

use std::fs;

use anyhow::Result;
use pawl_sandbox::{Object, Signal};

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::*;

#[tokio::test]
async fn a_pause_before_a_phase_and_an_approve_step_each_hold_until_they_are_approved() -> Result<()> {
    let trial = Trial::start(&[COUNT, "{id: sign-off, approve: {message: Is the shop closed}}", CREATE]).await?;
    assert_says(&exits(2, trial.run(&["--pause-before=wrok"])).await?.stderr, &["work"]);
    let pod = trial.run(&["--pause-before=work"]).spawn().await?;
    for (changes, step) in ["work", "sign-off"].into_iter().enumerate() {
        let command = format!("pawl approve {step} ");
        pod.wait_for_output(&command).await?;
        Journal::until(&trial, |journal| journal["diagnosis"]["step"] == step).await?;
        assert_says(&exits(0, laptop(&trial, &["status"])).await?.stdout, &[&command, "--run pawl-trial-"]);
        assert_eq!(trial.changes().len(), changes);
        exits(0, laptop(&trial, &["approve", "--reason", "CHG-1"])).await?;
    }
    assert_eq!((pod.wait().await?.code, trial.changes().len()), (0, 2), "{}", pod.stderr());
    let found = report(&trial).await?;
    let commands: Vec<_> = found.items("/orders").iter().map(|order| order.text("/command")).collect();
    assert_eq!(commands, ["approve work", "approve sign-off"]);
    Ok(())
}

#[tokio::test]
async fn a_skip_says_what_it_leaves_out_and_can_be_taken_back_until_the_step_is_passed() -> Result<()> {
    let group = format!("{{id: tidy, steps: [{DELETE}, {CREATE}]}}");
    let trial = Trial::start(&[COUNT, GATE, &group, "{id: last, wait: {until: {never: 'false'}}}"]).await?;
    let stall = async |step| exits(1, trial.run(&["--max-wait=1s"])).await.map(|it| assert_says(&it.stderr, &[step]));
    stall("step gate").await?;
    let said = exits(0, laptop(&trial, &["skip", "tidy", "--reason", "by mistake"])).await?.stdout;
    assert_says(&said, &["leaves out", "tidy/delete", "tidy/create", "pawl unskip tidy "]);
    stall("step gate").await?;
    assert_says(&exits(0, laptop(&trial, &["status"])).await?.stdout, &["Skipped by order", "by mistake"]);

    exits(0, laptop(&trial, &["unskip", "tidy"])).await?;
    exits(0, laptop(&trial, &["skip", "gate", "--reason", "checked by hand"])).await?;
    stall("step last").await?;
    assert_eq!(trial.changes().len(), 3);
    exits(2, laptop(&trial, &["unskip", "gate"])).await?;
    exits(0, laptop(&trial, &["skip", "last", "--reason", "it never holds"])).await?;
    let summary = exits(0, trial.run(&[])).await?.stdout;
    assert_says(&summary, &["checked by hand", "it never holds"]);
    assert!(!summary.contains("by mistake"), "{summary}");
    Ok(())
}

#[tokio::test]
async fn a_check_that_refuses_offers_to_accept_each_object_and_still_judges_the_others() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let check = r#"{id: volumes, check: {findings: '"a", "b" | {message: "\(.) is degraded", object: .}'}}"#;
    fs::write(trial.file("steps.yaml"), format!("phase: preflight\npreflight: true\nsteps: [{check}]"))?;
    let refusal = exits(3, trial.run(&[])).await?.stderr;
    assert_says(&refusal, &["--accept 'volumes=a' --reason …", "--accept 'volumes=b' --reason …"]);
    assert_says(&exits(2, trial.run(&["--accept=volumes=a"])).await?.stderr, &["--reason"]);
    assert_says(&exits(2, trial.run(&["--accept=volmes=a", "--reason=x"])).await?.stderr, &["volumes"]);

    let mistyped = exits(3, trial.run(&["--accept=volumes=aa", "--reason=x"])).await?.stderr;
    assert_says(&mistyped, &["aa matches no object", "did you mean `a`?"]);

    let one = ["--accept=volumes=a", "--reason=scratch"];
    assert_says(&exits(3, trial.run(&one)).await?.stderr, &["--reason scratch --accept 'volumes=b'\n"]);
    let both = [one[0], one[1], "--accept=volumes=b"];
    exits(0, trial.run(&[&both[..], &["--dry-run"]].concat())).await?;
    exits(0, trial.run(&both)).await?;
    let order = report(&trial).await?["orders"][1].take();
    assert_eq!([order.text("/command"), order.text("/reason")], ["accept volumes b", "scratch"]);
    Ok(())
}

#[tokio::test]
async fn an_order_that_could_match_nothing_is_refused() -> Result<()> {
    let trial = Trial::start(&[&format!("{{id: each, forEach: [node-1, node-2], steps: [{COUNT}, {GATE}]}}")]).await?;
    exits(1, trial.run(&["--max-wait=200ms"])).await?;
    for (step, hint) in [("count", "`each/count`"), ("each[node2]/count", "did you mean `node-2`?")] {
        assert_says(&exits(2, laptop(&trial, &["skip", step, "--reason=x"])).await?.stderr, &[hint]);
    }
    exits(0, laptop(&trial, &["skip", "each[node-2]/count", "--reason=x"])).await?;
    trial.open_gate().await?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(trial.count().await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_journal_that_is_refused_or_aborted_is_named_so_that_no_order_goes_to_another() -> Result<()> {
    let program =
        |code| format!("{{id: program, exec: {{command: [/bin/sh, -c, 'exit {code}'], rerunIsSafe: false}}}}");
    let trial = Trial::start(&[&program(1)]).await?;
    exits(1, trial.run(&[])).await?;
    trial.rewrite(&[&program(2)])?;
    let refusal = exits(4, trial.run(&[])).await?.stderr;
    let hint = refusal.lines().find(|line| line.contains("pawl retry program")).unwrap_or_default();
    assert_says(hint, &["--run pawl-trial-", "--namespace kube-public"]);
    for abort in [&["abort", "--dry-run"][..], &["abort"]] {
        assert_says(&exits(0, laptop(&trial, abort)).await?.stderr, &["journal kube-public/pawl-trial-"]);
    }
    Ok(())
}

#[tokio::test]
async fn an_acceptance_that_matches_nothing_says_so_with_the_nearest_name() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE]).await?;
    let pod = trial.run(&[]).spawn().await?;
    Journal::until(&trial, |journal| journal["diagnosis"]["step"] == "gate").await?;
    let accept = async |name| exits(0, laptop(&trial, &["accept", "gate", name, "--reason=x"])).await;
    let complaint = ["default/gaet matches no object", "did you mean `default/gate`?"];
    assert_says(&accept("default/gaet").await?.stdout, &complaint);
    pod.wait_for_output(complaint[1]).await?;
    assert!(!accept("default/gate").await?.stdout.contains("matches no"));
    assert_eq!((pod.wait().await?.code, pod.stderr().matches("matches no").count()), (0, 1), "{}", pod.stderr());
    Ok(())
}

#[tokio::test]
async fn status_says_that_no_process_is_at_work_once_a_killed_one_has_been_silent() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE]).await?;
    let pod = trial.run(&[]).spawn().await?;
    Journal::until(&trial, |journal| journal["diagnosis"]["step"] == "gate").await?;
    let alive = status(&trial).await?;
    assert!(alive["holder"].is_string() && alive["lostHolder"].is_null(), "{alive}");
    pod.signal(Signal::KILL);
    pod.wait().await?;

    let journal = Journal::of(&trial).await?;
    let mut content = journal.content();
    content["renewed"] = "2020-01-01T00:00:00Z".into();
    journal.overwrite(&trial, &content.to_string()).await?;
    let dead = status(&trial).await?;
    assert!(dead["holder"].is_null() && dead["lostHolder"] == alive["holder"], "{dead}");
    let shown = exits(0, laptop(&trial, &["status"])).await?.stdout;
    assert_says(&shown, &["no process is at work", "stopped", "to resume"]);
    assert_says(&exits(1, laptop(&trial, &["status", "--wait", "--max-wait=1s"])).await?.stderr, &["nobody has"]);
    Ok(())
}
