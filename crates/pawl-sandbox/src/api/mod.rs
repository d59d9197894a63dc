//! An administrator's client for the API server, on plain JSON. Objects are named by `namespace/name` keys.

pub(crate) mod cache;
pub mod kinds;

use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use anyhow::{Context, Result};
use base64::prelude::*;
use http::Method;
use serde_json::{Value, json};
use tokio::sync::RwLock;

use crate::object::{Object, merged, now, omit_empty, split_key};
use crate::tasks::{PATIENCE, eventually};
use cache::Cache;
use kinds::Kind;

/// Where an API server is, and an administrator's credentials for it.
#[derive(Clone)]
pub struct Endpoint {
    pub url: String,
    /// The certificate to trust, as PEM.
    pub ca: String,
    pub token: String,
}

impl Endpoint {
    /// Writes a kubeconfig that goes straight to the API server.
    pub fn write_kubeconfig(&self, path: &Path) -> Result<()> {
        let cluster = json!({"server": self.url, "certificate-authority-data": BASE64_STANDARD.encode(&self.ca)});
        write_kubeconfig(path, cluster, json!({"token": self.token}), "default")
    }
}

pub(crate) fn write_kubeconfig(path: &Path, cluster: Value, user: Value, namespace: &str) -> Result<()> {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "sandbox",
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "users": [{"name": "sandbox", "user": user}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox", "namespace": namespace}}],
    });
    fs::write(path, config.to_string())?;
    Ok(fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?)
}

/// A reply other than success. The errors of [`Api`] can be downcast to it.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.message, self.code)
    }
}

impl std::error::Error for Refusal {}

/// Turns a refusal with this code into `None`.
pub(crate) fn unless<T>(code: u16, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.code == code) => Ok(None),
        other => other.map(Some),
    }
}

/// The client. It does not pass through the proxy, so its requests are neither recorded nor disturbed.
#[derive(Clone)]
pub struct Api {
    endpoint: Arc<Endpoint>,
    client: reqwest::Client,
    pub(crate) cache: Arc<Cache>,
    /// Shared by this client's writes, and held alone by the proxy while it finds out what one write changed.
    pub(crate) turn: Arc<RwLock<()>>,
    write_times: Arc<std::sync::Mutex<Vec<std::time::Instant>>>,
}

const JSON: &str = "application/json";
const MERGE: &str = "application/merge-patch+json";

impl Api {
    pub fn new(endpoint: Endpoint) -> Result<Self> {
        let client = crate::tls::direct_client(&endpoint.ca)?;
        Ok(Self {
            endpoint: Arc::new(endpoint),
            client,
            cache: Arc::default(),
            turn: Arc::default(),
            write_times: Arc::default(),
        })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.client.request(method, format!("{}{path}", self.endpoint.url)).bearer_auth(&self.endpoint.token)
    }

    async fn send(&self, method: Method, path: &str, content_type: &str, body: String) -> Result<Value> {
        let request = self.request(method.clone(), path).header("user-agent", "sandbox").timeout(PATIENCE);
        let response = request.header("content-type", content_type).body(body).send().await?;
        let (status, bytes) = (response.status(), response.bytes().await?);
        let reply =
            serde_json::from_slice(&bytes).unwrap_or_else(|_| json!({"message": String::from_utf8_lossy(&bytes)}));
        if status.is_success() {
            return Ok(reply);
        }
        Err(Refusal { code: status.as_u16(), message: reply.text("/message").to_owned() })
            .with_context(|| format!("{method} {path}"))
    }

    /// When each create and patch was sent.
    pub fn write_times(&self) -> Vec<std::time::Instant> {
        self.write_times.lock().expect("no push panics").clone()
    }

    /// GETs any path.
    pub async fn read(&self, path: &str) -> Result<Value> {
        self.send(Method::GET, path, JSON, String::new()).await
    }

    async fn write(&self, kind: Kind, method: Method, path: &str, content_type: &str, body: &Value) -> Result<Value> {
        let _turn = self.turn.read().await;
        self.write_times.lock().expect("no push panics").push(std::time::Instant::now());
        let stored = self.send(method, path, content_type, body.to_string()).await?;
        self.cache.store(kind, &stored);
        Ok(stored)
    }

    /// The object, which must exist.
    pub async fn get(&self, kind: Kind, key: &str) -> Result<Value> {
        self.read(&kind.path(key)).await
    }

    /// The object, if it exists.
    pub async fn find(&self, kind: Kind, key: &str) -> Result<Option<Value>> {
        unless(404, self.get(kind, key).await)
    }

    /// The objects of all namespaces; none if the kind is not served.
    pub async fn list(&self, kind: Kind) -> Result<Vec<Value>> {
        self.select(kind, "", "").await
    }

    /// The objects of a namespace that match a label selector. Either may be empty.
    pub async fn select(&self, kind: Kind, namespace: &str, labels: &str) -> Result<Vec<Value>> {
        let path = format!("{}?labelSelector={labels}", kind.collection(namespace));
        Ok(match unless(404, self.read(&path).await)?.map(|mut list| list["items"].take()) {
            Some(Value::Array(items)) => items,
            _ => Vec::new(),
        })
    }

    /// Waits until the object exists and passes `test`.
    pub async fn until(&self, kind: Kind, key: &str, test: impl Fn(&Value) -> bool) -> Result<Value> {
        let what = format!("{} {key}", kind.resource());
        eventually(&what, || async { Ok(self.find(kind, key).await?.filter(&test)) }).await
    }

    /// Creates an object from a body that needs no type or name. Its `status` is stored too.
    pub async fn create(&self, kind: Kind, key: &str, body: Value) -> Result<Value> {
        let body = identified(kind, key, body);
        let created = self.write(kind, Method::POST, &kind.collection(split_key(key).0), JSON, &body).await?;
        match body.get("status") {
            Some(status) if merged(created["status"].clone(), status) != created["status"] => {
                self.patch_status(kind, key, status.clone()).await
            }
            _ => Ok(created),
        }
    }

    /// Applies a JSON merge patch.
    pub async fn patch(&self, kind: Kind, key: &str, patch: Value) -> Result<Value> {
        self.patch_as("sandbox", kind, key, patch).await
    }

    /// Applies a JSON merge patch under a field manager's name, such as `kubectl-patch`.
    pub async fn patch_as(&self, manager: &str, kind: Kind, key: &str, patch: Value) -> Result<Value> {
        self.write(kind, Method::PATCH, &format!("{}?fieldManager={manager}", kind.path(key)), MERGE, &patch).await
    }

    /// Merges into `status` through the subresource.
    pub async fn patch_status(&self, kind: Kind, key: &str, status: Value) -> Result<Value> {
        self.write(kind, Method::PATCH, &format!("{}/status", kind.path(key)), MERGE, &json!({"status": status})).await
    }

    /// Merges `body` into the object, or creates the object from it.
    pub async fn upsert(&self, kind: Kind, key: &str, body: Value) -> Result<Value> {
        match unless(404, self.patch(kind, key, body.clone()).await)? {
            Some(patched) => Ok(patched),
            None => self.create(kind, key, body).await,
        }
    }

    /// Applies on the server side, without forcing conflicts.
    pub async fn apply(&self, manager: &str, kind: Kind, key: &str, body: Value) -> Result<Value> {
        let path = format!("{}?fieldManager={manager}", kind.path(key));
        self.write(kind, Method::PATCH, &path, "application/apply-patch+yaml", &identified(kind, key, body)).await
    }

    /// Deletes the object if it exists, with no grace period. Finalizers still hold it.
    pub async fn delete(&self, kind: Kind, key: &str) -> Result<()> {
        let _turn = self.turn.read().await;
        let options = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"}).to_string();
        match unless(404, self.send(Method::DELETE, &kind.path(key), JSON, options).await)? {
            Some(held) if !held.items("/metadata/finalizers").is_empty() => self.cache.store(kind, &held),
            Some(status) if status["kind"] == "Status" => self.cache.bury(kind, key, status.text("/details/uid")),
            Some(object) => self.cache.bury(kind, key, object.uid()),
            None => {}
        }
        Ok(())
    }

    /// Replaces a top-level field of this very object, unless it is as wanted already.
    pub(crate) async fn replace(&self, kind: Kind, object: &Value, field: &str, value: Value) -> Result<()> {
        if omit_empty(object[field].clone()) == omit_empty(value.clone()) {
            return Ok(());
        }
        let path = kind.path(&object.key()) + if field == "status" { "/status" } else { "" };
        let patch = json!([
            {"op": "test", "path": "/metadata/uid", "value": object.uid()},
            {"op": "add", "path": format!("/{field}"), "value": value},
        ]);
        self.write(kind, Method::PATCH, &path, "application/json-patch+json", &patch).await.map(drop)
    }

    /// Replaces the status as a controller does: a condition's time moves only when the condition changes.
    pub(crate) async fn report(&self, kind: Kind, object: &Value, mut status: Value) -> Result<()> {
        for new in status.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten() {
            let same = |old: &&Value| ["/status", "/reason", "/message"].iter().all(|at| old.text(at) == new.text(at));
            *new = match object.condition(new.text("/type")).filter(same) {
                Some(old) => old.clone(),
                None => merged(new.take(), &json!({"lastUpdateTime": now(), "lastTransitionTime": now()})),
            };
        }
        self.replace(kind, object, "status", status).await
    }
}

fn identified(kind: Kind, key: &str, mut body: Value) -> Value {
    let (namespace, name) = split_key(key);
    body["apiVersion"] = kind.api_version().into();
    body["kind"] = kind.kind.into();
    body["metadata"]["name"] = name.into();
    if !namespace.is_empty() {
        body["metadata"]["namespace"] = namespace.into();
    }
    body
}
