//! Lists that several steps read through the same `keep`.

use anyhow::Result;
use pawl_sandbox::kinds::CONFIG_MAP;
use serde_json::json;

use crate::harness::exits;
use crate::harness::trial::*;

/// A step that warns of what `keep` leaves of each ConfigMap.
fn survey(id: &str) -> String {
    let maps = r#"{resource: configmaps, namespace: default, keep: 'select(.metadata.name != "gate") | "\(.metadata.name)=\(.data.count)"'}"#;
    format!(
        r#"{{id: {id}, read: {{maps: {maps}}}, check: {{severity: warn, findings: '"{id} sees \($maps | join(" "))."'}}}}"#
    )
}

#[tokio::test]
async fn each_step_sees_what_has_changed_come_and_gone_since_the_last_list() -> Result<()> {
    let trial = Trial::start(&[&survey("first"), &survey("second"), COUNT, CREATE, DELETE, &survey("third")]).await?;
    trial.api.create(CONFIG_MAP, "default/same", json!({"data": {"count": "5"}})).await?;
    let seen = [
        "first sees app=0 old=null same=5.",
        "second sees app=0 old=null same=5.",
        "third sees app=1 made=null same=5.",
    ];
    // In a plan the server's objects stay as they were, so only the plan's own pretence tells the lists apart.
    assert_says(&exits(0, laptop(&trial, &["plan", &trial.file("")])).await?.to_string(), &seen);
    assert_says(&exits(0, trial.run(&[])).await?.to_string(), &seen);
    Ok(())
}
