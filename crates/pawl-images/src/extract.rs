//! Takes a few files out of one image, as a container of that image would see them.

use std::{
    collections::HashMap,
    fs::{self, Permissions},
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use pawl_phases::image::normalise;
use tempfile::{NamedTempFile, TempPath};

use crate::{
    Bundle, Error, Progress,
    archive::{self, Entry, Image, clean, each_entry},
    download::{Download, Step},
};

const PATIENCE: Duration = Duration::from_secs(60);
const BUFFER: usize = 128 << 10;
const TAR_BLOCK: usize = 512;
const TAR_MAGIC: std::ops::Range<usize> = 257..262;

impl Bundle {
    /// Writes `files` of `image` into the folder `into`, executable, each under the last part of its path.
    ///
    /// No file appears under its name until the whole archive has passed its digests. A download that breaks is
    /// resumed, but one that cannot start fails at once, so that the caller can say why it waits.
    pub async fn extract(
        &self,
        image: &str,
        files: &[String],
        into: &Path,
        mut progress: impl FnMut(Progress) + Send + 'static,
    ) -> Result<(), Error> {
        let image = normalise(image);
        let archive = self.archives.iter().find(|archive| archive.images.contains(&image));
        let archive = archive.ok_or_else(|| Error::invalid(&self.repository, format!("no list names {image}")))?;
        let wanted = files.iter().map(|file| clean(file)).collect();
        let mut picker = Picker { wanted, into: into.to_owned(), layers: HashMap::new() };
        let observe = |step: Step| {
            if let Step::Advanced(so_far) = step {
                progress(so_far);
            }
        };
        Download { insists: false, ..Download::of_archive(&archive.file.location, PATIENCE) }
            .feed(observe, move |incoming| {
                fs::create_dir_all(&picker.into).map_err(Error::file(&picker.into))?;
                let checked = archive::check(incoming, &mut (), |path, layer| picker.search(path, layer))?;
                let found = checked.images.iter().find(|found| found.names.contains(&image));
                picker.keep(&image, found.ok_or_else(|| io::Error::other(format!("it lacks {image}")))?)
            })
            .await
    }
}

/// Sets aside every layer's version of the wanted files, since which layers count is known only at the end.
struct Picker {
    wanted: Vec<String>,
    into: PathBuf,
    /// By layer and wanted file. `None` is a file that the layer removes, or replaces by something else.
    layers: HashMap<(String, String), Option<TempPath>>,
}

impl Picker {
    fn search(&mut self, layer: &str, content: &mut dyn Read) -> io::Result<()> {
        let mut header = Vec::new();
        content.take(TAR_BLOCK as u64).read_to_end(&mut header)?;
        if header.get(TAR_MAGIC) != Some(b"ustar") {
            return Ok(());
        }
        each_entry(header.as_slice().chain(content), |path, mut entry| {
            for wanted in &self.wanted {
                let key = || (layer.to_owned(), wanted.clone());
                match &mut entry {
                    Entry::File { content, .. } if path == wanted => {
                        self.layers.insert(key(), Some(set_aside(content, &self.into)?));
                    }
                    _ if path == wanted || hides(path, wanted) => drop(self.layers.entry(key()).or_default()),
                    _ => {}
                }
            }
            Ok(())
        })
    }

    fn keep(mut self, name: &str, image: &Image) -> io::Result<()> {
        let mut found = Vec::new();
        for wanted in &self.wanted {
            let topmost =
                image.layers.iter().rev().find_map(|layer| self.layers.remove(&(layer.clone(), wanted.clone())));
            let file = topmost.flatten().ok_or_else(|| io::Error::other(format!("{name} has no file /{wanted}")))?;
            found.push((file, self.into.join(wanted.rsplit('/').next().unwrap_or(wanted))));
        }
        for (file, path) in found {
            file.persist(&path).map_err(|failed| Error::file(&path)(failed.error))?;
        }
        Ok(())
    }
}

fn set_aside(content: impl Read, folder: &Path) -> io::Result<TempPath> {
    let failed = Error::file(folder);
    let mut file = NamedTempFile::new_in(folder).map_err(&failed)?;
    let mut content = BufReader::with_capacity(BUFFER, content);
    while let chunk @ [_, ..] = content.fill_buf()? {
        let length = chunk.len();
        file.write_all(chunk).map_err(&failed)?;
        content.consume(length);
    }
    file.as_file().set_permissions(Permissions::from_mode(0o755)).map_err(&failed)?;
    Ok(file.into_temp_path())
}

/// Whether the entry at `path` is a whiteout that removes `file` from the layers below.
fn hides(path: &str, file: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    match name.strip_prefix(".wh.") {
        Some(".wh..opq") => Path::new(file).starts_with(folder),
        Some(removed) => Path::new(file).starts_with(Path::new(folder).join(removed)),
        None => false,
    }
}
