//! The objects and hooks of one revision, whether Helm has stored it or has only printed it in a dry run.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::Revision;
use super::documents::{objects_in, separated};
use super::release::payload;
use crate::cluster::Address;
use crate::retry::RetryPolicy;
use crate::stop::{Reason, Result};

/// What a run of Helm does to a release. It decides which hooks run.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Action {
    Install,
    Upgrade,
    Rollback,
}

/// Whether a hook runs before or after the release's own objects are written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    Pre,
    Post,
}

/// A revision as Helm writes it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    manifest: String,
    apply_method: String,
    hooks: Option<Vec<HookRecord>>,
    info: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HookRecord {
    name: String,
    kind: String,
    manifest: String,
    events: Option<Vec<String>>,
    weight: i64,
    delete_policies: Option<Vec<String>>,
    last_run: Value,
}

/// One object of a manifest, and where it belongs.
#[derive(Clone)]
pub(crate) struct Placed {
    pub(crate) target: Address,
    pub(crate) object: Value,
}

pub(crate) struct Contents {
    pub(crate) action: Action,
    pub(crate) objects: Vec<Placed>,
    /// Those of the chart's `crds` folder, for an install.
    pub(crate) definitions: Vec<Placed>,
    /// Those that the action runs, in Helm's order. One that runs in both stages is here twice.
    pub(crate) hooks: Vec<Hook>,
    /// Helm uses server-side apply, as Helm 4 does unless Helm 3 installed the release.
    pub(crate) server_side: bool,
}

/// One object of a hook.
#[derive(Clone)]
pub(crate) struct Hook {
    pub(crate) target: Address,
    pub(crate) object: Value,
    pub(crate) stage: Stage,
    pub(crate) deleted: Deleted,
    pub(crate) phase: Phase,
}

/// When Helm deletes a hook's object. `helm.sh/resource-policy` has no say in that.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Deleted {
    pub(crate) beforehand: bool,
    pub(crate) on_success: bool,
    pub(crate) on_failure: bool,
}

/// What a revision says of a hook. Helm stores it just before each hook and at its own end, so it may lag.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    NotBegun,
    Begun,
    Succeeded,
    Failed,
}

impl Hook {
    /// Whether it runs something, which Helm waits for. Any other hook is just an object.
    pub(crate) fn does_work(&self) -> bool {
        ["jobs.batch", "pods"].contains(&self.target.resource.as_str())
    }
}

/// Reads the manifests of one revision.
struct Reader<'r> {
    release: Address,
    /// What an error calls the revision.
    what: String,
    retry: &'r RetryPolicy<'r>,
}

impl Reader<'_> {
    async fn objects(&self, manifest: &str) -> Result<Vec<Placed>> {
        let Self { release, what, retry } = self;
        let unreadable = |why| Reason::Failed.because(format!("{release}: cannot read the manifest of {what}: {why}"));
        let mut placed = Vec::new();
        for object in objects_in(manifest).map_err(unreadable)? {
            retry.connection.masker().learn_object(&object);
            placed.push(Placed { target: address_of(&object, release, retry).await?, object });
        }
        Ok(placed)
    }

    async fn hooks(&self, record: &Record, action: Action) -> Result<Vec<Hook>> {
        let mut ordered: Vec<_> = record.hooks.iter().flatten().collect();
        ordered.sort_by_key(|hook| (hook.weight, &hook.name));
        let mut hooks = Vec::new();
        for stage in [Stage::Pre, Stage::Post] {
            let event = format!("{stage:?}-{action:?}").to_lowercase();
            for hook in ordered.iter().filter(|hook| hook.events.iter().flatten().any(|it| *it == event)) {
                let phase = hook.phase_since(time(&record.info["last_deployed"]));
                for Placed { target, object } in self.objects(&hook.manifest).await? {
                    hooks.push(Hook { target, object, stage, deleted: hook.deleted(), phase });
                }
            }
        }
        Ok(hooks)
    }

    async fn contents(&self, record: &Record, action: Action) -> Result<Contents> {
        Ok(Contents {
            action,
            objects: self.objects(&record.manifest).await?,
            definitions: Vec::new(),
            hooks: self.hooks(record, action).await?,
            server_side: record.apply_method == "ssa",
        })
    }
}

impl Record {
    /// Of a revision that a dry run has printed.
    pub(crate) async fn contents(
        &self,
        action: Action,
        release: &Address,
        retry: &RetryPolicy<'_>,
    ) -> Result<Contents> {
        Reader { release: release.clone(), what: "the new chart".into(), retry }.contents(self, action).await
    }
}

/// The objects in the text of a chart's `crds` folder.
pub(crate) async fn definitions_in(text: &str, release: &Address, retry: &RetryPolicy<'_>) -> Result<Vec<Placed>> {
    Reader { release: release.clone(), what: "the chart's CRDs".into(), retry }.objects(&separated(text)).await
}

/// A [`Revision`] holds only names, so these read its Secret again.
impl Revision {
    async fn open<'r>(&self, retry: &'r RetryPolicy<'r>) -> Result<(Reader<'r>, Record)> {
        let release = super::Release::address(&self.namespace, &self.release);
        let what = format!("revision {}", self.revision);
        let secret = retry.get(&self.secret()).await?.unwrap_or_default();
        let record =
            payload(&secret).map_err(|why| Reason::Failed.because(format!("{release}: cannot read {what}: {why}")))?;
        Ok((Reader { release, what, retry }, record))
    }

    pub(crate) async fn objects(&self, retry: &RetryPolicy<'_>) -> Result<Vec<Placed>> {
        let (reader, record) = self.open(retry).await?;
        reader.objects(&record.manifest).await
    }

    pub(crate) async fn contents(&self, action: Action, retry: &RetryPolicy<'_>) -> Result<Contents> {
        let (reader, record) = self.open(retry).await?;
        reader.contents(&record, action).await
    }

    pub(crate) async fn hooks_of(&self, action: Action, retry: &RetryPolicy<'_>) -> Result<Vec<Hook>> {
        let (reader, record) = self.open(retry).await?;
        reader.hooks(&record, action).await
    }

    /// The hooks that it has begun, whichever action made it.
    pub(crate) async fn begun_hooks(&self, retry: &RetryPolicy<'_>) -> Result<Vec<Hook>> {
        let (reader, mut record) = self.open(retry).await?;
        let began = time(&record.info["last_deployed"]);
        record.hooks.iter_mut().for_each(|hooks| hooks.retain(|hook| hook.phase_since(began) != Phase::NotBegun));
        let mut hooks = Vec::new();
        for action in [Action::Install, Action::Upgrade, Action::Rollback] {
            hooks.extend(reader.hooks(&record, action).await?);
        }
        Ok(hooks)
    }
}

fn time(text: &Value) -> Option<Timestamp> {
    text.as_str()?.parse().ok()
}

impl HookRecord {
    fn deleted(&self) -> Deleted {
        if self.kind == "CustomResourceDefinition" {
            return Deleted::default();
        }
        let policies = self.delete_policies.as_deref().unwrap_or_default();
        let has = |policy: &str| policies.iter().any(|it| it == policy);
        Deleted {
            beforehand: policies.is_empty() || has("before-hook-creation"),
            on_success: has("hook-succeeded"),
            on_failure: has("hook-failed"),
        }
    }

    /// A rollback copies the hooks of an old revision, with what became of them then.
    fn phase_since(&self, revision_began: Option<Timestamp>) -> Phase {
        match self.last_run["phase"].as_str().unwrap_or_default() {
            _ if time(&self.last_run["started_at"]) < revision_began => Phase::NotBegun,
            "" => Phase::NotBegun,
            "Succeeded" => Phase::Succeeded,
            "Failed" => Phase::Failed,
            _ => Phase::Begun,
        }
    }
}

/// An object whose name the server will generate gets one that no object can have.
async fn address_of(object: &Value, release: &Address, retry: &RetryPolicy<'_>) -> Result<Address> {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).filter(|text| !text.is_empty());
    let api_version = text("/apiVersion").unwrap_or_default();
    let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
    let kind = text("/kind").unwrap_or_default();
    let cluster = &retry.connection.cluster;
    let served = retry.request(kind, async || cluster.served_kind(group, None, kind).await).await?;
    // A hook may be what brings the kind's CRD.
    let (resource, namespaced) = served.map_or((kind.into(), true), |served| (served.resource, served.namespaced));
    let namespace = text("/metadata/namespace").or(release.namespace.as_deref()).filter(|_| namespaced);
    let generated = || format!("{}*", text("/metadata/generateName").unwrap_or_default());
    let name = text("/metadata/name").map_or_else(generated, Into::into);
    Ok(Address { version: Some(version.into()), ..Address::new(&resource, namespace, &name) })
}
