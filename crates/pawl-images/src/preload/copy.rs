//! One file, copied to a disk: whole, and of one original.
//!
//! A copy that was broken off goes on from where it was only if a note beside it shows that it is of the same version
//! of the same file. Otherwise it starts again.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use sha2::{Digest, Sha256};

use super::{
    partial::Partial,
    space::{Demand, shortage},
};
use crate::{
    Error, Progress, Repository,
    download::{Download, Incoming, Step},
};

/// Where a copy goes.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub path: &'a Path,
    /// The copy has it from its first byte.
    pub mode: u32,
    /// How full the copy may leave its disk, in percent.
    pub disk_limit: u8,
}

impl Destination<'_> {
    fn note(&self) -> PathBuf {
        self.path.with_added_extension("partial-of")
    }
}

impl Repository {
    /// Copies the file at this location. The copy gets its name only once it is whole, and is given up after `patience`
    /// without a new byte. After [`Error::Changed`], the next call starts again.
    pub async fn copy_to(
        &self,
        destination: Destination<'_>,
        patience: Duration,
        mut report: impl FnMut(Progress),
    ) -> Result<(), Error> {
        let (size, version) = self.size_and_version().await?;
        let size = size.ok_or_else(|| Error::invalid(self, "the server does not tell its size"))?;
        // The location may hold a password.
        let original = version.as_ref().map(|version| format!("{}\n{size}\n{}", self.in_full(), version.0));
        let original = original.map(|text| hex::encode(Sha256::digest(text)));
        let note = destination.note();
        let is_of_this_original = original.is_some() && fs::read_to_string(&note).ok() == original;
        let kept = if is_of_this_original { Partial::kept(destination.path, Some(size)) } else { 0 };

        // What a copy of another original has left is no reason to refuse this one.
        let bytes = size - Partial::kept(destination.path, Some(size));
        if let Some(shortage) = shortage(&[Demand { folder: destination.path, bytes, limit: destination.disk_limit }])?
        {
            return Err(Error::Refused(format!("no room for {self}: {shortage}")));
        }
        let partial = Partial::open_with_mode(destination.path, kept, destination.mode)?;
        if !is_of_this_original {
            partial.sync()?;
            write_note(&note, &original.unwrap_or_default()).map_err(Error::file(&note))?;
        }
        let observe = |step: Step| {
            if let Step::Advanced(progress) = step {
                report(progress);
            }
        };
        let location = self.to_string();
        let store = move |incoming: Incoming| {
            let length = kept + partial.append_uncached(|file| incoming.write_to(file))?;
            if length != size {
                partial.discard()?;
                return Err(Error::invalid(
                    location,
                    format!("it has {length} bytes, but its size was given as {size}"),
                )
                .into());
            }
            Ok(partial.commit()?)
        };
        let download = Download { file: self, offset: kept, patience, insists: true, version, is_verified: false };
        let copied = download.feed(observe, store).await;
        if matches!(copied, Ok(()) | Err(Error::Changed { .. } | Error::Invalid { .. })) {
            fs::remove_file(&note).map_err(Error::file(&note))?;
        }
        copied
    }
}

fn write_note(path: &Path, text: &str) -> io::Result<()> {
    let mut file = fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()
}
