//! Signals for a program and all its children.
//!
//! Each program leads a session. A process group would not do, since `timeout` and a shell with job control put their
//! children in groups of their own. The watchdog calls this after a fork, so it takes no lock and allocates nothing.

use rustix::process::{Pid, Signal, kill_process_group};

pub(super) fn signal(session: Pid, signal: Signal) {
    // A child that is stopped starts no other behind the search.
    if signal == Signal::KILL {
        self::signal(session, Signal::STOP);
    }
    kill_process_group(session, signal).ok();
    #[cfg(target_os = "linux")]
    signal_other_groups(session, signal).ok();
}

#[cfg(target_os = "linux")]
fn signal_other_groups(session: Pid, signal: Signal) -> rustix::io::Result<()> {
    use std::mem::MaybeUninit;

    use rustix::fs::{Mode, OFlags, RawDir, open};
    use rustix::process::kill_process;

    let folder = open(c"/proc", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut entries = RawDir::new(folder, &mut buffer);
    while let Some(entry) = entries.next() {
        let id = entry?.file_name().to_str().ok().and_then(|name| name.parse().ok()).and_then(Pid::from_raw);
        if let Some(id) = id.filter(|id| is_in_another_group_of(session, *id)) {
            kill_process(id, signal).ok();
        }
    }
    Ok(())
}

/// rustix takes the session 0, which the kernel's own threads have, for impossible.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "both calls only take a number and give one")]
fn is_in_another_group_of(session: Pid, process: Pid) -> bool {
    let leader = session.as_raw_pid();
    unsafe { libc::getsid(process.as_raw_pid()) == leader && libc::getpgid(process.as_raw_pid()) != leader }
}
