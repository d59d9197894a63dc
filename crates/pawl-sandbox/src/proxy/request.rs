//! What the proxy knows about a request.

use std::fmt;
use std::time::Instant;

use bytes::Bytes;
use http::Method;
use http::request::Parts;
use serde::Deserialize;

use crate::api::kinds::Kind;
use crate::object::{join_key, split_key};

/// One request, and in the proxy's record also its outcome.
#[derive(Clone, Debug)]
pub struct Request {
    /// The name of the pod or kubeconfig that it came from.
    pub client: String,
    pub by_helm: bool,
    pub method: Method,
    /// Path and query.
    pub uri: String,
    /// Such as `secrets` or `plans.upgrade.cattle.io`; empty for discovery.
    pub resource: String,
    /// `namespace/name`. A list has no name, and a cluster-scoped object no namespace.
    pub key: String,
    pub subresource: String,
    pub is_watch: bool,
    pub is_dry_run: bool,
    pub body: Bytes,
    pub received: Instant,
    /// When the API server answered, if it did.
    pub answered: Option<Instant>,
    /// The API server's status code, if the request got that far.
    pub status: Option<u16>,
    /// Whether the stored object really changed.
    pub changed: bool,
}

/// The few fields that the proxy reads from a body.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Envelope {
    pub(super) metadata: Metadata,
    dry_run: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    name: Option<String>,
    generate_name: Option<String>,
    pub(super) resource_version: Option<String>,
    pub(super) deletion_timestamp: Option<String>,
}

impl Envelope {
    pub(super) fn of(body: &[u8]) -> Self {
        // Helm sends built-in kinds as protobuf: the object is field 2, its metadata field 1, the name field 1.
        if let Some(message) = body.strip_prefix(b"k8s\0") {
            let name = [2, 1, 1].into_iter().try_fold(message, protobuf_field);
            let name = name.map(|name| String::from_utf8_lossy(name).into_owned());
            return Self { metadata: Metadata { name, ..Metadata::default() }, ..Self::default() };
        }
        serde_json::from_slice(body).unwrap_or_default()
    }
}

/// A field of a message whose fields up to that one are all length-delimited.
fn protobuf_field(mut message: &[u8], number: u8) -> Option<&[u8]> {
    loop {
        let (tag, rest) = message.split_first()?;
        let width = rest.iter().take(4).position(|byte| byte & 0x80 == 0)? + 1;
        let length = rest[..width].iter().rev().fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f));
        let (field, rest) = rest[width..].split_at_checked(length)?;
        if tag >> 3 == number {
            return Some(field);
        }
        message = rest;
    }
}

impl Request {
    pub(super) fn parse(client: &str, head: &Parts, body: Bytes) -> Self {
        let uri = head.uri.path_and_query().map_or("/", |uri| uri.as_str());
        let uri = uri.strip_prefix(super::RANCHER_ROUTE).unwrap_or(uri);
        let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
        let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let (group, rest) = match segments.as_slice() {
            ["api", _, rest @ ..] => ("", rest),
            ["apis", group, _, rest @ ..] => (*group, rest),
            _ => ("", &[][..]),
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let part = |index: usize| rest.get(index).copied().unwrap_or_default();
        let has_envelope = matches!(head.method, Method::POST | Method::DELETE);
        let Envelope { metadata, dry_run } = if has_envelope { Envelope::of(&body) } else { Envelope::default() };
        let name = rest.get(1).map(ToString::to_string).or(metadata.name).or(metadata.generate_name);
        let asks = |wanted: &[&str]| query.split('&').any(|pair| wanted.contains(&pair));
        let agent = head.headers.get("user-agent").and_then(|agent| agent.to_str().ok()).unwrap_or_default();
        Self {
            client: client.to_owned(),
            by_helm: agent.to_lowercase().starts_with("helm"),
            method: head.method.clone(),
            uri: uri.to_owned(),
            resource: if group.is_empty() || rest.is_empty() { part(0).into() } else { format!("{}.{group}", part(0)) },
            key: join_key(namespace, &name.unwrap_or_default()),
            subresource: part(2).to_owned(),
            is_watch: asks(&["watch=true", "watch=1"]),
            is_dry_run: asks(&["dryRun=All"]) || !dry_run.is_empty(),
            body,
            received: Instant::now(),
            answered: None,
            status: None,
            changed: false,
        }
    }

    /// Whether it asks to store something. Dry runs and access reviews do not.
    pub fn is_write(&self) -> bool {
        let is_review = [".authorization.k8s.io", ".authentication.k8s.io"]
            .iter()
            .any(|group| self.resource.strip_suffix(group).is_some_and(|plural| plural.ends_with("reviews")));
        !self.method.is_safe() && !self.is_dry_run && !is_review
    }

    /// Whether it concerns pawl's own records: a ConfigMap, Secret or Event whose name starts with `pawl`.
    pub fn is_bookkeeping(&self) -> bool {
        ["configmaps", "secrets", "events", "events.events.k8s.io"].contains(&self.resource.as_str())
            && split_key(&self.key).1.starts_with("pawl")
    }

    /// Whether it is a write to a journal's ConfigMap, which includes the holder's renewals.
    pub fn is_checkpoint(&self) -> bool {
        self.is_write() && self.is_bookkeeping() && self.resource == "configmaps" && !self.key.contains("-history-")
    }

    /// Whether it is a write to anything but pawl's own records.
    pub fn is_cluster_write(&self) -> bool {
        self.is_write() && !self.is_bookkeeping()
    }

    /// Whether it is a write to this object.
    pub fn writes(&self, kind: Kind, key: &str) -> bool {
        self.is_write() && self.key == key && self.resource == kind.resource()
    }

    /// Resource and key, such as `secrets cattle-system/stv-aggregation`.
    pub fn object(&self) -> String {
        format!("{} {}", self.resource, self.key)
    }

    pub fn body_contains(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.body).contains(text)
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.object())?;
        if self.subresource.is_empty() { Ok(()) } else { write!(f, " ({})", self.subresource) }
    }
}
