//! The parts put together.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::Mutex;

use crate::api::kinds::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, Kind};
use crate::api::{Api, Endpoint, write_kubeconfig};
use crate::control_plane::Lease;
use crate::pod::PodSpec;
use crate::proxy::{Client, Proxy};
use crate::repository::Repository;
use crate::seed::{Flavour, Seed, crds};
use crate::stand_ins::World;
use crate::tasks::{Tasks, eventually};

/// A seeded cluster that has settled, with a proxy in front of it.
///
/// Its background work runs on the caller's runtime, so do not block that while a pod runs.
pub struct Sandbox {
    pub api: Api,
    pub world: World,
    pub proxy: Proxy,
    pub repository: Repository,
    /// For a test's own files.
    pub folder: TempDir,
    pods: AtomicUsize,
    _background: Background,
    lease: Mutex<Option<Lease>>,
}

struct Background(Tasks);

impl Drop for Background {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl Sandbox {
    /// Seeds a control plane that is the sandbox's alone until it is dropped.
    pub async fn start(seed: Seed) -> Result<Self> {
        let lease = Lease::acquire(crds::lasting(seed.flavour)).await?;
        Self::populate(Api::new(lease.endpoint())?, seed, Some(lease)).await
    }

    /// Seeds an empty API server that someone else started, and that can reach this process on loopback.
    pub async fn attach(endpoint: Endpoint, seed: Seed) -> Result<Self> {
        let api = Api::new(endpoint)?;
        crds::install(&api, &crds::lasting(seed.flavour)).await?;
        Self::populate(api, seed, None).await
    }

    async fn populate(api: Api, seed: Seed, lease: Option<Lease>) -> Result<Self> {
        let background = Background(Tasks::default());
        let (repository, ()) = tokio::try_join!(Repository::start(&seed, &background.0), seed.plant(&api))?;
        let world = World::new(api.clone(), seed);
        world.start(&background.0).await?;
        let (proxy, folder) = (Proxy::new(api.clone()), crate::process::scratch()?);
        Ok(Self { api, world, proxy, repository, folder, pods: 0.into(), _background: background, lease: lease.into() })
    }

    /// The variables that tell pawl about this cluster's upgrade, with windows of one second.
    pub fn environment(&self) -> BTreeMap<String, OsString> {
        let mut variables: Vec<(&str, OsString)> = vec![("PAWL_TAKEOVER_AFTER", "2s".into())];
        match self.world.seed.flavour {
            Flavour::Bare => {}
            Flavour::Rancher => variables.extend([
                ("RANCHER_CHART", self.repository.rancher_chart.clone().into()),
                ("RANCHER_SETTLE", "1s".into()),
            ]),
            Flavour::Harvester => variables.extend([
                ("HARVESTER_UPGRADE_NAME", self.world.seed.upgrade.clone().into()),
                ("HARVESTER_UPGRADE_REPO_URL", self.repository.url.clone().into()),
                ("HARVESTER_UPGRADE_SHARE_DIR", self.repository.share.clone().into()),
                ("HARVESTER_UPGRADE_SETTLE", "1s".into()),
            ]),
        }
        variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// A pod that will run pawl with these arguments, behind the proxy. Pods are named `pod-1`, `pod-2` and so on.
    pub fn pawl(&self, args: impl IntoIterator<Item = impl Into<String>>) -> PodSpec<'_> {
        PodSpec {
            proxy: &self.proxy,
            name: format!("pod-{}", self.pods.fetch_add(1, Ordering::Relaxed) + 1),
            args: args.into_iter().map(Into::into).collect(),
            env: self.environment(),
            helm: self.world.seed.to.helm,
            options: Default::default(),
        }
    }

    /// Writes a kubeconfig that goes through the proxy as the client `name`, and as `user` if one is given.
    pub async fn kubeconfig(&self, name: &str, user: Option<&str>) -> Result<PathBuf> {
        let client = Client { name: name.into(), user: user.map(Into::into), process: OnceLock::new() };
        let (server, path) =
            (self.proxy.admit(Arc::new(client)).await?, self.folder.path().join(format!("{name}.kubeconfig")));
        write_kubeconfig(&path, json!({"server": server}), json!({}), "default")?;
        Ok(path)
    }

    /// Has the API server serve these kinds too. They take any content, and no stand-in acts on them.
    pub async fn serve(&self, kinds: &[Kind]) -> Result<()> {
        crds::install(&self.api, &kinds.iter().copied().map(crds::crd).collect::<Vec<_>>()).await
    }

    /// Grants a user these RBAC rules, in every namespace. Pass the name to [`PodSpec::user`].
    pub async fn add_user(&self, name: &str, rules: Value) -> Result<()> {
        // The last rule shows when the API server has taken the role in.
        let marker = format!("/granted/{name}");
        let mut rules = rules.as_array().cloned().context("the rules must be a list")?;
        rules.push(json!({"nonResourceURLs": [marker], "verbs": ["get"]}));
        self.api.create(CLUSTER_ROLE, name, json!({"rules": rules})).await?;
        let role = json!({"apiGroup": CLUSTER_ROLE.group, "kind": CLUSTER_ROLE.kind, "name": name});
        self.api
            .create(CLUSTER_ROLE_BINDING, name, json!({"roleRef": role, "subjects": [{"kind": "User", "name": name}]}))
            .await?;
        eventually("the role to take effect", || async {
            let reply = self.api.request(http::Method::GET, &marker).header("impersonate-user", name).send().await?;
            Ok((reply.status() != 403).then_some(()))
        })
        .await
    }

    /// Adds a user who may read everything, Secrets included, and write nothing. Gives its name.
    pub async fn add_reader(&self) -> Result<&'static str> {
        let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]);
        self.add_user("reader", rules).await.map(|()| "reader")
    }

    /// Kills the API server, starts it again, and waits until it is ready. Meanwhile the proxy resets connections.
    pub async fn restart_apiserver(&self) -> Result<()> {
        self.lease.lock().await.as_mut().context("the API server is someone else's")?.restart_apiserver().await
    }
}
