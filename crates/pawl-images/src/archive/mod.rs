//! Reads `docker save | zstd` in one pass.
//!
//! `manifest.json` may come last, so nothing is known about a file while it goes by. Each is hashed, and the images
//! are put together and judged at the end.

mod ahead;
mod contents;
mod entries;
mod tee;

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;
use serde::Deserialize;

use self::{
    ahead::ReadAhead,
    contents::{Blob, Contents},
    tee::Hasher,
};
pub(crate) use self::{
    contents::{Image, Stored, digest_in},
    entries::{Entry, clean, each_entry},
    tee::Tee,
};

pub(crate) const OCI_INDEX: &str = "index.json";
pub(crate) const OCI_LAYOUT: &str = "oci-layout";
/// The files by which an archive is recognised, and which give its images their names.
const INDEXES: [&str; 3] = ["manifest.json", OCI_INDEX, OCI_LAYOUT];
const JSON_LIMIT: u64 = 4 << 20;
const BUFFER: usize = 128 << 10;
const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

/// What to do with an archive's files while they are checked.
pub(crate) trait Visitor {
    /// Whether to decompress a layer even when its name vouches for its compressed bytes.
    const OPENS_LAYERS: bool = true;

    /// Announces a file, and gives the place for a copy of its bytes.
    fn file(&mut self, _path: &str, _size: u64) -> io::Result<Box<dyn io::Write + '_>> {
        Ok(Box::new(io::sink()))
    }
}

/// An archive that has passed every check.
pub(crate) struct Checked {
    pub(crate) images: Vec<Image>,
    /// The path of each file and link, with that of the file which it stands for.
    pub(crate) paths: Vec<(String, String)>,
    /// The files of [`INDEXES`], which the visitor has not seen.
    pub(crate) indexes: Vec<(&'static str, Vec<u8>)>,
}

impl Checked {
    /// The names of all its images.
    pub(crate) fn names(&self) -> Vec<String> {
        self.images.iter().flat_map(|image| image.names.iter().cloned()).collect()
    }
}

/// Checks every image of an archive against its digests. `layer` may read each file that could be a layer, decompressed.
pub(crate) fn check<V: Visitor>(
    compressed: impl Read + Send,
    visitor: &mut V,
    layer: impl FnMut(&str, &mut dyn Read) -> io::Result<()>,
) -> io::Result<Checked> {
    let unpacked = zstd::Decoder::new(compressed)?;
    std::thread::scope(|threads| check_unpacked(ReadAhead::of(unpacked, threads), visitor, layer))
}

fn check_unpacked<V: Visitor>(
    mut stream: impl Read,
    visitor: &mut V,
    mut layer: impl FnMut(&str, &mut dyn Read) -> io::Result<()>,
) -> io::Result<Checked> {
    let (mut contents, mut indexes) = (Contents::default(), Vec::new());
    each_entry(&mut stream, |path, entry| match entry {
        Entry::File { size, content } => match INDEXES.into_iter().find(|index| *index == path) {
            Some(_) if size > JSON_LIMIT => Err(io::Error::other(format!("{path} is larger than the limit of 4 MiB"))),
            Some(index) if indexes.iter().any(|(name, _)| *name == index) => {
                Err(io::Error::other(format!("it holds {path} twice")))
            }
            Some(index) => {
                let mut bytes = Vec::new();
                content.read_to_end(&mut bytes)?;
                indexes.push((index, bytes));
                Ok(())
            }
            None => {
                let open = V::OPENS_LAYERS || digest_in(path).is_none();
                let content = Tee(content, visitor.file(path, size)?);
                contents.add_file(path, read_blob(content, size, open, |content| layer(path, content))?)
            }
        },
        Entry::Link { target } => contents.add_link(path, &target),
        Entry::Other => Ok(()),
    })?;
    // zstd's own checksum follows the last byte.
    io::copy(&mut stream, &mut io::sink())?;
    let manifest = indexes.iter().find(|(name, _)| *name == INDEXES[0]);
    let (_, manifest) = manifest.ok_or_else(|| io::Error::other("it has no manifest.json"))?;
    Ok(Checked { images: contents.images(manifest).map_err(io::Error::other)?, paths: contents.paths(), indexes })
}

fn read_blob(
    content: impl Read,
    size: u64,
    open: bool,
    layer: impl FnOnce(&mut dyn Read) -> io::Result<()>,
) -> io::Result<Blob> {
    let (mut stored, mut plain) = (Hasher::default(), Hasher::default());
    let mut content = Tee(content, &mut stored);
    let mut magic = Vec::new();
    content.by_ref().take(ZSTD.len() as u64).read_to_end(&mut magic)?;
    let mut content = BufReader::with_capacity(BUFFER, magic.as_slice().chain(content));
    let mut known = [(GZIP, "gzip"), (ZSTD, "zstd")].into_iter();
    let compression = known.find(|(start, _)| magic.starts_with(start)).map(|(_, name)| name);
    let compressed = compression.is_some();
    let mut diff_ids = None;
    if compressed && open {
        let decoder: Box<dyn Read> = match magic.starts_with(GZIP) {
            true => Box::new(MultiGzDecoder::new(&mut content)),
            false => Box::new(zstd::Decoder::with_buffer(&mut content)?),
        };
        let mut decoded = BufReader::with_capacity(BUFFER, Tee(decoder, &mut plain));
        layer(&mut decoded)?;
        drain(decoded)?;
    } else if magic.starts_with(b"{") && size <= JSON_LIMIT {
        let mut json = Vec::new();
        content.read_to_end(&mut json)?;
        diff_ids = serde_json::from_slice(&json).ok().map(|config: Config| config.rootfs.diff_ids);
    } else if !compressed {
        layer(&mut content)?;
    }
    drain(content)?;
    let digest = stored.digest();
    let diff_id = if compressed { open.then(|| plain.digest()) } else { Some(digest.clone()) };
    Ok(Blob { stored: Stored { digest, size, compression }, diff_id, diff_ids })
}

fn drain(mut reader: impl BufRead) -> io::Result<()> {
    while let length @ 1.. = reader.fill_buf()?.len() {
        reader.consume(length);
    }
    Ok(())
}

#[derive(Deserialize)]
struct Config {
    rootfs: RootFs,
}

#[derive(Deserialize)]
struct RootFs {
    #[serde(default)]
    diff_ids: Vec<String>,
}

/// Only checks.
impl Visitor for () {}
