//! A copy in the making. It has a name that nothing else reads, and a later run carries on with it.

use std::{
    fs::{self, File, OpenOptions, Permissions},
    io::{self, Read, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use super::uncached::Uncached;
use crate::Error;

pub(super) struct Partial {
    file: File,
    path: PathBuf,
    destination: PathBuf,
}

impl Partial {
    /// How many bytes of a file of `size` an earlier run has left.
    pub(super) fn kept(destination: &Path, size: Option<u64>) -> u64 {
        let length = path_for(destination).metadata().map_or(0, |metadata| metadata.len());
        // The last byte is always fetched, since a server refuses a range that starts at the end.
        length.min(size.unwrap_or(0).saturating_sub(1))
    }

    /// Opens it, holding its first `kept` bytes.
    pub(super) fn open(destination: &Path, kept: u64) -> Result<Self, Error> {
        Self::open_as(destination, kept, 0o666)
    }

    /// Like [`Self::open`], but it has this mode before it gets a byte.
    pub(super) fn open_with_mode(destination: &Path, kept: u64, mode: u32) -> Result<Self, Error> {
        let partial = Self::open_as(destination, kept, mode)?;
        partial.file.set_permissions(Permissions::from_mode(mode)).map_err(Error::file(&partial.path))?;
        Ok(partial)
    }

    fn open_as(destination: &Path, kept: u64, mode: u32) -> Result<Self, Error> {
        let path = path_for(destination);
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(Error::file(folder))?;
        }
        let failed = Error::file(&path);
        let file = OpenOptions::new().read(true).append(true).create(true).mode(mode).open(&path).map_err(&failed)?;
        file.try_lock().map_err(|error| failed(io::Error::other(format!("another preload is writing it: {error}"))))?;
        file.set_len(kept).map_err(&failed)?;
        Ok(Self { file, path, destination: destination.to_owned() })
    }

    /// Gives it its final name, durably.
    pub(super) fn commit(&self) -> Result<(), Error> {
        self.file.sync_all().map_err(Error::file(&self.path))?;
        fs::rename(&self.path, &self.destination).map_err(Error::file(&self.destination))
    }

    /// Makes its present length outlast a loss of power.
    pub(super) fn sync(&self) -> Result<(), Error> {
        self.file.sync_all().map_err(Error::file(&self.path))
    }

    pub(super) fn discard(&self) -> Result<(), Error> {
        fs::remove_file(&self.path).map_err(Error::file(&self.path))
    }

    /// Appends all that `fill` writes, past the kernel's cache.
    pub(super) fn append_uncached<T>(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> io::Result<T> {
        let mut writer = Uncached::new(&self.file, self.file.metadata()?.len());
        fill(&mut writer).and_then(|outcome| writer.flush().map(|()| outcome)).map_err(|error| self.named(error))
    }

    fn named(&self, error: io::Error) -> io::Error {
        Error::file(&self.path)(error).into()
    }
}

impl Read for &Partial {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.file).read(buffer).map_err(|error| self.named(error))
    }
}

impl Write for &Partial {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&self.file).write(bytes).map_err(|error| self.named(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes a small file whole or not at all, unless it is right already.
pub(super) fn replace(destination: &Path, text: &str) -> Result<(), Error> {
    if fs::read(destination).is_ok_and(|bytes| bytes == text.as_bytes()) {
        return Ok(());
    }
    let partial = Partial::open(destination, 0)?;
    (&partial.file).write_all(text.as_bytes()).map_err(Error::file(&partial.path))?;
    partial.commit()
}

/// RKE2 and the system agent pick files by their extension.
fn path_for(destination: &Path) -> PathBuf {
    destination.with_added_extension("partial")
}
