//! Child processes, which are always reaped before the journal is let go.

use std::process::{Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

/// How long a child gets after SIGTERM. Helm uses it to mark its revision failed.
const GRACE: Duration = Duration::from_secs(10);
/// How much of each output stream is kept.
const MAX_OUTPUT: u64 = 16 << 20;

#[derive(Default)]
pub(crate) struct Children {
    /// Each running child holds a receiver. Sending tells them all to die at once.
    kill: watch::Sender<()>,
}

impl Children {
    /// Runs a program to its end. If the future is dropped, the program is asked to stop: see [`Self::reaped`].
    pub(crate) async fn run(&self, mut command: Command, input: Vec<u8>) -> std::io::Result<Output> {
        die_with_parent(&mut command);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (_wanted, abandoned) = oneshot::channel::<()>();
        let status = tokio::spawn(supervise(child, abandoned, self.kill.subscribe()));
        // The pipes outlive this future, or a child that prints while it cleans up would die of SIGPIPE.
        let (stdout, stderr) = (tokio::spawn(collect(stdout)), tokio::spawn(collect(stderr)));
        if let Some(mut stdin) = stdin {
            // A child that exits without reading explains itself on its standard error.
            stdin.write_all(&input).await.ok();
        }
        Ok(Output { status: status.await??, stdout: stdout.await??, stderr: stderr.await?? })
    }

    pub(crate) fn any(&self) -> bool {
        !self.kill.is_closed()
    }

    pub(crate) fn kill(&self) {
        self.kill.send_replace(());
    }

    /// Ends when no child is left.
    pub(crate) async fn reaped(&self) {
        self.kill.closed().await;
    }
}

async fn supervise(
    mut child: Child,
    abandoned: oneshot::Receiver<()>,
    mut kill: watch::Receiver<()>,
) -> std::io::Result<std::process::ExitStatus> {
    let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
    let terminated = async {
        abandoned.await.ok();
        pid.map(|pid| kill_process(pid, Signal::TERM));
        timeout(GRACE, std::future::pending::<()>()).await.ok();
    };
    tokio::select! {
        status = child.wait() => return status,
        () = terminated => {}
        _ = kill.changed() => {}
    }
    child.kill().await?;
    child.wait().await
}

async fn collect(stream: Option<impl AsyncRead + Unpin>) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(mut stream) = stream {
        (&mut stream).take(MAX_OUTPUT).read_to_end(&mut bytes).await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
    }
    Ok(bytes)
}

/// A pod's processes die together. On a workstation, this keeps Helm from outliving a pawl that was killed.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "prctl is safe to call between fork and exec")]
fn die_with_parent(command: &mut Command) {
    unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

#[cfg(not(target_os = "linux"))]
fn die_with_parent(_: &mut Command) {}
