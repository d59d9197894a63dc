//! The node's containerd, through the `ctr` that RKE2 installed beside it.

use std::{
    io::{self, PipeWriter},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use tokio::process::{Child, Command};

use crate::Error;

/// containerd's namespace of the images that the kubelet uses.
pub(super) const NAMESPACE: &str = "k8s.io";
const BIN_LINK: &str = "var/lib/rancher/rke2/bin";
const SOCKET: &str = "run/k3s/containerd/containerd.sock";
/// The most that Linux gives an unprivileged process by default.
#[cfg(target_os = "linux")]
const PIPE_BYTES: usize = 1 << 20;

pub(super) struct Ctr {
    program: PathBuf,
    pub(super) socket: PathBuf,
}

/// A running `ctr`, which is killed if this is dropped.
pub(super) struct Call(Child);

impl Ctr {
    pub(super) fn find(host: &Path) -> Result<Self, Error> {
        let link = host.join(BIN_LINK);
        let target = link.read_link().map_err(Error::file(&link))?;
        // An absolute target starts at the node's root, not at this container's.
        let folder = target.strip_prefix("/").map_or(link, |target| host.join(target));
        Ok(Self { program: folder.join("ctr"), socket: host.join(SOCKET) })
    }

    /// The names of the images that the kubelet can use.
    pub(super) async fn images(&self, patience: Duration) -> Result<Vec<String>, Error> {
        let listing = self.call(&["list", "--quiet"], Stdio::null())?.finish(patience).await?;
        Ok(listing.lines().map(str::to_owned).collect())
    }

    /// Starts to import the tar stream that is written to the pipe.
    pub(super) fn import(&self) -> Result<(Call, PipeWriter), Error> {
        let (reader, writer) = io::pipe().map_err(Error::file(&self.program))?;
        // With the default of 64 KiB, ctr and pawl would take turns instead of working side by side.
        #[cfg(target_os = "linux")]
        rustix::pipe::fcntl_setpipe_size(&writer, PIPE_BYTES).ok();
        Ok((self.call(&["import", "--no-unpack", "-"], reader.into())?, writer))
    }

    fn call(&self, arguments: &[&str], input: Stdio) -> Result<Call, Error> {
        let mut command = Command::new(&self.program);
        command.arg("--address").arg(&self.socket).args(["--namespace", NAMESPACE, "images"]).args(arguments);
        command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command.spawn().map(Call).map_err(Error::file(&self.program))
    }
}

impl Call {
    /// Waits for its end, and gives what it printed.
    pub(super) async fn finish(self, patience: Duration) -> Result<String, Error> {
        let output = tokio::time::timeout(patience, self.0.wait_with_output()).await;
        let output = output.map_err(|_| Error::Containerd(format!("no answer to ctr for {patience:?}")))?;
        let output = output.map_err(|error| Error::Containerd(format!("ctr: {error}")))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(Error::Containerd(format!("{} ({})", said.trim(), output.status)));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
