//! Passes an archive on to containerd while it is being checked: the blobs of an OCI layout straight to its content
//! store, and every other file to `ctr`.
//!
//! `ctr` takes a corrupt layer without complaint, and takes a stream that ends between two files for a whole one. So
//! the files that name the images are kept back until every digest has passed. Without them it creates nothing,
//! wherever the stream stops, even if pawl is killed.
//!
//! containerd also keeps what it has of an unfinished file, and continues it unchecked when a later import brings
//! the same path. So each import sends its files in a folder of its own.

use std::io::{self, BufWriter, Write};

use tar::{Builder, EntryType, Header};

use super::{layout, store::Intake};
use crate::{
    Error,
    archive::{Checked, OCI_LAYOUT, Visitor, digest_in},
};

const BLOCK: usize = 512;
const BUFFER: usize = 64 << 10;
pub(super) const STOPPED_READING: &str = "ctr stopped reading";
const BLOBS: &str = "blobs/sha256/";

pub(super) struct Forward<W: Write> {
    tar: Builder<BufWriter<Pipe<W>>>,
    /// `None` if the archive is only to be checked.
    store: Option<Intake>,
    /// The folder that the files are sent in.
    folder: String,
    /// The padding that the last file still needs.
    owed: usize,
}

impl<W: Write> Forward<W> {
    pub(super) fn to(pipe: W, store: Option<Intake>) -> Self {
        let tar = Builder::new(BufWriter::with_capacity(BUFFER, Pipe(pipe)));
        Self { tar, store, folder: format!("pawl-{:016x}", fastrand::u64(..)), owed: 0 }
    }

    /// Links every file to its proper path, sends what was kept back, and ends the stream.
    pub(super) fn release(mut self, checked: &Checked) -> io::Result<()> {
        self.store.take().map_or(Ok(()), Intake::finish)?;
        self.pad()?;
        for (path, file) in checked.paths.iter().filter(|(_, file)| blob_digest(file).is_none()) {
            let target = format!("{}{}/{file}", "../".repeat(path.matches('/').count()), self.folder);
            self.tar.append_link(&mut header(EntryType::Symlink, 0), path, target)?;
        }
        let is_a_layout = checked.indexes.iter().any(|(name, _)| *name == OCI_LAYOUT);
        let has_blobs_in_store = checked.paths.iter().any(|(_, file)| blob_digest(file).is_some());
        if has_blobs_in_store && !is_a_layout {
            layout::files(&checked.images).iter().try_for_each(|(path, text)| self.append(path, text.as_bytes()))?;
        } else {
            checked.indexes.iter().try_for_each(|(path, bytes)| self.append(path, bytes))?;
        }
        self.tar.into_inner()?.flush()
    }

    fn append(&mut self, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.tar.append_data(&mut header(EntryType::Regular, bytes.len() as u64), path, bytes)
    }

    fn pad(&mut self) -> io::Result<()> {
        self.tar.get_mut().write_all(&[0; BLOCK][..std::mem::take(&mut self.owed)])
    }
}

impl<W: Write> Visitor for Forward<W> {
    const OPENS_LAYERS: bool = false;

    fn file(&mut self, path: &str, size: u64) -> io::Result<Box<dyn Write + '_>> {
        if let (Some(store), Some(digest)) = (&mut self.store, blob_digest(path)) {
            return Ok(Box::new(store.blob(digest, size)?));
        }
        self.pad()?;
        let path = format!("{}/{path}", self.folder);
        self.tar.append_data(&mut header(EntryType::Regular, size), path, io::empty())?;
        self.owed = (size.wrapping_neg() % BLOCK as u64) as usize;
        Ok(Box::new(self.tar.get_mut()))
    }
}

/// The digest under which an OCI layout holds this file.
fn blob_digest(path: &str) -> Option<&str> {
    digest_in(path).filter(|digest| path.strip_prefix(BLOBS) == Some(digest))
}

fn header(kind: EntryType, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(0o444);
    header
}

/// Marks its errors as containerd's, not the archive's.
struct Pipe<W>(W);

impl<W: Write> Write for Pipe<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(bytes).map_err(|error| Error::Containerd(format!("{STOPPED_READING}: {error}")))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
