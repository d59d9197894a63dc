//! Whether a Plan of system-upgrade-controller has run on every node that it selects.

use serde_json::{Value, json};

use super::verdict::{Pending, Verdict};
use crate::cluster::{Address, Selection};
use crate::event::Progress;
use crate::sources::Scope;
use crate::stop::Result;
use crate::view::Shape;

pub(super) async fn judge(scope: &mut Scope<'_, '_>, address: &Address) -> Result<Verdict> {
    let pending = |clause, observed: &str| Ok(Verdict::Pending(Pending::on(address, clause, observed).into()));
    let (view, retry) = (&mut *scope.view, &scope.retry);
    let Some(plan) = view.object(address, retry).await? else { return pending("exists", "not found") };
    let version = plan["spec"]["version"].as_str().map(|version| version.replace('+', "-"));
    let resolved = version.is_none_or(|version| plan["status"]["latestVersion"] == version);
    let Some(hash) = plan["status"]["latestHash"].as_str().filter(|_| resolved) else {
        return pending("resolved", "system-upgrade-controller has not taken it up");
    };
    // The Plan's own Complete condition also holds when its selector matches nothing, so the nodes decide.
    let selection = Selection::all("nodes", None).labelled(selector(&plan["spec"]["nodeSelector"]));
    let Some(nodes) = view.list(&selection, Shape::Labels, retry).await?.filter(|nodes| !nodes.is_empty()) else {
        return pending("selects", "its selector matches no node");
    };
    let label = format!("plan.upgrade.cattle.io/{}", address.name);
    let left: Vec<&str> = nodes
        .iter()
        .filter(|(_, labels)| labels[&label] != hash && labels[&label] != "disabled")
        .map(|(name, _)| &**name)
        .collect();
    if left.is_empty() {
        return Ok(Verdict::Holds(Vec::new()));
    }
    let (done, total) = (nodes.len() - left.len(), nodes.len());
    let more = if left.len() > 5 { ", …" } else { "" };
    let observed = format!("{done} of {total} nodes are done; left: {}{more}", left[..left.len().min(5)].join(", "));
    let mut pending = Pending::on(address, "complete", observed);
    pending.suspects.extend(left.iter().map(|name| json!({"resource": "nodes", "name": name})));
    pending.progress = Some(Progress::Nodes { done: done as u64, total: total as u64 });
    Ok(Verdict::Pending(pending.into()))
}

fn selector(selector: &Value) -> String {
    let selector: k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector =
        serde_json::from_value(selector.clone()).unwrap_or_default();
    kube::core::Selector::try_from(selector).map(|selector| selector.to_string()).unwrap_or_default()
}
