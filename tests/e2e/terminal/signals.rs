//! Every command that can wait ends on a signal.

use std::fs;
use std::path::Path;

use anyhow::Result;
use pawl_sandbox::{Fault, Signal, eventually};
use serde_json::json;

use super::connection::kubeconfig;
use crate::harness::exits;
use crate::harness::trial::*;

#[tokio::test]
async fn a_signal_ends_an_order_that_cannot_be_stored_and_a_status_that_follows() -> Result<()> {
    let trial = Trial::start(&[PAUSE, GATE]).await?;
    exits(1, trial.run(&["--max-wait=500ms"])).await?;
    for (order, signal, code) in
        [(&["skip", "gate", "--reason=x"][..], Signal::INT, 130), (&["abort"], Signal::TERM, 143)]
    {
        let outage = Fault::webhook_down("configmaps.example.com", "absent");
        let outage = trial.proxy.inject(outage.on(|request| request.method == "PUT").always());
        let pod = laptop(&trial, order).spawn().await?;
        outage.hit().await?;
        pod.signal(signal);
        assert_eq!(pod.wait().await?.code, code, "{}", pod.stderr());
        outage.lift();
    }
    let watcher = laptop(&trial, &["status", "--watch"]).spawn().await?;
    watcher.wait_for_output("unfinished").await?;
    watcher.signal(Signal::TERM);
    assert_eq!(watcher.wait().await?.code, 143);
    Ok(())
}

#[tokio::test]
async fn a_signal_ends_an_expression_and_the_journal_is_let_go() -> Result<()> {
    let trial = Trial::start(&[COUNT, "{id: spin, capture: {never: 'last(range(1e18))'}}"]).await?;
    let pod = trial.run(&[]).env("RUST_LOG", "pawl=debug").spawn().await?;
    pod.wait_for_output("spin: begins").await?;
    pod.signal(Signal::TERM);
    let outcome = pod.wait().await?;
    assert_eq!(outcome.code, 143, "{outcome}");
    assert_says(&outcome.stderr, &["interrupted"]);
    assert!(status(&trial).await?["holder"].is_null());
    Ok(())
}

#[tokio::test]
async fn a_signal_ends_a_command_whose_credential_plugin_hangs() -> Result<()> {
    let trial = Trial::start(&[COUNT]).await?;
    let begun = trial.file("begun");
    let plugin = json!({"command": "sh", "args": ["-c", format!("touch {begun}; exec sleep 600")]});
    fs::write(trial.file("config"), kubeconfig(&trial, json!({}), json!({"exec": plugin})))?;
    let pod = laptop(&trial, &["status", "--kubeconfig", &trial.file("config")]).spawn().await?;
    eventually("the plugin", || async { Ok(Path::new(&begun).exists().then_some(())) }).await?;
    pod.signal(Signal::INT);
    assert_eq!(pod.wait().await?.code, 130);
    Ok(())
}
