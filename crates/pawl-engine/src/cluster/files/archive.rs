//! A file, a folder or a zip file, as a set of named texts. Nothing is unpacked: an entry is read into memory.

use std::fs::File;
use std::io::{BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use zip::ZipArchive;

use super::budget::Budget;

const MOST_ENTRIES: usize = 200_000;
/// Also ends a walk through links that lead in a circle.
const MOST_LEVELS: usize = 16;

pub(super) struct Archive {
    place: Place,
    /// Relative to the folder, and in order.
    pub(super) names: Vec<String>,
}

enum Place {
    File(PathBuf),
    Folder(PathBuf),
    Zip(ZipArchive<BufReader<File>>),
}

impl Archive {
    pub(super) fn open(path: &Path) -> anyhow::Result<Self> {
        let (place, mut names) = if path.metadata()?.is_dir() {
            (Place::Folder(path.into()), walk(path)?)
        } else if is_zip(path) {
            let zip = ZipArchive::new(BufReader::new(File::open(path)?)).context("this zip file is damaged")?;
            ensure!(zip.len() <= MOST_ENTRIES, "it has more entries than the limit of {MOST_ENTRIES}");
            let names = zip.file_names().filter_map(|name| Some(name.ok()?.to_string())).collect();
            (Place::Zip(zip), names)
        } else {
            (Place::File(path.into()), vec![String::new()])
        };
        names.sort();
        Ok(Self { place, names })
    }

    pub(super) fn is_one_file(&self) -> bool {
        matches!(self.place, Place::File(_))
    }

    /// The names of the files that may hold objects.
    pub(super) fn manifests(&self) -> Vec<String> {
        let is_manifest = |name: &&String| [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end));
        self.names.iter().filter(is_manifest).cloned().collect()
    }

    pub(super) fn read(&mut self, name: &str, budget: &mut Budget) -> anyhow::Result<String> {
        match &mut self.place {
            Place::File(path) => read_file(path, budget),
            Place::Folder(path) => read_file(&path.join(name), budget),
            Place::Zip(zip) => {
                let entry = zip.by_name(name)?;
                read_text(entry.size(), entry, budget)
            }
        }
    }
}

/// A pipe is not looked into, since that would use it up.
fn is_zip(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file()
        && File::open(path).and_then(|file| file.read_exact_at(&mut start, 0)).is_ok()
        && start == *b"PK\x03\x04"
}

fn read_file(path: &Path, budget: &mut Budget) -> anyhow::Result<String> {
    let file = File::open(path)?;
    read_text(file.metadata()?.len(), file, budget)
}

/// The size that an entry claims is believed only if it is too large.
fn read_text(claimed: u64, reader: impl Read, budget: &mut Budget) -> anyhow::Result<String> {
    budget.check_file(claimed)?;
    let mut bytes = Vec::with_capacity(claimed as usize);
    reader.take(budget.room_for_a_file() as u64 + 1).read_to_end(&mut bytes)?;
    budget.read(bytes.len())?;
    bytes.shrink_to_fit();
    String::from_utf8(bytes).ok().context("it is not UTF-8 text")
}

fn walk(root: &Path) -> anyhow::Result<Vec<String>> {
    let (mut names, mut folders, mut entries) = (Vec::new(), vec![(root.to_owned(), 0)], 0);
    while let Some((folder, level)) = folders.pop() {
        for entry in std::fs::read_dir(folder)? {
            let path = entry?.path();
            entries += 1;
            let is_within_limits = entries <= MOST_ENTRIES && level <= MOST_LEVELS;
            ensure!(is_within_limits, "it holds more than the limit of {MOST_ENTRIES} entries or {MOST_LEVELS} levels");
            if path.is_dir() {
                folders.push((path, level + 1));
            } else if path.is_file() {
                names.push(path.strip_prefix(root)?.to_string_lossy().into_owned());
            }
        }
    }
    Ok(names)
}
