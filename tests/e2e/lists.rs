//! Lists that several steps read through the same `keep`.

use anyhow::Result;
use pawl_sandbox::kinds::CONFIG_MAP;
use serde_json::json;

use crate::harness::exits;
use crate::harness::trial::*;

/// A step that notes in the ConfigMap `gate` what `keep` leaves of the others.
fn survey(id: &str) -> String {
    let keep = r#"select(.metadata.name != "gate") | "\(.metadata.name)=\(.data.count)""#;
    let maps = json!({"resource": "configmaps", "namespace": "default", "keep": keep});
    let edit = json!({"target": "gate", "jq": format!(r#".data.{id} = ($maps | join(" "))"#)});
    json!({"id": id, "read": {"maps": maps}, "edit": edit}).to_string()
}

#[tokio::test]
async fn each_step_sees_what_has_changed_come_and_gone_since_the_last_list() -> Result<()> {
    let trial = Trial::start(&[&survey("first"), &survey("second"), COUNT, CREATE, DELETE, &survey("third")]).await?;
    trial.api.create(CONFIG_MAP, "default/same", json!({"data": {"count": "5"}})).await?;
    let (before, after) = ("app=0 old=null same=5", "app=1 made=null same=5");

    // In a plan the server's objects stay as they were, so only the plan's own pretence tells the lists apart.
    let plan = exits(0, laptop(&trial, &["plan", &trial.file("")])).await?.stdout;
    assert_says(&plan, &[&format!("first: {before}\n"), &format!("second: {before}\n"), &format!("third: {after}\n")]);

    exits(0, trial.run(&[])).await?;
    let noted = trial.api.get(CONFIG_MAP, "default/gate").await?;
    assert_eq!(["first", "second", "third"].map(|id| noted["data"][id].clone()), [before, before, after]);
    Ok(())
}
