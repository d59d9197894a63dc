//! Stand-ins for the controllers that an upgrade waits on.
//!
//! Each is one function that compares the cached objects with what should be, and takes one step. It runs again,
//! after the lag, whenever a kind that it watches changes.

mod addon_webhook;
mod addons;
mod backups;
mod bundles;
mod capi;
mod cluster_repos;
mod effects;
mod fleet_agent;
mod fleet_cluster;
mod harvester_chart;
mod hooks;
mod kubevirt;
mod levers;
mod longhorn;
mod managed_charts;
mod plans;
pub(crate) mod pods;
mod rancher;
mod system_charts;
mod workloads;
mod world;

use anyhow::Result;

use crate::api::cache::Scope;
use crate::api::kinds::*;
use crate::seed::{Flavour, Seed};
pub use effects::{Effect, Effects, Harm};
pub use levers::{ChartFailure, Levers, PodFailure};
pub use world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StandIn {
    /// Deployments, DaemonSets and their pods.
    Workloads,
    /// Rancher's start: its settings, and what a new leader does.
    Rancher,
    ClusterRepos,
    /// Rancher's installation of Fleet and the webhook.
    SystemCharts,
    ManagedCharts,
    /// fleet-controller's handling of Bundles.
    Bundles,
    FleetAgent,
    /// fleet-controller's deployment of the agent.
    FleetCluster,
    /// system-upgrade-controller.
    Plans,
    Addons,
    KubeVirt,
    Longhorn,
    /// Cluster API's handling of `fleet-local/local`.
    Capi,
    Backups,
    /// The Jobs of Helm's hooks.
    Hooks,
}

impl StandIn {
    fn of(seed: &Seed) -> Vec<Self> {
        use StandIn::*;
        let mut all = vec![Workloads, Rancher, ClusterRepos, SystemCharts, FleetCluster, Capi, Hooks];
        match seed.flavour {
            Flavour::Bare => all.clear(),
            Flavour::Rancher => all.extend(seed.backup_operator.then_some(Backups)),
            Flavour::Harvester => all.extend([ManagedCharts, Bundles, FleetAgent, Plans, Addons, KubeVirt, Longhorn]),
        }
        all
    }

    /// The kinds that it reads from the cache.
    fn watches(self) -> Vec<Kind> {
        match self {
            Self::Workloads => vec![DEPLOYMENT, DAEMON_SET, POD, NODE, JOB],
            Self::Rancher => vec![DEPLOYMENT, POD],
            Self::ClusterRepos => vec![CLUSTER_REPO],
            Self::SystemCharts => vec![CLUSTER_REPO],
            Self::ManagedCharts => vec![MANAGED_CHART, BUNDLE, CLUSTER_REPO],
            Self::Bundles => vec![BUNDLE, BUNDLE_DEPLOYMENT],
            Self::FleetAgent => vec![BUNDLE_DEPLOYMENT, DEPLOYMENT, KUBEVIRT, STORAGE_CLASS],
            Self::FleetCluster => vec![FLEET_CLUSTER, DEPLOYMENT, CONFIG_MAP],
            Self::Plans => vec![PLAN, NODE, JOB, POD],
            Self::Addons => vec![ADDON, HELM_CHART],
            Self::KubeVirt => vec![KUBEVIRT],
            Self::Longhorn => vec![DAEMON_SET, LONGHORN_NODE, INSTANCE_MANAGER, HARVESTER_SETTING],
            Self::Capi => vec![Capi::V1beta1.cluster(), VALIDATING_WEBHOOKS],
            Self::Backups => vec![BACKUP],
            Self::Hooks => vec![JOB, POD],
        }
    }

    async fn reconcile(self, world: &World) -> Result<()> {
        match self {
            Self::Workloads => workloads::reconcile(world).await,
            Self::Rancher => rancher::reconcile(world).await,
            Self::ClusterRepos => cluster_repos::reconcile(world).await,
            Self::SystemCharts => system_charts::reconcile(world).await,
            Self::ManagedCharts => managed_charts::reconcile(world).await,
            Self::Bundles => bundles::reconcile(world).await,
            Self::FleetAgent => fleet_agent::reconcile(world).await,
            Self::FleetCluster => fleet_cluster::reconcile(world).await,
            Self::Plans => plans::reconcile(world).await,
            Self::Addons => addons::reconcile(world).await,
            Self::KubeVirt => kubevirt::reconcile(world).await,
            Self::Longhorn => longhorn::reconcile(world).await,
            Self::Capi => capi::reconcile(world).await,
            Self::Backups => backups::reconcile(world).await,
            Self::Hooks => hooks::reconcile(world).await,
        }
    }
}

/// Keeps unrelated pods and downstream clusters, of which there may be thousands, out of the cache.
fn scope(kind: Kind) -> Scope {
    match kind {
        POD => Scope::Labelled(pods::OWNER),
        CONFIG_MAP => Scope::Named("fleet-controller"),
        _ if kind.kind == "Cluster" => Scope::Named("local"),
        _ => Scope::All,
    }
}
