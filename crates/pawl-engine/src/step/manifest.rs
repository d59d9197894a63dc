//! The apply step: manifests laid over live objects.

use std::time::Duration;

use pawl_phases::model::{Apply, IfPresent};
use serde_json::Value;

use super::Task;
use crate::Reason;
use crate::cluster::{Address, ApiError, Served};
use crate::stop::Result;
use crate::write::{LAST_APPLIED, SERVER_METADATA, Write};

impl<'a> Task<'a, '_> {
    pub(super) async fn apply(&mut self, apply: &'a Apply) -> Result<()> {
        let manifests = match self.scope.render(&apply.objects).await? {
            Value::Array(manifests) => manifests,
            one => vec![one],
        };
        // All are looked at first, so that a bad one stops the step before any is applied.
        let names = manifests.iter().map(|manifest| {
            let fields = ["/apiVersion", "/kind", "/metadata/name"].map(|pointer| manifest.pointer(pointer)?.as_str());
            let [Some(api_version), Some(kind), Some(name)] = fields else {
                return Err(self.scope.bad("a manifest needs apiVersion, kind and metadata.name"));
            };
            Ok((api_version.rsplit_once('/').unwrap_or(("", api_version)), kind, name))
        });
        for (((group, version), kind, name), manifest) in names.collect::<Result<Vec<_>>>()?.into_iter().zip(&manifests)
        {
            let cluster = &self.run.link.cluster;
            let what = format!("{kind} of {group}/{version}");
            let served = self.await_kind(&what, async || cluster.served_kind(group, Some(version), kind).await).await?;
            let namespace = served.namespaced.then(|| manifest["metadata"]["namespace"].as_str().unwrap_or("default"));
            let target = Address { version: Some(version.into()), ..Address::new(&served.resource, namespace, name) };
            let write = Write { repeatable: true, ..self.describe(&target.to_string(), &target) };
            self.write(&write, |live| {
                Ok(Some(match live {
                    None => without_server_fields(manifest),
                    Some(live) if apply.if_present == IfPresent::Keep => live.clone(),
                    Some(live) => applied(live, &without_server_fields(manifest)),
                }))
            })
            .await?;
        }
        Ok(())
    }

    /// A kind is served a moment after its CRD is created.
    pub(super) async fn await_kind(
        &self,
        what: &str,
        mut find: impl AsyncFnMut() -> std::result::Result<Option<Served>, ApiError>,
    ) -> Result<Served> {
        let mut retries = self.scope.patience.begin(what);
        loop {
            match self.scope.patience.retry(what, &mut find).await? {
                Some(served) => return Ok(served),
                None if self.run.holder.is_none() => {
                    return Err(Reason::Unknown.because(format!("{what} is not served yet")));
                }
                None => retries.pause("this kind is not served", Duration::ZERO).await?,
            }
        }
    }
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

/// Maps merge, null removes, and everything else replaces.
pub(super) fn laid_over(live: &Value, manifest: &Value) -> Value {
    let mut merged = live.clone();
    json_patch::merge(&mut merged, manifest);
    merged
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
