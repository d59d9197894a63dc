//! The state partition, which holds the images that GRUB boots. It is read-only except during a swap.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Swap, image};
use crate::files::{sync_folder_of, unless_absent};
use crate::program::{command, run};

pub(super) const ACTIVE: &str = "cOS/active.img";
pub(super) const PASSIVE: &str = "cOS/passive.img";
pub(super) const TRANSITION: &str = "cOS/transition.img";
const TRANSITION_TREE: &str = "cOS/transition.imgTree";
const RECORD: &str = "state.yaml";

pub(super) struct Partition(PathBuf);

impl Partition {
    pub(super) fn of(swap: &Swap) -> Result<Self> {
        let folder = swap.host.locate(&swap.state)?;
        ensure!(folder.join("cOS").is_dir(), "the state partition is not mounted at the host's {}", swap.state);
        Ok(Self(folder))
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// An image's inode and the time of its last change, if it exists.
    pub(super) fn identity(&self, name: &str) -> Result<Option<(u64, i64)>> {
        let found = unless_absent(self.path(name).metadata()).with_context(|| format!("cannot look for {name}"))?;
        Ok(found.map(|file| (file.ino(), file.mtime())))
    }

    pub(super) fn system(&self, name: &str) -> Result<Option<String>> {
        image::system_in(&self.path(name))
    }

    /// Clears the way for elemental: of what an earlier attempt left, and of a record that it would refuse.
    pub(super) fn prepare(&self) -> Result<()> {
        self.remount("rw")?;
        unless_absent(fs::remove_file(self.path(TRANSITION))).context("cannot remove the last attempt's image")?;
        unless_absent(fs::remove_dir_all(self.path(TRANSITION_TREE)))
            .context("cannot remove the last attempt's tree")?;
        let record = unless_absent(fs::read(self.path(RECORD))).with_context(|| format!("cannot read {RECORD}"))?;
        if record.is_some_and(|record| !names_its_partition(&String::from_utf8_lossy(&record))) {
            self.rename(RECORD, "state.yaml.bak")?;
        }
        Ok(())
    }

    /// Only for a fallback that is not the running system.
    pub(super) fn make_fallback_sparse(&self) -> Result<()> {
        if self.identity(PASSIVE)?.is_some() {
            run(command("fallocate").arg("--dig-holes").arg(self.path(PASSIVE)))?;
        }
        Ok(())
    }

    /// Does the end of elemental's work, for a sound image that has not got its final name.
    pub(super) fn activate(&self, name: &str) -> Result<()> {
        if name == ACTIVE {
            return Ok(());
        }
        self.remount("rw")?;
        self.label(PASSIVE, "COS_PASSIVE")?;
        self.rename(name, ACTIVE)
    }

    /// The label comes first: after a kill between the two, the next attempt still finds this to do.
    pub(super) fn restore_fallback(&self) -> Result<()> {
        self.remount("rw")?;
        self.label(PASSIVE, "COS_ACTIVE")?;
        self.rename(PASSIVE, ACTIVE)
    }

    /// A pod cannot tell from its own mount whether an earlier one left the file system writable, so this never asks.
    pub(super) fn protect(&self) -> Result<()> {
        self.remount("ro")
    }

    fn remount(&self, mode: &str) -> Result<()> {
        run(command("mount").args(["-o", &format!("remount,{mode}")]).arg(&self.0)).map(drop)
    }

    fn label(&self, name: &str, label: &str) -> Result<()> {
        run(command("tune2fs").args(["-L", label]).arg(self.path(name))).map(drop)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let renamed = fs::rename(self.path(from), self.path(to)).and_then(|()| sync_folder_of(&self.path(to)));
        renamed.with_context(|| format!("cannot rename {from} to {to}"))
    }
}

fn names_its_partition(record: &str) -> bool {
    pawl_phases::yaml::parse::<Value>(record).is_ok_and(|record| !record["state"]["label"].is_null())
}
