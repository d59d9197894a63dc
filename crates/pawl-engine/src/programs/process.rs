//! Real programs, each in a session of its own that dies with it.

use std::io::{self, Write};
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use rustix::process::{Pid, Signal};
use tempfile::NamedTempFile;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::watchdog::Watchdog;
use super::{Command, Controls, Launcher, Stream, kubeconfig, session};

/// How long a program gets after SIGTERM. Helm uses it to mark its revision failed.
const GRACE: Duration = Duration::from_secs(10);
/// How long the pipes are read after the program's end. Only a process that has left the session can hold them open.
const LAST_WORDS: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Sessions {
    kubeconfig: Option<String>,
}

impl Sessions {
    pub(crate) fn new(config: &kube::Config, kubeconfig: Option<&Path>, context: Option<&str>) -> Self {
        Self { kubeconfig: kubeconfig::of_the_run(config, kubeconfig, context) }
    }

    /// A file that only this user can read, and that lasts as long as one program.
    fn kubeconfig_file(&self) -> io::Result<Option<NamedTempFile>> {
        let Some(text) = &self.kubeconfig else { return Ok(None) };
        let mut file = NamedTempFile::with_prefix("pawl-kubeconfig-").map_err(io::Error::other)?;
        file.write_all(text.as_bytes())?;
        Ok(Some(file))
    }
}

impl Launcher for Sessions {
    fn launch(&self, command: Command, controls: Controls) -> io::Result<BoxFuture<'static, io::Result<ExitStatus>>> {
        let kubeconfig = self.kubeconfig_file()?;
        let mut process = tokio::process::Command::new(&command.program);
        process.args(&command.arguments).envs(kubeconfig.iter().map(|file| ("KUBECONFIG", file.path())));
        for (name, value) in &command.env {
            match value {
                Some(value) => process.env(name, value),
                None => process.env_remove(name),
            };
        }
        if let Some(directory) = &command.directory {
            process.current_dir(directory);
        }
        lead_a_session(&mut process);
        die_with_parent(&mut process);
        process.kill_on_drop(true);
        let child = process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let leader = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(io::ErrorKind::NotFound)?;
        let watchdog = Watchdog::start(leader, *controls.lease.borrow(), kubeconfig)?;
        Ok(supervise(child, leader, watchdog, command.input, controls).boxed())
    }
}

async fn supervise(
    mut child: Child,
    leader: Pid,
    watchdog: Watchdog,
    input: Vec<u8>,
    controls: Controls,
) -> io::Result<ExitStatus> {
    let Controls { output, mut lease, wanted, mut kill } = controls;
    let stdin = child.stdin.take();
    // A program that exits without reading explains itself on its standard error.
    tokio::spawn(async move { stdin?.write_all(&input).await.ok() });
    let mut readers = tokio::task::JoinSet::new();
    readers.spawn(relay(child.stdout.take(), Stream::Output, output.clone()));
    readers.spawn(relay(child.stderr.take(), Stream::Error, output.clone()));

    let pass_on_the_lease = async {
        while lease.changed().await.is_ok() {
            watchdog.extend(*lease.borrow_and_update());
        }
    };
    tokio::select! {
        _ = child.wait() => {}
        _ = kill.changed() => {}
        () = terminate(leader, wanted) => {}
        () = pass_on_the_lease => {}
    }
    // This kills whatever is left of the session.
    drop(watchdog);
    child.start_kill().ok();
    let status = child.wait().await;
    timeout(LAST_WORDS, readers.join_all()).await.ok();
    status
}

/// Sends SIGTERM once the program is no longer wanted, and ends when its grace has passed.
async fn terminate(leader: Pid, wanted: oneshot::Receiver<()>) {
    wanted.await.ok();
    session::signal(leader, Signal::TERM);
    sleep(GRACE).await;
}

/// Reads on when nobody listens any more, or a program that prints while it cleans up would die of SIGPIPE.
async fn relay(pipe: Option<impl AsyncRead + Unpin>, stream: Stream, output: mpsc::Sender<(Stream, Vec<u8>)>) {
    let Some(mut pipe) = pipe else { return };
    let mut buffer = vec![0; 16 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        output.send((stream, buffer[..length].to_vec())).await.ok();
    }
}

#[expect(unsafe_code, reason = "setsid is safe to call between fork and exec")]
fn lead_a_session(command: &mut tokio::process::Command) {
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

/// Covers the moment before the watchdog exists.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "prctl is safe to call between fork and exec")]
fn die_with_parent(command: &mut tokio::process::Command) {
    unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

#[cfg(not(target_os = "linux"))]
fn die_with_parent(_: &mut tokio::process::Command) {}
