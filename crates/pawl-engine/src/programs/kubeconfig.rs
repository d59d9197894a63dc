//! The kubeconfig that programs get.

use std::path::Path;

use kube::config::Kubeconfig;

/// A kubeconfig with only the run's context, as it is now. So a program acts on the run's cluster even if another
/// context is current, or becomes so during the run.
///
/// `None` if no kubeconfig leads to the server of `config`, as in a pod, where programs find the cluster as pawl did.
pub(super) fn of_the_run(config: &kube::Config, file: Option<&Path>, context: Option<&str>) -> Option<String> {
    let mut all = file.map_or_else(Kubeconfig::read, Kubeconfig::read_from).ok()?;
    let name = context.map(String::from).or(all.current_context)?;
    all.contexts.retain(|named| named.name == name);
    let context = all.contexts.first()?.context.clone()?;
    all.clusters.retain(|named| named.name == context.cluster);
    all.auth_infos.retain(|named| Some(&named.name) == context.user.as_ref());
    all.current_context = Some(name);
    let server: http::Uri = all.clusters.first()?.cluster.as_ref()?.server.as_ref()?.parse().ok()?;
    serde_json::to_string(&all).ok().filter(|_| server == config.cluster_url)
}
