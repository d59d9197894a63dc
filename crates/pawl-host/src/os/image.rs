//! What an OS image holds, and whether it is sound.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::Host;
use crate::files::unless_absent;
use crate::program::{Mount, attempt, command};

/// The first is often a link to the second, and debugfs follows no link.
const RELEASE_FILES: [&str; 2] = ["/etc/os-release", "/usr/lib/os-release"];
/// The folders whose contents elemental leaves out.
const NOT_COPIED: [&str; 7] = ["dev", "host", "mnt", "proc", "run", "sys", "tmp"];
/// An operator's upgrade hooks may change or remove a few files. More than this is damage.
const MOST_CHANGED: usize = 100;
const BLOCK: usize = 4096;
const CHUNK: u64 = 256 << 10;

pub(super) fn pretty_name(release: &str) -> Option<String> {
    let value = release.lines().find_map(|line| line.trim_start_matches('\u{feff}').strip_prefix("PRETTY_NAME="))?;
    Some(value.trim().trim_matches(['"', '\'']).into())
}

/// The system in an image file, read without a mount. `None` if it names none.
pub(super) fn system_in(image: &Path) -> Result<Option<String>> {
    for file in RELEASE_FILES {
        let printed = attempt(command("debugfs").args(["-R", &format!("cat {file}")]).arg(image))?.stdout;
        if let Some(system) = pretty_name(&String::from_utf8_lossy(&printed)) {
            return Ok(Some(system));
        }
    }
    Ok(None)
}

pub(super) fn system_in_tree(tree: &Path) -> Result<Option<String>> {
    Ok(Host::at(tree)?.read(RELEASE_FILES[0])?.as_deref().and_then(pretty_name))
}

/// The bytes that a copy of a tree takes.
pub(super) fn size_of_tree(tree: &Path) -> Result<u64> {
    let (mut bytes, mut linked) = (0, HashSet::new());
    walk(tree, &mut |_, file| {
        if !file.is_symlink() && (file.nlink() == 1 || linked.insert(file.ino())) {
            bytes += file.len().next_multiple_of(BLOCK as u64);
        }
        Ok(())
    })?;
    Ok(bytes)
}

/// What is wrong with an image that was built from `source`, if anything. It is mounted on `folder` meanwhile.
pub(super) fn damage(
    image: &Path,
    system: &str,
    source: &Path,
    folder: PathBuf,
    say: &dyn Fn(String),
) -> Result<Option<String>> {
    let found = system_in(image)?;
    if found.as_deref() != Some(system) {
        return Ok(Some(format!("it holds {}, not {system}", found.as_deref().unwrap_or("no system"))));
    }
    // Without -f it takes the image's word for being clean.
    let check = attempt(command("e2fsck").arg("-fn").arg(image))?.status;
    if check.code().context("e2fsck was killed")? != 0 {
        return Ok(Some(format!("e2fsck ended with {check}")));
    }
    // When the partition fills up under a loop device, the blocks that did not fit read as zeros.
    let copy = Mount::new("ro,loop", image, folder)?;
    let (mut lost, mut changed) = (None, Vec::new());
    walk(source, &mut |path, file| {
        if file.is_file() && lost.is_none() {
            match compare(&source.join(path), &copy.0.join(path))? {
                Likeness::Same => {}
                Likeness::Changed => changed.push(format!("/{}", path.display())),
                Likeness::Lost => lost = Some(format!("/{} has lost some of its contents", path.display())),
            }
        }
        Ok(())
    })?;
    if changed.len() > MOST_CHANGED {
        return Ok(Some(format!("{} files differ from the source's, such as {}", changed.len(), changed[0])));
    }
    if !changed.is_empty() {
        say(format!("these files differ from the source's, as an upgrade hook may intend: {}", changed.join(", ")));
    }
    Ok(lost)
}

#[derive(Debug, PartialEq)]
enum Likeness {
    Same,
    Changed,
    /// The copy cannot be read, or has a block of zeros in place of data.
    Lost,
}

fn compare(original: &Path, copy: &Path) -> io::Result<Likeness> {
    let original = File::open(original)?;
    let length = original.metadata()?.len();
    match unless_absent(copy.symlink_metadata()) {
        Ok(Some(found)) if found.is_file() && found.len() == length => {}
        Ok(_) => return Ok(Likeness::Changed),
        Err(_) => return Ok(Likeness::Lost),
    }
    let Ok(copy) = File::open(copy) else { return Ok(Likeness::Lost) };
    let (mut wanted, mut found, mut likeness) = (Vec::new(), Vec::new(), Likeness::Same);
    while next_chunk(&original, &mut wanted)? > 0 {
        if next_chunk(&copy, &mut found).is_err() {
            return Ok(Likeness::Lost);
        }
        for (_, block) in wanted.chunks(BLOCK).zip(found.chunks(BLOCK)).filter(|(wanted, found)| wanted != found) {
            if block.iter().all(|byte| *byte == 0) {
                return Ok(Likeness::Lost);
            }
            likeness = Likeness::Changed;
        }
    }
    Ok(likeness)
}

fn next_chunk(file: &File, chunk: &mut Vec<u8>) -> io::Result<usize> {
    chunk.clear();
    file.take(CHUNK).read_to_end(chunk)
}

/// Visits what elemental copies of a tree, by paths relative to it. It follows no link.
fn walk(tree: &Path, visit: &mut dyn FnMut(&Path, &Metadata) -> io::Result<()>) -> Result<()> {
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let mut visit_entries = || -> io::Result<()> {
            for entry in fs::read_dir(tree.join(&folder))? {
                let entry = entry?;
                let (path, file) = (folder.join(entry.file_name()), entry.metadata()?);
                visit(&path, &file)?;
                if file.is_dir() && !NOT_COPIED.iter().any(|name| path == Path::new(name)) {
                    folders.push(path);
                }
            }
            Ok(())
        };
        visit_entries().with_context(|| format!("cannot read /{} of the target's image", folder.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeros_in_place_of_data_are_damage_and_an_edit_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let (original, copy) = (folder.path().join("original"), folder.path().join("copy"));
        let data = [vec![7; CHUNK as usize], vec![0; BLOCK], vec![7; 10]].concat();
        fs::write(&original, &data).unwrap();
        let likeness = |change: fn(&mut Vec<u8>)| {
            let mut bytes = data.clone();
            change(&mut bytes);
            fs::write(&copy, bytes).unwrap();
            compare(&original, &copy).unwrap()
        };
        assert_eq!(likeness(|_| ()), Likeness::Same);
        assert_eq!(likeness(|bytes| bytes[3] = 0), Likeness::Changed);
        assert_eq!(likeness(|bytes| bytes.push(1)), Likeness::Changed);
        assert_eq!(likeness(|bytes| bytes[BLOCK..2 * BLOCK].fill(0)), Likeness::Lost);
        assert_eq!(likeness(|bytes| bytes[CHUNK as usize..].fill(0)), Likeness::Lost);
    }

    #[test]
    fn a_system_is_named_with_or_without_quotes() {
        for release in ["ID=a\nPRETTY_NAME=\"OS v1\"\n", "\u{feff}PRETTY_NAME='OS v1'\r\n", "PRETTY_NAME=OS v1"] {
            assert_eq!(pretty_name(release).as_deref(), Some("OS v1"));
        }
        assert_eq!(pretty_name("NAME=OS"), None);
    }
}
