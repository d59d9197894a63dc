//! A small process beside each program, for what pawl cannot do when it is dead or frozen itself: it pauses the
//! program's session when the lease runs out, and kills it when pawl is gone.
//!
//! It is a fork of pawl that never calls `exec`, since an image need not have a shell, and a program that embeds the
//! engine need not know any special argument. pawl may have other threads, so the fork makes only system calls.
#![expect(unsafe_code, reason = "the standard library cannot fork")]

use std::ffi::{CStr, CString};
use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::time::Instant;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use tempfile::NamedTempFile;

use super::{Lease, session};

/// Dropping it kills the session.
pub(super) struct Watchdog {
    process: Pid,
    leader: Pid,
    /// Each message is the end of the lease, in milliseconds after `epoch`. A message that is late stays true.
    messages: PipeWriter,
    epoch: Instant,
    _kubeconfig: Option<NamedTempFile>,
}

fn milliseconds(lease: Lease, epoch: Instant) -> u64 {
    lease.map_or(u64::MAX, |until| until.into_std().saturating_duration_since(epoch).as_millis() as u64)
}

impl Watchdog {
    /// `kubeconfig` is removed along with the session, even if pawl is killed.
    pub(super) fn start(leader: Pid, lease: Lease, kubeconfig: Option<NamedTempFile>) -> io::Result<Self> {
        let (epoch, (reader, messages)) = (Instant::now(), io::pipe()?);
        rustix::io::ioctl_fionbio(&messages, true)?;
        let path = kubeconfig.as_ref().map(|file| CString::new(file.path().as_os_str().as_bytes())).transpose()?;
        // SAFETY: the child runs only `watch`, which takes no lock, allocates nothing and never returns.
        match unsafe { libc::fork() } {
            ..0 => Err(io::Error::last_os_error()),
            id => match Pid::from_raw(id) {
                Some(process) => Ok(Self { process, leader, messages, epoch, _kubeconfig: kubeconfig }),
                None => watch(reader.as_raw_fd(), leader, epoch, milliseconds(lease, epoch), path.as_deref()),
            },
        }
    }

    pub(super) fn extend(&self, lease: Lease) {
        (&self.messages).write_all(&milliseconds(lease, self.epoch).to_ne_bytes()).ok();
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        session::signal(self.leader, Signal::KILL);
        kill_process(self.process, Signal::KILL).ok();
        rustix::io::retry_on_intr(|| waitpid(Some(self.process), WaitOptions::empty())).ok();
    }
}

/// The whole life of the watchdog.
fn watch(messages: RawFd, leader: Pid, epoch: Instant, mut until: u64, kubeconfig: Option<&CStr>) -> ! {
    detach(messages);
    let mut paused = false;
    loop {
        let left = until.saturating_sub(epoch.elapsed().as_millis() as u64);
        if paused != (left == 0) {
            paused = left == 0;
            session::signal(leader, if paused { Signal::STOP } else { Signal::CONT });
        }
        let timeout = if paused { -1 } else { i32::try_from(left).unwrap_or(i32::MAX) };
        let mut readable = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLIN, revents: 0 };
        let mut message = [0; size_of::<u64>()];
        // SAFETY: both calls get pointers to live locals, with their true sizes.
        if unsafe { libc::poll(&raw mut readable, 1, timeout) } > 0 {
            if unsafe { libc::read(libc::STDIN_FILENO, message.as_mut_ptr().cast(), message.len()) } <= 0 {
                break;
            }
            until = u64::from_ne_bytes(message);
        }
    }
    session::signal(leader, Signal::KILL);
    kubeconfig.map(rustix::fs::unlink);
    // SAFETY: it runs no destructor of the copied process.
    unsafe { libc::_exit(0) }
}

/// Leaves pawl's session and signals, and keeps no file open but the messages, as standard input.
fn detach(messages: RawFd) {
    rustix::process::setsid().ok();
    // SAFETY: nothing in this process uses the closed descriptors again, and the signal set is filled before its use.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&raw mut signals);
        libc::sigprocmask(libc::SIG_BLOCK, &raw const signals, std::ptr::null_mut());
        libc::dup2(messages, libc::STDIN_FILENO);
        #[cfg(target_os = "linux")]
        {
            libc::prctl(libc::PR_SET_NAME, c"watchdog".as_ptr());
            if libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0) == 0 {
                return;
            }
        }
        (1..libc::FD_SETSIZE as RawFd).for_each(|descriptor| _ = libc::close(descriptor));
    }
}
