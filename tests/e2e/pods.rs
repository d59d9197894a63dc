//! Two pods at once, stalled pods, and signals.

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, SECRET};
use pawl_sandbox::{Fault, Method, Request, Signal, Tool, eventually};
use serde_json::{Value, json};

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::*;

fn is_helm_s_deployment(request: &Request) -> bool {
    request.by_helm && request.is_write() && request.resource == "deployments.apps"
}

#[tokio::test]
async fn of_two_pods_that_start_together_one_works_and_the_other_stands_by() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE, CREATE]).await?;
    // Both have found no journal before either may create it.
    let race = trial.proxy.inject(Fault::Hold.on(Request::is_checkpoint).times(2));
    let pods = [trial.run(&[PATIENT]).spawn().await?, trial.run(&[PATIENT]).spawn().await?];
    eventually("both pods' first checkpoints", || async { Ok((race.hits().len() == 2).then_some(())) }).await?;
    race.lift();
    let standing_by = || async { Ok(pods.iter().find(|pod| pod.stderr().contains("standing by"))) };
    let idle = eventually("a pod to stand by", standing_by).await?;
    trial.open_gate().await?;
    for pod in &pods {
        let outcome = pod.wait().await?;
        assert_eq!(outcome.code, 0, "{outcome}");
    }
    assert_says(&idle.stdout(), &["Already done"]);
    assert_eq!(trial.changes(), ["PATCH configmaps default/app", "POST configmaps default/made"]);
    assert!(trial.proxy.writes().iter().all(|write| write.client != idle.name || !write.changed));
    Ok(())
}

#[tokio::test]
async fn a_pod_that_stands_by_takes_over_when_the_holder_dies() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE, CREATE]).await?;
    let first = trial.run(&[]).spawn().await?;
    first.wait_for_output("gate: waiting").await?;
    let second = trial.run(&["--takeover-after=2s"]).spawn().await?;
    second.wait_for_output("standing by: the journal is held by pod-1").await?;
    first.signal_all(Signal::KILL);
    first.wait().await?;
    trial.open_gate().await?;
    assert_eq!(second.wait().await?.code, 0, "{}", second.stderr());
    assert_eq!(trial.changes(), ["PATCH configmaps default/app", "POST configmaps default/made"]);
    Ok(())
}

#[tokio::test]
async fn a_holder_s_silence_does_not_count_while_nobody_can_write_the_journal() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE]).await?;
    let holder = trial.run(&["--takeover-after=1s"]).spawn().await?;
    holder.wait_for_output("gate: waiting").await?;
    let writes_journal = |request: &Request| request.is_bookkeeping() && request.method == Method::PUT;
    let outage = trial.proxy.inject(Fault::webhook_down("configmaps.example.com", "guard").on(writes_journal).always());
    let second = trial.run(&["--takeover-after=1s"]).spawn().await?;
    let its_attempts = || outage.hits().into_iter().filter(|request| request.client == second.name);
    // There is one for each half of the takeover time.
    eventually("four attempts", || async { Ok((its_attempts().count() >= 4).then_some(())) }).await?;
    assert!(its_attempts().all(|request| request.is_dry_run));
    holder.signal_all(Signal::KILL);
    outage.lift();
    trial.open_gate().await?;
    assert_eq!((second.wait().await?.code, trial.count().await?), (0, 1), "{}", second.stderr());
    Ok(())
}

/// Each renewal of the holder's comes long after the other pod's own takeover time has run out.
#[tokio::test]
async fn an_impatient_pod_does_not_take_the_journal_from_a_patient_one() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE]).await?;
    let patient = trial.run(&[PATIENT]).spawn().await?;
    patient.wait_for_output("gate: waiting").await?;
    let impatient = trial.run(&["--takeover-after=100ms"]).spawn().await?;
    impatient.wait_for_output("standing by").await?;
    let sequence = Journal::of(&trial).await?.content()["sequence"].as_u64().map(|now| now + 2);
    Journal::until(&trial, |journal| journal["sequence"].as_u64() >= sequence).await?;
    assert!(trial.proxy.writes().iter().all(|write| write.client != impatient.name));
    Ok(())
}

#[tokio::test]
async fn a_stalled_pod_that_wakes_after_its_successor_has_finished_changes_nothing() -> Result<()> {
    type Moment = (&'static str, fn(&Request) -> bool);
    let moments: [Moment; 7] = [
        ("creating the journal", Request::is_checkpoint),
        ("creating the journal's Secret", |request| request.is_write() && request.resource == "secrets"),
        ("journalling an intent", |request| Journal::sent_by(request)["intents"]["count/edit"].is_object()),
        ("reading", |request| request.key == APP),
        ("pausing", |request| request.writes(CONFIG_MAP, APP)),
        ("deleting", |request| request.is_cluster_write() && request.method == Method::DELETE),
        ("creating", |request| request.is_cluster_write() && request.method == Method::POST),
    ];
    for (moment, filter) in moments {
        let trial = Trial::start(&[PAUSE, COUNT, DELETE, CREATE, UNPAUSE]).await?;
        let held = trial.proxy.inject(Fault::Hold.on(filter));
        let stalled = trial.run(&[]).spawn().await?;
        let late = held.hit().await?;
        stalled.signal_all(Signal::STOP);
        exits(0, trial.run(&[])).await?;
        // A controller makes the deleted object anew.
        trial.api.create(CONFIG_MAP, "default/old", json!({})).await?;
        let (changes, journal) = (trial.changes(), Journal::of(&trial).await?);
        assert_eq!(changes.len(), 5, "{moment}: {changes:?}");

        held.lift();
        let answer =
            || async { Ok(trial.proxy.requests().iter().find(|r| r.received == late.received).and_then(|r| r.status)) };
        eventually("the late request's answer", answer).await?;
        stalled.signal_all(Signal::CONT);
        let outcome = stalled.wait().await?;
        assert_eq!(outcome.code, 0, "{moment}: {outcome}");
        assert_eq!(trial.changes(), changes, "{moment}");
        assert_eq!(trial.api.get(CONFIG_MAP, APP).await?["data"], json!({"count": "1"}), "{moment}");
        assert_eq!(Journal::of(&trial).await?.0, journal.0, "{moment}");
        assert!(trial.api.find(SECRET, &journal.key()).await?.is_some(), "{moment}");
    }
    Ok(())
}

#[tokio::test]
async fn a_signal_releases_the_journal_and_leaves_another_s_alone() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE]).await?;
    for (signal, code) in [(Signal::TERM, 143), (Signal::INT, 130)] {
        // It could not get this far if the one before it had kept the journal.
        let holder = trial.run(&[PATIENT]).spawn().await?;
        holder.wait_for_output("gate: waiting").await?;
        let idle = trial.run(&[PATIENT]).spawn().await?;
        idle.wait_for_output("standing by").await?;
        idle.signal(signal);
        assert_eq!(idle.wait().await?.code, code);
        assert!(trial.proxy.writes().iter().all(|write| write.client != idle.name));

        holder.signal(signal);
        let outcome = holder.wait().await?;
        assert_eq!(outcome.code, code, "{outcome}");
        assert_says(&outcome.stderr, &["step gate: interrupted", "next: "]);
        Journal::until(&trial, |journal| journal["holder"].is_null()).await?;
    }
    trial.open_gate().await?;
    exits(0, trial.run(&[PATIENT])).await?;
    assert_eq!(trial.count().await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_signal_ends_pawl_while_its_write_and_the_api_server_hang() -> Result<()> {
    let trial = Trial::start(&[COUNT]).await?;
    let unanswered = trial.proxy.inject(Fault::HoldReply.on(Request::is_cluster_write));
    let pod = trial.run(&[]).spawn().await?;
    unanswered.hit().await?;
    let hang = trial.proxy.inject(Fault::Hold.on(|request| request.client == "pod-1").always());
    pod.signal(Signal::TERM);
    let outcome = pod.wait().await?;
    assert_eq!(outcome.code, 143, "{outcome}");
    assert_says(&outcome.stderr, &["the journal was not released"]);
    assert!(!hang.hits().is_empty());
    exits(0, trial.run(&[])).await?;
    assert_eq!(trial.count().await?, 1);
    Ok(())
}

#[tokio::test]
async fn helm_is_reaped_before_a_terminated_pod_lets_go() -> Result<()> {
    for helm in [Tool::Helm3, Tool::Helm4] {
        let trial = Trial::start(&[HELM]).await?;
        let stuck = trial.proxy.inject(Fault::Hold.on(is_helm_s_deployment));
        let lets_go = |request: &Request| Journal::sent_by(request).get("holder").is_some_and(Value::is_null);
        let release = trial.proxy.inject(Fault::Hold.on(lets_go));
        let pod = trial.run(&[PATIENT]).helm(helm).spawn().await?;
        stuck.hit().await?;
        assert_eq!(children_of(pod.id())?.len(), 1);
        pod.signal(Signal::TERM);
        release.hit().await?;
        assert_eq!(children_of(pod.id())?, [0; 0], "{helm:?} still runs");
        release.lift();
        assert_eq!(pod.wait().await?.code, 143);

        exits(0, trial.run(&[PATIENT]).helm(helm)).await?;
        let statuses = trial.helm_statuses().await?;
        assert!(
            statuses.len() == 2 && !statuses[0].starts_with("pending") && statuses[1] == "deployed",
            "{statuses:?}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn helm_goes_on_while_a_webhook_refuses_the_journal_s_renewals() -> Result<()> {
    let trial = Trial::start(&[HELM]).await?;
    let stuck = trial.proxy.inject(Fault::Hold.on(is_helm_s_deployment));
    let pod = trial.run(&["--takeover-after=2s"]).spawn().await?;
    stuck.hit().await?;
    let outage =
        trial.proxy.inject(Fault::webhook_down("disks.example.org", "disks").on(Request::is_checkpoint).always());
    // They are at most 0.3 s apart, and span more than the takeover time.
    eventually("many refused renewals", || async { Ok((outage.hits().len() > 16).then_some(())) }).await?;
    stuck.lift();
    eventually("Helm's end", || async { Ok((trial.helm_statuses().await? == ["deployed"]).then_some(())) }).await?;
    outage.lift();
    let outcome = pod.wait().await?;
    assert_eq!((outcome.code, trial.helm_statuses().await?), (0, vec!["deployed".into()]), "{outcome}");
    Ok(())
}
