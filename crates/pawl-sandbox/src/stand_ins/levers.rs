//! The ways in which a test can make the stand-ins slow, stuck or broken.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::StandIn;

/// Changed through [`World::set`](super::World::set). The default is a healthy cluster.
#[derive(Clone, Debug, Default)]
pub struct Levers {
    /// How long a stand-in takes over each step. A sandbox starts with 10 ms.
    pub lag: Duration,
    /// Stand-ins that do nothing for now.
    pub paused: BTreeSet<StandIn>,
    /// Pods of Deployments, DaemonSets, Plans and hooks fail so if their image contains the key.
    pub broken_images: BTreeMap<String, PodFailure>,
    /// By ManagedChart name. Removing an entry makes the agent try again, unless the real one would not.
    pub chart_failures: BTreeMap<String, ChartFailure>,
    /// The same, for the next Helm run only.
    pub chart_failures_once: BTreeMap<String, ChartFailure>,
    /// Keeps the stale-ready window open: Bundles report "ready" whatever their deployment does.
    pub stale_ready: bool,
    /// System charts whose next upgrade is left `pending-upgrade`, dated so many seconds ago.
    pub stuck_system_charts: BTreeMap<String, i64>,
    /// System charts that a new Rancher installs at another version than its release says.
    pub system_chart_versions: BTreeMap<String, String>,
    /// For each ClusterRepo, how many more downloads bring the old index.
    pub stale_downloads: BTreeMap<String, u32>,
    /// ClusterRepos whose downloads fail with this message.
    pub failing_downloads: BTreeMap<String, String>,
    /// The next Rancher leader creates no ClusterRepos.
    pub leader_forgets_repos: bool,
    /// Harvester's controller refills Fleet's `apiServerURL` and `apiServerCA`, racing with pawl.
    pub harvester_refills_fleet_config: bool,
    /// system-upgrade-controller ignores Plans until its pod is replaced.
    pub upgrade_controller_wedged: bool,
    /// Add-ons whose next update fails.
    pub failing_addons: BTreeSet<String>,
    /// Add-ons that are in the middle of an operation, so that the webhook refuses updates.
    pub busy_addons: BTreeSet<String>,
    /// Backups fail with this message.
    pub backup_error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PodFailure {
    ImagePull,
    CrashLoop,
    /// With the scheduler's message.
    Unschedulable(String),
    /// Any other waiting reason and message.
    Waiting(String, String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChartFailure {
    /// `ErrApplied` with this message.
    Error(String),
    /// The new ID counts as applied, with `Installed=False` and this message. The agent does not try again.
    NotInstalled(String),
    /// `WaitApplied` with no message; only the failed revision holds this text. A foreign manager of a field of
    /// the KubeVirt object causes a real one.
    Conflict(String),
    /// Deployed, but a workload is not ready.
    NotReady,
    /// Deployed, but a live object differs.
    Modified,
    /// The Helm run does not end, and its revision stays pending.
    Hang,
}
