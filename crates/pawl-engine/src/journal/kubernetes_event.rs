//! Kubernetes Events, for those who look with kubectl.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::cluster::{Address, Cluster, Request};
use crate::secret::Masked;

/// Posts an Event about a journal. Failing to is not worth stopping for.
pub(super) async fn post(
    cluster: &Cluster,
    journal: &Address,
    uid: Value,
    reason: &str,
    warning: bool,
    message: Masked<String>,
) {
    let Address { namespace, name, .. } = journal;
    let address = Address::new("events", namespace.as_deref(), &format!("{name}.{:016x}", fastrand::u64(..)));
    let now = Timestamp::now().strftime("%FT%TZ").to_string();
    // kubectl prints the message to a terminal.
    let message: String = message.chars().map(|c| if c.is_control() { ' ' } else { c }).take(1000).collect();
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": address.name},
        "involvedObject": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace, "name": name, "uid": uid},
        "type": if warning { "Warning" } else { "Normal" }, "reason": reason, "message": message,
        "source": {"component": "pawl"}, "firstTimestamp": now, "lastTimestamp": now, "count": 1,
    });
    cluster.record(&address, &Request::Create(event)).await.ok();
}
