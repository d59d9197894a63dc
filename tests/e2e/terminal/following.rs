//! `status --wait` and `--notify`, with which nobody has to watch.

use anyhow::Result;
use pawl_sandbox::Object;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::harness::exits;
use crate::harness::trial::*;

#[tokio::test]
async fn status_waits_for_a_run_and_exits_as_it_did() -> Result<()> {
    let trial = Trial::start(&[PAUSE, GATE]).await?;
    let wait = || laptop(&trial, &["status", "--wait"]);
    assert_says(&exits(1, wait().env("PAWL_MAX_WAIT", "200ms")).await?.stderr, &["no run has appeared"]);

    let early = wait().spawn().await?;
    early.wait_for_output("using context").await?;
    exits(1, trial.run(&["--max-wait=500ms"])).await?;
    assert_eq!(early.wait().await?.code, 1);
    assert_says(&early.stderr(), &["error: step gate: gave up", "pawl skip gate"]);

    exits(0, laptop(&trial, &["abort"])).await?;
    exits(4, wait()).await?;

    let run = trial.run(&["--new"]).spawn().await?;
    run.wait_for_output("waiting for").await?;
    let late = wait().spawn().await?;
    late.wait_for_output("following trial for app").await?;
    trial.open_gate().await?;
    assert_eq!(late.wait().await?.code, 0, "{}", late.stderr());
    assert_says(&late.stdout(), &["trial for app: finished"]);
    Ok(())
}

/// Accepts one POST, and gives its body.
async fn receive(listener: &TcpListener) -> Result<Value> {
    let mut client = BufReader::new(listener.accept().await?.0);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
    assert_says(&head, &["POST /hooks/hunter2 ", "content-type: application/json"]);
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap_or_default();
    let mut body = vec![0; length.parse()?];
    client.read_exact(&mut body).await?;
    client.write_all(b"HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n").await?;
    Ok(serde_json::from_slice(&body)?)
}

#[tokio::test]
async fn a_webhook_hears_when_a_run_starts_is_overdue_holds_and_ends() -> Result<()> {
    let gate = GATE.replace("id: gate,", "id: gate, softLimit: 100ms, limit: 1s,");
    let trial = Trial::start(&[COUNT, &gate]).await?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/hooks/hunter2", listener.local_addr()?);
    let pod = trial.run(&["--hold", "--notify", &url]).spawn().await?;
    let hears = async |event: &str, words: &str| {
        let notice = tokio::time::timeout(std::time::Duration::from_mins(1), receive(&listener)).await??;
        assert_eq!((notice.text("/event"), notice.text("/subject")), (event, "app"));
        assert_says(notice.text("/text"), &["`trial` for `app` on `sandbox`", words]);
        anyhow::Ok(())
    };
    hears("started", "has started").await?;
    hears("overdue", r#"observed "no""#).await?;
    hears("holding", "gave up after 1s").await?;
    trial.open_gate().await?;
    hears("finished", "is done").await?;
    assert_eq!(pod.wait().await?.code, 0);
    Ok(())
}

#[tokio::test]
async fn a_webhook_that_never_answers_does_not_stop_a_run_and_its_address_is_not_shown() -> Result<()> {
    let program = r#"{id: program, exec: {command: [sh, -c, 'test -z "$PAWL_NOTIFY"'], rerunIsSafe: true}}"#;
    let trial = Trial::start(&[COUNT, program]).await?;
    let silent = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/hooks/hunter2", silent.local_addr()?);
    let outcome = exits(0, trial.run(&[PATIENT]).env("PAWL_NOTIFY", url).env("RUST_LOG", "debug")).await?;
    assert_says(&outcome.stderr, &["a notification may not have arrived"]);
    assert!(!outcome.to_string().contains("hunter2"), "{outcome}");
    Ok(())
}
