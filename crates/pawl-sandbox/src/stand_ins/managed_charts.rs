//! Rancher's ManagedChart controller: it turns a chart into a Bundle, and copies the Bundle's status back.

use anyhow::Result;
use serde_json::{Value, json};

use super::World;
use crate::api::kinds::*;
use crate::object::{Object, condition, explained, merged, omit_empty};

pub(super) async fn reconcile(world: &World) -> Result<()> {
    for chart in world.all(MANAGED_CHART) {
        let (name, version) = (chart.text("/spec/chart"), chart.text("/spec/version"));
        let index = world.state(|state| state.indexes.get(chart.text("/spec/repoName")).cloned());
        let key = format!("{}/mcc-{}", chart.namespace(), chart.name());
        let bundle = world.get(BUNDLE, &key);
        // A chart that cannot be downloaded leaves the Bundle and the old status alone, even if only `paused` changed.
        let (status, defined) = if index.is_some_and(|index| index.has(name, version)) {
            match &bundle {
                Some(bundle) => world.api.replace(BUNDLE, bundle, "spec", bundle_spec(&chart["spec"], bundle)).await?,
                None => drop(
                    world.api.create(BUNDLE, &key, json!({"spec": bundle_spec(&chart["spec"], &Value::Null)})).await?,
                ),
            }
            (bundle.map(|bundle| bundle["status"].clone()).unwrap_or_default(), condition("Defined", true))
        } else {
            let message = format!("no chart version found for {name}-{version}");
            (chart["status"].clone(), explained("Defined", false, "Error", &message))
        };
        let others = status.items("/conditions").iter().filter(|condition| condition["type"] != "Defined");
        let conditions: Vec<_> = others.cloned().chain([defined]).collect();
        world.api.report(MANAGED_CHART, &chart, merged(status, &json!({"conditions": conditions}))).await?;
    }
    Ok(())
}

fn bundle_spec(spec: &Value, bundle: &Value) -> Value {
    let copy = |fields: &str| omit_empty(fields.split(' ').map(|field| (field, spec[field].clone())).collect());
    let description = format!("name: {}\nversion: {}\n", spec["chart"], spec["version"]);
    let mut result = copy("defaultNamespace namespace serviceAccount diff paused rolloutStrategy targets");
    result["helm"] = copy("version values timeoutSeconds releaseName force takeOwnership maxHistory");
    result["resources"] = json!([{"name": "Chart.yaml", "content": description}]);
    result["forceSyncGeneration"] = bundle["spec"]["forceSyncGeneration"].clone();
    omit_empty(result)
}
