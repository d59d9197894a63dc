//! A real containerd, at the paths that RKE2 gives it. Only for use inside `isolated`.

use std::{
    fs,
    os::unix::fs::symlink,
    path::Path,
    process::{Child, Command},
};

use anyhow::Result;

use crate::program::{command, daemon, eventually, output, pawl};

pub(crate) const SOCKET: &str = "/run/k3s/containerd/containerd.sock";
pub(crate) const PAUSE_IMAGE: &str = "localhost/pause:1";
pub(crate) const RKE2_IMAGES: &str = "/var/lib/rancher/rke2/agent/images";
pub(crate) const AGENT_IMAGES: &str = "/var/lib/rancher/agent/images";
pub(crate) const ROOT: &str = "/var/lib/rancher/rke2/agent/containerd";

/// Without a CNI file a node is never ready, even for pods on its own network.
const CNI: &str = r#"{"cniVersion": "0.3.1", "name": "lo", "plugins": [{"type": "loopback"}]}"#;

pub(crate) struct Containerd(Child);

impl Containerd {
    pub(crate) fn start() -> Result<Self> {
        for folder in ["/var/lib/rancher/rke2", "/run/cni"] {
            fs::create_dir_all(folder)?;
        }
        if !Path::new("/var/lib/rancher/rke2/bin").exists() {
            symlink("/usr/bin", "/var/lib/rancher/rke2/bin")?;
        }
        fs::write("/run/cni/lo.conflist", CNI)?;
        let configuration = format!(
            r#"
            version = 2
            root = "{ROOT}"
            state = "/run/k3s/containerd"
            grpc.address = "{SOCKET}"
            disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs",
                "io.containerd.snapshotter.v1.btrfs", "io.containerd.snapshotter.v1.devmapper",
                "io.containerd.snapshotter.v1.zfs"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{PAUSE_IMAGE}"
            restrict_oom_score_adj = true
            cni = {{ conf_dir = "/run/cni", bin_dir = "/run/cni" }}
            "#
        );
        fs::write("/run/containerd.toml", configuration)?;
        let containerd = Self(daemon(command(&["containerd", "--config=/run/containerd.toml"]))?);
        eventually("containerd", || Ok(images().ok()))?;
        Ok(containerd)
    }

    /// Stops it, and removes its images and the node's copies.
    pub(crate) fn wipe(mut self) -> Result<()> {
        self.0.kill()?;
        self.0.wait()?;
        Ok(["/var/lib/rancher", "/run/k3s"].into_iter().try_for_each(fs::remove_dir_all)?)
    }
}

pub(crate) fn ctr(words: &[&str]) -> Command {
    let mut ctr = command(&["ctr", "--address", SOCKET, "--namespace=k8s.io"]);
    ctr.args(words);
    ctr
}

/// The names of the images, sorted, without the aliases that the CRI adds.
pub(crate) fn images() -> Result<Vec<String>> {
    let listing = output(&mut ctr(&["images", "list", "--quiet"]))?;
    Ok(listing.lines().filter(|name| !name.starts_with("sha256:")).map(str::to_owned).collect())
}

/// Whatever the disk of the machine that runs the tests holds, it is not too full.
pub(crate) fn preload(source: impl AsRef<Path>) -> Command {
    let mut preload = pawl(&["images", "preload", "--host=/", "--disk-limit=100"]);
    preload.arg(source.as_ref());
    preload
}
