//! Downstream clusters as their management server sees them. No stand-in moves them: tests do.

use anyhow::Result;
use serde_json::{Value, json};

use super::*;
use crate::api::kinds::*;
use crate::object::{Object, condition, explained, merged, seconds_ago};
use crate::stand_ins::World;

const WORKSPACE: &str = "fleet-shops";

/// The names that belong to the downstream cluster with this number.
#[derive(Clone, Copy, Debug)]
pub struct Downstream(pub usize);

impl Downstream {
    pub fn name(self) -> String {
        format!("shop-{}", self.0)
    }

    /// The management cluster's name, and the namespace of its node records.
    pub fn id(self) -> String {
        format!("c-m-{:08x}", self.0)
    }

    /// The key of its provisioning, CAPI and Fleet clusters.
    pub fn key(self) -> String {
        format!("{WORKSPACE}/{}", self.name())
    }

    /// The key of its one MachineDeployment.
    pub fn pool(self) -> String {
        format!("{}-pool", self.key())
    }

    /// The key of a Machine.
    pub fn machine(self, number: usize) -> String {
        format!("{}-m{number}", self.pool())
    }

    /// The name of a Machine's node. The first three are etcd and control-plane nodes.
    pub fn node(self, number: usize) -> String {
        format!("{}-host-{number}", self.name())
    }

    /// The key of a node's record, a `nodes.management.cattle.io`.
    pub fn record(self, number: usize) -> String {
        format!("{}/machine-{number:05}", self.id())
    }
}

/// The state of a downstream cluster, with the message of the condition that shows it.
#[derive(Clone, Debug)]
pub enum ClusterHealth {
    Active,
    Updating(String),
    Disconnected(String),
}

fn conditions(health: &ClusterHealth) -> Vec<Value> {
    let of = |kind| match (health, kind) {
        (ClusterHealth::Updating(message), "Updated" | "Provisioned") => {
            json!({"type": kind, "status": "Unknown", "reason": "Waiting", "message": message})
        }
        (ClusterHealth::Disconnected(message), "Ready" | "Connected") => {
            explained(kind, false, "Disconnected", message)
        }
        _ => condition(kind, true),
    };
    ["Ready", "Connected", "Updated", "Provisioned"].map(of).into()
}

pub(super) fn machine(capi: Capi, cluster: &str, node: &str) -> Value {
    json!({
        "metadata": {"labels": {"cluster.x-k8s.io/cluster-name": cluster}},
        "spec": {"clusterName": cluster, "providerID": format!("rke2://{node}")},
        "status": capi_shapes::machine_status(capi, node, &MachineHealth::Running),
    })
}

fn pool_machine(capi: Capi, cluster: Downstream, number: usize) -> Value {
    let role = (number < 3).then_some("true");
    let labels = json!({
        "cluster.x-k8s.io/deployment-name": format!("{}-pool", cluster.name()),
        "rke.cattle.io/rke-machine-pool-name": "pool",
        "rke.cattle.io/etcd-role": role, "rke.cattle.io/control-plane-role": role, "rke.cattle.io/worker-role": "true",
    });
    merged(machine(capi, &cluster.name(), &cluster.node(number)), &json!({"metadata": {"labels": labels}}))
}

fn record(cluster: Downstream, number: usize) -> Value {
    let node = cluster.node(number);
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": seconds_ago(3600)});
    json!({
        "metadata": {"finalizers": ["controller.cattle.io/node-controller"]},
        "spec": {"requestedHostname": node, "etcd": number < 3, "controlPlane": number < 3, "worker": true},
        "status": {"nodeName": node, "conditions": [ready], "internalNodeStatus": {"conditions": [ready]}},
    })
}

pub(super) fn describe(seed: &Seed, batch: &mut Batch) {
    let (capi, active) = (seed.first_capi(), conditions(&ClusterHealth::Active));
    batch.add_namespaces(WORKSPACE);
    batch.add(FLEET_WORKSPACE, WORKSPACE, json!({}));
    for cluster in (0..seed.clusters).map(Downstream) {
        batch.add_namespaces(&cluster.id());
        let spec = json!({"displayName": cluster.name(), "fleetWorkspaceName": WORKSPACE});
        batch.add(
            RANCHER_CLUSTER,
            cluster.id(),
            json!({"spec": spec, "status": {"driver": "imported", "conditions": active}}),
        );
        let pools = json!([{"name": "pool", "quantity": seed.machines}]);
        let spec = json!({"kubernetesVersion": seed.from.kubernetes, "rkeConfig": {"machinePools": pools}});
        let status =
            json!({"clusterName": cluster.id(), "fleetWorkspaceName": WORKSPACE, "ready": true, "conditions": active});
        batch.add(PROVISIONING_CLUSTER, cluster.key(), json!({"spec": spec, "status": status}));
        batch.add(capi.cluster(), cluster.key(), capi_shapes::cluster(capi));
        let status = json!({"agent": {"lastSeen": seconds_ago(0)}, "conditions": [condition("Ready", true)]});
        batch.add(FLEET_CLUSTER, cluster.key(), json!({"spec": {}, "status": status}));
        let template = json!({"spec": {"infrastructureRef": {"name": format!("{}-template-1", cluster.name())}}});
        let spec = json!({"clusterName": cluster.name(), "replicas": seed.machines, "template": template});
        let labels = json!({"cluster.x-k8s.io/cluster-name": cluster.name()});
        batch.add(capi.machine_deployment(), cluster.pool(), json!({"metadata": {"labels": labels}, "spec": spec}));
        for number in 0..seed.machines {
            batch.add(capi.machine(), cluster.machine(number), pool_machine(capi, cluster, number));
            batch.add(RANCHER_NODE, cluster.record(number), record(cluster, number));
        }
    }
}

impl World {
    pub async fn set_cluster(&self, cluster: Downstream, health: ClusterHealth) -> Result<()> {
        let conditions = conditions(&health);
        self.api.patch(RANCHER_CLUSTER, &cluster.id(), json!({"status": {"conditions": conditions}})).await?;
        let status = json!({"conditions": conditions, "ready": !matches!(health, ClusterHealth::Disconnected(_))});
        self.api.patch_status(PROVISIONING_CLUSTER, &cluster.key(), status).await.map(drop)
    }

    /// Sets the state of any Machine, in the shape of the version that is served.
    pub async fn set_machine(&self, key: &str, health: MachineHealth) -> Result<()> {
        let (capi, kind) = (self.capi(), self.capi().machine());
        let machine = self.api.get(kind, key).await?;
        let node = machine.text("/spec/providerID").trim_start_matches("rke2://");
        self.api.replace(kind, &machine, "status", capi_shapes::machine_status(capi, node, &health)).await
    }

    /// Adds a healthy Machine to the pool, without changing the pool's size.
    pub async fn add_machine(&self, cluster: Downstream, number: usize) -> Result<()> {
        let machine = pool_machine(self.capi(), cluster, number);
        self.api.create(self.capi().machine(), &cluster.machine(number), machine).await.map(drop)
    }

    /// Shrinks the pool to `size`, and deletes the Machines past it.
    pub async fn scale_down(&self, cluster: Downstream, size: usize) -> Result<()> {
        let pools = json!({"spec": {"rkeConfig": {"machinePools": [{"name": "pool", "quantity": size}]}}});
        self.api.patch(PROVISIONING_CLUSTER, &cluster.key(), pools).await?;
        self.api.patch(self.capi().machine_deployment(), &cluster.pool(), json!({"spec": {"replicas": size}})).await?;
        for number in size..self.seed.machines {
            self.api.delete(self.capi().machine(), &cluster.machine(number)).await?;
        }
        Ok(())
    }

    /// Leaves a node's record stuck in deletion from now on, while its Machine lives: rancher/rancher#44245.
    pub async fn strand_record(&self, cluster: Downstream, number: usize) -> Result<()> {
        self.api.delete(RANCHER_NODE, &cluster.record(number)).await
    }
}
