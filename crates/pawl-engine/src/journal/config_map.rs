//! The journal's ConfigMap, which holds the checkpoint and the orders.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::history::delete_history;
use super::vault::{Vault, secret_of};
use super::{Identity, Journal, Order};
use crate::cluster::{Address, Request, Selection};
use crate::retry::RetryPolicy;
use crate::stop::{Reason, Result, Stop};
use crate::view::{Shape, View};

const JOURNAL: &str = "journal.json";
const ORDERS: &str = "orders.json";
/// Its value is the pipeline's name.
const LABEL: &str = "pawl/journal";
pub(super) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// A journal's ConfigMap, as it was read or is about to be written.
#[derive(Clone)]
pub(crate) struct JournalMap(pub(crate) Value);

impl JournalMap {
    /// Where a run's journal is. Its Secret has the same name.
    pub(crate) fn address_for(identity: &Identity, namespace: &str) -> Address {
        let digest = hex::encode(&Sha256::digest(json!([identity.subject, identity.instance]).to_string())[..5]);
        Address::new("configmaps", Some(namespace), &format!("pawl-{}-{digest}", identity.pipeline))
    }

    pub(crate) fn every(namespace: Option<&str>) -> Selection {
        Selection::all("configmaps", namespace).labelled(LABEL)
    }

    pub(crate) fn of_pipeline(namespace: &str, pipeline: &str) -> Selection {
        Selection::all("configmaps", Some(namespace)).labelled(format!("{LABEL}={pipeline}"))
    }

    pub(super) fn blank(address: &Address, pipeline: &str) -> Self {
        let labels = json!({LABEL: pipeline, MANAGED_BY: "pawl"});
        let metadata = json!({"name": address.name, "namespace": address.namespace, "labels": labels});
        Self(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
    }

    pub(crate) fn address(&self) -> Address {
        let metadata = &self.0["metadata"];
        Address::new("configmaps", metadata["namespace"].as_str(), metadata["name"].as_str().unwrap_or_default())
    }

    pub(super) fn uid(&self) -> &Value {
        &self.0["metadata"]["uid"]
    }

    pub(super) fn is_stored(&self) -> bool {
        self.0["metadata"]["resourceVersion"].is_string()
    }

    /// The metadata of an object that Kubernetes deletes along with this one.
    pub(super) fn dependent(&self, name: &str, mut labels: Value) -> Value {
        labels[MANAGED_BY] = "pawl".into();
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": self.address().name, "uid": self.uid()});
        json!({"name": name, "labels": labels, "ownerReferences": self.is_stored().then_some([owner])})
    }

    pub(super) fn text(&self) -> &str {
        self.0["data"][JOURNAL].as_str().unwrap_or_default()
    }

    pub(crate) fn journal(&self) -> Result<Journal> {
        let journal = Journal::parse(self.text()).map_err(|why| self.unfit(&why))?;
        let Identity { pipeline, subject, .. } = &journal.identity;
        if Self::address_for(&journal.identity, "").name != self.address().name {
            return Err(self.unfit(&format!("it belongs to another run: {pipeline} for {subject}")));
        }
        Ok(journal)
    }

    fn orders_text(&self) -> &str {
        self.0["data"][ORDERS].as_str().unwrap_or("[]")
    }

    pub(crate) fn orders(&self) -> Result<Vec<Order>> {
        let unreadable = |error| self.unfit(&format!("its orders are damaged, or from a newer pawl: {error}"));
        serde_json::from_str(self.orders_text()).map_err(unreadable)
    }

    /// In bytes.
    pub(crate) fn orders_size(&self) -> usize {
        self.orders_text().len()
    }

    pub(super) fn with_journal(mut self, text: &str) -> Self {
        self.0["data"][JOURNAL] = text.into();
        self
    }

    /// The earlier orders stay as they are, with whatever a newer pawl has added to them.
    pub(crate) fn with_order(mut self, order: &Order) -> Self {
        let mut orders: Vec<Value> = serde_json::from_str(self.orders_text()).unwrap_or_default();
        orders.push(json!(order));
        self.0["data"][ORDERS] = json!(orders).to_string().into();
        self
    }

    pub(crate) fn without_orders(mut self) -> Self {
        self.0["data"].as_object_mut().and_then(|data| data.remove(ORDERS));
        self
    }

    pub(crate) fn unfit(&self, why: &str) -> Stop {
        Reason::Unfit.because(format!("the journal {} does not fit: {why}", self.address()))
    }

    /// Deletes the journal with its vault and its history, unless it has changed since it was read. Tells whether it
    /// did.
    pub(crate) async fn delete(&self, journal: &Journal, retry: &RetryPolicy<'_>) -> Result<bool> {
        let address = self.address();
        let version = json!({"resourceVersion": self.0["metadata"]["resourceVersion"]});
        // The Secret goes first, since one that is left alone would look like a journal that has been lost.
        if let Some(uid) = &journal.secret_uid {
            // A run that has taken this one's place has taken its Secret too.
            if retry
                .get(&address)
                .await?
                .is_some_and(|now| now["metadata"]["resourceVersion"] != version["resourceVersion"])
            {
                return Ok(false);
            }
            delete(&secret_of(&address), json!({"uid": uid}), retry).await?;
        }
        let deleted = delete(&address, version, retry).await?;
        if deleted && journal.history.first > 0 {
            delete_history(&address, &journal.id, retry).await?;
        }
        if deleted && journal.vault_keys().len() + usize::from(journal.committed) > 0 {
            delete_all(&Vault::overflow_secrets(&address), retry).await?;
        }
        Ok(deleted)
    }
}

/// Deletes one of pawl's own records. Tells whether it is gone, which it is not if the preconditions fail.
pub(super) async fn delete(address: &Address, preconditions: Value, retry: &RetryPolicy<'_>) -> Result<bool> {
    let request = Request::Delete { preconditions };
    let attempt = async || match retry.connection.cluster.record(address, &request).await {
        Err(error) if error.is(404) || error.is(409) => Ok(error.is(404)),
        other => other.map(|_| true),
    };
    retry.request(address, attempt).await
}

pub(super) async fn delete_all(selection: &Selection, retry: &RetryPolicy<'_>) -> Result<()> {
    let mut view = View::new(retry.connection);
    let found = view.list(selection, Shape::Labels, retry).await?.into_iter().flat_map(|objects| objects.keys());
    for name in found.filter_map(|reference| reference.rsplit('/').next()).filter(|name| name.starts_with("pawl")) {
        delete(&Address::new(&selection.resource, selection.namespace.as_deref(), name), json!({}), retry).await?;
    }
    Ok(())
}
