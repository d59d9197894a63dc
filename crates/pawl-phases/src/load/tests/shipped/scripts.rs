//! The comparison of upstream's scripts with the reviewed ones, which the overlay image's build makes.

use std::fs;
use std::process::Command;

use sha2::{Digest, Sha256};
use tempfile::TempDir;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/phases/harvester/upstream");
const FILES: [&str; 3] = ["bin/lib.sh", "bin/upgrade_manifests.sh", "share/migrations/a b/v1.0.0.sh"];

/// An image's `/usr/local`, in which each file holds its own path, and beside it a list that has reviewed them all.
fn reviewed_image() -> TempDir {
    let root = TempDir::new().unwrap();
    let mut list = format!("# A comment.\n{}  bin/lib.sh\n", "0".repeat(64));
    for file in FILES {
        let path = root.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, file).unwrap();
        list += &format!("{}  {file}\n", hex::encode(Sha256::digest(file)));
    }
    fs::write(root.path().join("list"), list).unwrap();
    root
}

/// The complaint, if the comparison fails.
fn compare(root: &TempDir) -> Option<String> {
    let mut command = Command::new("sh");
    let output = command.arg(format!("{FOLDER}/compare.sh")).arg(root.path()).arg(root.path().join("list")).output();
    let output = output.unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into())
}

#[test]
fn reviewed_scripts_pass_with_or_without_their_hooks() {
    let root = reviewed_image();
    assert_eq!(compare(&root), None);
    fs::remove_dir_all(root.path().join("share")).unwrap();
    assert_eq!(compare(&root), None);
}

#[test]
fn every_changed_missing_or_new_script_is_named() {
    let root = reviewed_image();
    fs::write(root.path().join(FILES[0]), FILES[1]).unwrap();
    fs::remove_file(root.path().join(FILES[1])).unwrap();
    fs::write(root.path().join("share/migrations/v1.9.0.sh"), "").unwrap();
    let complaint = compare(&root).unwrap();
    for part in [FILES[0], FILES[1], "share/migrations/v1.9.0.sh", "UNREVIEWED_SCRIPTS=accept"] {
        assert!(complaint.contains(part), "{complaint}");
    }
    assert!(!complaint.contains(FILES[2]), "{complaint}");
}
