//! The `apply` step: manifests laid over live objects.

use std::collections::HashMap;

use pawl_phases::model::{Apply, IfPresent};
use serde_json::Value;

use super::context::StepContext;
use crate::cluster::{Address, laid_over};
use crate::effects::ObjectWrite;
use crate::secret::{LAST_APPLIED, SERVER_METADATA};
use crate::stop::Result;

pub(super) async fn apply<'a>(context: &mut StepContext<'a, '_>, apply: &'a Apply) -> Result<()> {
    let manifests = flattened(context.scope.render(&apply.objects).await?);
    manifests.iter().for_each(|manifest| context.scope.connection().masker().learn_object(manifest));
    // All are looked at first, so that a bad one stops the step before any is applied.
    let names = manifests.iter().map(|manifest| {
        let fields = ["/apiVersion", "/kind", "/metadata/name"].map(|pointer| manifest.pointer(pointer)?.as_str());
        let [Some(api_version), Some(kind), Some(name)] = fields else {
            return Err(context.scope.bad("a manifest needs apiVersion, kind and metadata.name"));
        };
        Ok((api_version.rsplit_once('/').unwrap_or(("", api_version)), kind, name))
    });
    let (names, mut counts) = (names.collect::<Result<Vec<_>>>()?, HashMap::<String, usize>::new());
    for (((group, version), kind, name), manifest) in names.into_iter().zip(&manifests) {
        let cluster = &context.scope.connection().cluster;
        let find = async || cluster.served_kind(group, Some(version), kind).await;
        let served = context.await_kind(&format!("{kind} of {group}/{version}"), find).await?;
        let namespace = served.namespaced.then(|| manifest["metadata"]["namespace"].as_str().unwrap_or("default"));
        let target =
            context.aim(Address { version: Some(version.into()), ..Address::new(&served.resource, namespace, name) });
        let count = counts.entry(target.to_string()).and_modify(|count| *count += 1).or_insert(1);
        let operation = context.operation(&operation_name(context, &target, *count));
        let mut write = ObjectWrite::new(target, operation.retry.clone(), |live| {
            Ok(Some(match live {
                None => without_server_fields(manifest),
                Some(live) if apply.if_present == IfPresent::Keep => live.clone(),
                Some(live) => applied(live, &without_server_fields(manifest)),
            }))
        });
        write.repeatable = true;
        context.write(&operation, write).await?;
    }
    Ok(())
}

/// The objects in a manifest, a list of manifests, or a `List` as kubectl prints it.
fn flattened(manifests: Value) -> Vec<Value> {
    match manifests {
        Value::Array(manifests) => manifests.into_iter().flat_map(flattened).collect(),
        mut list if list["kind"] == "List" && list["items"].is_array() => flattened(list["items"].take()),
        one => vec![one],
    }
}

/// The object's address, or its digest where the name is secret. `count` tells several manifests of one object apart.
fn operation_name(context: &StepContext, target: &Address, count: usize) -> String {
    let suffix = if count > 1 { format!("#{count}") } else { String::new() };
    let (open, hidden) = (format!("{target}{suffix}"), format!("{}{suffix}", target.digest()));
    let is_journalled = |name: &str| {
        let (journal, key) = (context.scope.ledger().read(), context.path.child(name));
        journal.intents.contains_key(&key) || journal.writes.get(&key).is_some()
    };
    let is_secret = context.scope.connection().masker().finds_any(&open);
    if is_journalled(&hidden) || (is_secret && !is_journalled(&open)) { hidden } else { open }
}

/// Generated manifests often carry `creationTimestamp: null` and an empty status.
fn without_server_fields(manifest: &Value) -> Value {
    let mut manifest = manifest.clone();
    manifest.as_object_mut().and_then(|fields| fields.remove("status"));
    if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
    }
    manifest
}

/// Like `kubectl apply`: where kubectl recorded an earlier manifest, the fields that have left it since are removed.
fn applied(live: &Value, manifest: &Value) -> Value {
    let recorded = live["metadata"]["annotations"][LAST_APPLIED].as_str();
    let Some(earlier) = recorded.and_then(|text| serde_json::from_str(text).ok()) else {
        return laid_over(live, manifest);
    };
    let mut wanted = live.clone();
    prune(&mut wanted, &without_server_fields(&earlier), manifest);
    wanted = laid_over(&wanted, manifest);
    let record = serde_json::json!({"metadata": {"annotations": {LAST_APPLIED: format!("{manifest}\n")}}});
    if wanted == *live { wanted } else { laid_over(&wanted, &record) }
}

fn prune(object: &mut Value, earlier: &Value, manifest: &Value) {
    let (Some(fields), Some(earlier)) = (object.as_object_mut(), earlier.as_object()) else { return };
    for (key, old) in earlier {
        match fields.get_mut(key) {
            // A map may hold keys that others have added.
            Some(field) if old.is_object() => prune(field, old, &manifest[key]),
            Some(_) if manifest.get(key).is_none() => drop(fields.remove(key)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_recorded_manifest_that_is_no_map_is_passed_over() {
        let live = json!({"metadata": {"annotations": {LAST_APPLIED: "[]"}}, "spec": {"a": 1}});
        assert_eq!(applied(&live, &json!({"spec": {"b": 2}}))["spec"], json!({"a": 1, "b": 2}));
    }

    #[test]
    fn a_field_that_left_the_manifest_goes_and_a_foreign_one_stays() {
        let earlier = json!({"metadata": {"labels": {"old": "1"}}, "spec": {"a": 1, "b": 1}});
        let metadata =
            json!({"labels": {"old": "1", "foreign": "1"}, "annotations": {LAST_APPLIED: earlier.to_string()}});
        let wanted = applied(
            &json!({"metadata": metadata, "spec": {"a": 1, "b": 1, "c": 1}}),
            &json!({"metadata": {}, "spec": {"a": 2}}),
        );
        assert_eq!(
            (&wanted["spec"], &wanted["metadata"]["labels"]),
            (&json!({"a": 2, "c": 1}), &json!({"foreign": "1"}))
        );
    }
}
