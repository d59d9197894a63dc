//! The runs whose journal a later run has taken, as with `--new`. They are kept for their reports, until a prune.
//!
//! The last checkpoint of such a run is copied beside the pages of its history. Nothing but a report reads the copy.

use serde_json::json;

use super::JournalMap;
use super::history::{LABEL, RUN_LABEL, delete_history, pages};
use crate::cluster::{Address, Request};
use crate::retry::RetryPolicy;
use crate::stop::Result;
use crate::view::{Objects, Shape, View};

const REPLACED_LABEL: &str = "pawl/replaced";

/// A run that has ended, and the ConfigMap that it is about to lose or has lost.
pub(crate) struct ReplacedRun {
    pub(crate) id: String,
    pub(crate) map: JournalMap,
}

impl ReplacedRun {
    /// Stores the copy, unless an earlier attempt has.
    pub(crate) async fn keep(&self, retry: &RetryPolicy<'_>) -> Result<()> {
        let own = self.map.address();
        let address = Address { name: format!("{}-{}-history-end", own.name, self.id), ..own.clone() };
        let labels = json!({LABEL: own.name, RUN_LABEL: self.id, REPLACED_LABEL: "true"});
        let metadata = self.map.dependent(&address.name, labels);
        let copy = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": self.map.0["data"]});
        let request = Request::Create(copy);
        let attempt = async || match retry.connection.cluster.record(&address, &request).await {
            Err(error) if error.is(409) => Ok(()),
            other => other.map(drop),
        };
        retry.request(&address, attempt).await
    }

    /// Deletes the copy and the pages.
    pub(crate) async fn delete(&self, retry: &RetryPolicy<'_>) -> Result<()> {
        delete_history(&self.map.address(), &self.id, retry).await
    }

    /// The runs that had this journal before the one with the id `current`, newest first.
    pub(crate) async fn before(journal: &Address, current: &str, retry: &RetryPolicy<'_>) -> Result<Vec<Self>> {
        let mut selection = pages(journal);
        // A process that was killed after it made the copy has replaced nothing.
        selection.labels = selection.labels.map(|labels| format!("{labels},{REPLACED_LABEL},{RUN_LABEL}!={current}"));
        let mut view = View::new(retry.connection);
        let mut runs = Vec::new();
        for copy in view.list(&selection, Shape::Whole, retry).await?.into_iter().flat_map(Objects::values) {
            let id = copy["metadata"]["labels"][RUN_LABEL].as_str().unwrap_or_default().into();
            let mut map = JournalMap(copy.clone());
            map.0["metadata"]["name"] = journal.name.as_str().into();
            runs.push(Self { id, map });
        }
        runs.sort_by_cached_key(|run| std::cmp::Reverse(run.map.journal().ok().map(|journal| journal.started)));
        Ok(runs)
    }
}
