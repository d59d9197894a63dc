//! What the stand-ins were made to do since the cluster was seeded.

use std::collections::BTreeMap;

/// Something that costs time or disturbs a real cluster, so that doing it twice is a fault.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// New Rancher pods took the lead.
    RancherStarted,
    RepoCreated(String),
    RepoDownloaded(String),
    SystemChartInstalled(String),
    /// Fleet's agent began a Helm run for this ManagedChart.
    ChartRun(String),
    AgentRedeployed,
    /// A Plan's job ran to its end on this node.
    PlanRan(String),
    UpgradeControllerRestarted,
    AddonDeployed(String),
    BackupTaken,
}

/// Damage that a real cluster would have suffered from the order of events.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// A new Rancher started while this node lacked the Plan's drop-in.
    Rke2Restarted(String),
    /// A new Rancher started while Multus could still be reinstalled, which deletes every VM network.
    MultusUnprotected,
    /// A new Rancher started while this ManagedChart was not paused.
    ChartNotPaused(String),
    /// Rancher started with a feature list that turns multi-cluster management on.
    MultiClusterManagementOn(String),
    /// This ClusterRepo was deleted after the new Rancher had made it.
    NewRepoDeleted(String),
    /// Fleet's agent was replaced during the Helm run of this release.
    HelmRunKilled(String),
    /// This chart's new version was deployed before Fleet's.
    ChartBeforeFleet(String),
    /// The new `harvester` chart was deployed before its CRDs.
    ChartBeforeCrds,
    /// KubeVirt was upgraded with live migration on.
    VmsMigrated,
    AddonDisabled(String),
    /// A stale node record made a starting Rancher delete this live downstream node.
    NodeDeleted(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    pub counts: BTreeMap<Effect, u32>,
    pub harms: Vec<Harm>,
}

impl Effects {
    pub fn count(&self, effect: &Effect) -> u32 {
        self.counts.get(effect).copied().unwrap_or_default()
    }
}
