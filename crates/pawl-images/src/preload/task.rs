//! One archive's way onto the node: a single download that is checked, imported and copied at once.

use std::{
    io::{self, Read, Write},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use super::{
    ctr::Ctr,
    forward::{Forward, STOPPED_READING},
    partial::Partial,
    store::Store,
};
use crate::{
    Error, Missing,
    archive::{self, Tee},
    bundle::Archive,
    download::Download,
    event::Reporter,
};

/// The time that `ctr` gets to give up a failed import, which releases what it has stored.
const CLEAN_UP: Duration = Duration::from_secs(10);

/// What an archive still needs.
pub(super) struct Task<'a> {
    pub(super) archive: &'a Archive,
    pub(super) size: Option<u64>,
    pub(super) import: bool,
    pub(super) copy: Option<PathBuf>,
}

impl Task<'_> {
    pub(super) fn is_needed(&self) -> bool {
        self.import || self.copy.is_some()
    }

    /// The bytes that an earlier run has copied.
    pub(super) fn kept(&self) -> u64 {
        self.copy.as_ref().map_or(0, |destination| Partial::kept(destination, self.size))
    }

    pub(super) async fn run(&self, ctr: &Ctr, patience: Duration, reporter: &mut Reporter<'_>) -> Result<(), Error> {
        let kept = self.kept();
        match self.attempt(kept, ctr, patience, reporter).await {
            Err(error @ Error::Invalid { .. }) if kept > 0 => {
                reporter.warn(format!("{error}; starting again without the part that an earlier run left"));
                self.attempt(0, ctr, patience, reporter).await
            }
            Err(error @ Error::Changed { .. }) => {
                reporter.warn(format!("{error}; starting again"));
                self.attempt(0, ctr, patience, reporter).await
            }
            outcome => outcome,
        }
    }

    async fn attempt(
        &self,
        kept: u64,
        ctr: &Ctr,
        patience: Duration,
        reporter: &mut Reporter<'_>,
    ) -> Result<(), Error> {
        let partial = self.copy.as_ref().map(|destination| Partial::open(destination, kept)).transpose()?.map(Arc::new);
        let (call, pipe) = self.import.then(|| ctr.import()).transpose()?.unzip();
        let pipe: Box<dyn Write + Send> = pipe.map_or_else(|| Box::new(io::sink()) as _, |pipe| Box::new(pipe) as _);
        let (store, intake) = self.import.then(|| Store::open(&ctr.socket)).transpose()?.unzip();
        let forward = Forward::to(pipe, intake);
        let (archive, copy) = (self.archive.clone(), partial.clone());
        let consume = move |incoming| match copy.as_deref() {
            Some(copy) => {
                pass_on(&archive, copy.take(kept).chain(Tee(incoming, copy)), forward)?;
                Ok(copy.commit()?)
            }
            None => pass_on(&archive, incoming, forward),
        };
        let download = Download { offset: kept, ..Download::of_archive(&self.archive.file.location, patience) };
        let fed = download.feed(|step| reporter.step(step), consume).await;
        if let (Err(Error::Invalid { .. } | Error::Changed { .. } | Error::File { .. }), Some(partial)) =
            (&fed, partial)
        {
            partial.discard()?;
        }
        let Some((call, store)) = call.zip(store) else { return fed };
        let ended = call.finish(if fed.is_ok() { patience } else { CLEAN_UP.min(patience) }).await;
        // After a download that broke off, the blobs stay for the next attempt.
        if !fed.as_ref().is_err_and(Error::may_pass) {
            store.release(CLEAN_UP.min(patience)).await;
        }
        match (ended, fed) {
            (Err(error), Ok(())) => Err(error),
            // When ctr stops reading, only it knows why.
            (Err(error), Err(Error::Containerd(cause))) if cause.starts_with(STOPPED_READING) => Err(error),
            (_, fed) => fed,
        }
    }
}

fn pass_on(archive: &Archive, compressed: impl Read + Send, mut forward: Forward<impl Write>) -> io::Result<()> {
    let checked = archive::check(compressed, &mut forward, |_, _| Ok(()))?;
    match archive.absent_from(&checked.names()).as_slice() {
        [] => forward.release(&checked),
        absent => Err(io::Error::other(format!("its list names what it lacks: {}", enumerate(absent)))),
    }
}

pub(super) fn enumerate(missing: &[Missing]) -> String {
    missing.iter().map(Missing::to_string).collect::<Vec<_>>().join(", ")
}
