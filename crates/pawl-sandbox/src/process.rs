//! Child processes and scratch folders that do not outlive this process, however it ends.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, mpsc};
use std::{io, thread};

use anyhow::{Context, Result};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};
use tempfile::TempDir;

type Order = (Command, mpsc::Sender<io::Result<Child>>);

/// The kernel sends the parent-death signal when the *thread* that forked ends, so all forks happen on this one.
static SPAWNER: LazyLock<mpsc::Sender<Order>> = LazyLock::new(|| {
    let (sender, orders) = mpsc::channel::<Order>();
    thread::spawn(move || orders.into_iter().for_each(|(mut command, reply)| drop(reply.send(command.spawn()))));
    sender
});

/// A child in a process group of its own. It is killed on drop, and by the kernel if this process dies first.
pub struct Process {
    child: Child,
}

impl Process {
    /// Starts `command`, with no standard input.
    pub fn spawn(mut command: Command) -> Result<Self> {
        let program = command.get_program().to_owned();
        let parent = process::getpid();
        let die_with_parent = move || {
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            if process::getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
        };
        command.process_group(0).stdin(Stdio::null());
        // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(die_with_parent);
        }
        let (reply, spawned) = mpsc::channel();
        SPAWNER.send((command, reply)).ok().context("the thread that starts processes has ended")?;
        Ok(Self { child: spawned.recv()?.with_context(|| format!("cannot start {}", program.display()))? })
    }

    /// The process's id, which is also its group's.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Signals the process alone. Until it is dropped it is not reaped, so its id cannot pass to another.
    pub fn signal(&self, signal: Signal) {
        let _ = process::kill_process(Pid::from_child(&self.child), signal);
    }

    /// Signals the process and the children in its group.
    pub fn signal_group(&self, signal: Signal) {
        let _ = process::kill_process_group(Pid::from_child(&self.child), signal);
    }

    /// The exit code as a container runtime reports it (128 plus the signal for a killed process), once there is one.
    pub fn exit_code(&self) -> Option<i32> {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = process::waitid(WaitId::Pid(Pid::from_child(&self.child)), peek).ok()??;
        status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal_group(Signal::KILL);
        let _ = self.child.wait();
    }
}

/// A new folder, removed on drop or else when this process ends.
pub(crate) fn scratch() -> Result<TempDir> {
    static ROOT: Mutex<Option<(PathBuf, Child)>> = Mutex::new(None);
    let mut root = ROOT.lock().unwrap();
    let (path, _sweeper) = match &mut *root {
        Some(root) => root,
        None => {
            let path = TempDir::with_prefix("pawl-sandbox-")?.keep();
            // `read` returns when the pipe closes, which even SIGKILL brings about. A child that is still dying
            // can add a file under the first `rm`.
            let script = r#"read -r _; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }"#;
            let mut sweeper = Command::new("/bin/sh");
            sweeper.args(["-c", script, "sweeper"]).arg(&path).process_group(0);
            let sweeper = sweeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
            root.insert((path, sweeper))
        }
    };
    Ok(TempDir::with_prefix_in("", path)?)
}
