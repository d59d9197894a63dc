//! From a resource's name to the version that serves it.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::address::encode;
use super::{ApiError, Cluster};

pub(super) const GROUPS: &str = "/apis";
pub(super) const AGGREGATED: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
/// "Not served" is believed only of an answer younger than this.
const FRESH: Duration = Duration::from_secs(1);

/// Discovery documents by their path, each with the time at which it was fetched.
pub(super) type Documents = HashMap<String, (Value, Instant)>;

/// A resource at a version that is served.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Served {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    /// `PLURAL` or `PLURAL.GROUP`.
    pub(crate) resource: String,
    pub(crate) namespaced: bool,
}

impl Served {
    pub(super) fn path(&self, namespace: Option<&str>) -> String {
        let namespace = namespace.filter(|_| self.namespaced).map(|name| format!("/namespaces/{}", encode(name)));
        format!("{}{}/{}", root(&self.api_version), namespace.unwrap_or_default(), split(&self.resource).0)
    }
}

fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", encode(group), encode(version)),
        None => format!("/api/{}", encode(api_version)),
    }
}

/// The plural and the group of a resource.
pub(crate) fn split(resource: &str) -> (&str, &str) {
    resource.split_once('.').unwrap_or((resource, ""))
}

fn full_name(plural: &str, group: &str) -> String {
    if group.is_empty() { plural.into() } else { format!("{plural}.{group}") }
}

/// Whether `written` is another name that kubectl accepts for a served resource, or a typing error away from it.
fn is_slip_for(written: &str, served: &APIResource, group: &str) -> bool {
    let written = written.to_lowercase();
    let (name, written_group) = split(written.split('/').next().unwrap_or_default());
    // kubectl also takes `NAME.VERSION.GROUP`, and the beginning of a group.
    let is_version = |part: &str| part.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
    let written_group = Some(split(written_group)).filter(|it| is_version(it.0)).map_or(written_group, |it| it.1);
    let is_short_name = served.short_names.iter().flatten().any(|short| short == name);
    let is_alias = name == served.name || name == served.kind.to_lowercase() || is_short_name;
    let is_its_group = written_group.is_empty() || format!("{group}.").starts_with(&format!("{written_group}."));
    let slips = if name.len() < 8 { 1 } else { 2 };
    (is_alias && is_its_group) || strsim::damerau_levenshtein(&written, &full_name(&served.name, group)) <= slips
}

/// From Kubernetes 1.30 on, `/apis` can answer for every group at once. This gives the documents that it stands for.
fn unfold(aggregated: &Value) -> Vec<(String, Value)> {
    fn each(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let (mut documents, mut groups) = (Vec::new(), Vec::new());
    for group in each(&aggregated["items"]) {
        let (name, mut versions) = (group["metadata"]["name"].as_str().unwrap_or_default(), Vec::new());
        for version in each(&group["versions"]) {
            let api_version = format!("{name}/{}", version["version"].as_str().unwrap_or_default());
            let resource = |r: &Value| json!({"name": r["resource"], "kind": r["responseKind"]["kind"], "namespaced": r["scope"] == "Namespaced", "shortNames": r["shortNames"]});
            // What the server could not refresh is asked for by itself, so that a failure is not taken for absence.
            if version["freshness"] != "Stale" {
                documents.push((
                    root(&api_version),
                    json!({"resources": each(&version["resources"]).map(resource).collect::<Vec<_>>()}),
                ));
            }
            versions.push(json!({"groupVersion": api_version}));
        }
        groups.push(json!({"name": name, "versions": versions}));
    }
    documents.push((GROUPS.into(), json!({"groups": groups})));
    documents
}

impl Cluster {
    pub(crate) async fn served(&self, resource: &str, version: Option<&str>) -> Result<Option<Served>, ApiError> {
        if let Some(files) = self.files() {
            return files.served(resource);
        }
        let (plural, group) = split(resource);
        let served = self.discover(group, version, |found| found.name == plural).await?;
        if version.is_none() {
            self.note_answer(|contents| _ = contents.kinds.insert(resource.into(), served.clone()));
        }
        Ok(served)
    }

    pub(crate) async fn served_kind(
        &self,
        group: &str,
        version: Option<&str>,
        kind: &str,
    ) -> Result<Option<Served>, ApiError> {
        if let Some(files) = self.files() {
            return files.served_kind(group, version, kind);
        }
        self.discover(group, version, |found| found.kind == kind && !found.name.contains('/')).await
    }

    /// For a resource that is not served: the served one that its author most likely meant, if any is close.
    pub(crate) async fn near_resource(&self, resource: &str) -> Option<String> {
        self.document::<APIResourceList>(&root("v1"), Duration::MAX).await.ok()?;
        self.document::<APIGroupList>(GROUPS, Duration::MAX).await.ok()?;
        let mut near = Vec::new();
        for (path, (document, _)) in self.discovered.borrow().iter() {
            let group = path.strip_prefix("/apis/").and_then(|rest| rest.split('/').next()).unwrap_or_default();
            let served = <APIResourceList as serde::Deserialize>::deserialize(document).unwrap_or_default().resources;
            let meant =
                served.iter().filter(|served| !served.name.contains('/') && is_slip_for(resource, served, group));
            near.extend(meant.map(|served| full_name(&served.name, group)));
        }
        near.into_iter().min_by_key(|name| (name.len(), name.clone()))
    }

    async fn discover(
        &self,
        group: &str,
        version: Option<&str>,
        wanted: impl Fn(&APIResource) -> bool,
    ) -> Result<Option<Served>, ApiError> {
        for max_age in [Duration::MAX, FRESH] {
            let versions = match (group, version) {
                ("", version) => vec![version.unwrap_or("v1").to_owned()],
                (_, Some(version)) => vec![format!("{group}/{version}")],
                // The server lists a group's versions in its order of preference.
                (_, None) => {
                    let groups = self.document::<APIGroupList>(GROUPS, max_age).await?.groups;
                    let versions =
                        groups.into_iter().filter(|found| found.name == group).flat_map(|found| found.versions);
                    versions.map(|version| version.group_version).collect()
                }
            };
            for api_version in versions {
                let list: APIResourceList = self.document(&root(&api_version), max_age).await?;
                if let Some(found) = list.resources.into_iter().find(&wanted) {
                    let resource = full_name(&found.name, group);
                    let served = Served { api_version, kind: found.kind, resource, namespaced: found.namespaced };
                    self.note_answer(|contents| {
                        _ = contents.kinds.entry(served.resource.clone()).or_insert(Some(served.clone()))
                    });
                    return Ok(Some(served));
                }
            }
        }
        Ok(None)
    }

    async fn document<T: DeserializeOwned + Default>(&self, path: &str, max_age: Duration) -> Result<T, ApiError> {
        if self.discovered.borrow().get(path).is_none_or(|(_, at)| at.elapsed() > max_age) {
            let document = match self.fetch(path).await {
                Err(error) if error.is(404) => return Ok(T::default()),
                other => other?,
            };
            let documents = if document["kind"] == "APIGroupDiscoveryList" {
                unfold(&document)
            } else {
                vec![(path.into(), document)]
            };
            self.discovered
                .borrow_mut()
                .extend(documents.into_iter().map(|(path, document)| (path, (document, Instant::now()))));
        }
        T::deserialize(&self.discovered.borrow()[path].0).map_err(ApiError::unanswered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_and_typing_errors_are_slips_and_other_resources_are_not() {
        let short_names = Some(vec!["deploy".into()]);
        let served =
            APIResource { name: "deployments".into(), kind: "Deployment".into(), short_names, ..Default::default() };
        for written in ["deployments", "Deployment", "deploy", "deployment.apps", "deploymnets.apps", "deployments.app"]
        {
            assert!(is_slip_for(written, &served, "apps"), "{written}");
        }
        for written in ["deployments.apps/v1", "deployments.v1.apps"] {
            assert!(is_slip_for(written, &served, "apps"), "{written}");
        }
        assert!(is_slip_for("deployments.apps", &served, "apps.example.org"));
        for written in ["deployments.example.org", "machinedeployments", "daemonsets.apps"] {
            assert!(!is_slip_for(written, &served, "apps"), "{written}");
        }
    }
}
