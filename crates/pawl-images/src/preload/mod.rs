//! Loads a bundle onto an RKE2 node, in place of `upgrade_node.sh prepare`.
//!
//! There is no journal: containerd's images and the files on the node say what is done, so any run can follow any other.

mod copy;
mod ctr;
mod forward;
mod guard;
mod layout;
mod partial;
mod protocol;
mod space;
mod store;
mod task;
mod uncached;

use std::{path::PathBuf, time::Duration};

use serde::Serialize;
use tokio::time::{Instant, sleep};

pub use self::copy::Destination;
use self::{
    ctr::Ctr,
    space::{Demand, shortage},
    task::{Task, enumerate},
};
use crate::{
    Bundle, Error, Event, Repository,
    bundle::{Archive, Group},
    download::{Step, pause},
    event::Reporter,
    needs::read_release,
};

const CONTAINERD_ROOT: &str = "var/lib/rancher/rke2/agent/containerd";
const RKE2_IMAGES: &str = "var/lib/rancher/rke2/agent/images";
const AGENT_IMAGES: &str = "var/lib/rancher/agent/images";
/// A guess at how much an archive grows in containerd. A bundle does not say, so only a warning rests on it.
const LIKELY_GROWTH: u64 = 3;

#[derive(Clone, Debug)]
pub struct Preload {
    /// Where the node's root is mounted.
    pub host: PathBuf,
    /// The Harvester version that runs now. Without it there is no version guard.
    pub upgrade_from: Option<String>,
    /// How full containerd's disk may get, in percent: the kubelet's `imageGCHighThresholdPercent`.
    pub disk_limit: u8,
    /// How long to go on without progress. The total time has no limit.
    pub patience: Duration,
}

/// What was done with one archive. Neither flag is set if the node had it already.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Loaded {
    pub archive: String,
    pub imported: bool,
    pub copied: bool,
}

impl Preload {
    /// Imports the `common` and `rke2` archives, and copies the `rke2` and `agent` ones with their lists.
    pub async fn run(
        &self,
        repository: &Repository,
        mut listener: impl FnMut(Event) + Send,
    ) -> Result<Vec<Loaded>, Error> {
        let reporter = &mut Reporter::new(&mut listener);
        let ctr = Ctr::find(&self.host)?;
        if let Some(current) = &self.upgrade_from {
            let release = self.patiently(reporter, || read_release(repository)).await?;
            let field = |name| release[name].as_str().unwrap_or_default();
            guard::permit(current, field("harvester"), field("minUpgradableVersion")).map_err(Error::Refused)?;
        }
        let bundle = self.patiently(reporter, || Bundle::open(repository)).await?;
        let tasks = self.plan(&bundle, &ctr.images(self.patience).await?, reporter).await?;
        if let Some(shortage) = self.shortage(&tasks, 1)? {
            return Err(Error::Refused(shortage));
        }
        if let Some(shortage) = self.shortage(&tasks, LIKELY_GROWTH)? {
            reporter.warn(format!("if the archives unpack to {LIKELY_GROWTH} times their size, {shortage}"));
        }
        reporter.expect(tasks.iter().filter(|task| task.is_needed()).map(|task| task.size));
        for task in &tasks {
            self.load(task, &ctr, reporter).await?;
        }
        let present = ctr.images(self.patience).await?;
        let imported = bundle.archives.iter().filter(|archive| archive.group != Group::Agent);
        let absent: Vec<_> = imported.flat_map(|archive| archive.absent_from(&present)).collect();
        if !absent.is_empty() {
            return Err(Error::Containerd(format!("after the import it still lacks {}", enumerate(&absent))));
        }
        let loaded = |task: Task| Loaded {
            archive: task.archive.file.name.clone(),
            imported: task.import,
            copied: task.copy.is_some(),
        };
        Ok(tasks.into_iter().map(loaded).collect())
    }

    async fn plan<'a>(
        &self,
        bundle: &'a Bundle,
        present: &[String],
        reporter: &mut Reporter<'_>,
    ) -> Result<Vec<Task<'a>>, Error> {
        let mut tasks = Vec::new();
        for archive in &bundle.archives {
            let size = self.patiently(reporter, || archive.file.location.size()).await?;
            let import = archive.group != Group::Agent && !archive.absent_from(present).is_empty();
            let copy = self.folder(archive).map(|folder| folder.join(&archive.file.name));
            // The script leaves a broken download under its final name, so that name alone proves nothing.
            let copy = copy.filter(|path| !path.metadata().is_ok_and(|found| Some(found.len()) == size));
            tasks.push(Task { archive, size, import, copy });
        }
        Ok(tasks)
    }

    async fn load(&self, task: &Task<'_>, ctr: &Ctr, reporter: &mut Reporter<'_>) -> Result<(), Error> {
        let archive = task.archive;
        if task.is_needed() {
            reporter.start(&archive.file.name);
            task.run(ctr, self.patience, reporter).await.map_err(|error| match error {
                Error::Containerd(cause) => Error::Containerd(format!("importing {}: {cause}", archive.file.name)),
                other => other,
            })?;
        }
        // RKE2 pulls whatever a list names and it lacks, so the list follows its archive.
        if let Some(folder) = self.folder(archive) {
            partial::replace(&folder.join(&archive.list.name), &(archive.images.join("\n") + "\n"))?;
        }
        self.shortage(&[], 0)?.map_or(Ok(()), |shortage| Err(Error::DiskFilled(shortage)))
    }

    /// Where the node keeps a copy of the archive and its list.
    fn folder(&self, archive: &Archive) -> Option<PathBuf> {
        match archive.group {
            Group::Common => None,
            Group::Rke2 => Some(self.host.join(RKE2_IMAGES)),
            Group::Agent => Some(self.host.join(AGENT_IMAGES)),
        }
    }

    /// What the disks lack for `tasks`, if containerd stores `growth` bytes for each byte of an archive.
    fn shortage(&self, tasks: &[Task], growth: u64) -> Result<Option<String>, Error> {
        let root = self.host.join(CONTAINERD_ROOT);
        let mut demands = vec![Demand { folder: &root, bytes: 0, limit: self.disk_limit }];
        for task in tasks {
            let size = task.size.unwrap_or(0);
            if task.import {
                demands.push(Demand { folder: &root, bytes: size.saturating_mul(growth), limit: self.disk_limit });
            }
            if let Some(folder) = task.copy.as_deref().and_then(|copy| copy.parent()) {
                demands.push(Demand { folder, bytes: size.saturating_sub(task.kept()), limit: 100 });
            }
        }
        shortage(&demands)
    }

    /// Repeats a read while the repository may still be starting.
    async fn patiently<T, F>(&self, reporter: &mut Reporter<'_>, read: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let start = Instant::now();
        loop {
            match read().await {
                Err(error) if error.may_pass() && start.elapsed() < self.patience => {
                    reporter.step(Step::Retrying(&error))
                }
                outcome => return outcome,
            }
            sleep(pause(self.patience)).await;
        }
    }
}
