//! `pawl report` and `pawl prune`.

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, SECRET};
use pawl_sandbox::{Fault, Object, Request, Signal};
use serde_json::json;

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::*;

const KILLS: usize = 40;
const MARKUP: &str = "<script>alert(1)</script> [a](b) \u{1b}[2J";

/// The names of the ConfigMaps and Secrets that pawl keeps.
async fn records(trial: &Trial) -> Result<Vec<String>> {
    let all = [trial.api.list(CONFIG_MAP).await?, trial.api.list(SECRET).await?].concat();
    Ok(all.iter().map(|object| object.name().to_owned()).filter(|name| name.starts_with("pawl-")).collect())
}

#[tokio::test]
async fn the_report_of_a_run_that_was_killed_40_times_is_complete_in_order_and_without_secrets() -> Result<()> {
    let rounds = r#"{id: round, forEach: '${ [range(20)] }', as: number, steps: [
        {id: count, edit: {target: app, jq: '.data.count |= (tonumber + 1 | tostring) | .data.note = $gate.data.note'}},
        {id: rotate, edit: {target: credentials, jq: '.data.password = ("\($inputs.token)-\($number)" | @base64)'}}]}"#;
    let careless =
        r#"{id: careless, check: {severity: warn, findings: '"it is \($credentials.data.password | @base64d)"'}}"#;
    let trial = Trial::start(&[rounds, careless]).await?;
    trial.api.create(SECRET, "default/credentials", json!({"stringData": {"password": "canary-at-first"}})).await?;
    trial.api.patch(CONFIG_MAP, "default/gate", json!({"data": {"note": MARKUP}})).await?;
    trial.proxy.inject(Fault::KillAfter.on(Request::is_cluster_write).always());
    let run = || trial.run(&[PATIENT]).env("TOKEN", "canary-in-an-input");
    for _ in 0..KILLS {
        exits(137, run()).await?;
        Journal::forget_holder(&trial).await?;
    }
    exits(0, run()).await?;

    let found = report(&trial).await?;
    assert_eq!((found.text("/state"), &found["lostEntries"]), ("finished", &json!(0)));
    let attempts = found.items("/attempts");
    assert_eq!(attempts.len(), KILLS + 1);
    for (index, attempt) in attempts.iter().enumerate() {
        assert!(attempt.text("/holder").starts_with(&format!("pod-{} ", index + 1)), "{attempt}");
        assert_eq!(attempt["ending"], if index < KILLS { "vanished" } else { "finished" });
    }
    let changes = found.items("/changes");
    let steps = (0..20).flat_map(|round| ["count", "rotate"].map(|step| format!("round[{round}]/{step}")));
    assert_eq!(changes.iter().map(|change| change.text("/step")).collect::<Vec<_>>(), steps.collect::<Vec<_>>());
    assert_eq!(changes.len(), trial.changes().len());
    assert!(changes.iter().all(|change| change["found"] == true));
    assert!(changes.is_sorted_by_key(|change| change["number"].as_u64()));
    for (round, pair) in changes.chunks(2).enumerate() {
        assert_says(pair[0].text("/diff"), &[&format!("+  count: \"{}\"", round + 1)]);
        assert_says(pair[1].text("/diff"), &["+  password: <masked"]);
    }

    for form in ["text", "markdown", "json", "html"] {
        let shown = exits(0, laptop(&trial, &["report", "--output", form])).await?.stdout;
        assert_says(&shown, &["/rotate", "alert(1)", "it is "]);
        // The second is `canary` in base64.
        assert!(["canary", "Y2FuYXJ5", "\u{1b}"].iter().all(|it| !shown.contains(it)), "{shown}");
        assert!(form != "html" || !shown.contains("<script"), "{shown}");
    }

    let page = records(&trial).await?.into_iter().find(|name| name.ends_with("-history-0")).expect("a first page");
    trial.api.delete(CONFIG_MAP, &format!("kube-public/{page}")).await?;
    assert_says(&exits(0, laptop(&trial, &["report"])).await?.stdout, &["INCOMPLETE"]);
    exits(0, laptop(&trial, &["prune"])).await?;
    assert_eq!(records(&trial).await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_run_under_way_has_a_report_with_its_stall_and_is_pruned_only_once_it_has_ended() -> Result<()> {
    let trial = Trial::start(&[PAUSE, GATE]).await?;
    assert_says(&exits(2, laptop(&trial, &["report"])).await?.stderr, &["there is no such run"]);
    let pod = trial.run(&[]).spawn().await?;
    Journal::until(&trial, |journal| journal["history"].to_string().contains("stalled")).await?;
    let reader = trial.add_reader().await?;
    let text = exits(0, laptop(&trial, &["report"]).user(reader)).await?.stdout;
    assert_says(&text, &["trial for app: unfinished", "gate: waited", "[open]", "still has the journal"]);
    pod.signal(Signal::TERM);
    pod.wait().await?;

    let kept = records(&trial).await?;
    assert_says(&exits(0, laptop(&trial, &["prune"])).await?.stdout, &["Keeping", "nothing to remove"]);
    exits(0, laptop(&trial, &["abort", "--reason", "the window has closed"])).await?;
    let found = report(&trial).await?;
    assert_eq!([found.text("/orders/0/command"), found.text("/orders/0/reason")], ["abort", "the window has closed"]);
    let restored = "restored configmaps default/app";
    assert_says(found.text("/remarks/0"), &[restored]);
    assert_says(&exits(0, laptop(&trial, &["status"])).await?.stdout, &[restored]);

    assert_says(&exits(0, laptop(&trial, &["prune", "--dry-run"])).await?.stdout, &["Would remove"]);
    assert_says(&exits(0, laptop(&trial, &["prune", "--older-than=1h"])).await?.stdout, &["Keeping"]);
    assert!(records(&trial).await?.contains(&kept[0]));
    assert_says(&exits(0, laptop(&trial, &["prune"])).await?.stdout, &["Removed kube-public/pawl-trial-"]);
    assert_eq!(records(&trial).await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_run_that_was_replaced_keeps_its_report_until_a_prune() -> Result<()> {
    let rounds = COUNT.replace("id: count,", "id: count, forEach: '${ [range(40)] }',");
    let refusing = "{id: calm, check: {findings: '$gate.data.note | values'}}";
    let trial = Trial::start(&[refusing, &rounds, GATE]).await?;
    exits(1, trial.run(&[PATIENT, "--max-wait=2s"])).await?;
    exits(0, laptop(&trial, &["abort", "--reason", "the window has closed"])).await?;
    assert!(records(&trial).await?.iter().any(|name| name.ends_with("-history-0")));
    trial.open_gate().await?;
    trial.proxy.inject(Fault::KillAfter.on(|request| request.is_write() && request.key.ends_with("-history-end")));
    exits(137, trial.run(&[PATIENT, "--new"])).await?;
    assert_says(&exits(2, laptop(&trial, &["report", "--earlier=1"])).await?.stderr, &["replaced is 0"]);
    trial.api.patch(CONFIG_MAP, "default/gate", json!({"data": {"note": "not now"}})).await?;
    exits(3, trial.run(&[PATIENT, "--new"])).await?;
    assert_says(&exits(0, laptop(&trial, &["report", "--earlier=1"])).await?.stdout, &["the window has closed"]);
    trial.api.patch(CONFIG_MAP, "default/gate", json!({"data": {"note": null}})).await?;
    for _ in 0..2 {
        exits(0, trial.run(&[PATIENT, "--new"])).await?;
    }

    let earlier = async |number: &str| -> Result<serde_json::Value> {
        let shown = exits(0, laptop(&trial, &["report", "--output=json", "--earlier", number])).await?;
        Ok(serde_json::from_str(&shown.stdout)?)
    };
    assert_eq!(earlier("1").await?.text("/state"), "finished");
    let first = earlier("2").await?;
    assert_eq!([first.text("/state"), first.text("/orders/0/reason")], ["aborted", "the window has closed"]);
    assert_eq!((first.items("/changes").len(), &first["lostEntries"]), (40, &json!(0)));
    exits(0, laptop(&trial, &["prune"])).await?;
    assert_eq!(records(&trial).await?, [""; 0]);
    Ok(())
}
