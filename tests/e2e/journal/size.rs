//! Whatever pawl stores it can open again, an abort always has room, and the cost of an item does not grow.

use anyhow::Result;
use pawl_sandbox::kinds::CONFIG_MAP;
use pawl_sandbox::{Fault, Request};
use serde_json::json;

use crate::harness::exits;
use crate::harness::trial::*;

#[tokio::test]
async fn the_bytes_stored_for_an_item_do_not_depend_on_how_many_came_before() -> Result<()> {
    let trial = Trial::start(&[&COUNT.replace("edit:", "forEach: '${ [range(400)] }', edit:")]).await?;
    exits(0, trial.run(&[PATIENT])).await?;
    let mut by_hundred = [0; 5];
    let mut items = 0;
    for write in trial.proxy.writes() {
        items += usize::from(write.is_cluster_write());
        by_hundred[items / 100] += write.body.len();
    }
    assert!(by_hundred[3] < by_hundred[0] * 5 / 4, "{by_hundred:?}");
    let rows = status(&trial).await?["steps"].take();
    assert_eq!(
        (trial.count().await?, rows.as_array().map(Vec::len), &rows[7]["step"]),
        (400, Some(400), &json!("count[7]"))
    );
    Ok(())
}

/// The undos of each of these loops are larger than a ConfigMap or a Secret may be.
#[tokio::test]
async fn a_run_with_megabytes_to_restore_is_resumed_and_aborted() -> Result<()> {
    let many = r#"{id: many, forEach: '${ [range(300)] }', onAbort: restore,
        edit: {target: app, jq: '.data.text = "\($item)" + "x" * 1800'}}"#;
    let large = r#"{id: large, forEach: [1, 2, 3, 4, 5], onAbort: restore,
        edit: {target: app, jq: '.data.blob = ([range(4000) | "\($item)\(.)" | sha256] | add)'}}"#;
    let trial = Trial::start(&[many, large, GATE]).await?;
    for _ in 0..2 {
        assert_says(&exits(1, trial.run(&[PATIENT, "--max-wait=1s"])).await?.stderr, &["step gate: gave up"]);
    }
    assert_eq!(trial.changes().len(), 305);
    exits(0, laptop(&trial, &["abort"])).await?;
    assert_eq!(trial.api.get(CONFIG_MAP, APP).await?["data"], json!({"count": "0"}));
    let largest =
        trial.proxy.writes().iter().filter(|write| Request::is_checkpoint(write)).map(|write| write.body.len()).max();
    assert!(largest < Some(256 << 10), "{largest:?}");
    Ok(())
}

#[tokio::test]
async fn a_run_finishes_although_the_server_refuses_every_page_of_its_history() -> Result<()> {
    let trial = Trial::start(&[&COUNT.replace("edit:", "forEach: '${ [range(100)] }', edit:")]).await?;
    let is_page = |request: &Request| request.is_write() && request.key.contains("-history-");
    let refusals = trial.proxy.inject(Fault::denied("quota.example.org", "too many").on(is_page).always());
    exits(0, trial.run(&[PATIENT])).await?;
    assert!(!refusals.hits().is_empty());
    assert_eq!(trial.count().await?, 100);
    Ok(())
}

#[tokio::test]
async fn the_deepest_value_that_is_captured_can_be_read_again_and_a_deeper_one_is_refused() -> Result<()> {
    let nested = |levels: usize| format!("{{id: note, capture: {{value: 'reduce range({levels}) as $i (0; [.])'}}}}");
    let trial = Trial::start(&[&nested(125), COUNT]).await?;
    for options in [&["--dry-run"][..], &[]] {
        assert_says(&exits(2, trial.run(options)).await?.stderr, &["step note", "100 levels"]);
    }
    trial.rewrite(&[&nested(100), PAUSE, GATE])?;
    for _ in 0..2 {
        assert_says(&exits(1, trial.run(&["--max-wait=200ms"])).await?.stderr, &["step gate: gave up"]);
    }
    exits(0, laptop(&trial, &["abort"])).await.map(drop)
}

#[tokio::test]
async fn a_pipeline_whose_steps_cannot_fit_is_refused_before_any_change_and_by_a_plan() -> Result<()> {
    let steps: Vec<_> = (0..2500)
        .map(|number| format!("{{id: {}-{number}, wait: {{until: {{a: 'true'}}}}}}", "s".repeat(35)))
        .collect();
    let trial = Trial::start(&[COUNT].into_iter().chain(steps.iter().map(String::as_str)).collect::<Vec<_>>()).await?;
    for options in [&["--dry-run"][..], &[]] {
        assert_says(&exits(2, trial.run(options)).await?.stderr, &["2501 steps do not fit in the journal"]);
    }
    assert!(trial.proxy.writes().is_empty());
    Ok(())
}
