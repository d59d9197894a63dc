//! A stored journal of each format is opened, shown, resumed and aborted.

use std::fs;
use std::io::{self, Read};

use anyhow::Result;
use base64::prelude::*;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use pawl_sandbox::kinds::{CONFIG_MAP, SECRET};
use pawl_sandbox::{Object, Sandbox, Seed};
use serde_json::{Value, json};

use crate::harness::exits;
use crate::harness::journal::Journal;
use crate::harness::trial::{APP, assert_says, laptop, report};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/journal-1");
const FORMAT_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/journal-2");
const LOOPS_OF_FORMAT_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/journal-2-loops");

/// The API server gives each object a new UID. Each object comes after those that it refers to, and is told of theirs.
async fn restored(fixture: &str) -> Result<Sandbox> {
    let sandbox = Sandbox::start(Seed::bare()).await?;
    let mut uids: Vec<[String; 2]> = Vec::new();
    for mut object in serde_json::from_str::<Vec<Value>>(&fs::read_to_string(format!("{fixture}/objects.json"))?)? {
        let renewed = |text: String| uids.iter().fold(text, |text, [old, new]| text.replace(old, new));
        if object["kind"] == SECRET.kind && object.text("/metadata/name").starts_with("pawl") {
            for packed in object["data"].as_object_mut().into_iter().flat_map(|data| data.values_mut()) {
                let bytes = BASE64_STANDARD.decode(packed.text(""))?;
                let text = renewed(io::read_to_string(GzDecoder::new(&bytes[..]))?);
                let mut bytes = Vec::new();
                GzEncoder::new(text.as_bytes(), Compression::fast()).read_to_end(&mut bytes)?;
                *packed = BASE64_STANDARD.encode(bytes).into();
            }
        }
        let text = renewed(object.to_string());
        let kind = if object["kind"] == SECRET.kind { SECRET } else { CONFIG_MAP };
        let created = sandbox.api.create(kind, &object.key(), serde_json::from_str(&text)?).await?;
        uids.push([object.uid().into(), created.uid().into()]);
    }
    Ok(sandbox)
}

#[tokio::test]
async fn a_journal_of_format_1_is_shown_and_resumed() -> Result<()> {
    let sandbox = restored(FORMAT_1).await?;
    let shown = exits(0, laptop(&sandbox, &["status"])).await?.stdout;
    assert_says(&shown, &["fixture for app: unfinished", "data.left", "skip also-unwanted: too late", "awake: wake"]);

    sandbox.api.patch(SECRET, "default/credentials", json!({"stringData": {"password": "rotated"}})).await?;
    let resumed = exits(0, sandbox.pawl(["run", FORMAT_1, "--takeover-after=500ms"])).await?;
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
async fn a_journal_of_format_1_is_resumed_in_the_middle_of_a_loop() -> Result<()> {
    let sandbox = restored(FORMAT_1).await?;
    // Takes the run back to where it stood after the loop's first item.
    let journal = Journal::of(&sandbox).await?;
    let mut content = journal.content();
    let earlier = ["note", "note-password", "pause[left]", "pause[left]/edit"];
    for part in ["steps", "intents", "writes", "repairs"] {
        content[part].as_object_mut().expect("a map").retain(|key, _| earlier.contains(&key.as_str()));
    }
    journal.overwrite(&sandbox, &content.to_string()).await?;
    sandbox.api.patch(CONFIG_MAP, APP, json!({"data": {"count": "0", "left": "changed", "right": null}})).await?;

    exits(0, sandbox.pawl(["run", FORMAT_1, "--takeover-after=500ms"])).await?;
    let data = &sandbox.api.get(CONFIG_MAP, APP).await?["data"];
    assert_eq!([&data["count"], &data["left"], &data["right"]], ["1", "changed", "paused"]);
    Ok(())
}

#[tokio::test]
async fn a_journal_of_format_1_is_aborted() -> Result<()> {
    let sandbox = restored(FORMAT_1).await?;
    let said = exits(0, laptop(&sandbox, &["abort", "--takeover-after=500ms"])).await?.stdout;
    assert_says(
        &said,
        &["restored configmaps default/app (pause[right])", "cannot undo the change to configmaps default/app (count)"],
    );
    assert_eq!(sandbox.api.get(CONFIG_MAP, APP).await?["data"], json!({"count": "1", "awake": "yes"}));
    Ok(())
}

#[tokio::test]
async fn a_journal_of_format_2_is_resumed_with_its_whole_history() -> Result<()> {
    let sandbox = restored(FORMAT_2).await?;
    sandbox.api.patch(SECRET, "default/credentials", json!({"stringData": {"password": "rotated"}})).await?;
    exits(0, sandbox.pawl(["run", FORMAT_2, "--takeover-after=500ms"])).await?;
    let expected = json!({"count": "2", "last": "79", "left": "from 0", "right": "from 1"});
    assert_eq!(sandbox.api.get(CONFIG_MAP, APP).await?["data"], expected);
    assert_eq!(sandbox.api.get(SECRET, "default/credentials").await?["data"]["previous"], "b3JpZ2luYWw=");
    assert_eq!(sandbox.proxy.changes().len(), 2);
    assert_eq!(report(&sandbox).await?["changes"].as_array().map(Vec::len), Some(85));
    Ok(())
}

#[tokio::test]
async fn a_journal_of_format_2_is_aborted() -> Result<()> {
    let sandbox = restored(FORMAT_2).await?;
    exits(0, laptop(&sandbox, &["abort", "--takeover-after=500ms"])).await?;
    assert_eq!(sandbox.api.get(CONFIG_MAP, APP).await?["data"], json!({"count": "2", "left": "from 0"}));
    Ok(())
}

#[tokio::test]
async fn loops_that_an_earlier_release_left_half_done_are_rechecked_and_repeat_nothing() -> Result<()> {
    let sandbox = restored(LOOPS_OF_FORMAT_2).await?;
    let shop = json!({"metadata": {"labels": {"shop": "yes"}}, "data": {"count": "0"}});
    sandbox.api.create(CONFIG_MAP, "default/apples", shop).await?;
    sandbox.api.patch(CONFIG_MAP, APP, json!({"data": {"paused": null}})).await?;
    exits(0, sandbox.pawl(["run", LOOPS_OF_FORMAT_2, "--takeover-after=500ms"])).await?;
    let shops = sandbox.api.select(CONFIG_MAP, "default", "shop").await?;
    assert_eq!(shops.iter().map(|shop| shop.text("/data/count")).collect::<Vec<_>>(), ["1"; 4]);
    let expected = json!({"log": "pears plums quinces apples ", "paused": "one"});
    assert_eq!(sandbox.api.get(CONFIG_MAP, APP).await?["data"], expected);
    Ok(())
}
