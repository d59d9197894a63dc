//! Helm releases, read from their Secrets. The format is the same in Helm 3 and 4.

use std::io::{BufReader, Write};

use anyhow::Context;
use base64::prelude::*;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Action;
use super::documents::objects_in;
use crate::cluster::{Address, Selection, same};
use crate::retry::RetryPolicy;
use crate::secret::Masker;
use crate::stop::Result;
use crate::view::{Objects, Shape, View};

/// What pawl uses of one revision. A chart's templates, and all of the manifest but its names, are left behind.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Revision {
    pub(crate) release: String,
    pub(crate) namespace: String,
    pub(crate) revision: u64,
    pub(crate) status: String,
    pub(crate) description: String,
    /// When the operation began, in whole seconds.
    pub(crate) deployed_at: Option<String>,
    pub(crate) version: String,
    pub(crate) app_version: String,
    pub(crate) values: Value,
    pub(crate) defaults: Value,
    /// The hooks that have begun and not succeeded, as `{apiVersion, kind, namespace, name, phase}`.
    pub(crate) hooks: Vec<Value>,
    /// The objects of its manifest, as `{apiVersion, kind, namespace, name}`.
    pub(crate) objects: Vec<Value>,
    /// Those of its Secret.
    pub(crate) labels: Value,
}

/// An object without a namespace gets the release's, as it does from Helm if its kind has namespaces.
fn names_in(manifest: &str, namespace: &str) -> std::result::Result<Vec<Value>, String> {
    let name = |object: &Value| {
        let metadata = &object["metadata"];
        let namespace = metadata["namespace"].as_str().filter(|own| !own.is_empty()).unwrap_or(namespace);
        json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "namespace": namespace, "name": metadata["name"]})
    };
    Ok(objects_in(manifest)?.iter().map(name).collect())
}

/// Helm stores the revision just before it starts a hook, and again if that fails.
fn unfinished_hook(hook: &Value) -> Option<Value> {
    let phase = hook["last_run"]["phase"].as_str().filter(|phase| ["Running", "Failed"].contains(phase))?;
    let manifest: Value = pawl_phases::yaml::parse(hook["manifest"].as_str()?).ok()?;
    Some(json!({
        "apiVersion": manifest["apiVersion"], "kind": hook["kind"], "namespace": manifest["metadata"]["namespace"],
        "name": hook["name"], "phase": phase,
    }))
}

/// A release's Secret holds base64 of base64 of gzip of JSON.
pub(super) fn payload<T: DeserializeOwned>(secret: &Value) -> anyhow::Result<T> {
    let text = secret["data"]["release"].as_str().context("it holds no release")?;
    let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(text)?)?;
    Ok(serde_json::from_reader(BufReader::new(GzDecoder::new(&packed[..])))?)
}

impl Revision {
    /// How a view keeps a release's Secrets.
    const SHAPE: Shape<'static> = Shape::Decoded("revision", |secret| Ok(json!(Self::decode(secret)?)));

    pub(crate) fn decode(secret: &Value) -> anyhow::Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Chart {
            metadata: Value,
            values: Value,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Stored {
            name: String,
            version: u64,
            info: Value,
            chart: Chart,
            config: Value,
            hooks: Option<Vec<Value>>,
            manifest: String,
        }
        let Stored { name, version, info, chart, config, hooks, manifest } =
            payload(secret).context("not a Helm release")?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let deployed_at = text(&info["last_deployed"]).parse::<jiff::Timestamp>().ok();
        let objects = match names_in(&manifest, &text(&secret["metadata"]["namespace"])) {
            Ok(objects) => objects,
            // An old revision must not stand in the way for good. Helm steps read the ones that they need again.
            Err(why) if info["status"] == "superseded" => vec![json!({"unreadable": why})],
            Err(why) => anyhow::bail!("cannot read the manifest of revision {version}: {why}"),
        };
        Ok(Self {
            release: name,
            namespace: text(&secret["metadata"]["namespace"]),
            revision: version,
            status: text(&info["status"]),
            description: text(&info["description"]),
            deployed_at: deployed_at.map(|at| at.strftime("%FT%TZ").to_string()),
            version: text(&chart.metadata["version"]),
            app_version: text(&chart.metadata["appVersion"]),
            values: if config.is_null() { json!({}) } else { config },
            defaults: chart.values,
            hooks: hooks.iter().flatten().filter_map(unfinished_hook).collect(),
            objects,
            labels: secret["metadata"]["labels"].clone(),
        })
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.status.starts_with("pending")
    }

    pub(crate) fn is_deployed(&self) -> bool {
        self.status == "deployed"
    }

    fn is_uninstalled(&self) -> bool {
        self.status == "uninstalled"
    }

    /// Compares values as Helm stores them: null is absent, and numbers count by value.
    pub(crate) fn has_values(&self, values: &Value) -> bool {
        fn without_nulls(value: &Value) -> Value {
            let Value::Object(entries) = value else { return value.clone() };
            entries
                .iter()
                .filter(|(_, entry)| !entry.is_null())
                .map(|(key, entry)| (key.clone(), without_nulls(entry)))
                .collect()
        }
        same(&without_nulls(&self.values), &without_nulls(values))
    }

    pub(crate) fn secret(&self) -> Address {
        Address::new(
            "secrets",
            Some(&self.namespace),
            &format!("sh.helm.release.v1.{}.v{}", self.release, self.revision),
        )
    }
}

impl std::fmt::Display for Revision {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "revision {} is {} at {}: {}", self.revision, self.status, self.version, self.description)
    }
}

/// The Secret with its revision marked failed, if it is pending. Helm reads the status from payload and label alike.
pub(crate) fn marked_failed(secret: &Value) -> anyhow::Result<Value> {
    let (mut secret, mut release) = (secret.clone(), payload::<Value>(secret)?);
    if release["info"]["status"].as_str().is_some_and(|status| status.starts_with("pending")) {
        release["info"]["status"] = "failed".into();
        release["info"]["description"] = "Interrupted, and marked failed by pawl".into();
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(release.to_string().as_bytes())?;
        secret["data"]["release"] = BASE64_STANDARD.encode(BASE64_STANDARD.encode(encoder.finish()?)).into();
        secret["metadata"]["labels"]["status"] = "failed".into();
    }
    Ok(secret)
}

/// A release's revisions, oldest first.
pub(crate) struct Release(pub(crate) Vec<Revision>);

impl Release {
    fn selection(address: &Address) -> Selection {
        Selection::all("secrets", address.namespace.as_deref()).labelled(format!("owner=helm,name={}", address.name))
    }

    /// How the journal and messages name a release.
    pub(crate) fn address(namespace: &str, name: &str) -> Address {
        Address::new(Address::HELM, Some(namespace), name)
    }

    pub(crate) async fn read(view: &mut View<'_>, address: &Address, retry: &RetryPolicy<'_>) -> Result<Self> {
        retry.connection.overlay.ensure_settled(&address.selection())?;
        Ok(Self::of(view.list(&Self::selection(address), Revision::SHAPE, retry).await?, retry.connection.masker()))
    }

    /// As it is at this moment.
    pub(crate) async fn read_afresh(address: &Address, retry: &RetryPolicy<'_>) -> Result<Self> {
        Self::read(&mut View::new(retry.connection), address, retry).await
    }

    /// With no revisions if it cannot be read at once.
    pub(crate) async fn glance(view: &mut View<'_>, address: &Address, masker: &Masker) -> Self {
        Self::of(view.glance(&Self::selection(address), Revision::SHAPE).await, masker)
    }

    /// The masker learns the values of every revision, since the description of a failure may quote them.
    fn of(objects: Option<&Objects>, masker: &Masker) -> Self {
        let objects = objects.into_iter().flat_map(Objects::values);
        let mut revisions: Vec<Revision> = objects.filter_map(|value| Revision::deserialize(value).ok()).collect();
        revisions.sort_by_key(|revision| revision.revision);
        revisions.iter().for_each(|revision| masker.learn_helm_values(&revision.values));
        Self(revisions)
    }

    pub(crate) fn last(&self) -> Option<&Revision> {
        self.0.last()
    }

    /// A kill between Helm's last two writes leaves no deployed revision, only the one that it had just superseded.
    pub(crate) fn last_deployed(&self) -> Option<&Revision> {
        let newest = |status: &str| self.0.iter().rfind(|revision| revision.status == status);
        newest("deployed").or_else(|| newest("superseded"))
    }

    pub(crate) fn numbered(&self, number: u64) -> Option<&Revision> {
        self.0.iter().find(|revision| revision.revision == number)
    }

    /// The revision with which Helm compares an upgrade: the deployed one or, if none is, the newest. `None` if Helm
    /// would install the release.
    pub(crate) fn current(&self) -> Option<&Revision> {
        let last = self.last().filter(|last| !last.is_uninstalled())?;
        self.0.iter().rfind(|revision| revision.is_deployed()).or(Some(last))
    }

    /// Whether `helm upgrade --install` makes the revision with this number by an install or by an upgrade.
    pub(crate) fn action_for(&self, number: u64) -> Action {
        let previous = self.0.iter().rfind(|revision| revision.revision < number);
        // An install leaves these words on the uninstalled revision that it follows.
        let is_in_place = |it: &Revision| !it.is_uninstalled() && it.description != "superseded by new release";
        if previous.is_some_and(is_in_place) { Action::Upgrade } else { Action::Install }
    }

    /// The values on which an upgrade builds.
    pub(crate) fn base_values(&self) -> Value {
        let uninstalled = self.last().filter(|last| last.is_uninstalled());
        uninstalled.or(self.last_deployed()).or(self.last()).map_or_else(|| json!({}), |base| base.values.clone())
    }

    pub(crate) fn next(&self) -> u64 {
        self.last().map_or(1, |last| last.revision + 1)
    }
}
