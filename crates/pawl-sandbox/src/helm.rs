//! Helm's release Secrets, for the stand-ins that play Helm and for tests that inspect or damage a release.

use std::io::{Read, Write};

use anyhow::{Context, Result};
use base64::prelude::*;
use serde_json::{Value, json};

use crate::api::{Api, kinds::SECRET};
use crate::object::{Object, merged, seconds_ago, split_key};

pub(crate) fn gzip(data: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(data)?;
    Ok(encoder.finish()?)
}

/// One revision of a release, as the JSON that Helm stores.
#[derive(Clone, Debug)]
pub struct Revision(pub Value);

impl Revision {
    /// The pending revision that follows `history`, with no templates and no manifest.
    pub(crate) fn after(history: &[Self], release: &str, metadata: Value, defaults: Value, config: Value) -> Self {
        let (namespace, name) = split_key(release);
        let (status, description) = match history {
            [] => ("pending-install", "Initial install underway"),
            _ => ("pending-upgrade", "Preparing upgrade"),
        };
        let time = seconds_ago(0);
        let mut record = json!({
            "name": name, "namespace": namespace, "version": history.last().map_or(0, Self::number) + 1, "manifest": "",
            "info": {"first_deployed": time, "last_deployed": time, "description": description, "status": status},
            "chart": {"metadata": merged(json!({"apiVersion": "v2"}), &metadata), "templates": [], "values": defaults},
        });
        if config.as_object().is_some_and(|config| !config.is_empty()) {
            record["config"] = config;
        }
        Self(record)
    }

    fn decode(secret: &Value) -> Result<Self> {
        let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(secret.text("/data/release"))?)?;
        let mut text = Vec::new();
        flate2::read::GzDecoder::new(packed.as_slice()).read_to_end(&mut text)?;
        Ok(Self(serde_json::from_slice(&text)?))
    }

    pub fn number(&self) -> u64 {
        self.0["version"].as_u64().unwrap_or_default()
    }

    pub fn status(&self) -> &str {
        self.0.text("/info/status")
    }

    pub fn chart_version(&self) -> &str {
        self.0.text("/chart/metadata/version")
    }

    /// The user's values; null if there are none.
    pub fn values(&self) -> &Value {
        &self.0["config"]
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.status().starts_with("pending-")
    }

    pub(crate) fn with_status(&self, status: &str, description: &str) -> Self {
        Self(merged(self.0.clone(), &json!({"info": {"status": status, "description": description}})))
    }

    fn secret_key(&self) -> String {
        format!("{}/sh.helm.release.v1.{}.v{}", self.0.text("/namespace"), self.0.text("/name"), self.number())
    }
}

impl Api {
    /// The revisions of the release `namespace/name`, oldest first.
    pub async fn helm_history(&self, release: &str) -> Result<Vec<Revision>> {
        let (namespace, name) = split_key(release);
        let secrets = self.select(SECRET, namespace, &format!("owner=helm,name={name}")).await?;
        let mut history = secrets.iter().map(Revision::decode).collect::<Result<Vec<_>>>()?;
        history.sort_by_key(Revision::number);
        Ok(history)
    }

    /// Adds a copy of the newest revision in another state, as a Helm that failed or died `age` seconds ago leaves it.
    pub async fn add_helm_revision(
        &self,
        release: &str,
        status: &str,
        description: &str,
        age: i64,
    ) -> Result<Revision> {
        let last = self.helm_history(release).await?.pop().with_context(|| format!("no release {release}"))?;
        let next = json!({"version": last.number() + 1, "info": {"last_deployed": seconds_ago(age)}});
        let next = Revision(merged(last.0, &next)).with_status(status, description);
        self.store_helm_revision(&next).await?;
        Ok(next)
    }

    /// Creates or overwrites a revision's Secret.
    pub async fn store_helm_revision(&self, revision: &Revision) -> Result<()> {
        let time: jiff::Timestamp = revision.0.text("/info/last_deployed").parse()?;
        let stamp = if revision.is_pending() { "createdAt" } else { "modifiedAt" };
        let labels = json!({
            "owner": "helm", "name": revision.0["name"], "status": revision.status(),
            "version": revision.number().to_string(), stamp: time.as_second().to_string(),
        });
        let payload = BASE64_STANDARD.encode(BASE64_STANDARD.encode(gzip(revision.0.to_string().as_bytes())?));
        let secret =
            json!({"metadata": {"labels": labels}, "type": "helm.sh/release.v1", "data": {"release": payload}});
        self.upsert(SECRET, &revision.secret_key(), secret).await.map(drop)
    }

    /// Ends a successful install or upgrade as Helm does, keeping `keep` revisions.
    pub(crate) async fn finish_helm_revision(&self, history: &[Revision], new: &Revision, keep: u64) -> Result<()> {
        for old in history {
            if old.number() + keep <= new.number() {
                self.delete(SECRET, &old.secret_key()).await?;
            } else if old.status() == "deployed" {
                self.store_helm_revision(&old.with_status("superseded", old.0.text("/info/description"))).await?;
            }
        }
        let description = if new.number() == 1 { "Install complete" } else { "Upgrade complete" };
        self.store_helm_revision(&new.with_status("deployed", description)).await
    }
}
