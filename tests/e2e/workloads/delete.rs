//! The `delete` step's wait.

use anyhow::Result;
use pawl_sandbox::kinds::CONFIG_MAP;
use serde_json::json;

use crate::harness::exits;
use crate::harness::trial::{COUNT, DELETE, Trial, assert_says};

#[tokio::test]
async fn a_delete_waits_for_its_finalizer_also_after_a_resume_and_never_for_a_namesake() -> Result<()> {
    let trial = Trial::start(&[DELETE, COUNT]).await?;
    let api = &trial.api;
    let held = json!({"metadata": {"finalizers": ["example.com/hold"]}});
    api.patch(CONFIG_MAP, "default/old", held.clone()).await?;
    let plan = exits(0, trial.pawl(["plan", &trial.file("")])).await?;
    assert_says(&plan.stdout, &["waits until configmaps default/old has gone", "example.com/hold"]);

    for _ in ["the start", "the resume"] {
        let stopped = exits(1, trial.run(&["--max-wait=1s"])).await?;
        assert_says(
            &stopped.stderr,
            &["configmaps default/old [deleted]: it is held by the finalizer example.com/hold"],
        );
        assert_eq!(trial.count().await?, 0);
    }
    api.patch(CONFIG_MAP, "default/old", json!({"metadata": {"finalizers": null}})).await?;
    api.create(CONFIG_MAP, "default/old", held).await?;
    exits(0, trial.run(&[])).await?;
    assert!(api.get(CONFIG_MAP, "default/old").await?["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(trial.count().await?, 1);
    Ok(())
}
