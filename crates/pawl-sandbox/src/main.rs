//! The sandbox's command line: the demo, and a cluster to work in by hand.

mod bench;
mod demo;

use std::ffi::OsStr;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use pawl_sandbox::{Nodes, Release, Sandbox, Seed};

/// A throwaway Kubernetes API server that plays a Harvester or Rancher cluster.
#[derive(Parser)]
enum Command {
    /// Upgrade a cluster, kill pawl in the middle of a write, resume, count what was stored, and write the report
    Demo,
    /// Measure time, CPU, memory and requests
    Bench {
        /// What to measure [default: all]
        parts: Vec<bench::Part>,
    },
    /// Start a cluster, print the environment to work in, and keep it running until interrupted
    Up {
        #[arg(default_value = "minor")]
        path: UpgradePath,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum UpgradePath {
    /// Harvester v1.7.1 to v1.8.1
    Legacy,
    /// Harvester v1.8.0 to v1.8.1
    Patch,
    /// Harvester v1.8.1 to v1.9.0
    Minor,
    /// Rancher v2.8.0 to v2.8.1, with two downstream clusters
    Rancher,
    /// An empty API server
    Bare,
    /// Three empty nodes, with the real controller manager and scheduler
    Nodes,
}

#[tokio::main]
async fn main() -> Result<()> {
    match Command::parse() {
        Command::Demo => demo::run().await,
        Command::Bench { parts } => bench::run(&parts).await,
        Command::Up { path } => up(path).await,
    }
}

async fn up(path: UpgradePath) -> Result<()> {
    let sandbox = Sandbox::start(match path {
        UpgradePath::Legacy => Seed::legacy(),
        UpgradePath::Patch => Seed::patch(),
        UpgradePath::Minor => Seed::minor(),
        UpgradePath::Rancher => Seed::rancher(Release::rancher(8, 0), Release::rancher(8, 1)),
        UpgradePath::Bare | UpgradePath::Nodes => Seed::bare(),
    })
    .await?;
    let _nodes = match path {
        UpgradePath::Nodes => Some(Nodes::start(&sandbox.api, 3).await?),
        _ => None,
    };
    let helm = sandbox.world.seed.to.helm.path().await?;
    for (name, value) in sandbox.environment() {
        println!("export {name}={}", quoted(&value));
    }
    if matches!(path, UpgradePath::Rancher) {
        // This Rancher needs its catalog refreshed, and nobody wants to wait three minutes for that.
        println!("export RANCHER_REPAIR_AFTER=5s");
    }
    println!("export PATH={}:\"$PATH\"", quoted(helm.with_file_name("").as_os_str()));
    println!("export KUBECONFIG={}", quoted(sandbox.kubeconfig("shell", None).await?.as_os_str()));
    eprintln!("The cluster is up. Paste the lines above into another shell; Ctrl-C removes everything.");
    Ok(tokio::signal::ctrl_c().await?)
}

fn quoted(value: &OsStr) -> String {
    format!("'{}'", value.to_string_lossy().replace('\'', r"'\''"))
}
