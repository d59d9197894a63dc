//! Whether a ManagedChart's present spec is deployed and ready.
//!
//! The ManagedChart's own status cannot tell: it is a copy of its Bundle's, and for a while after a change it still
//! shows the old deployment as ready. So the spec is followed down, through the Bundle and each BundleDeployment, to
//! the Helm revision. The names of the clauses are what a step's `repair` can test.

use serde_json::Value;

use super::verdict::{Pending, Verdict};
use crate::cluster::{Address, Selection, reference, same};
use crate::helm::Release;
use crate::sources::Scope;
use crate::stop::Result;
use crate::view::Shape;

const BUNDLE_DEPLOYMENTS: &str = "bundledeployments.fleet.cattle.io";

/// A clause that does not hold, and what is observed.
type Lack = (&'static str, String);

pub(super) async fn judge(scope: &mut Scope<'_, '_>, chart: &Address, version: Option<&str>) -> Result<Verdict> {
    Ok(match first_lack(scope, chart, version).await? {
        Some((clause, observed)) => Verdict::Pending(Pending::on(chart, clause, observed).into()),
        None => Verdict::Holds(Vec::new()),
    })
}

async fn first_lack(scope: &mut Scope<'_, '_>, address: &Address, version: Option<&str>) -> Result<Option<Lack>> {
    let (view, retry) = (&mut *scope.view, &scope.retry);
    let Some(chart) = view.object(address, retry).await? else {
        return Ok(Some(("exists", "not found".into())));
    };
    retry.connection.masker().learn_object(&chart);
    let (spec, namespace) = (&chart["spec"], address.namespace.as_deref().unwrap_or_default());
    if spec["paused"] == true || version.is_some_and(|version| spec["version"] != version) {
        return Ok(Some((
            "spec",
            format!("someone has paused it or changed its version, which is {}", spec["version"]),
        )));
    }
    let bundle = Address::new("bundles.fleet.cattle.io", Some(namespace), &format!("mcc-{}", address.name));
    if let Some(lack) = bundle_lacks(&chart, &view.object(&bundle, retry).await?.unwrap_or_default()) {
        return Ok(Some(lack));
    }
    let labels = format!("fleet.cattle.io/bundle-name={},fleet.cattle.io/bundle-namespace={namespace}", bundle.name);
    let deployments =
        view.list(&Selection::all(BUNDLE_DEPLOYMENTS, None).labelled(labels), Shape::Whole, retry).await?;
    let Some(deployments) = deployments.filter(|all| !all.is_empty()).cloned() else {
        return Ok(Some(("targeted", format!("Bundle {} has no BundleDeployment", bundle.name))));
    };
    for deployment in deployments.values() {
        if let Some(lack) = deployment_lacks(spec, deployment) {
            return Ok(Some(lack));
        }
        let release = deployment["status"]["release"].as_str().unwrap_or_default();
        let Some((namespace, (name, number))) =
            release.split_once('/').and_then(|(ns, rest)| Some((ns, rest.split_once(':')?)))
        else {
            return Ok(Some(("installed", format!("{} names no Helm release", reference(deployment)))));
        };
        let revisions = Release::read(view, &Release::address(namespace, name), retry).await?;
        // With no values Helm reuses the previous revision's, which say nothing about this spec.
        let no_values = spec["values"].as_object().is_none_or(|values| values.is_empty());
        // Fleet expands these, so the revision's values cannot be compared with them.
        let templated =
            ["${", "global.fleet.clusterLabels."].iter().any(|sign| spec["values"].to_string().contains(sign));
        match revisions.0.iter().find(|revision| revision.revision.to_string() == number) {
            None => return Ok(Some(("revision", format!("Helm has no revision {release}")))),
            Some(revision) if !revision.is_deployed() => return Ok(Some(("revision", revision.to_string()))),
            Some(revision)
                if spec["version"] != revision.version
                    || !(no_values || templated || revision.has_values(&spec["values"])) =>
            {
                return Ok(Some(("values", format!("{release} was deployed with another version or other values"))));
            }
            Some(_) => {}
        }
    }
    Ok(None)
}

fn false_condition(object: &Value, kind: &str) -> Option<String> {
    let found =
        object["status"]["conditions"].as_array()?.iter().find(|c| c["type"] == kind && c["status"] == "False")?;
    Some(format!("{kind}=False: {}", found["message"].as_str().unwrap_or_default()))
}

fn bundle_lacks(chart: &Value, bundle: &Value) -> Option<Lack> {
    let unset = |value: &Value| value.is_null() || *value == serde_json::json!({}) || *value == 0;
    let differs = |field: &&str| {
        let (wanted, found) = (&chart["spec"][*field], &bundle["spec"]["helm"][*field]);
        !(same(wanted, found) || unset(wanted) && unset(found))
    };
    let behind = ["version", "values", "timeoutSeconds"]
        .into_iter()
        .find(differs)
        .or((bundle["spec"]["paused"] == true).then_some("paused"));
    if let Some(field) = behind {
        // Rancher leaves the Bundle alone while it cannot find the chart.
        let undefined = false_condition(chart, "Defined").map(|why| ("defined", why));
        return undefined.or(Some(("bundle", format!("Rancher has not passed `{field}` on to the Bundle yet"))));
    }
    let observed = bundle["status"]["observedGeneration"] == bundle["metadata"]["generation"];
    (!observed).then(|| ("bundle", "Fleet has not seen the Bundle's new generation yet".into()))
}

fn deployment_lacks(wanted: &Value, deployment: &Value) -> Option<Lack> {
    let (spec, status) = (&deployment["spec"], &deployment["status"]);
    let helm = &spec["options"]["helm"];
    let timeouts = [helm, wanted].map(|options| options["timeoutSeconds"].as_u64().unwrap_or(0));
    let held = spec["paused"] == true
        || spec["waitingForValues"] == true
        || spec["deploymentID"] != spec["stagedDeploymentID"];
    if held || helm["version"] != wanted["version"] || timeouts[0] != timeouts[1] {
        return Some(("promoted", "Fleet has not handed the new spec to its agent yet".into()));
    }
    if let Some(error) = false_condition(deployment, "Deployed") {
        return Some(("applied", error));
    }
    if status["appliedDeploymentID"] != spec["deploymentID"] {
        return Some(("applied", "fleet-agent has not applied the new spec (WaitApplied)".into()));
    }
    if let Some(error) = false_condition(deployment, "Installed") {
        return Some(("installed", error));
    }
    if status["ready"] != true {
        return Some(("ready", "some of its resources are not ready".into()));
    }
    if status["nonModified"] != true {
        return Some(("unmodified", "some of its resources differ from the chart (Modified)".into()));
    }
    false_condition(deployment, "Monitored").map(|error| ("ready", error))
}
