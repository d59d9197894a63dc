//! The journal's ConfigMap.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Identity, Journal, Order};
use crate::cluster::{Address, Selection};
use crate::stop::Result;
use crate::{Reason, Stop};

const JOURNAL: &str = "journal.json";
const ORDERS: &str = "orders.json";
const LABEL: &str = "pawl/journal";

/// A journal's ConfigMap, as it was read or is about to be written.
#[derive(Clone)]
pub(crate) struct Record(pub(crate) Value);

impl Identity {
    /// Where the run's journal is. Its Secret has the same name.
    pub(crate) fn address(&self, namespace: &str) -> Address {
        let digest = hex::encode(&Sha256::digest(json!([self.subject, self.instance]).to_string())[..5]);
        Address::new("configmaps", Some(namespace), &format!("pawl-{}-{digest}", self.pipeline))
    }
}

impl Record {
    pub(crate) fn every(namespace: Option<&str>) -> Selection {
        Selection::all("configmaps", namespace).labelled(LABEL)
    }

    pub(super) fn blank(address: &Address, pipeline: &str) -> Self {
        let labels = json!({LABEL: pipeline, "app.kubernetes.io/managed-by": "pawl"});
        let metadata = json!({"name": address.name, "namespace": address.namespace, "labels": labels});
        Self(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
    }

    pub(crate) fn address(&self) -> Address {
        let metadata = &self.0["metadata"];
        Address::new("configmaps", metadata["namespace"].as_str(), metadata["name"].as_str().unwrap_or_default())
    }

    pub(super) fn is_stored(&self) -> bool {
        self.0["metadata"]["resourceVersion"].is_string()
    }

    pub(super) fn text(&self) -> &str {
        self.0["data"][JOURNAL].as_str().unwrap_or_default()
    }

    pub(crate) fn journal(&self) -> Result<Journal> {
        let journal = Journal::parse(self.text()).map_err(|why| self.unfit(&why))?;
        let Identity { pipeline, subject, .. } = &journal.identity;
        if journal.identity.address("").name != self.address().name {
            return Err(self.unfit(&format!("it belongs to another run: {pipeline} for {subject}")));
        }
        Ok(journal)
    }

    pub(crate) fn orders(&self) -> Result<Vec<Order>> {
        let text = self.0["data"][ORDERS].as_str().unwrap_or("[]");
        serde_json::from_str(text).map_err(|error| self.unfit(&format!("its orders are damaged: {error}")))
    }

    pub(super) fn with_journal(mut self, text: &str) -> Self {
        self.0["data"][JOURNAL] = text.into();
        self
    }

    pub(crate) fn with_orders(mut self, orders: &[Order]) -> Self {
        self.0["data"][ORDERS] = json!(orders).to_string().into();
        self
    }

    pub(crate) fn unfit(&self, why: &str) -> Stop {
        Reason::Unfit.because(format!("the journal {} does not fit: {why}", self.address()))
    }
}
