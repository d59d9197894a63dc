//! A step that was edited while it waited takes effect, or pawl says that it does not.

use anyhow::Result;

use super::stop_at_the_gate;
use crate::harness::exits;
use crate::harness::trial::*;

#[tokio::test]
async fn a_condition_that_is_added_to_a_stuck_wait_counts() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE]).await?;
    stop_at_the_gate(&trial).await?;
    trial.rewrite(&[COUNT, &GATE.replace("wait:", "when: $web != null, wait:")])?;
    assert_says(&exits(0, trial.run(&[])).await?.stderr, &["gate: skipped"]);
    Ok(())
}

#[tokio::test]
async fn a_condition_that_comes_too_late_is_said_not_to_count() -> Result<()> {
    let group = format!("{{id: both, steps: [{COUNT}, {GATE}]}}");
    let trial = Trial::start(&[&group]).await?;
    stop_at_the_gate(&trial).await?;
    trial.rewrite(&[&group.replace("steps:", "when: $web != null, steps:")])?;
    assert_says(&stop_at_the_gate(&trial).await?, &["its `when` has changed, which does not count"]);
    Ok(())
}

#[tokio::test]
async fn an_item_that_is_taken_out_of_a_stuck_loop_is_no_longer_waited_for() -> Result<()> {
    let each = |items: &str| {
        format!(
            "{{id: each, forEach: {items}, steps: [{}, {COUNT}]}}",
            GATE.replace("wait:", "when: $item == 2, wait:")
        )
    };
    let trial = Trial::start(&[&each("[1, 2, 3]")]).await?;
    stop_at_the_gate(&trial).await?;
    trial.rewrite(&[&each("[1, 3, 4]")])?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(trial.count().await?, 3);
    Ok(())
}

#[tokio::test]
async fn a_process_says_that_it_does_not_read_an_edited_file_again() -> Result<()> {
    let trial = Trial::start(&[COUNT, GATE]).await?;
    let pod = trial.run(&[]).spawn().await?;
    pod.wait_for_output("gate: waiting").await?;
    trial.rewrite(&[COUNT])?;
    pod.wait_for_output("steps.yaml has changed, which counts only once pawl is stopped and started again").await
}
