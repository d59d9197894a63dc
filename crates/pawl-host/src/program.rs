//! Short programs, run to their end.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};

use crate::Host;

/// How much of what a program said goes into a message.
const QUOTED_LINES: usize = 3;

/// A program in a process group of its own, which a signal to pawl's group does not reach.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.process_group(0).stdin(Stdio::null());
    command
}

/// One of the host's own programs.
pub(crate) fn in_chroot(host: &Host, program: &str) -> Command {
    let mut command = command("chroot");
    command.arg(host.root()).arg(program);
    command
}

/// What became of a program, whatever its exit code.
pub(crate) fn attempt(command: &mut Command) -> Result<Output> {
    command.output().with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// What a program printed. Its failure is an error.
pub(crate) fn run(command: &mut Command) -> Result<String> {
    let Output { status, stdout, stderr } = attempt(command)?;
    ensure!(status.success(), "{command:?} failed with {status}: {}", last_lines(&stderr));
    Ok(String::from_utf8_lossy(&stdout).into())
}

pub(crate) fn last_lines(printed: &[u8]) -> String {
    let text = String::from_utf8_lossy(printed);
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    lines[lines.len().saturating_sub(QUOTED_LINES)..].join("; ")
}

/// A mount that ends when this is dropped. It is the pod's alone, so it also ends with the pod.
pub(crate) struct Mount(pub(crate) PathBuf);

impl Mount {
    pub(crate) fn new(options: &str, source: &Path, folder: PathBuf) -> Result<Self> {
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        run(command("mount").args(["-o", options]).arg(source).arg(&folder))?;
        Ok(Self(folder))
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        run(command("umount").arg(&self.0)).ok();
    }
}
