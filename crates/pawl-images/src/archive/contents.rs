//! What an archive's files turned out to be, and whether they make up the images that its manifest promises.

use std::{collections::BTreeMap, io};

use pawl_phases::image::normalise;
use serde::Deserialize;

use super::clean;

/// About 40,000 files. A real archive has a few thousand at most.
const RECORD_LIMIT: usize = 16 << 20;
const RECORD_OVERHEAD: usize = 320;
const LINK_DEPTH: usize = 8;

/// A file's bytes, as the archive holds them.
#[derive(Clone)]
pub(crate) struct Stored {
    pub(crate) digest: String,
    pub(crate) size: u64,
    /// `gzip` or `zstd`.
    pub(crate) compression: Option<&'static str>,
}

pub(super) struct Blob {
    pub(super) stored: Stored,
    /// Of the decompressed bytes, if those were seen.
    pub(super) diff_id: Option<String>,
    /// The layers that it lists, if it is an image's configuration.
    pub(super) diff_ids: Option<Vec<String>>,
}

pub(crate) struct Image {
    /// Normalised.
    pub(crate) names: Vec<String>,
    /// Paths in the archive, lowest layer first, with links resolved.
    pub(crate) layers: Vec<String>,
    pub(crate) stored_layers: Vec<Stored>,
    pub(crate) stored_config: Stored,
}

#[derive(Default)]
pub(super) struct Contents {
    files: BTreeMap<String, Blob>,
    links: BTreeMap<String, String>,
    recorded: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Described {
    config: String,
    repo_tags: Option<Vec<String>>,
    layers: Option<Vec<String>>,
}

impl Contents {
    pub(super) fn add_file(&mut self, path: &str, blob: Blob) -> io::Result<()> {
        let listed = blob.diff_ids.iter().flatten().map(|id| id.len() + size_of::<String>());
        self.record(path.len() + listed.sum::<usize>())?;
        self.files.insert(path.to_owned(), blob);
        Ok(())
    }

    pub(super) fn add_link(&mut self, path: &str, target: &str) -> io::Result<()> {
        self.record(path.len() + target.len())?;
        self.links.insert(path.to_owned(), target.to_owned());
        Ok(())
    }

    fn record(&mut self, bytes: usize) -> io::Result<()> {
        self.recorded += bytes + RECORD_OVERHEAD;
        if self.recorded > RECORD_LIMIT {
            return Err(io::Error::other("its table of files is larger than the limit of 16 MiB"));
        }
        Ok(())
    }

    pub(super) fn images(&self, manifest: &[u8]) -> Result<Vec<Image>, String> {
        let manifest: Vec<Described> =
            serde_json::from_slice(manifest).map_err(|error| format!("manifest.json: {error}"))?;
        let images = manifest.into_iter().map(|described| {
            let names: Vec<_> = described.repo_tags.iter().flatten().map(|tag| normalise(tag)).collect();
            let label = names.first().unwrap_or(&described.config).clone();
            self.image(names, &described).map_err(|cause| format!("{label}: {cause}"))
        });
        let images = images.collect::<Result<_, _>>()?;
        // The OCI manifests are in no image's description, yet containerd goes by them.
        self.files.keys().try_for_each(|path| self.file(path).map(drop))?;
        Ok(images)
    }

    pub(super) fn paths(&self) -> Vec<(String, String)> {
        let paths = self.files.keys().chain(self.links.keys());
        paths.filter_map(|path| Some((path.clone(), self.file(path).ok()?.0.clone()))).collect()
    }

    fn image(&self, names: Vec<String>, image: &Described) -> Result<Image, String> {
        let (_, config) = self.file(&image.config)?;
        let expected =
            config.diff_ids.as_ref().ok_or_else(|| format!("{} is not an image configuration", image.config))?;
        let layers = image.layers.as_deref().unwrap_or_default();
        if layers.len() != expected.len() {
            return Err(format!("it has {} layers, and its configuration lists {}", layers.len(), expected.len()));
        }
        let checked = layers.iter().zip(expected).map(|(layer, expected)| match self.file(layer)? {
            (_, Blob { diff_id: Some(found), .. }) if found != expected => {
                Err(format!("layer {layer} is corrupt: its digest is {found}, not {expected}"))
            }
            (path, blob) => Ok((path.clone(), blob.stored.clone())),
        });
        let (layers, stored_layers) = checked.collect::<Result<_, _>>()?;
        Ok(Image { names, layers, stored_layers, stored_config: config.stored.clone() })
    }

    /// Follows links, and holds the file to the digest in its name.
    fn file(&self, named: &str) -> Result<(&String, &Blob), String> {
        let start = clean(named);
        let mut chain = std::iter::successors(Some(&start), |path| self.links.get(*path)).take(LINK_DEPTH);
        let found = chain.find_map(|path| self.files.get_key_value(path));
        let (path, blob) = found.ok_or_else(|| format!("{named} is not in the archive"))?;
        match digest_in(path) {
            Some(digest) if !blob.stored.digest.ends_with(digest) => {
                Err(format!("{path} is corrupt: its digest is {}", blob.stored.digest))
            }
            _ => Ok((path, blob)),
        }
    }
}

/// The SHA-256 that a file's name claims: `blobs/sha256/HEX`, `HEX.json`, `HEX.tar.gz` or `sha256:HEX`.
pub(crate) fn digest_in(path: &str) -> Option<&str> {
    let stem = path.rsplit(['/', ':']).next()?.split('.').next()?;
    (stem.len() == 64 && stem.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(stem)
}
