//! A Harvester cluster in the sandbox, and the ways in which the tests drive its upgrade.

use std::ops::Deref;

use anyhow::{Result, ensure};
use pawl_sandbox::kinds::*;
use pawl_sandbox::{LOCAL, Object, Outcome, Pod, PodSpec, Sandbox, Seed, Signal};
use serde_json::{Value, json};

use crate::harness::exits;
use crate::harness::journal::Journal;
pub(super) use crate::harness::trial::assert_says;

pub(super) const HARVESTER: &str = "fleet-local/harvester";
pub(super) const RANCHER: &str = "cattle-system/rancher";
pub(super) const FLEET: &str = "cattle-fleet-system/fleet";
pub(super) const KUBEVIRT_KEY: &str = "harvester-system/kubevirt";
pub(super) const SAVED_METHODS: &str = "harvesterhci.io/kubevirt-workload-update-methods";
pub(super) const FOUR_CHARTS: [&str; 4] =
    ["harvester", "harvester-crd", "rancher-monitoring-crd", "rancher-logging-crd"];

pub(super) struct Cluster(Sandbox);

impl Deref for Cluster {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Cluster {
    pub(super) async fn start(seed: Seed) -> Result<Self> {
        Ok(Self(Sandbox::start(seed).await?))
    }

    /// A pod for these arguments, separated by spaces. However busy the machine is, it does not lose its journal.
    pub(super) fn pod(&self, arguments: &str) -> PodSpec<'_> {
        let pod = self.pawl(arguments.split(' '));
        pod.env("HARVESTER_UPGRADE_SETTLE", "0s").env("PAWL_TAKEOVER_AFTER", "2m")
    }

    pub(super) async fn run_until(&self, phase: &str) -> Result<Outcome> {
        let outcome = exits(0, self.pod(&format!("run harvester --until {phase}"))).await?;
        self.world.settled().await.map(|()| outcome)
    }

    pub(super) async fn spawn(&self) -> Result<Pod> {
        self.pod("run harvester").spawn().await
    }

    /// Runs until the log shows `text`, and then evicts the pod.
    pub(super) async fn run_into(&self, text: &str) -> Result<()> {
        let pod = self.spawn().await?;
        pod.wait_for_output(text).await?;
        self.evict(pod).await
    }

    pub(super) async fn evict(&self, pod: Pod) -> Result<()> {
        pod.signal(Signal::TERM);
        let outcome = pod.wait().await?;
        ensure!(outcome.code == 143, "expected exit 143, got {outcome}");
        // On a busy machine its farewell may have timed out.
        Journal::forget_holder(self).await?;
        self.world.settled().await
    }

    /// Resumes at a wait that is stuck for good, with every repair due at once. Gives the last words.
    pub(super) async fn give_up(&self) -> Result<String> {
        let pod = self.pod("run harvester --set repairAfter=0s --set refreshAfter=0s").env("PAWL_MAX_WAIT", "1s");
        let log = exits(1, pod).await?.stderr;
        self.world.settled().await?;
        Ok(log.rsplit_once("\nerror: ").map_or(log.clone(), |(_, words)| words.into()))
    }

    /// Resumes at a wait that a repair mends, and goes on to the end of the phase.
    pub(super) async fn repair_until(&self, phase: &str) -> Result<Outcome> {
        let arguments = format!("run harvester --set repairAfter=1s --set refreshAfter=1s --until {phase}");
        exits(0, self.pod(&arguments)).await
    }

    /// Runs what is left, and checks the outcome.
    pub(super) async fn finish(&self) -> Result<Outcome> {
        self.see_through(self.spawn().await?).await
    }

    pub(super) async fn see_through(&self, pod: Pod) -> Result<Outcome> {
        let outcome = pod.wait().await?;
        ensure!(outcome.code == 0, "expected exit 0, got {outcome}");
        self.assert_upgraded().await?;
        assert_eq!(self.world.effects().harms, [], "{outcome}");
        Ok(outcome)
    }

    /// Every component runs the target, and nothing is left paused or lying about.
    pub(super) async fn assert_upgraded(&self) -> Result<()> {
        self.world.settled().await?;
        let to = &self.world.seed.to;
        let releases = [
            (RANCHER, to.rancher.trim_start_matches('v')),
            ("harvester-system/harvester", &to.chart),
            ("harvester-system/harvester-crd", &to.chart),
            ("cattle-monitoring-system/rancher-monitoring-crd", &to.monitoring),
            ("cattle-logging-system/rancher-logging-crd", &to.logging),
            ("kube-system/kubeovn-operator-crd", &to.kubeovn),
        ];
        for (release, version) in releases {
            let last = self.api.helm_history(release).await?.pop().expect(release);
            assert_eq!((last.status(), last.chart_version()), ("deployed", version), "{release}");
        }
        assert_eq!(self.api.get(RANCHER_SETTING, "server-version").await?["value"], to.rancher);
        let kubevirt = self.api.get(KUBEVIRT, KUBEVIRT_KEY).await?;
        assert_eq!(kubevirt["status"]["observedKubeVirtVersion"], to.kubevirt);
        assert_eq!(self.paused_charts().await?, [""; 0]);
        assert_eq!(self.api.list(PLAN).await?, [Value::Null; 0]);
        Ok(())
    }

    pub(super) async fn paused_charts(&self) -> Result<Vec<String>> {
        let charts = self.api.list(MANAGED_CHART).await?;
        Ok(charts.iter().filter(|chart| chart["spec"]["paused"] == true).map(|chart| chart.name().into()).collect())
    }

    /// The spec of a ManagedChart.
    pub(super) async fn chart(&self, name: &str) -> Result<Value> {
        Ok(self.api.get(MANAGED_CHART, &format!("fleet-local/{name}")).await?["spec"].take())
    }

    /// Merges into the spec of a ManagedChart, and lets Fleet act on it.
    pub(super) async fn edit_chart(&self, name: &str, spec: Value) -> Result<()> {
        self.api.patch(MANAGED_CHART, &format!("fleet-local/{name}"), json!({"spec": spec})).await?;
        self.world.settled().await
    }

    pub(super) async fn pause_capi(&self, paused: bool) -> Result<()> {
        self.api.patch(self.world.capi().cluster(), LOCAL, json!({"spec": {"paused": paused}})).await.map(drop)
    }

    /// An object's `spec.valuesContent`, parsed.
    pub(super) async fn values_content(&self, kind: Kind, key: &str) -> Result<Value> {
        Ok(pawl_phases::yaml::parse(self.api.get(kind, key).await?.text("/spec/valuesContent"))?)
    }

    /// The repairs that the journal holds for a step, each as the ids of what it ran.
    pub(super) async fn repairs_of(&self, step: &str) -> Result<Vec<String>> {
        let journal = Journal::of(self).await?.content();
        let repairs = journal["repairs"].as_object().into_iter().flatten().map(|(_, repair)| repair);
        let ids = |repair: &Value| repair.items("/run").iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
        Ok(repairs.filter(|repair| repair["step"] == step).map(ids).collect())
    }

    /// pawl has changed nothing, and left no journal behind.
    pub(super) async fn assert_untouched(&self) -> Result<()> {
        assert_eq!(self.proxy.change_counts(), [].into());
        assert_eq!(self.api.select(CONFIG_MAP, "", "pawl/journal").await?, [Value::Null; 0]);
        Ok(())
    }
}

/// A merge patch on KubeVirt, or on the `kubevirt` values of Harvester's chart.
pub(super) fn update_methods(methods: Value) -> Value {
    json!({"spec": {"workloadUpdateStrategy": {"workloadUpdateMethods": methods}}})
}
