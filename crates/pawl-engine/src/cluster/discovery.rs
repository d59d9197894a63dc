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
            let resource = |r: &Value| json!({"name": r["resource"], "kind": r["responseKind"]["kind"], "namespaced": r["scope"] == "Namespaced"});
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
        let (plural, group) = split(resource);
        self.discover(group, version, |found| found.name == plural).await
    }

    pub(crate) async fn served_kind(
        &self,
        group: &str,
        version: Option<&str>,
        kind: &str,
    ) -> Result<Option<Served>, ApiError> {
        self.discover(group, version, |found| found.kind == kind && !found.name.contains('/')).await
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
                    let resource = if group.is_empty() { found.name } else { format!("{}.{group}", found.name) };
                    return Ok(Some(Served { api_version, kind: found.kind, resource, namespaced: found.namespaced }));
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
