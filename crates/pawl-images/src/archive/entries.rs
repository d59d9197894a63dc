//! Walks a tar stream that may be damaged, in bounded memory.

use std::{
    cell::Cell,
    io::{self, Read},
};

use tar::EntryType;

/// The `tar` crate holds long names and extended headers in memory, whatever size they claim.
const HEADER_LIMIT: u64 = 1 << 20;

pub(crate) enum Entry<'a> {
    File {
        size: u64,
        content: &'a mut dyn Read,
    },
    /// A symbolic or hard link. The target is relative to the archive's root.
    Link {
        target: String,
    },
    Other,
}

/// Visits each entry under its cleaned path. Paths are only ever compared; no file is created from one.
pub(crate) fn each_entry(stream: impl Read, mut visit: impl FnMut(&str, Entry) -> io::Result<()>) -> io::Result<()> {
    let allowance = Cell::new(HEADER_LIMIT);
    for entry in tar::Archive::new(Metered { stream, allowance: &allowance }).entries()? {
        let mut entry = entry?;
        let (path, size) = (clean(&String::from_utf8_lossy(&entry.path_bytes())), entry.size());
        let target = String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        allowance.set(size.saturating_add(HEADER_LIMIT));
        match entry.header().entry_type() {
            EntryType::Regular => {
                let mut content = Whole { rest: entry.by_ref().take(size), path: &path };
                visit(&path, Entry::File { size, content: &mut content })?;
            }
            EntryType::Symlink if !target.starts_with('/') => {
                visit(&path, Entry::Link { target: clean(&format!("{path}/../{target}")) })?;
            }
            EntryType::Symlink | EntryType::Link => visit(&path, Entry::Link { target: clean(&target) })?,
            EntryType::GNUSparse => return Err(io::Error::other(format!("{path} is a sparse file"))),
            _ => visit(&path, Entry::Other)?,
        }
    }
    Ok(())
}

/// Resolves `.` and `..`, and drops a leading `/`.
pub(crate) fn clean(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

struct Metered<'a, R> {
    stream: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("a tar header is larger than the limit of 1 MiB"))?);
        Ok(length)
    }
}

/// An entry's content. The `tar` crate ends it quietly where the stream ends; this fails instead.
struct Whole<'a, R> {
    rest: io::Take<R>,
    path: &'a str,
}

impl<R: Read> Read for Whole<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.rest.read(buffer)? {
            0 if self.rest.limit() > 0 && !buffer.is_empty() => {
                Err(io::Error::new(io::ErrorKind::UnexpectedEof, format!("it ends inside {}", self.path)))
            }
            length => Ok(length),
        }
    }
}
