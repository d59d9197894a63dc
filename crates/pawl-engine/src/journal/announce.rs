//! Kubernetes Events, for those who look with kubectl.

use jiff::Timestamp;
use serde_json::json;

use super::Holder;
use crate::cluster::{Address, Request};

impl Holder<'_> {
    /// Posts a Kubernetes Event about the journal. Failing to is not worth stopping for.
    pub(crate) async fn announce(&self, reason: &str, warning: bool, message: &str) {
        let uid = self.known.lock().await.record.as_ref().map(|record| record.0["metadata"]["uid"].clone());
        let Address { namespace, name, .. } = &self.address;
        let address = Address::new("events", namespace.as_deref(), &format!("{name}.{:016x}", fastrand::u64(..)));
        let now = Timestamp::now().strftime("%FT%TZ").to_string();
        let event = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": address.name},
            "involvedObject": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace, "name": name, "uid": uid},
            "type": if warning { "Warning" } else { "Normal" }, "reason": reason,
            "message": message.chars().take(1000).collect::<String>(),
            "source": {"component": "pawl"}, "firstTimestamp": now, "lastTimestamp": now, "count": 1,
        });
        self.link.cluster.record(&address, &Request::Create(event)).await.ok();
    }
}
