//! One approval passes one gate.

use anyhow::Result;

use super::{hasty, stop_at_the_gate};
use crate::harness::exits;
use crate::harness::trial::*;

#[tokio::test]
async fn approving_a_pause_does_not_approve_a_step_with_the_name_of_the_phase() -> Result<()> {
    let trial = Trial::start(&["{id: work, approve: {message: Drop the old database}}", COUNT]).await?;
    let run = || trial.run(&["--max-wait=300ms", "--pause-before=work"]);
    assert_says(&exits(1, run()).await?.stderr, &["pauses before the phase work"]);
    exits(0, laptop(&trial, &["approve", "work"])).await?;
    assert_says(&exits(1, run()).await?.stderr, &["Drop the old database"]);
    assert_eq!(trial.count().await?, 0);
    exits(0, laptop(&trial, &["approve", "work"])).await?;
    exits(0, run()).await?;
    assert_eq!(trial.count().await?, 1);
    Ok(())
}

#[tokio::test]
async fn an_approval_that_names_no_item_passes_one_item() -> Result<()> {
    let each = format!("{{id: each, forEach: [a, b, c], steps: [{{id: ask, approve: {{message: Go on}}}}, {COUNT}]}}");
    let trial = Trial::start(&[PAUSE, GATE, &each]).await?;
    stop_at_the_gate(&trial).await?;
    trial.open_gate().await?;
    // First in advance, and then while the run stands at the gate.
    for (passed, next) in [(1, "each[b]/ask"), (2, "each[c]/ask")] {
        exits(0, laptop(&trial, &["approve", "each/ask"])).await?;
        assert_says(&exits(1, hasty(&trial)).await?.stderr, &[next]);
        assert_eq!(trial.count().await?, passed);
    }
    Ok(())
}
