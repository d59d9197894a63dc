//! The part of a preload that needs no containerd: the `agent` archives, which are only copied.

use std::{fs, os::unix::fs::symlink, path::PathBuf, time::Duration};

use pawl_images::{Error, Loaded, Preload, Repository};
use tempfile::TempDir;

use crate::{
    PLAIN, assert_says,
    fixture::{Fault, Image, Iso, Server, noise},
    folder, listing,
};

struct Node {
    iso: Iso,
    preload: Preload,
    images: PathBuf,
    _root: TempDir,
}

impl Node {
    /// Its `ctr` is `true`, which lists no image.
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let host = root.path().to_owned();
        fs::create_dir_all(host.join("var/lib/rancher/rke2/data")).unwrap();
        symlink("/var/lib/rancher/rke2/data", host.join("var/lib/rancher/rke2/bin")).unwrap();
        symlink("/usr/bin/true", host.join("var/lib/rancher/rke2/data/ctr")).unwrap();
        let image = Image::new("docker.io/a/installer:1").layer(&[("helm", &noise(1, 1 << 20))]);
        Self {
            iso: Iso::new().with("agent", "agent", &[image], PLAIN),
            images: host.join("var/lib/rancher/agent/images"),
            preload: Preload { host, upgrade_from: None, disk_limit: 100, patience: Duration::from_secs(60) },
            _root: root,
        }
    }

    /// Also gives the offsets that were asked for.
    async fn run(&self, faults: &[Fault]) -> (Result<Vec<Loaded>, Error>, Vec<u64>) {
        let server = Server::start(self.iso.path(""), faults);
        (self.preload.run(&Repository::new(&server.url), drop).await, server.offsets())
    }

    fn source(&self) -> Vec<u8> {
        fs::read(self.iso.archive("agent")).unwrap()
    }

    fn leave(&self, name: &str, bytes: &[u8]) {
        fs::create_dir_all(&self.images).unwrap();
        fs::write(self.images.join(name), bytes).unwrap();
    }

    #[track_caller]
    fn assert_complete(&self) {
        assert_eq!(listing(&self.images), ["agent.tar.zst", "agent.txt"]);
        assert!(fs::read(self.images.join("agent.tar.zst")).unwrap() == self.source());
        assert_eq!(fs::read_to_string(self.images.join("agent.txt")).unwrap(), "docker.io/a/installer:1\n");
    }
}

#[tokio::test]
async fn a_second_run_downloads_nothing() {
    let node = Node::new();
    for (copied, downloads) in [(true, 2), (false, 0)] {
        let (loaded, offsets) = node.run(&[Fault::Status(503)]).await;
        assert_eq!(loaded.unwrap(), [Loaded { archive: "agent.tar.zst".into(), imported: false, copied }]);
        assert_eq!(offsets.len(), downloads);
        node.assert_complete();
    }
}

#[tokio::test]
async fn what_an_earlier_run_left_is_continued_or_replaced() {
    let whole = Node::new().source();
    let last = whole.len() as u64 - 1;
    for (name, left, expected) in [
        ("agent.tar.zst.partial", &whole[..500_000], vec![500_000]),
        ("agent.tar.zst.partial", &whole, vec![last]),
        ("agent.tar.zst.partial", &noise(2, 500_000), vec![500_000, 0]),
        ("agent.tar.zst", &whole[..500_000], vec![0]),
    ] {
        let node = Node::new();
        node.leave(name, left);
        let (loaded, offsets) = node.run(&[]).await;
        assert_eq!((loaded.unwrap()[0].copied, offsets), (true, expected));
        node.assert_complete();
    }
}

#[tokio::test]
async fn a_silent_server_is_given_up_and_the_part_is_kept() {
    let mut node = Node::new();
    node.preload.patience = Duration::from_secs(3);
    let (outcome, _) = node.run(&[Fault::Hang(400_000)]).await;
    assert_says(outcome.unwrap_err(), &["agent.tar.zst: no answer for 3s"]);
    assert_eq!(listing(&node.images), ["agent.tar.zst.partial"]);
}

#[tokio::test]
async fn a_download_outlasts_its_patience_while_it_advances() {
    let mut node = Node::new();
    node.preload.patience = Duration::from_secs(4);
    let (outcome, offsets) = node.run(&[Fault::Cut(1000); 25]).await;
    assert_eq!((outcome.unwrap().len(), offsets.last()), (1, Some(&25_000)));
    node.assert_complete();
}

#[tokio::test]
async fn a_refusal_by_the_server_is_not_repeated() {
    let (outcome, offsets) = Node::new().run(&[Fault::Status(403)]).await;
    assert_says(outcome.unwrap_err(), &["agent.tar.zst: HTTP 403"]);
    assert_eq!(offsets, [0]);
}

#[tokio::test]
async fn a_truncated_archive_leaves_no_file() {
    let node = Node::new();
    fs::write(node.iso.archive("agent"), &node.source()[..500_000]).unwrap();
    assert_says(node.run(&[]).await.0.unwrap_err(), &["agent.tar.zst: truncated archive"]);
    assert!(listing(&node.images).is_empty());
}

#[tokio::test]
async fn a_folder_that_cannot_be_written_fails_at_once() {
    let node = Node::new();
    fs::write(node.images.parent().unwrap(), "a file").unwrap();
    let (outcome, offsets) = node.run(&[]).await;
    assert_says(outcome.unwrap_err(), &["agent/images: Not a directory"]);
    assert!(offsets.is_empty());
}

#[tokio::test]
async fn the_version_guard_and_the_disk_limit_refuse_before_any_change() {
    for (from, disk_limit, words) in [("v1.7.1", 100, "at least v1.8.0"), ("v1.8.1", 0, "MiB on the disk of")] {
        let mut node = Node::new();
        node.preload = Preload { upgrade_from: Some(from.into()), disk_limit, ..node.preload };
        let error = node.preload.run(&folder(&node.iso), drop).await.unwrap_err();
        assert!(matches!(error, Error::Refused(_)) && !node.images.exists());
        assert_says(error, &[words]);
    }
}

#[tokio::test]
async fn an_import_that_exits_0_and_creates_nothing_is_a_failure() {
    let mut node = Node::new();
    node.iso = Iso::new().with("common", "common", &[Image::new("a/one:1")], PLAIN);
    assert!(matches!(node.run(&[]).await.0, Err(Error::Containerd(_))));
}
