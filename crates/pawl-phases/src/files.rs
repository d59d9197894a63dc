//! The listing that a `files` source gives.

use std::io::{Error, ErrorKind, Result};
use std::path::Path;

/// Also ends a walk through links that lead in a circle.
const MAX_DEPTH: usize = 16;
const MAX_ENTRIES: usize = 10_000;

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
