//! `pawl node`: the parts of a Harvester node's upgrade that are no run of a pipeline.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, ensure};
use pawl_engine::Options;
use pawl_host::Container;
use pawl_phases::Pipeline;
use pawl_phases::model::duration;
use tokio::time::sleep;

use super::images::preload;
use super::plan;
use super::run::Loaded;
use crate::context::Context;
use crate::output::print;

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

#[derive(clap::Subcommand)]
pub(crate) enum Node {
    /// Check this node's host, and then load a bundle onto it, as `do_upgrade_node.sh prepare` does
    Prepare(preload::Arguments),
    /// On the host: run a command, such as `reboot`, once a pod's container has exited with 0
    AfterSuccess(AfterSuccess),
}

#[derive(clap::Args)]
pub(crate) struct AfterSuccess {
    /// The pod's namespace
    #[arg(long)]
    namespace: String,
    /// The pod's name
    #[arg(long)]
    pod: String,
    /// The container's name
    #[arg(long)]
    container: String,
    /// The program that asks the container runtime
    #[arg(long, value_name = "FILE")]
    crictl: PathBuf,
    /// The container runtime's socket
    #[arg(long, value_name = "URL")]
    endpoint: String,
    /// How long the kubelet gets to report the success
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    delay: Duration,
    /// A folder whose files to remove just before the command
    #[arg(long, value_name = "FOLDER")]
    empty: Option<PathBuf>,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub(crate) async fn run(command: &Node, context: &Context) -> anyhow::Result<()> {
    match command {
        Node::Prepare(arguments) => {
            check_host(arguments, context).await?;
            preload::run(arguments.clone(), context).await
        }
        Node::AfterSuccess(arguments) => after_success(arguments).await,
    }
}

async fn check_host(arguments: &preload::Arguments, context: &Context) -> anyhow::Result<()> {
    let pipeline = Pipeline::load(preload::NODE_CHECKS)?;
    let loaded = Loaded { inputs: arguments.inputs(&pipeline)?, pipeline, options: Options::default() };
    plan::check_loaded(&loaded, arguments.max_wait, context).await
}

async fn after_success(arguments: &AfterSuccess) -> anyhow::Result<()> {
    let AfterSuccess { namespace, pod, container, crictl, endpoint, delay, empty, command } = arguments;
    let [namespace, pod, name, endpoint] = [namespace, pod, container, endpoint].map(String::clone);
    let container = Container { crictl: crictl.clone(), endpoint, namespace, pod, name };
    let code = exit_code(&container).await;
    print(format!("pod {} has exited with {code}", container.pod));
    // The pod that replaces a failed one asks again for itself.
    if code != 0 {
        return Ok(());
    }
    sleep(*delay).await;
    if let Some(folder) = empty {
        remove_files(folder).with_context(|| format!("cannot empty {}", folder.display()))?;
    }
    let program = command[0].display();
    let status = std::process::Command::new(&command[0]).args(&command[1..]).status();
    let status = status.with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed with {status}");
    Ok(())
}

/// Outlasts a runtime that is restarting.
async fn exit_code(container: &Container) -> i64 {
    let mut last_trouble = String::new();
    loop {
        match container.exit_code().map_err(|error| format!("{error:#}")) {
            Ok(Some(code)) => return code,
            Err(trouble) if trouble != last_trouble => {
                tracing::warn!("{trouble}; asking again");
                last_trouble = trouble;
            }
            _ => {}
        }
        sleep(BETWEEN_LOOKS).await;
    }
}

fn remove_files(folder: &Path) -> std::io::Result<()> {
    if !folder.try_exists()? {
        return Ok(());
    }
    for entry in folder.read_dir()? {
        let entry = entry?;
        if !entry.file_type()?.is_dir() {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
