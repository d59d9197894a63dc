//! The files that a `files` source lists, and that a `manifests` source reads.

use std::io::{Error, ErrorKind, Result};
use std::path::{Path, PathBuf};

/// Also ends a walk through links that lead in a circle.
const MAX_DEPTH: usize = 16;
const MAX_ENTRIES: usize = 10_000;
/// The files of a folder that `kubectl apply` reads.
const MANIFEST_EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// The file itself, or the manifests of a folder in the order of their names.
pub fn manifests_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = std::fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|end| MANIFEST_EXTENSIONS.iter().any(|known| end == *known)));
    files.sort();
    Ok(files)
}

/// The paths of the files under a folder, relative to it and in order.
///
/// An `optional` folder may be missing, but not the place in which it would be.
pub fn list(folder: &Path, optional: bool) -> Result<Vec<String>> {
    if optional && !folder.try_exists()? && folder.parent().is_some_and(Path::exists) {
        return Ok(Vec::new());
    }
    let named = |error: Error| Error::new(error.kind(), format!("{}: {error}", folder.display()));
    let mut files = walk(folder).map_err(named)?;
    files.sort();
    Ok(files)
}

fn walk(root: &Path) -> Result<Vec<String>> {
    let (mut files, mut folders, mut entries) = (Vec::new(), vec![(root.to_owned(), 0)], 0);
    while let Some((folder, depth)) = folders.pop() {
        for entry in std::fs::read_dir(folder)? {
            let path = entry?.path();
            entries += 1;
            if entries > MAX_ENTRIES || depth > MAX_DEPTH {
                let limit = format!("it holds more than the limit of {MAX_ENTRIES} entries or {MAX_DEPTH} levels");
                return Err(Error::new(ErrorKind::InvalidData, limit));
            }
            if path.is_dir() {
                folders.push((path, depth + 1));
            } else {
                files.push(path.strip_prefix(root).unwrap_or(&path).to_string_lossy().into_owned());
            }
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_listed_at_any_depth_in_order() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("a/empty")).unwrap();
        for file in ["b.sh", "a/c.sh"] {
            std::fs::write(root.path().join(file), "").unwrap();
        }
        assert_eq!(list(root.path(), false).unwrap(), ["a/c.sh", "b.sh"]);
    }

    #[test]
    fn only_an_optional_folder_in_a_place_that_exists_may_be_missing() {
        let root = tempfile::tempdir().unwrap();
        assert!(list(&root.path().join("a"), true).unwrap().is_empty());
        assert!(list(&root.path().join("a"), false).is_err());
        assert!(list(&root.path().join("a/b"), true).is_err());
    }

    #[test]
    fn links_that_lead_in_a_circle_are_refused() {
        let root = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(".", root.path().join("again")).unwrap();
        assert!(list(root.path(), false).unwrap_err().to_string().contains("limit"));
    }
}
