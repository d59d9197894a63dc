//! The objects that a cluster starts with. The stand-ins derive the rest from them: pods, Bundles, releases.

pub(crate) mod capi_shapes;
pub(crate) mod crds;
mod downstream;
mod harvester;
mod rancher;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::api::kinds::{Capi, Kind, NAMESPACE};
use crate::api::{Api, unless};
use crate::release::Release;
pub use capi_shapes::MachineHealth;
pub use downstream::{ClusterHealth, Downstream};
pub(crate) use rancher::fleet_config;

/// Rancher's `bootstrapPassword`. It must reach no log and no ConfigMap.
pub const BOOTSTRAP_PASSWORD: &str = "canary-Xq7-bootstrap";
/// The key of the local cluster, of each kind that describes it.
pub const LOCAL: &str = "fleet-local/local";
/// The namespace of the local cluster's BundleDeployments.
pub const FLEET_NAMESPACE: &str = "cluster-fleet-local-local-1a3d67d0a899";
pub(crate) const FLEET_CONFIG: &str = "cattle-fleet-system/fleet-controller";
pub(crate) const LEGACY_CAPI_SERVICE: &str = "cattle-provisioning-capi-system/capi-webhook-service";
pub(crate) const WITNESS: &str = "node-role.harvesterhci.io/witness";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    /// An API server with nothing in it and no controllers.
    Bare,
    /// A management server with downstream clusters.
    Rancher,
    /// A Harvester cluster as its apply-manifests Job finds it.
    Harvester,
}

/// What a sandbox starts as. Adjust it with struct update syntax: `Seed { nodes: 1, ..Seed::minor() }`.
#[derive(Clone, Debug)]
pub struct Seed {
    pub flavour: Flavour,
    pub from: Release,
    pub to: Release,
    /// They are named `node-0` and so on.
    pub nodes: usize,
    /// Whether the last node is a witness.
    pub witness: bool,
    /// The name of Harvester's Upgrade.
    pub upgrade: String,
    /// A merge patch on the values that Rancher is installed with.
    pub rancher_values: Value,
    /// The number of downstream clusters, and of Machines in each.
    pub clusters: usize,
    pub machines: usize,
    /// The Cluster API version served at first, if not the one that the source's Rancher has.
    pub capi: Option<Capi>,
    pub backup_operator: bool,
}

impl Seed {
    pub fn harvester(from: Release, to: Release) -> Self {
        Self {
            flavour: Flavour::Harvester,
            from,
            to,
            nodes: 3,
            witness: false,
            upgrade: "hvst-upgrade-k7x2p".into(),
            rancher_values: json!({}),
            clusters: 0,
            machines: 0,
            capi: None,
            backup_operator: false,
        }
    }

    /// Harvester v1.7.1 to v1.8.1.
    pub fn legacy() -> Self {
        Self::harvester(Release::v1_7_1(), Release::v1_8_1())
    }

    /// Harvester v1.8.0 to v1.8.1.
    pub fn patch() -> Self {
        Self::harvester(Release::v1_8_0(), Release::v1_8_1())
    }

    /// Harvester v1.8.1 to v1.9.0.
    pub fn minor() -> Self {
        Self::harvester(Release::v1_8_1(), Release::v1_9_0())
    }

    /// A management server with two downstream clusters of three Machines.
    pub fn rancher(from: Release, to: Release) -> Self {
        Self { flavour: Flavour::Rancher, nodes: 1, clusters: 2, machines: 3, ..Self::harvester(from, to) }
    }

    pub fn bare() -> Self {
        Self { flavour: Flavour::Bare, ..Self::minor() }
    }

    /// `namespace/name` of Harvester's Upgrade.
    pub fn upgrade_key(&self) -> String {
        format!("harvester-system/{}", self.upgrade)
    }

    pub(crate) fn first_capi(&self) -> Capi {
        self.capi.unwrap_or_else(|| self.from.capi())
    }

    pub(crate) async fn plant(&self, api: &Api) -> Result<()> {
        let mut batch = Batch::default();
        match self.flavour {
            Flavour::Bare => return Ok(()),
            Flavour::Rancher => downstream::describe(self, &mut batch),
            Flavour::Harvester => harvester::describe(self, &mut batch)?,
        }
        rancher::describe(self, &mut batch)?;
        let mut varying = crds::of_capi(self.first_capi());
        varying.extend(if self.backup_operator { crds::of_backups() } else { Vec::new() });
        tokio::try_join!(crds::install(api, &varying), batch.create_namespaces(api))?;
        tokio::try_join!(rancher::install(self, api), batch.create(api))?;
        if self.flavour == Flavour::Harvester { harvester::expose(api).await } else { Ok(()) }
    }
}

/// Objects to create, in no particular order.
#[derive(Default)]
struct Batch {
    namespaces: Vec<String>,
    objects: Vec<(Kind, String, Value)>,
}

impl Batch {
    fn add(&mut self, kind: Kind, key: impl Into<String>, body: Value) {
        self.objects.push((kind, key.into(), body));
    }

    fn add_namespaces(&mut self, names: &str) {
        self.namespaces.extend(names.split(' ').map(String::from));
    }

    async fn create_namespaces(&self, api: &Api) -> Result<()> {
        let create = |name: String| async move { unless(409, api.create(NAMESPACE, &name, json!({})).await).map(drop) };
        stream::iter(self.namespaces.clone()).map(create).buffer_unordered(8).try_collect().await
    }

    async fn create(self, api: &Api) -> Result<()> {
        let create =
            |(kind, key, body): (Kind, String, Value)| async move { api.create(kind, &key, body).await.map(drop) };
        stream::iter(self.objects).map(create).buffer_unordered(8).try_collect().await
    }
}
