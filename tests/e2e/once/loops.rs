//! A loop that is rechecked knows its items by what they are.

use anyhow::Result;
use pawl_sandbox::Object;
use pawl_sandbox::kinds::{CONFIG_MAP, SECRET};
use serde_json::json;

use super::{data, set_data, stop_at_the_gate};
use crate::harness::exits;
use crate::harness::trial::*;

const GO_ON: &str = "{id: go-on, recheck: [each], wait: {until: {ready: 'true'}}}";

/// Raises the count of each shop. `items` takes the list of the shops, and `name` takes an item.
fn raise_each(id: &str, resource: &str, items: &str, name: &str) -> String {
    format!(
        "{{id: {id}, read: {{shops: {{resource: {resource}, namespace: default, labels: shop}}}},
          forEach: '${{ $shops | {items} }}',
          edit: {{target: {{resource: configmaps, namespace: default, name: '${{ $item | {name} }}'}},
                  jq: '.data.count |= (tonumber + 1 | tostring)'}}}}"
    )
}

async fn add_shop(trial: &Trial, name: &str) -> Result<()> {
    let key = format!("default/{name}");
    let metadata = json!({"labels": {"shop": "yes"}});
    trial.api.create(SECRET, &key, json!({"metadata": metadata})).await?;
    trial.api.create(CONFIG_MAP, &key, json!({"metadata": metadata, "data": {"count": "0"}})).await.map(drop)
}

async fn counts(trial: &Trial) -> Result<Vec<String>> {
    let shops = trial.api.select(CONFIG_MAP, "default", "shop").await?;
    Ok(shops.iter().map(|shop| shop.text("/data/count").into()).collect())
}

/// The loop runs for `pears`. Then `apples` appears before it in the list, and the loop is rechecked.
async fn assert_each_shop_is_raised_once(each: &str) -> Result<()> {
    let trial = Trial::start(&[each, GATE, GO_ON]).await?;
    add_shop(&trial, "pears").await?;
    stop_at_the_gate(&trial).await?;
    add_shop(&trial, "apples").await?;
    trial.open_gate().await?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(counts(&trial).await?, ["1", "1"]);
    Ok(())
}

#[tokio::test]
async fn an_object_that_the_loop_has_edited_is_no_new_item() -> Result<()> {
    assert_each_shop_is_raised_once(&raise_each("each", "configmaps", ".", ".metadata.name")).await
}

#[tokio::test]
async fn a_secret_item_of_a_loop_in_a_group_is_not_known_by_its_place() -> Result<()> {
    let inner = raise_each("inner", "secrets", "map(.metadata.name)", ".");
    assert_each_shop_is_raised_once(&format!("{{id: each, steps: [{inner}]}}")).await
}

#[tokio::test]
async fn items_without_a_name_need_a_key_and_are_refused_before_any_is_changed() -> Result<()> {
    let each = raise_each("each", "configmaps", "map({shop: .metadata.name, count: .data.count})", ".shop");
    let trial = Trial::start(&[&each, GO_ON]).await?;
    add_shop(&trial, "pears").await?;
    assert_says(&exits(2, trial.run(&[])).await?.stderr, &["give the step a `key`"]);
    assert_eq!(counts(&trial).await?, ["0"]);
    assert_each_shop_is_raised_once(&each.replace("edit:", "key: .shop, edit:")).await
}

#[tokio::test]
async fn a_recheck_captures_afresh_and_runs_a_step_that_its_condition_had_left_out() -> Result<()> {
    let trial = Trial::start(&[
        "{id: note, capture: {wanted: $gate.data.wanted}}",
        &COUNT.replace("edit:", "when: $wanted != null, edit:"),
        PAUSE,
        GATE,
        "{id: go-on, recheck: [note, count], wait: {until: {ready: 'true'}}}",
        "{id: once-more, recheck: [note, count], wait: {until: {ready: 'true'}}}",
    ])
    .await?;
    stop_at_the_gate(&trial).await?;
    assert_eq!(trial.count().await?, 0);
    set_data(&trial, "default/gate", json!({"open": "yes", "wanted": "yes"})).await?;
    exits(0, trial.run(&[])).await?;
    assert_eq!(data(&trial).await?["count"], "1");
    Ok(())
}
