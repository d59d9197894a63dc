//! Bundles, read from folders and over HTTP. Imports into a real containerd are in the workspace's root tests.

mod copies;
mod extract;
mod fixture;
mod lists;
mod originals;
mod verify;

use pawl_images::Repository;

use crate::fixture::{Format, Iso};

const PLAIN: Format = Format::Oci { gzip: false };

fn folder(iso: &Iso) -> Repository {
    Repository::new(iso.path("").to_str().unwrap())
}

#[track_caller]
fn assert_says(message: impl ToString, words: &[&str]) {
    let message = message.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}

/// The names in a folder, sorted.
fn listing(folder: &std::path::Path) -> Vec<String> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
