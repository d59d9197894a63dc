//! One file of a repository, copied to a disk. A copy that was broken off goes on from where it was.

use std::{io, path::Path, time::Duration};

use super::{
    partial::Partial,
    space::{Demand, shortage},
};
use crate::{
    Error, Progress, Repository,
    download::{Download, Incoming, Step},
};

impl Repository {
    /// The copy gets its name only once it is whole. It must leave its disk no more than `disk_limit` percent full, and
    /// is given up after `patience` without a new byte. An empty `path` is the location itself.
    pub async fn copy(
        &self,
        path: &str,
        destination: &Path,
        disk_limit: u8,
        patience: Duration,
        mut report: impl FnMut(Progress),
    ) -> Result<(), Error> {
        let file = self.join(path);
        let size = file.size().await?.ok_or_else(|| Error::invalid(&file, "the server does not tell its size"))?;
        let kept = Partial::kept(destination, Some(size));
        if let Some(shortage) = shortage(&[Demand { folder: destination, bytes: size - kept, limit: disk_limit }])? {
            return Err(Error::Refused(format!("no room for {file}: {shortage}")));
        }
        let partial = Partial::open(destination, kept)?;
        let observe = |step: Step| {
            if let Step::Advanced(progress) = step {
                report(progress);
            }
        };
        let store = move |incoming: Incoming| {
            if kept + partial.append_uncached(|file| incoming.write_to(file))? != size {
                partial.discard()?;
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            Ok(partial.commit()?)
        };
        Download { file: &file, offset: kept, patience, insists: true }.feed(observe, store).await
    }
}
