//! `status`, the orders and `report`, typed on a laptop whose default namespace is not the journal's.

mod harvester;
mod report;
mod steering;

use anyhow::Result;
use pawl_sandbox::kinds::CONFIG_MAP;
use pawl_sandbox::{Fault, Object, Request, Signal, eventually};
use serde_json::{Value, json};

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::*;

const RAISE: &str =
    "{id: raise, edit: {target: app, jq: '.data.count |= (tonumber + 1 | tostring)'}, onAbort: restore}";
const DOUBLE: &str =
    "{id: double, edit: {target: app, jq: '.data.count |= (tonumber * 2 | tostring)'}, onAbort: restore}";
const SCAFFOLD: &str = "{id: scaffold, onAbort: restore,
    apply: {objects: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: scaffold}}}}";

/// A run that has made these steps, given up at the gate, and let go.
async fn stopped_after(steps: &[&str]) -> Result<Trial> {
    let trial = Trial::start(&[steps, &[GATE]].concat()).await?;
    exits(1, trial.run(&["--max-wait=500ms"])).await?;
    Ok(trial)
}

#[tokio::test]
async fn status_shows_the_holder_the_steps_the_wait_and_what_is_held_and_follows_the_run() -> Result<()> {
    let trial = Trial::start(&[PAUSE, GATE, UNPAUSE]).await?;
    assert_eq!(exits(0, laptop(&trial, &["status"])).await?.stdout, "There is no run.\n");
    let pod = trial.run(&[]).spawn().await?;
    Journal::until(&trial, |journal| journal["diagnosis"]["step"] == "gate").await?;

    let reader = trial.add_reader().await?;
    let text = exits(0, laptop(&trial, &["status"]).user(reader)).await?.stdout;
    assert_says(&text, &["trial for app: unfinished", "kube-public/pawl-trial-", &format!("holder   {}", pod.name)]);
    assert_says(&text, &[r#"expected "yes", observed "no""#, "configmaps default/app: data.paused"]);
    let run = status(&trial).await?;
    let states: Vec<_> = run.items("/steps").iter().map(|step| [step.text("/step"), step.text("/state")]).collect();
    assert_eq!(states, [["pause", "done"], ["gate", "running"], ["unpause", "pending"]]);

    let watcher = laptop(&trial, &["status", "--watch", "--output=json"]).spawn().await?;
    watcher.wait_for_output("unfinished").await?;
    trial.open_gate().await?;
    let watched = watcher.wait().await?;
    assert_eq!((watched.code, pod.wait().await?.code), (0, 0), "{watched}");
    let last: Value = serde_json::from_str(watched.stdout.lines().last().unwrap_or_default())?;
    assert_eq!((last.text("/runs/0/state"), last.items("/runs/0/held").len()), ("finished", 0));
    assert!(trial.proxy.writes().iter().all(|write| write.client == pod.name));
    Ok(())
}

#[tokio::test]
async fn a_live_holder_takes_in_skips_of_a_wait_of_a_later_step_and_of_one_item() -> Result<()> {
    let each = r#"{id: each, forEach: [a, b], edit: {target: app, jq: '.data[$item] = "set"'}}"#;
    let trial = Trial::start(&[COUNT, GATE, DELETE, each]).await?;
    let pod = trial.run(&[]).spawn().await?;
    Journal::until(&trial, |journal| journal["diagnosis"]["step"] == "gate").await?;
    // An order whose reply is lost is not given twice.
    trial.proxy.inject(Fault::LoseReply.on(|request| request.client == "pod-2"));
    for step in ["delete", "each[a]", "gate"] {
        exits(0, laptop(&trial, &["skip", step, "--reason", "checked by hand"])).await?;
    }
    assert_eq!(pod.wait().await?.code, 0, "{}", pod.stderr());
    assert_eq!(trial.api.get(CONFIG_MAP, APP).await?["data"], json!({"count": "1", "b": "set"}));
    assert_eq!(trial.changes().len(), 2);
    assert_eq!(status(&trial).await?["steps"][1]["note"], "by an operator: checked by hand");
    assert_eq!(Journal::of(&trial).await?.content()["obeyed"], 3);
    Ok(())
}

#[tokio::test]
async fn an_order_that_makes_no_sense_is_refused_and_not_stored() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE, CREATE]).await?;
    assert_says(&exits(2, laptop(&trial, &["abort"])).await?.stderr, &["there is no unfinished run"]);
    exits(1, trial.run(&["--max-wait=500ms"])).await?;
    let before = Journal::of(&trial).await?.0;
    for (order, complaint) in [
        (&["retry", "count"][..], "has finished"),
        (&["retry", "create"], "has not begun"),
        (&["skip", "gaet", "--reason", "typo"], "gate"),
        (&["skip", "gate"], "--reason"),
        (&["skip", "gate", "--reason", " "], "a reason has"),
        (&["abort", "--run", "another"], "no unfinished run named another"),
    ] {
        assert_says(&exits(2, laptop(&trial, order)).await?.stderr, &[complaint]);
    }
    assert_says(&exits(0, laptop(&trial, &["status", "--run", "another"])).await?.stdout, &["no run named another"]);
    assert_says(&exits(2, trial.run(&["--new"])).await?.stderr, &["abort it first"]);
    assert_eq!(Journal::of(&trial).await?.0, before);
    Ok(())
}

#[tokio::test]
async fn abort_restores_newest_first_through_kills_and_only_a_new_run_follows_it() -> Result<()> {
    let trial = stopped_after(&[RAISE, SCAFFOLD, DELETE, DOUBLE, CREATE]).await?;
    let (made, writes) = (trial.changes().len(), trial.proxy.writes().len());
    let preview = exits(0, laptop(&trial, &["abort", "--dry-run"])).await?.stdout;
    assert_says(&preview, &["default/scaffold", "default/app", "cannot undo the deletion of configmaps default/old"]);
    assert_eq!(trial.proxy.writes().len(), writes);

    let kills = trial.proxy.inject(Fault::KillAfter.on(Request::is_cluster_write).always());
    let abort = || laptop(&trial, &["abort", "--takeover-after=500ms"]);
    for count in [1, 1, 0] {
        exits(137, abort()).await?;
        assert_eq!(trial.count().await?, count);
    }
    kills.lift();
    let said = exits(0, abort()).await?.stdout;
    assert_says(&said, &["removed configmaps default/scaffold (scaffold)"]);
    assert_says(
        &said,
        &["restored configmaps default/app (raise)", "cannot undo the creation of configmaps default/made"],
    );
    let app = "PATCH configmaps default/app";
    assert_eq!(trial.changes()[made..], [app, "DELETE configmaps default/scaffold", app]);

    trial.open_gate().await?;
    assert_says(&exits(4, trial.run(&["--hold"])).await?.stderr, &["aborted", "--new"]);
    assert_eq!((status(&trial).await?.text("/state"), trial.count().await?), ("aborted", 0));
    exits(0, trial.run(&["--new"])).await?;
    assert_eq!(trial.count().await?, 2);
    Ok(())
}

#[tokio::test]
async fn abort_leaves_alone_what_someone_else_has_changed_since() -> Result<()> {
    let trial = stopped_after(&[RAISE, PAUSE]).await?;
    trial.set_count(7).await?;
    let said = exits(0, laptop(&trial, &["abort"])).await?.stdout;
    assert_eq!(trial.api.get(CONFIG_MAP, APP).await?["data"], json!({"count": "7"}));
    assert!(
        said.contains("restored configmaps default/app (pause)")
            && !said.contains("restored configmaps default/app (raise)"),
        "{said}"
    );
    Ok(())
}

#[tokio::test]
async fn abort_takes_back_a_write_whose_reply_never_came() -> Result<()> {
    let trial = Trial::start(&[PAUSE, COUNT]).await?;
    trial.proxy.inject(Fault::KillAfter.on(Request::is_cluster_write));
    exits(137, trial.run(&[])).await?;
    exits(0, laptop(&trial, &["abort", "--takeover-after=500ms"])).await?;
    assert_eq!(trial.api.get(CONFIG_MAP, APP).await?["data"], json!({"count": "0"}));
    Ok(())
}

#[tokio::test]
async fn a_stalled_pod_s_write_does_not_land_after_an_abort() -> Result<()> {
    let trial = Trial::start(&[PAUSE, COUNT]).await?;
    let held = trial.proxy.inject(Fault::Hold.on(Request::is_cluster_write));
    let stalled = trial.run(&[]).spawn().await?;
    held.hit().await?;
    stalled.signal_all(Signal::STOP);
    exits(0, laptop(&trial, &["abort", "--takeover-after=500ms"])).await?;
    held.lift();
    let answer = || async {
        Ok(trial.proxy.writes().iter().find(|write| write.is_cluster_write()).and_then(|late| late.status))
    };
    eventually("the late request's answer", answer).await?;
    stalled.signal_all(Signal::CONT);
    assert_eq!(stalled.wait().await?.code, 4, "{}", stalled.stderr());
    assert_eq!(trial.api.get(CONFIG_MAP, APP).await?["data"], json!({"count": "0"}));
    Ok(())
}
