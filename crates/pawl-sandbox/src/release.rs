//! The component versions of the releases that the sandbox can seed and upgrade to.

use crate::api::kinds::Capi;
use crate::tools::Tool;

/// One Harvester release; for a plain Rancher, only the Rancher, Fleet and webhook fields matter.
///
/// The versions of Rancher, Fleet, KubeVirt and Longhorn follow upstream's. The others are only of the right form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    /// `v1.8.1`, or a commit.
    pub harvester: String,
    pub chart: String,
    /// What follows `Harvester ` in the release file's `os`. It tags the cluster repository's image.
    pub os: String,
    pub min_upgradable: String,
    pub kubernetes: String,
    pub rancher: String,
    /// The name of the Rancher chart: `rancher`, or `rancher-prime`. It goes into the name of Rancher's Deployment.
    pub rancher_chart_name: String,
    /// The `kubeVersion` of the Rancher chart.
    pub rancher_kube_version: String,
    /// The Helm that this Rancher's installer image holds.
    pub helm: Tool,
    pub fleet: String,
    pub webhook: String,
    pub kubevirt: String,
    pub longhorn: String,
    pub monitoring: String,
    pub logging: String,
    pub kubeovn: String,
}

impl Release {
    pub fn v1_7_1() -> Self {
        Self {
            min_upgradable: "v1.6.0".into(),
            kubernetes: "v1.34.3+rke2r3".into(),
            rancher: "v2.13.1".into(),
            fleet: "108.0.1+up0.14.1".into(),
            webhook: "108.0.1+up0.9.1".into(),
            kubevirt: "1.6.3-150700.3.13.1".into(),
            longhorn: "v1.10.2".into(),
            monitoring: "107.1.0+up69.8.2-rancher.15".into(),
            logging: "107.0.1+up4.10.0-rancher.10".into(),
            kubeovn: "1.14.10".into(),
            ..Self::v1_8_0().named("v1.7.1")
        }
    }

    pub fn v1_8_0() -> Self {
        Self {
            harvester: "v1.8.0".into(),
            chart: "1.8.0".into(),
            os: "v1.8.0".into(),
            min_upgradable: "v1.7.0".into(),
            kubernetes: "v1.35.2+rke2r1".into(),
            rancher: "v2.14.0".into(),
            rancher_chart_name: "rancher".into(),
            rancher_kube_version: "< 1.37.0-0".into(),
            helm: Tool::Helm3,
            fleet: "109.0.0+up0.15.0".into(),
            webhook: "109.0.0+up0.10.0".into(),
            kubevirt: "1.7.0-150700.3.16.2".into(),
            longhorn: "v1.11.1".into(),
            monitoring: "108.0.2+up77.9.1-rancher.11".into(),
            logging: "108.0.1+up4.10.0-rancher.19".into(),
            kubeovn: "1.15.4".into(),
        }
    }

    pub fn v1_8_1() -> Self {
        Self {
            kubernetes: "v1.35.5+rke2r1".into(),
            rancher: "v2.14.2".into(),
            fleet: "109.0.2+up0.15.2".into(),
            webhook: "109.0.2+up0.10.6".into(),
            kubevirt: "1.7.4-150700.3.24.2".into(),
            longhorn: "v1.11.2".into(),
            ..Self::v1_8_0().named("v1.8.1")
        }
    }

    /// An untagged build on the way to v1.8.1, as in harvester/harvester-installer#1278.
    pub fn v1_8_dev() -> Self {
        Self {
            harvester: "aff907f8".into(),
            chart: "1.8.1-dev-20260524".into(),
            os: "v1.8.1-dev-20260524".into(),
            min_upgradable: String::new(),
            rancher: "v2.14.2-alpha6".into(),
            ..Self::v1_8_1()
        }
    }

    pub fn v1_9_0() -> Self {
        Self {
            min_upgradable: "v1.8.0".into(),
            kubernetes: "v1.36.3+rke2r1".into(),
            rancher: "v2.15.0".into(),
            helm: Tool::Helm4,
            fleet: "110.0.0+up0.16.0".into(),
            webhook: "110.0.0+up0.11.0".into(),
            kubevirt: "1.8.4-5.2".into(),
            longhorn: "v1.12.1".into(),
            monitoring: "109.0.3+up80.9.1-rancher.14".into(),
            logging: "109.0.0+up4.10.0-rancher.23".into(),
            kubeovn: "1.16.2".into(),
            ..Self::v1_8_0().named("v1.9.0")
        }
    }

    /// Rancher 2.`minor`.`patch`, from 2.8 on, with Fleet and webhook versions that rise with it.
    pub fn rancher(minor: u32, patch: u32) -> Self {
        let chart = format!("{}.0.{patch}", minor + 95);
        Self {
            rancher: format!("v2.{minor}.{patch}"),
            helm: if minor < 15 { Tool::Helm3 } else { Tool::Helm4 },
            fleet: format!("{chart}+up0.{}.{patch}", minor + 1),
            webhook: format!("{chart}+up0.{}.{patch}", minor.saturating_sub(4)),
            ..Self::v1_8_0()
        }
    }

    /// The same components under another tag, such as `v1.8.10` or `v1.8.1-rc2`.
    pub fn named(self, tag: &str) -> Self {
        Self { harvester: tag.into(), chart: tag.trim_start_matches('v').into(), os: tag.into(), ..self }
    }

    pub(crate) fn rancher_minor(&self) -> u64 {
        numbers(&self.rancher)[1]
    }

    pub(crate) fn capi(&self) -> Capi {
        if self.rancher_minor() < 14 { Capi::V1beta1 } else { Capi::V1beta2 }
    }

    /// The charts that Harvester deploys through ManagedCharts: name, namespace and version.
    pub(crate) fn managed_charts(&self) -> [(&'static str, &'static str, &str); 5] {
        [
            ("harvester-crd", "harvester-system", &self.chart),
            ("harvester", "harvester-system", &self.chart),
            ("rancher-monitoring-crd", "cattle-monitoring-system", &self.monitoring),
            ("rancher-logging-crd", "cattle-logging-system", &self.logging),
            ("kubeovn-operator-crd", "kube-system", &self.kubeovn),
        ]
    }

    /// The charts that Rancher installs by itself: name, namespace and version.
    pub(crate) fn system_charts(&self) -> [(&'static str, &'static str, &str); 3] {
        [
            ("fleet-crd", "cattle-fleet-system", &self.fleet),
            ("fleet", "cattle-fleet-system", &self.fleet),
            ("rancher-webhook", "cattle-system", &self.webhook),
        ]
    }
}

/// The application's version in a chart version such as `109.0.0+up0.15.0`.
pub(crate) fn app_version(chart: &str) -> &str {
    chart.split_once("+up").map_or(chart, |(_, app)| app)
}

/// Major, minor and patch; zero where a part is missing.
pub(crate) fn numbers(version: &str) -> [u64; 3] {
    let mut parts = version.trim_start_matches('v').split(['.', '-', '+']);
    [(); 3].map(|()| parts.next().and_then(|part| part.parse().ok()).unwrap_or_default())
}
