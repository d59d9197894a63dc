//! A journal that was stored in format 1 is opened, shown, resumed and aborted.

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, SECRET};
use pawl_sandbox::{Object, Sandbox, Seed};
use serde_json::{Value, json};

use crate::harness::exits;
use crate::harness::trial::{APP, assert_says, laptop};

const PIPELINE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/journal-1");
const OBJECTS: &str = include_str!("../../fixtures/journal-1/objects.json");

/// The API server gives each object a new UID. The journal comes last, and is told of them.
async fn restored() -> Result<Sandbox> {
    let sandbox = Sandbox::start(Seed::bare()).await?;
    let mut uids: Vec<[String; 2]> = Vec::new();
    for object in serde_json::from_str::<Vec<Value>>(OBJECTS)? {
        let text = uids.iter().fold(object.to_string(), |text, [old, new]| text.replace(old, new));
        let kind = if object["kind"] == SECRET.kind { SECRET } else { CONFIG_MAP };
        let created = sandbox.api.create(kind, &object.key(), serde_json::from_str(&text)?).await?;
        uids.push([object.uid().into(), created.uid().into()]);
    }
    Ok(sandbox)
}

#[tokio::test]
async fn a_journal_of_format_1_is_shown_and_resumed() -> Result<()> {
    let sandbox = restored().await?;
    let shown = exits(0, laptop(&sandbox, &["status"])).await?.stdout;
    assert_says(&shown, &["fixture for app: unfinished", "data.left", "skip also-unwanted: too late", "awake: wake"]);

    sandbox.api.patch(SECRET, "default/credentials", json!({"stringData": {"password": "rotated"}})).await?;
    let resumed = exits(0, sandbox.pawl(["run", PIPELINE, "--takeover-after=500ms"])).await?;
    assert_says(&resumed.stderr, &["resuming fixture", "unwanted: skipped (by an operator: not needed)"]);
    let report = "from 0, with 2000 numbers";
    let expected = json!({"count": "1", "left": "paused", "right": "paused", "awake": "yes", "report": report});
    assert_eq!(sandbox.api.get(CONFIG_MAP, APP).await?["data"], expected);
    // `original`, in base64.
    assert_eq!(sandbox.api.get(SECRET, "default/credentials").await?["data"]["previous"], "b3JpZ2luYWw=");
    assert_eq!(sandbox.proxy.changes().len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_journal_of_format_1_is_aborted() -> Result<()> {
    let sandbox = restored().await?;
    let said = exits(0, laptop(&sandbox, &["abort", "--takeover-after=500ms"])).await?.stdout;
    assert_says(
        &said,
        &["restored configmaps default/app (pause[right])", "cannot undo the change to configmaps default/app (count)"],
    );
    assert_eq!(sandbox.api.get(CONFIG_MAP, APP).await?["data"], json!({"count": "1", "awake": "yes"}));
    Ok(())
}
