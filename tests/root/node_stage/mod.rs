//! The node stage, on a fake host in the test's own namespaces. The tests play KubeVirt, Longhorn and Rancher themselves.

mod benchmark;
mod host;
mod os;
mod workloads;

use std::os::unix::fs::symlink;

use anyhow::{Result, ensure};
use pawl_sandbox::kinds::{ENGINE, MIGRATION, NODE, VM, VMI, VOLUME};
use pawl_sandbox::{Outcome, Pod, PodSpec, Sandbox, Seed, pawl_binary};
use serde_json::json;
use tokio::runtime::Runtime;

use self::host::Host;
use crate::isolation::isolated;

const THIS_NODE: &str = "node-0";

struct Stage {
    sandbox: Sandbox,
    host: Host,
    /// The target's `PRETTY_NAME`.
    target: String,
}

fn on_a_node(nodes: usize, test: impl AsyncFnOnce(&Stage) -> Result<()>) -> Result<()> {
    isolated(|| Runtime::new()?.block_on(async { test(&Stage::start(nodes).await?).await }))
}

impl Stage {
    async fn start(nodes: usize) -> Result<Self> {
        let (sandbox, host) = (Sandbox::start(Seed { nodes, ..Seed::minor() }).await?, Host::new()?);
        sandbox.serve(&[VM, VMI, MIGRATION, VOLUME, ENGINE]).await?;
        let target = format!("Harvester {}", sandbox.world.seed.to.os);
        host.make_squashfs(&target, &sandbox.repository.folder.join("rootfs.squashfs"))?;
        symlink(pawl_binary()?, host.outside.join("do_upgrade_node.sh"))?;
        Ok(Self { sandbox, host, target })
    }

    /// A pod of this name, whose mounts are its own.
    fn pod(&self, mode: &str, name: &str) -> PodSpec<'_> {
        let script = self.host.outside.join("do_upgrade_node.sh");
        self.sandbox
            .pawl(["--mount", &script.to_string_lossy(), mode])
            .program("/usr/bin/unshare")
            .env("PATH", "/usr/bin:/usr/sbin")
            .env("HOST_DIR", &self.host.root)
            .env("HARVESTER_UPGRADE_NODE_NAME", THIS_NODE)
            .env("HARVESTER_UPGRADE_POD_NAME", name)
            .env("HARVESTER_UPGRADE_ELEMENTAL", self.host.outside.join("elemental"))
    }

    async fn upgrade_rke2(&self) -> Result<()> {
        let version = &self.sandbox.world.seed.to.kubernetes;
        self.sandbox.api.patch_status(NODE, THIS_NODE, json!({"nodeInfo": {"kubeletVersion": version}})).await.map(drop)
    }
}

async fn ends_with(code: i32, pod: &Pod) -> Result<Outcome> {
    let outcome = pod.wait().await?;
    ensure!(outcome.code == code, "expected exit {code}, got {outcome}");
    Ok(outcome)
}
