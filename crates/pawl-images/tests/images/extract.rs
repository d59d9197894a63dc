//! Files out of images.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use pawl_images::{Bundle, Error, Repository};
use tempfile::TempDir;

use crate::{
    PLAIN, assert_says,
    fixture::{Fault, Format, Image, Iso, Server, compress, flip, noise, save},
    folder, listing,
};

async fn extract(repository: Repository, files: &[&str], into: &Path) -> Result<(), Error> {
    let files: Vec<_> = files.iter().map(|file| file.to_string()).collect();
    Bundle::open(&repository).await?.extract("a/installer:1", &files, into, drop).await
}

fn installer() -> Image {
    Image::new("docker.io/a/installer:1").layer(&[("helm", b"old"), ("opt/chart.tgz", b"chart")])
}

#[tokio::test]
async fn the_topmost_layer_of_the_right_image_wins_in_every_format() {
    let other = |name| Image::new(name).layer(&[("./helm", b"new")]).layer(&[("helm", b"other")]);
    let images = [other("a/before:1"), installer().layer(&[("./helm", b"new")]), other("a/after:1")];
    for format in Format::ALL {
        let (iso, into) = (Iso::new().with("agent", "agent", &images, format), TempDir::new().unwrap());
        extract(folder(&iso), &["/helm", "opt/chart.tgz"], into.path()).await.unwrap();
        assert_eq!(listing(into.path()), ["chart.tgz", "helm"]);
        assert_eq!(fs::read(into.path().join("helm")).unwrap(), b"new");
        assert_eq!(fs::read(into.path().join("chart.tgz")).unwrap(), b"chart");
        assert_eq!(into.path().join("helm").metadata().unwrap().permissions().mode() & 0o777, 0o755);
    }
}

#[tokio::test]
async fn a_file_that_a_later_layer_removes_is_missing() {
    for whiteout in ["opt/.wh.chart.tgz", ".wh.opt", "opt/.wh..wh..opq"] {
        let iso = Iso::new().with("agent", "agent", &[installer().layer(&[(whiteout, b"")])], PLAIN);
        let into = TempDir::new().unwrap();
        let error = extract(folder(&iso), &["helm", "opt/chart.tgz"], into.path()).await.unwrap_err();
        assert_says(error, &["agent.tar.zst", "docker.io/a/installer:1 has no file /opt/chart.tgz"]);
        assert!(listing(into.path()).is_empty());
    }
}

#[tokio::test]
async fn a_corrupt_archive_leaves_no_file() {
    let (iso, into) = (Iso::new().with("agent", "agent", &[installer()], PLAIN), TempDir::new().unwrap());
    fs::write(iso.archive("agent"), compress(&flip(save(&[installer()], PLAIN), b"old"))).unwrap();
    let error = extract(folder(&iso), &["helm"], into.path()).await.unwrap_err();
    assert!(!error.may_pass() && listing(into.path()).is_empty());
    assert_says(error, &["agent.tar.zst", "corrupt"]);
}

#[tokio::test]
async fn no_path_leads_out_of_the_folder() {
    let iso = Iso::new().with("agent", "agent", &[installer().layer(&[("../up", b"x"), ("../stray", b"x")])], PLAIN);
    let outer = TempDir::new().unwrap();
    extract(folder(&iso), &["../up"], &outer.path().join("into")).await.unwrap();
    assert_eq!(listing(outer.path()), ["into"]);
    assert_eq!(listing(&outer.path().join("into")), ["up"]);
}

#[tokio::test]
async fn dropping_the_future_ends_the_work_and_removes_its_files() {
    let iso = Iso::new().with("agent", "agent", &[installer().layer(&[("helm", &noise(1, 2 << 20))])], PLAIN);
    let (server, into) = (Server::start(iso.path(""), &[Fault::Hang(1 << 20)]), TempDir::new().unwrap());
    let until_empty_is = async |empty| {
        while listing(into.path()).is_empty() != empty {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        outcome = extract(Repository::new(&server.url), &["helm"], into.path()) => panic!("{outcome:?}"),
        () = until_empty_is(false) => {}
    }
    tokio::time::timeout(std::time::Duration::from_secs(50), until_empty_is(true)).await.unwrap();
}

#[tokio::test]
async fn a_download_that_cannot_start_is_left_to_the_caller_and_a_broken_one_is_resumed() {
    let (iso, into) = (Iso::new().with("agent", "agent", &[installer()], PLAIN), TempDir::new().unwrap());
    let server = Server::start(iso.path(""), &[Fault::Status(503), Fault::Cut(100)]);
    assert!(extract(Repository::new(&server.url), &["helm"], into.path()).await.unwrap_err().may_pass());
    extract(Repository::new(&server.url), &["helm"], into.path()).await.unwrap();
    assert_eq!(server.offsets(), [0, 0, 100]);
}
