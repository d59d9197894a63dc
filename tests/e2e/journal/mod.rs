//! A journal that does not fit, and a world that no longer fits its journal.

mod fixture;
mod size;

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, SECRET};
use pawl_sandbox::{Fault, Kind, Request, eventually};
use serde_json::{Value, json};

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::*;

/// A run that was killed just after its first write had been stored.
async fn killed(steps: &[&str]) -> Result<Trial> {
    let trial = Trial::start(steps).await?;
    trial.proxy.inject(Fault::KillAfter.on(Request::is_cluster_write));
    exits(137, trial.run(&[])).await?;
    Ok(trial)
}

/// Runs with and without `--hold`, and expects a refusal that stores nothing but an Event.
async fn assert_refused(trial: &Trial, reason: &str) -> Result<()> {
    for options in [&[][..], &["--hold"]] {
        let earlier = trial.proxy.writes().len();
        assert_says(&exits(4, trial.run(options)).await?.stderr, &[reason, "next: "]);
        let stored = trial.proxy.writes().split_off(earlier).into_iter().filter(|write| write.resource != "events");
        assert_eq!(stored.map(|write| write.to_string()).collect::<Vec<_>>(), [""; 0], "{reason}");
    }
    Ok(())
}

#[tokio::test]
async fn a_journal_that_cannot_be_used_is_refused_with_the_reason_and_left_as_it_is() -> Result<()> {
    let trial = killed(&[COUNT, CREATE]).await?;
    Journal::forget_holder(&trial).await?;
    let journal = Journal::of(&trial).await?;
    let with = |pointer: &str, value: Value| {
        let mut content = journal.content();
        *content.pointer_mut(pointer).expect("a field of the journal") = value;
        content.to_string()
    };
    for (text, reason) in [
        (with("/format", json!(3)), "it has format 3, and this pawl reads up to 2"),
        (with("/identity/subject", json!("another")), "it belongs to another run"),
        (with("/steps", json!("oops")), "it is damaged"),
        (with("/format", json!("one")), "it has no format number"),
        (journal.content().to_string()[..100].to_owned(), "it is not JSON"),
        (String::new(), "it is not JSON"),
    ] {
        journal.overwrite(&trial, &text).await?;
        assert_refused(&trial, reason).await?;
        assert_says(&exits(0, laptop(&trial, &["status"])).await?.stdout, &[reason]);
        assert_says(&exits(4, laptop(&trial, &["abort"])).await?.stderr, &[reason]);
    }
    journal.overwrite(&trial, &journal.content().to_string()).await?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(trial.count().await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_damaged_intent_is_refused_and_the_journal_left_as_it_is() -> Result<()> {
    let trial = killed(&[COUNT]).await?;
    let journal = Journal::of(&trial).await?;
    let mut content = journal.content();
    content["intents"]["count/edit"]["intent"] = json!({"plain": "oops"});
    journal.overwrite(&trial, &content.to_string()).await?;
    assert_refused(&trial, "record of count/edit is damaged").await
}

#[tokio::test]
async fn the_step_in_flight_may_not_change_but_pending_ones_may() -> Result<()> {
    let trial = killed(&[COUNT, DELETE]).await?;
    for steps in [&[&COUNT.replace("+ 1", "+ 5"), DELETE][..], &[DELETE]] {
        trial.rewrite(steps)?;
        assert_refused(&trial, "step count: the journal").await?;
    }
    trial.rewrite(&[&COUNT.replace("edit:", "about: reworded, limit: 1m, edit:"), CREATE])?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(trial.changes(), ["PATCH configmaps default/app", "POST configmaps default/made"]);
    Ok(())
}

#[tokio::test]
async fn accepting_a_changed_step_does_not_repeat_its_write() -> Result<()> {
    let trial = killed(&[COUNT]).await?;
    trial.rewrite(&[&COUNT.replace("+ 1", "+ 5")])?;
    assert_says(&exits(4, trial.run(&[])).await?.stderr, &["pawl retry count"]);
    exits(0, laptop(&trial, &["retry", "count"])).await?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(trial.count().await?, 1);
    Ok(())
}

const RECORDS: [Kind; 2] = [CONFIG_MAP, SECRET];

#[tokio::test]
async fn a_journal_or_secret_that_vanishes_stops_the_run_and_every_later_start() -> Result<()> {
    for kind in RECORDS {
        let trial = Trial::start(&[COUNT, GATE, CREATE]).await?;
        let pod = trial.run(&["--hold"]).spawn().await?;
        pod.wait_for_output("gate: waiting").await?;
        let key = Journal::of(&trial).await?.key();
        trial.api.delete(kind, &key).await?;
        let (outcome, reason) = (pod.wait().await?, format!("{} {key} has vanished", kind.plural));
        assert_eq!(outcome.code, 4, "{outcome}");
        assert_says(&outcome.stderr, &[&reason]);

        trial.open_gate().await?;
        assert_refused(&trial, &reason).await?;
        assert_eq!(trial.changes().len(), 1);
    }
    Ok(())
}

#[tokio::test]
async fn a_journal_or_secret_that_vanished_between_pods_is_not_replaced_in_silence() -> Result<()> {
    for kind in RECORDS {
        let trial = killed(&[COUNT]).await?;
        let key = Journal::of(&trial).await?.key();
        trial.api.delete(kind, &key).await?;
        assert_refused(&trial, "has vanished").await?;
        assert_eq!(trial.count().await?, 1);

        // What the message says to do.
        trial.api.delete(CONFIG_MAP, &key).await?;
        exits(0, trial.run(&["--new"])).await?;
        assert_eq!(trial.count().await?, 2);
    }
    Ok(())
}

#[tokio::test]
async fn a_journal_that_is_edited_under_its_holder_stops_it_and_keeps_the_edit() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE]).await?;
    let pod = trial.run(&["--hold"]).spawn().await?;
    pod.wait_for_output("gate: waiting").await?;
    let edited = Journal::of(&trial).await?.overwrite(&trial, "nonsense").await?;
    assert_eq!(pod.wait().await?.code, 4, "{}", pod.stderr());
    assert_eq!(Journal::of(&trial).await?.0["metadata"], edited.0["metadata"]);
    Ok(())
}

#[tokio::test]
async fn a_write_that_is_journalled_is_not_sent_once_the_guard_has_broken() -> Result<()> {
    let trial = Trial::start(&[PAUSE, COUNT]).await?;
    let journals_count = |request: &Request| Journal::sent_by(request)["intents"]["count/edit"].is_object();
    let slow = trial.proxy.inject(Fault::HoldReply.on(journals_count));
    let pod = trial.run(&["--hold"]).spawn().await?;
    slow.hit().await?;
    trial.api.patch(CONFIG_MAP, "default/gate", json!({"data": {"cancelled": "yes"}})).await?;
    // pawl posts this Event once it has stopped. Only then does the checkpoint's reply arrive, which permits the write.
    let has_stopped =
        || async { Ok(trial.proxy.writes().iter().any(|write| write.resource == "events").then_some(())) };
    eventually("the Event that says that the run has stopped", has_stopped).await?;
    slow.lift();
    let outcome = pod.wait().await?;
    assert_eq!(outcome.code, 4, "{outcome}");
    assert_says(&outcome.stderr, &["the trial was cancelled"]);
    assert!(Journal::of(&trial).await?.content()["intents"]["count/edit"].is_object());
    exits(4, trial.run(&["--hold"])).await?;
    assert_eq!((trial.changes().len(), trial.count().await?), (1, 0));
    Ok(())
}

#[tokio::test]
async fn the_guard_is_read_afresh_before_a_write_in_case_its_watch_is_silent() -> Result<()> {
    // A read of the guard is trusted for a second.
    let trial = Trial::start(&[PAUSE, "{id: linger, wait: {until: {ever: 'true'}, stableFor: 1100ms}}", COUNT]).await?;
    trial.proxy.inject(Fault::Hold.on(|request| request.is_watch && request.uri.contains("gate")).always());
    let slow = trial.proxy.inject(Fault::HoldReply.on(Request::is_cluster_write));
    let pod = trial.run(&[]).spawn().await?;
    slow.hit().await?;
    trial.api.patch(CONFIG_MAP, "default/gate", json!({"data": {"cancelled": "yes"}})).await?;
    slow.lift();
    assert_eq!((pod.wait().await?.code, trial.count().await?), (4, 0), "{}", pod.stderr());
    Ok(())
}
