//! The kinds that the sandbox knows. Any other is one [`Kind`] literal away.

use crate::object::split_key;

/// A resource of the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// Empty for the core group.
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Kind {
    pub fn api_version(self) -> String {
        if self.group.is_empty() { self.version.to_owned() } else { format!("{}/{}", self.group, self.version) }
    }

    /// The name that kubectl and pawl use: `secrets`, `plans.upgrade.cattle.io`.
    pub fn resource(self) -> String {
        if self.group.is_empty() { self.plural.to_owned() } else { format!("{}.{}", self.plural, self.group) }
    }

    pub(crate) fn collection(self, namespace: &str) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
        format!("/{root}/{}{scope}/{}", self.api_version(), self.plural)
    }

    /// The URL path of the object with this key.
    pub fn path(self, key: &str) -> String {
        let (namespace, name) = split_key(key);
        format!("{}/{name}", self.collection(namespace))
    }
}

const fn kind(group: &'static str, version: &'static str, kind: &'static str, plural: &'static str) -> Kind {
    Kind { group, version, kind, plural }
}

const ADMISSION: &str = "admissionregistration.k8s.io";
const RBAC: &str = "rbac.authorization.k8s.io";
const MANAGEMENT: &str = "management.cattle.io";

pub const CONFIG_MAP: Kind = kind("", "v1", "ConfigMap", "configmaps");
pub const EVENT: Kind = kind("", "v1", "Event", "events");
pub const NAMESPACE: Kind = kind("", "v1", "Namespace", "namespaces");
pub const NODE: Kind = kind("", "v1", "Node", "nodes");
pub const POD: Kind = kind("", "v1", "Pod", "pods");
pub const SECRET: Kind = kind("", "v1", "Secret", "secrets");
pub const SERVICE: Kind = kind("", "v1", "Service", "services");
pub const DAEMON_SET: Kind = kind("apps", "v1", "DaemonSet", "daemonsets");
pub const DEPLOYMENT: Kind = kind("apps", "v1", "Deployment", "deployments");
pub const JOB: Kind = kind("batch", "v1", "Job", "jobs");
pub const DISRUPTION_BUDGET: Kind = kind("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets");
pub const CRD: Kind = kind("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions");
pub const ENDPOINT_SLICE: Kind = kind("discovery.k8s.io", "v1", "EndpointSlice", "endpointslices");
pub const INGRESS: Kind = kind("networking.k8s.io", "v1", "Ingress", "ingresses");
pub const INGRESS_CLASS: Kind = kind("networking.k8s.io", "v1", "IngressClass", "ingressclasses");
pub const STORAGE_CLASS: Kind = kind("storage.k8s.io", "v1", "StorageClass", "storageclasses");
pub const CLUSTER_ROLE: Kind = kind(RBAC, "v1", "ClusterRole", "clusterroles");
pub const CLUSTER_ROLE_BINDING: Kind = kind(RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings");
pub const MUTATING_WEBHOOKS: Kind =
    kind(ADMISSION, "v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations");
pub const VALIDATING_WEBHOOKS: Kind =
    kind(ADMISSION, "v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations");

pub const MANAGED_CHART: Kind = kind(MANAGEMENT, "v3", "ManagedChart", "managedcharts");
pub const RANCHER_CLUSTER: Kind = kind(MANAGEMENT, "v3", "Cluster", "clusters");
pub const RANCHER_NODE: Kind = kind(MANAGEMENT, "v3", "Node", "nodes");
pub const RANCHER_SETTING: Kind = kind(MANAGEMENT, "v3", "Setting", "settings");
pub const FLEET_WORKSPACE: Kind = kind(MANAGEMENT, "v3", "FleetWorkspace", "fleetworkspaces");
pub const NODE_TEMPLATE: Kind = kind(MANAGEMENT, "v3", "NodeTemplate", "nodetemplates");
pub const CLUSTER_TEMPLATE: Kind = kind(MANAGEMENT, "v3", "ClusterTemplate", "clustertemplates");
pub const CLUSTER_REPO: Kind = kind("catalog.cattle.io", "v1", "ClusterRepo", "clusterrepos");
pub const PROVISIONING_CLUSTER: Kind = kind("provisioning.cattle.io", "v1", "Cluster", "clusters");
pub const BACKUP: Kind = kind("resources.cattle.io", "v1", "Backup", "backups");
pub const RESOURCE_SET: Kind = kind("resources.cattle.io", "v1", "ResourceSet", "resourcesets");
pub const BUNDLE: Kind = kind("fleet.cattle.io", "v1alpha1", "Bundle", "bundles");
pub const BUNDLE_DEPLOYMENT: Kind = kind("fleet.cattle.io", "v1alpha1", "BundleDeployment", "bundledeployments");
pub const FLEET_CLUSTER: Kind = kind("fleet.cattle.io", "v1alpha1", "Cluster", "clusters");
pub const PLAN: Kind = kind("upgrade.cattle.io", "v1", "Plan", "plans");
pub const HELM_CHART: Kind = kind("helm.cattle.io", "v1", "HelmChart", "helmcharts");
pub const HELM_CHART_CONFIG: Kind = kind("helm.cattle.io", "v1", "HelmChartConfig", "helmchartconfigs");

pub const ADDON: Kind = kind("harvesterhci.io", "v1beta1", "Addon", "addons");
pub const HARVESTER_SETTING: Kind = kind("harvesterhci.io", "v1beta1", "Setting", "settings");
pub const UPGRADE: Kind = kind("harvesterhci.io", "v1beta1", "Upgrade", "upgrades");
pub const KUBEVIRT: Kind = kind("kubevirt.io", "v1", "KubeVirt", "kubevirts");
pub const VM: Kind = kind("kubevirt.io", "v1", "VirtualMachine", "virtualmachines");
pub const VMI: Kind = kind("kubevirt.io", "v1", "VirtualMachineInstance", "virtualmachineinstances");
pub const MIGRATION: Kind =
    kind("kubevirt.io", "v1", "VirtualMachineInstanceMigration", "virtualmachineinstancemigrations");
pub const VOLUME: Kind = kind("longhorn.io", "v1beta2", "Volume", "volumes");
pub const ENGINE: Kind = kind("longhorn.io", "v1beta2", "Engine", "engines");
pub const INSTANCE_MANAGER: Kind = kind("longhorn.io", "v1beta2", "InstanceManager", "instancemanagers");
pub const LONGHORN_NODE: Kind = kind("longhorn.io", "v1beta2", "Node", "nodes");
pub const LONGHORN_SETTING: Kind = kind("longhorn.io", "v1beta2", "Setting", "settings");

/// A version of Cluster API, and its kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capi {
    V1beta1,
    V1beta2,
}

impl Capi {
    pub fn cluster(self) -> Kind {
        self.kind("Cluster", "clusters")
    }

    pub fn machine(self) -> Kind {
        self.kind("Machine", "machines")
    }

    pub fn machine_deployment(self) -> Kind {
        self.kind("MachineDeployment", "machinedeployments")
    }

    pub(crate) fn kinds(self) -> [Kind; 3] {
        [self.cluster(), self.machine(), self.machine_deployment()]
    }

    fn kind(self, name: &'static str, plural: &'static str) -> Kind {
        kind("cluster.x-k8s.io", if self == Self::V1beta1 { "v1beta1" } else { "v1beta2" }, name, plural)
    }
}
