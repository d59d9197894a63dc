//! Lends control planes to one sandbox after another.
//!
//! Starting an API server and its CRDs costs seconds; deleting from etcd what the last user added costs
//! milliseconds, and no finalizer or webhook can stand in its way.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use super::ControlPlane;
use crate::api::{Api, Endpoint};
use crate::object::Object;
use crate::seed::crds;

/// Time for the last user's requests in flight to land, and for the API server's caches to see deletions.
const DRAIN: Duration = Duration::from_millis(50);

/// Keys that the API server keeps up by itself.
const SELF_MANAGED: &[&str] = &[
    "/registry/apiregistration.k8s.io/",
    "/registry/leases/kube-system/apiserver-",
    "/registry/ranges/",
    "/registry/servicecidrs/",
    "/registry/ipaddresses/",
    "/registry/services/specs/default/kubernetes",
    "/registry/configmaps/kube-system/extension-apiserver-authentication",
    "/registry/configmaps/kube-system/kube-apiserver-",
];

static IDLE: Mutex<Vec<(Pooled, Instant)>> = Mutex::new(Vec::new());

struct Pooled {
    plane: ControlPlane,
    crds: Vec<Value>,
    /// The revision of each key before the first user came.
    pristine: BTreeMap<String, String>,
}

/// A control plane that holds the given CRDs and nothing else. It goes back to the pool on drop.
pub(crate) struct Lease(Option<Pooled>);

impl Lease {
    pub(crate) async fn acquire(crds: Vec<Value>) -> Result<Self> {
        let idle = {
            let mut idle = IDLE.lock().unwrap();
            idle.iter().position(|(pooled, _)| pooled.crds == crds).map(|index| idle.remove(index))
        };
        if let Some((pooled, returned)) = idle {
            sleep_until(returned + DRAIN).await;
            if pooled.reset().await.is_ok() {
                return Ok(Self(Some(pooled)));
            }
        }
        let plane = ControlPlane::start().await?;
        crds::install(&Api::new(plane.endpoint.clone())?, &crds).await?;
        let pristine = Etcd::of(&plane)?.revisions().await?;
        Ok(Self(Some(Pooled { plane, crds, pristine })))
    }

    pub(crate) fn endpoint(&self) -> Endpoint {
        self.0.as_ref().expect("taken only on drop").plane.endpoint.clone()
    }

    pub(crate) async fn restart_apiserver(&mut self) -> Result<()> {
        self.0.as_mut().expect("taken only on drop").plane.restart_apiserver().await
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let running = self.0.take().filter(|pooled| pooled.plane.apiserver.is_some());
        IDLE.lock().unwrap().extend(running.map(|pooled| (pooled, Instant::now())));
    }
}

impl Pooled {
    /// Deletes every added key. Fails if the last user changed or deleted a pristine one.
    async fn reset(&self) -> Result<()> {
        let etcd = Etcd::of(&self.plane)?;
        for _ in 0..5 {
            let current = etcd.revisions().await?;
            ensure!(self.pristine.iter().all(|(key, revision)| current.get(key) == Some(revision)), "not pristine");
            let added: Vec<_> = current.keys().filter(|key| !self.pristine.contains_key(*key)).collect();
            if added.is_empty() {
                return Api::new(self.plane.endpoint.clone())?.read("/livez/ping").await.map(drop);
            }
            for keys in added.chunks(100) {
                let delete = |key| json!({"request_delete_range": {"key": BASE64_STANDARD.encode(key)}});
                etcd.call("txn", json!({"success": keys.iter().map(delete).collect::<Vec<_>>()})).await?;
            }
            sleep(DRAIN).await;
        }
        anyhow::bail!("something is still writing")
    }
}

/// etcd's JSON gateway.
struct Etcd {
    client: reqwest::Client,
    url: String,
}

impl Etcd {
    fn of(plane: &ControlPlane) -> Result<Self> {
        Ok(Self { client: crate::tls::direct_client(&plane.endpoint.ca)?, url: plane.etcd_url.clone() })
    }

    async fn call(&self, method: &str, body: Value) -> Result<Value> {
        let request = self.client.post(format!("{}/v3/kv/{method}", self.url)).body(body.to_string());
        let reply = request.timeout(crate::tasks::PATIENCE).send().await?.error_for_status()?;
        serde_json::from_slice(&reply.bytes().await?).context("etcd's reply is not JSON")
    }

    async fn revisions(&self) -> Result<BTreeMap<String, String>> {
        let [from, to] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
        let range = self.call("range", json!({"key": from, "range_end": to, "keys_only": true})).await?;
        let mut revisions = BTreeMap::new();
        for entry in range.items("/kvs") {
            let key = String::from_utf8(BASE64_STANDARD.decode(entry.text("/key"))?)?;
            if !SELF_MANAGED.iter().any(|prefix| key.starts_with(prefix)) {
                revisions.insert(key, entry.text("/mod_revision").to_owned());
            }
        }
        Ok(revisions)
    }
}
