//! The swap of an Elemental host's OS image.
//!
//! # Flow
//!
//! `elemental upgrade` builds a new image, renames the active one to be the fallback, and renames the new one to be
//! active. A second run would lose the only good image, and its exit code is wrong in both directions. So before it
//! runs and after it has ended, the images alone say what is to be done: see [`Situation`].
//!
//! # Guarantees
//!
//! - elemental runs only while the active image is the running system, and never on a fallback boot.
//! - A lock on the host keeps two swaps apart. elemental holds it too, so it lasts even if pawl is killed.
//! - A swap that ends leaves either the verified target or the running system as the active image.
//!
//! # Caveats
//!
//! Between elemental's two renames there is no active image. A node that loses power then boots its fallback.

mod elemental;
mod image;
mod partition;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::partition::{ACTIVE, PASSIVE, Partition, TRANSITION};
use crate::Host;
use crate::program::Mount;

/// Elemental makes one of these at boot, unless it has booted the active image. Each comes with what the node then runs.
const MARKS_OF_OTHER_BOOTS: [(&str, &str); 2] =
    [("/run/cos/passive_mode", "fallback image"), ("/run/cos/recovery_mode", "recovery system")];
/// On the host. It holds the mounts, and what elemental needs in its chroot.
const SCRATCH: &str = "/tmp/pawl-os";
const LOCK: &str = "/run/pawl-os.lock";
const MIB: u64 = 1 << 20;

/// One upgrade of a host's OS. Every path but `elemental` is the host's.
#[derive(Clone)]
pub struct Swap {
    pub host: Host,
    /// The target's `PRETTY_NAME`.
    pub system: String,
    /// The target's files, as a file system in a file.
    pub source: String,
    /// Where the state partition is mounted.
    pub state: String,
    /// A file that outlasts a reboot. It is written once the new image has been verified.
    pub receipt: String,
    pub log: String,
    pub elemental: PathBuf,
    /// elemental's `config.yaml`.
    pub configuration: Value,
}

/// What the host shows, at a glance.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// It runs the target, or will from its next boot.
    Upgraded,
    /// It runs this other system.
    Due(String),
}

pub struct Failure {
    pub cause: anyhow::Error,
    /// elemental has run. Running it again is a risk, and unlikely to end differently.
    pub is_costly: bool,
}

/// Names the active image that was verified.
#[derive(PartialEq, Serialize, Deserialize)]
struct Receipt {
    system: String,
    inode: u64,
    modified: i64,
}

/// What the images show on a host that has booted its active image.
#[derive(Debug, PartialEq)]
enum Situation {
    /// The active image is the running system.
    NotSwapped,
    /// The fallback has been replaced, and the new image is yet to be judged. It has this name.
    Swapped(&'static str),
    /// The running system has been renamed, and nothing has taken its place.
    NoImage,
}

impl Swap {
    /// Changes nothing, and takes no lock.
    pub fn standing(&self) -> Result<Standing> {
        let release = self.host.read("/etc/os-release")?;
        let running = release.as_deref().and_then(image::pretty_name);
        let running = running.context("the host's /etc/os-release has no PRETTY_NAME; is the host mounted?")?;
        if running == self.system {
            return Ok(Standing::Upgraded);
        }
        for (mark, booted) in MARKS_OF_OTHER_BOOTS {
            ensure!(
                !self.host.has(mark)?,
                "the node runs its {booted}, {running} ({mark} exists), and an upgrade would overwrite the fallback. \
                 Repair {}/{ACTIVE}, such as with a copy of {PASSIVE} labelled COS_ACTIVE, and reboot",
                self.state
            );
        }
        let stored = self.host.read(&self.receipt)?.and_then(|text| serde_json::from_str::<Receipt>(&text).ok());
        let is_verified = stored.is_some() && stored == self.receipt_of_active()?;
        Ok(if is_verified { Standing::Upgraded } else { Standing::Due(running) })
    }

    fn receipt_of_active(&self) -> Result<Option<Receipt>> {
        let identity = Partition::of(self)?.identity(ACTIVE)?;
        Ok(identity.map(|(inode, modified)| Receipt { system: self.system.clone(), inode, modified }))
    }

    /// Does whatever is left to do, and says what that is as it goes.
    pub fn perform(&self, say: &dyn Fn(String)) -> Result<(), Failure> {
        let mut is_costly = false;
        self.under_lock(say, &mut is_costly).map_err(|cause| Failure { cause, is_costly })
    }

    fn under_lock(&self, say: &dyn Fn(String), ran_elemental: &mut bool) -> Result<()> {
        let lock = File::create(self.host.locate(LOCK)?).with_context(|| format!("cannot open the host's {LOCK}"))?;
        ensure!(lock.try_lock().is_ok(), "another process is swapping the OS image: it has locked the host's {LOCK}");
        let Standing::Due(running) = self.standing()? else { return Ok(()) };
        self.host.remove(&self.receipt)?;

        let partition = Partition::of(self)?;
        let swapped = self.swap(&partition, &running, &lock, say, ran_elemental);
        let protected = partition.protect();
        swapped.and(protected)?;
        self.host.write(&self.receipt, &serde_json::to_string(&self.receipt_of_active()?)?)
    }

    fn swap(
        &self,
        partition: &Partition,
        running: &str,
        lock: &File,
        say: &dyn Fn(String),
        ran_elemental: &mut bool,
    ) -> Result<()> {
        let source = self.mount_source()?;
        match self.settle(partition, running, &source.0, say)? {
            Ok(()) => return Ok(()),
            Err(damage) => damage.into_iter().for_each(say),
        }
        partition.prepare()?;
        self.ensure_room(partition, &source.0)?;

        say(format!("installing {}; elemental's log is the host's {}", self.system, self.log));
        let elemental = elemental::Prepared::new(self)?;
        *ran_elemental = true;
        let complaint = elemental.run(lock)?;
        let Err(damage) = self.settle(partition, running, &source.0, say)? else {
            complaint.into_iter().for_each(|complaint| say(format!("the new image is sound, although {complaint}")));
            return Ok(());
        };
        let causes: Vec<String> = damage.into_iter().chain(complaint).collect();
        let cause = if causes.is_empty() { "elemental changed nothing".into() } else { causes.join("; ") };
        bail!("{cause}. The node still boots {running}; see the host's {}", self.log)
    }

    fn mount_source(&self) -> Result<Mount> {
        let advice = || format!("the host's {} is not an image of {}; remove it", self.source, self.system);
        let folder = self.host.locate(elemental::SOURCE)?;
        let mount = Mount::new("ro,loop", &self.host.locate(&self.source)?, folder).with_context(advice)?;
        let system = image::system_in_tree(&mount.0).with_context(advice)?;
        ensure!(system.as_ref() == Some(&self.system), "{}: it holds {}", advice(), system.unwrap_or("nothing".into()));
        Ok(mount)
    }

    /// Makes the verified target the active image if it is there. Otherwise it makes that the running system, and
    /// gives what was wrong with a new image, if there was one.
    fn settle(
        &self,
        partition: &Partition,
        running: &str,
        source: &Path,
        say: &dyn Fn(String),
    ) -> Result<Result<(), Option<String>>> {
        let active = partition.identity(ACTIVE)?.map(|_| partition.system(ACTIVE)).transpose()?;
        let has_transition = partition.identity(TRANSITION)?.is_some();
        let damage = match situation(active.as_ref().map(Option::as_deref), has_transition, running) {
            Situation::NotSwapped => return Ok(Err(None)),
            Situation::NoImage => format!("{ACTIVE} was missing"),
            Situation::Swapped(name) => {
                say(format!("verifying {name}"));
                let folder = self.host.locate(format!("{SCRATCH}/image"))?;
                match image::damage(&partition.path(name), &self.system, source, folder, say)? {
                    Some(damage) => format!("the new image is damaged: {damage}"),
                    None => return partition.activate(name).map(Ok),
                }
            }
        };
        ensure!(
            partition.system(PASSIVE)?.as_deref() == Some(running),
            "{damage}, and {PASSIVE} is not the running system either. Do not reboot: repair {}/{ACTIVE} first",
            self.state
        );
        partition.restore_fallback()?;
        Ok(Err(Some(format!("{damage}, so the running system was put back"))))
    }

    /// elemental copies the files to the partition, and builds the image beside that copy.
    fn ensure_room(&self, partition: &Partition, source: &Path) -> Result<()> {
        let files = image::size_of_tree(source)?;
        let needed = 2 * files + files / 10 + 64 * MIB;
        let free = || Ok::<_, anyhow::Error>(self.host.disk(&self.state)?.map_or(0, |disk| disk.free));
        if free()? < needed {
            partition.make_fallback_sparse()?;
        }
        let free = free()?;
        ensure!(
            free >= needed,
            "the state partition is too full: {} MiB are missing in {}, which has {} MiB free for the {} MiB that \
             elemental needs. Remove what does not belong there, or install the node again with a larger partition",
            (needed - free).div_ceil(MIB),
            self.state,
            free / MIB,
            needed.div_ceil(MIB)
        );
        Ok(())
    }

    fn make_scratch(&self) -> Result<PathBuf> {
        let folder = self.host.locate(SCRATCH)?;
        fs::create_dir_all(&folder).with_context(|| format!("cannot make the host's {SCRATCH}"))?;
        Ok(folder)
    }
}

/// `active` is `None` if that image does not exist, and `Some(None)` if it names no system.
fn situation(active: Option<Option<&str>>, has_transition: bool, running: &str) -> Situation {
    match active {
        Some(system) if system == Some(running) => Situation::NotSwapped,
        Some(_) => Situation::Swapped(ACTIVE),
        None if has_transition => Situation::Swapped(TRANSITION),
        None => Situation::NoImage,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elemental_may_run_only_while_the_active_image_is_the_running_system() {
        for has_transition in [false, true] {
            assert_eq!(situation(Some(Some("old")), has_transition, "old"), Situation::NotSwapped);
            assert_eq!(situation(Some(Some("new")), has_transition, "old"), Situation::Swapped(ACTIVE));
            assert_eq!(situation(Some(None), has_transition, "old"), Situation::Swapped(ACTIVE));
        }
        assert_eq!(situation(None, true, "old"), Situation::Swapped(TRANSITION));
        assert_eq!(situation(None, false, "old"), Situation::NoImage);
    }
}
