//! A run of `elemental upgrade` in the host's root, where the host's upgrade hooks are.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};

use super::{SCRATCH, Swap};
use crate::program::{Mount, attempt, in_chroot, last_lines, run};

/// Where the target's files are mounted.
pub(super) const SOURCE: &str = "/tmp/pawl-os/source";
const PROGRAM: &str = "/tmp/pawl-os/elemental";
const STATE_LABEL: &str = "COS_STATE";
/// Where elemental mounts a state partition that it takes for unmounted.
const OWN_STATE_MOUNT: &str = "/run/cos/state";
const LIBRARY_FOLDERS: [&str; 2] = ["/lib64", "/lib"];
/// How much of the log's end is searched for its last lines.
const LOG_TAIL: u64 = 2048;

pub(super) struct Prepared<'a> {
    swap: &'a Swap,
    log: File,
    _mounts: Vec<Mount>,
}

impl<'a> Prepared<'a> {
    pub(super) fn new(swap: &'a Swap) -> Result<Self> {
        let (host, scratch) = (&swap.host, swap.make_scratch()?);
        let copied = fs::copy(&swap.elemental, host.locate(PROGRAM)?);
        copied.with_context(|| format!("cannot copy {} to the host", swap.elemental.display()))?;
        fs::write(scratch.join("config.yaml"), pawl_phases::yaml::print(&swap.configuration))?;
        let log = File::options().read(true).append(true).create(true).open(host.locate(&swap.log)?);
        let log = log.with_context(|| format!("cannot open the host's {}", swap.log))?;

        let mut mounts = Vec::new();
        // Under multipath, elemental overlooks the partition's mount and makes a second, which stays read-only. One that
        // is there already it remounts.
        let device = attempt(in_chroot(host, "blkid").args(["-L", STATE_LABEL]))?.stdout;
        if String::from_utf8_lossy(&device).contains("mapper") {
            let folder = host.locate(OWN_STATE_MOUNT)?;
            fs::create_dir_all(&folder)?;
            run(in_chroot(host, "mount").args(["-L", STATE_LABEL, OWN_STATE_MOUNT]))?;
            mounts.push(Mount(folder));
        }
        // The pod's libraries would break a newer host's programs, so they are lent only to a host that needs them.
        let complaint = attempt(in_chroot(host, PROGRAM).arg("version"))?.stderr;
        if String::from_utf8_lossy(&complaint).lines().any(|line| line.contains("GLIBC") && line.contains("not found"))
        {
            for folder in LIBRARY_FOLDERS {
                mounts.push(Mount::new("bind", Path::new(folder), host.locate(folder)?)?);
            }
        }
        Ok(Self { swap, log, _mounts: mounts })
    }

    /// Gives its complaint, if it has one. It writes to a file and not to a pipe, so it would outlive pawl, and it has
    /// the lock as its standard input.
    pub(super) fn run(mut self, lock: &File) -> Result<Option<String>> {
        let mut elemental = in_chroot(&self.swap.host, PROGRAM);
        elemental.args(["upgrade", "--debug", "--directory", SOURCE, "--config-dir", SCRATCH]);
        elemental.stdin(lock.try_clone()?).stdout(self.log.try_clone()?).stderr(self.log.try_clone()?);
        let status = elemental.status().context("cannot run elemental")?;
        Ok((!status.success()).then(|| format!("elemental failed with {status}: {}", self.last_words())))
    }

    fn last_words(&mut self) -> String {
        let (length, mut tail) = (self.log.metadata().map_or(0, |log| log.len()), Vec::new());
        self.log.seek(SeekFrom::Start(length.saturating_sub(LOG_TAIL))).ok();
        self.log.read_to_end(&mut tail).ok();
        last_lines(&tail)
    }
}
