//! `pawl images preload`, and what it asks the cluster when it runs for an Upgrade.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::Context as _;
use pawl_engine::{Inputs, Options, Reason, Runner};
use pawl_images::{Error, Event, Loaded, Preload, Repository};
use pawl_phases::Pipeline;
use pawl_phases::model::duration;
use serde::Deserialize;

use super::{meter::Meter, stop};
use crate::context::Context;
use crate::display::lines;
use crate::output::{self, print};

/// The shipped pipeline that checks a node's host, and knows what an Upgrade asks of a preload.
pub(crate) const NODE_CHECKS: &str = "node-checks";
/// The kubelet's default `imageGCHighThresholdPercent`.
const DEFAULT_DISK_LIMIT: u8 = 85;
/// Three quarters of the hour that Harvester's Plan gives this Job.
const DEADLINE_WARNING: Duration = Duration::from_secs(45 * 60);

#[derive(Clone, clap::Args)]
pub(crate) struct Arguments {
    /// An unpacked Harvester ISO: a URL or a folder [default: the Upgrade's repository in the cluster]
    #[arg(env = "HARVESTER_UPGRADE_REPO_URL", hide_env_values = true, required_unless_present = "upgrade")]
    source: Option<String>,
    /// The Upgrade to load for. Without it, no cluster is asked and no version is checked
    #[arg(long, env = "HARVESTER_UPGRADE_NAME", value_name = "NAME")]
    upgrade: Option<String>,
    /// Where the node's root is mounted
    #[arg(long, env = "HOST_DIR", default_value = "/host", value_name = "FOLDER")]
    host: PathBuf,
    /// This node, whose kubelet is asked for its disk limit
    #[arg(long, env = "SYSTEM_UPGRADE_NODE_NAME", value_name = "NAME")]
    node: Option<String>,
    /// How full containerd's disk may get [default: the kubelet's threshold for deleting images, or 85]
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(1..=100))]
    disk_limit: Option<u8>,
    /// Give up after this long without progress
    #[arg(long, env = "PAWL_MAX_WAIT", default_value = "10m", value_name = "DURATION", value_parser = duration)]
    pub(crate) max_wait: Duration,
}

impl Arguments {
    /// The inputs of [`NODE_CHECKS`].
    pub(crate) fn inputs(&self, pipeline: &Pipeline) -> anyhow::Result<Inputs> {
        let host = Some(self.host.to_string_lossy().into_owned());
        let named = [("upgrade", &self.upgrade), ("node", &self.node), ("host", &host)];
        let given: Vec<_> = named.into_iter().filter_map(|(name, value)| Some((name.into(), value.clone()?))).collect();
        Ok(Inputs::resolve(pipeline, &given, |_| None, true)?)
    }
}

/// The value of `$preload` in [`NODE_CHECKS`].
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FromCluster {
    source: Option<String>,
    upgrade_from: Option<String>,
    disk_limit: Option<u8>,
}

/// Outlasts an API server that is restarting, since one failed node fails the whole upgrade.
async fn ask_cluster(arguments: &Arguments, context: &Context) -> anyhow::Result<FromCluster> {
    let (pipeline, expr) = Pipeline::load_with_expression(NODE_CHECKS, "$preload")?;
    let (inputs, link) = (arguments.inputs(&pipeline)?, context.link(|event| lines::log(&event)).await?);
    let options = Options::default();
    let runner = Runner::new(&link, &pipeline, &inputs, &options).patience(arguments.max_wait);
    Ok(serde_json::from_value(runner.evaluate(&expr).await?.pop().unwrap_or_default())?)
}

pub(crate) async fn run(arguments: Arguments, context: &Context) -> anyhow::Result<()> {
    let asked = match arguments.upgrade {
        Some(_) => ask_cluster(&arguments, context).await?,
        None => FromCluster::default(),
    };
    let Arguments { source, upgrade, host, node, disk_limit, max_wait } = arguments;
    let (source, upgrade_from) = (source.or(asked.source), asked.upgrade_from);
    let disk_limit = disk_limit.or(asked.disk_limit);
    if let (None, Some(node), Some(_)) = (disk_limit, &node, &upgrade) {
        tracing::warn!("taking {DEFAULT_DISK_LIMIT}% as the disk limit of {node}, whose kubelet does not tell its own");
    }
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
