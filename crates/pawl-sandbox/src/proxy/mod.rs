//! The proxy between pawl and the API server: it records every request and injects faults.

mod faults;
mod relay;
mod request;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use anyhow::Result;
use tokio::sync::watch;

use crate::api::Api;
use crate::process::Process;
use crate::tasks::Tasks;
pub use faults::{Fault, Injection, Rule};
pub use request::Request;

/// The prefix under which Rancher proxies a cluster's API. The proxy accepts it too.
pub(crate) const RANCHER_ROUTE: &str = "/k8s/clusters/local";

/// Each client has a port of its own, so that the proxy knows who sent a request.
pub(crate) struct Client {
    pub(crate) name: String,
    /// The user to impersonate; the administrator if there is none.
    pub(crate) user: Option<String>,
    pub(crate) process: OnceLock<Weak<Process>>,
}

struct Shared {
    api: Api,
    tasks: Tasks,
    record: Mutex<Vec<Request>>,
    rules: Mutex<Vec<Rule>>,
    expiry: watch::Sender<()>,
}

/// The proxy. It speaks plain HTTP on loopback and adds the credentials itself.
pub struct Proxy(Arc<Shared>);

impl Proxy {
    pub(crate) fn new(api: Api) -> Self {
        let (record, rules, expiry) = Default::default();
        Self(Arc::new(Shared { api, tasks: Tasks::default(), record, rules, expiry }))
    }

    /// Opens a port for a client, and gives its URL.
    pub(crate) async fn admit(&self, client: Arc<Client>) -> Result<String> {
        let shared = self.0.clone();
        let handler = move |request| relay::handle(shared.clone(), client.clone(), request);
        Ok(format!("http://{}", self.0.tasks.serve(None, handler).await?))
    }

    pub fn inject(&self, rule: Rule) -> Injection {
        let injection = rule.injection.clone();
        self.0.rules.lock().unwrap().push(rule);
        injection
    }

    /// Ends every open watch with a 410 event.
    pub fn expire_watches(&self) {
        self.0.expiry.send_replace(());
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.0.record.lock().unwrap().clone()
    }

    /// Every attempt to store something, whether it succeeded or not, pawl's own records included.
    pub fn writes(&self) -> Vec<Request> {
        self.0.record.lock().unwrap().iter().filter(|request| request.is_write()).cloned().collect()
    }

    /// The writes that changed the cluster, in the order they were stored. pawl's own records are left out.
    pub fn changes(&self) -> Vec<Request> {
        let mut changes = self.writes();
        changes.retain(|request| request.changed && !request.is_bookkeeping());
        changes.sort_by_key(|request| request.answered);
        changes
    }

    /// How many of [`Proxy::changes`] each object had, by [`Request::object`].
    pub fn change_counts(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        self.changes().iter().for_each(|change| *counts.entry(change.object()).or_default() += 1);
        counts
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.0.tasks.stop();
    }
}
