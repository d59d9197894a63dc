//! `pawl images preload`, and what it asks the cluster when it runs for an Upgrade.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::Context as _;
use kube::{
    Api, Client, ResourceExt,
    core::{ApiResource, DynamicObject, GroupVersionKind, Request},
};
use pawl_engine::Reason;
use pawl_images::{Error, Event, Loaded, Preload, Repository};
use pawl_phases::model::duration;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::{meter::Meter, stop};
use crate::connection;
use crate::context::Context;
use crate::output::{self, print};

const NAMESPACE: &str = "harvester-system";
const SKIP_VERSION_CHECK: &str = "harvesterhci.io/skip-version-check";
const SKIP_THRESHOLD_CHECK: &str = "harvesterhci.io/skipGarbageCollectionThresholdCheck";
/// The kubelet's default `imageGCHighThresholdPercent`.
const DEFAULT_DISK_LIMIT: u8 = 85;
const REQUEST_DEADLINE: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_secs(2);
/// Three quarters of the hour that Harvester's Plan gives this Job.
const DEADLINE_WARNING: Duration = Duration::from_secs(45 * 60);

#[derive(Clone, clap::Args)]
pub(crate) struct Arguments {
    /// An unpacked Harvester ISO: a URL or a folder [default: the Upgrade's repository in the cluster]
    #[arg(env = "HARVESTER_UPGRADE_REPO_URL", hide_env_values = true, required_unless_present = "upgrade")]
    source: Option<String>,
    /// The Upgrade to load for. Without it, no cluster is asked and no version is checked
    #[arg(long, env = "HARVESTER_UPGRADE_NAME", value_name = "NAME")]
    pub(crate) upgrade: Option<String>,
    /// Where the node's root is mounted
    #[arg(long, env = "HOST_DIR", default_value = "/host", value_name = "FOLDER")]
    pub(crate) host: PathBuf,
    /// This node, whose kubelet is asked for its disk limit
    #[arg(long, env = "SYSTEM_UPGRADE_NODE_NAME", value_name = "NAME")]
    node: Option<String>,
    /// How full containerd's disk may get [default: the kubelet's threshold for deleting images, or 85]
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(1..=100))]
    disk_limit: Option<u8>,
    /// Give up after this long without progress
    #[arg(long, env = "PAWL_MAX_WAIT", default_value = "10m", value_name = "DURATION", value_parser = duration)]
    max_wait: Duration,
}

pub(crate) async fn run(arguments: Arguments, context: &Context) -> anyhow::Result<()> {
    let Arguments { source, upgrade, host, node, mut disk_limit, max_wait } = arguments;
    let mut upgrade_from = None;
    if let Some(name) = &upgrade {
        let client = context.client().await?;
        let upgrade = read_upgrade(&client, name, max_wait).await?;
        if !is_set(&upgrade, SKIP_VERSION_CHECK) {
            upgrade_from = Some(upgrade.data["status"]["previousVersion"].as_str().unwrap_or_default().to_owned());
        }
        disk_limit = disk_limit.or(is_set(&upgrade, SKIP_THRESHOLD_CHECK).then_some(100));
        if let (None, Some(node)) = (disk_limit, &node) {
            let unknown =
                |error: &_| tracing::warn!("taking {DEFAULT_DISK_LIMIT}% as the disk limit of {node}: {error:#}");
            disk_limit = kubelet_threshold(&client, node).await.inspect_err(unknown).ok();
        }
    }
    let source =
        source.or_else(|| Some(format!("http://upgrade-repo-{}.{NAMESPACE}/harvester-iso", upgrade.as_ref()?)));
    let repository = Repository::new(&source.context("no source was given")?);
    let preload =
        Preload { host, upgrade_from, disk_limit: disk_limit.unwrap_or(DEFAULT_DISK_LIMIT), patience: max_wait };

    let (mut meter, mut warn_at) = (Meter::new(), upgrade.map(|_| Instant::now() + DEADLINE_WARNING));
    let listener = move |event| {
        if warn_at.take_if(|at| *at < Instant::now()).is_some() {
            meter.show(Event::Warning("45 minutes have passed, and the Plan ends this Job after 60".into()));
        }
        meter.show(event);
    };
    let loaded = preload.run(&repository, listener).await.map_err(|error| {
        let reason = if matches!(error, Error::Refused(_)) { Reason::Refused } else { Reason::Failed };
        stop(reason, format!("{}{error}", node.map(|node| format!("node {node}: ")).unwrap_or_default()))
    })?;
    if context.wants_json() {
        output::print_json_document(&serde_json::json!(loaded));
    } else {
        loaded.iter().for_each(|loaded| print(format!("{:<20} {}", outcome(loaded), loaded.archive)));
    }
    Ok(())
}

fn outcome(loaded: &Loaded) -> &'static str {
    match (loaded.imported, loaded.copied) {
        (true, true) => "imported and copied",
        (true, false) => "imported",
        (false, true) => "copied",
        (false, false) => "already present",
    }
}

/// Outlasts an API server that is restarting, since one failed node fails the whole upgrade.
async fn read_upgrade(client: &Client, name: &str, patience: Duration) -> anyhow::Result<DynamicObject> {
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("harvesterhci.io", "v1beta1", "Upgrade"));
    let upgrades = Api::<DynamicObject>::namespaced_with(client.clone(), NAMESPACE, &kind);
    let start = Instant::now();
    loop {
        let (lasting, error) = match timeout(REQUEST_DEADLINE, upgrades.get(name)).await {
            Ok(Ok(upgrade)) => return Ok(upgrade),
            Ok(Err(kube::Error::Api(status))) => (status.code < 500 && status.code != 429, status.message.clone()),
            Ok(Err(error)) => (false, connection::about_request(&error)),
            Err(elapsed) => (false, elapsed.to_string()),
        };
        let failure = format!("cannot read Upgrade {NAMESPACE}/{name}: {error}");
        if lasting || start.elapsed() >= patience {
            return Err(stop(if lasting { Reason::BadInput } else { Reason::Failed }, failure));
        }
        tracing::warn!("{failure}; trying again");
        sleep(PAUSE).await;
    }
}

/// Reads an annotation as Harvester's controller does, with Go's `strconv.ParseBool`.
fn is_set(upgrade: &DynamicObject, annotation: &str) -> bool {
    upgrade
        .annotations()
        .get(annotation)
        .is_some_and(|value| ["1", "t", "T", "true", "True", "TRUE"].contains(&value.as_str()))
}

async fn kubelet_threshold(client: &Client, node: &str) -> anyhow::Result<u8> {
    let request = Request::new("/api/v1/nodes").get_subresource("proxy/configz", node)?;
    let reply = timeout(REQUEST_DEADLINE, client.request(request)).await?;
    let configuration: Value = reply.map_err(|error| anyhow::anyhow!(connection::about_request(&error)))?;
    Ok(serde_json::from_value(configuration["kubeletconfig"]["imageGCHighThresholdPercent"].clone())?)
}
