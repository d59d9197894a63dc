//! The source `missingPermissions`.

use serde_json::{Value, json};

use super::Scope;
use crate::cluster::split;
use crate::stop::Result;

/// The pipeline's `permissions` that the caller lacks.
pub(super) async fn missing_permissions(scope: &Scope<'_, '_>) -> Result<Vec<String>> {
    let cluster = &scope.connection().cluster;
    let may = async |attributes: Value| {
        scope.retry.request("an access review", async || cluster.may(attributes.clone()).await).await
    };
    let mut missing = Vec::new();
    if may(json!({"group": "*", "resource": "*", "verb": "*"})).await? {
        return Ok(missing);
    }
    for rule in &scope.sources.pipeline.definition.permissions {
        for name in &rule.resources {
            let (resource, subresource) = name.split_once('/').unwrap_or((name, ""));
            let ((resource, group), namespace) = (split(resource), &rule.namespace);
            let mut verbs = Vec::new();
            for verb in &rule.verbs {
                let asked = json!({"group": group, "resource": resource, "subresource": subresource, "namespace": namespace, "verb": verb});
                verbs.extend((!may(asked).await?).then_some(verb.as_str()));
            }
            let place = namespace.as_ref().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
            missing.extend((!verbs.is_empty()).then(|| format!("{} on {name}{place}", verbs.join(", "))));
        }
    }
    Ok(missing)
}
