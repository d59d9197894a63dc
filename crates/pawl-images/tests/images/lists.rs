//! The metadata, the lists, and what a release needs.

use std::fs;

use pawl_images::{Bundle, Missing, Repository};
use pawl_phases::yaml;

use crate::{
    PLAIN, assert_says,
    fixture::{Image, Iso, Server},
    folder,
};

const NEEDED: &str = "\
docker.io/rancher/rancher:v2.15.0
docker.io/rancher/rancher-agent:v2.15.0
docker.io/rancher/system-agent-installer-rancher:v2.15.0
docker.io/rancher/system-agent-installer-rke2:v1.36.3-rke2r1
docker.io/rancher/rke2-runtime:v1.36.3-rke2r1
docker.io/rancher/fleet:v0.16.0
docker.io/rancher/fleet-agent:v0.16.0
docker.io/rancher/rancher-webhook:v0.11.0
docker.io/rancher/harvester:v1.9.0-rc6
docker.io/rancher/harvester-webhook:v1.9.0-rc6
docker.io/rancher/harvester-upgrade:v1.9.0-rc6
docker.io/rancher/harvester-cluster-repo:v1.9.0-rc6
docker.io/rancher/harvester-eventrouter:v1.9.0-rc3
registry.suse.com/suse/sles/16.0/virt-api:1.8.4-5.2
registry.suse.com/suse/sles/16.0/virt-controller:1.8.4-5.2
registry.suse.com/suse/sles/16.0/virt-handler:1.8.4-5.2
registry.suse.com/suse/sles/16.0/virt-launcher:1.8.4-5.2
registry.suse.com/suse/sles/16.0/virt-operator:1.8.4-5.2
";

/// A bundle that holds all that its release needs.
pub(crate) fn complete() -> Iso {
    Iso::new().with("common", "all", &NEEDED.lines().map(Image::new).collect::<Vec<_>>(), PLAIN)
}

pub(crate) fn edit(iso: &Iso, file: &str, change: impl Fn(String) -> String) {
    fs::write(iso.path(file), change(fs::read_to_string(iso.path(file)).unwrap())).unwrap();
}

async fn missing(iso: &Iso, also: &[String]) -> Result<Vec<Missing>, pawl_images::Error> {
    let release = yaml::verbatim(&folder(iso).read("harvester-release.yaml").await?).unwrap();
    Bundle::open(&folder(iso)).await?.missing(&release, also)
}

#[tokio::test]
async fn a_wrong_tag_is_named_with_the_nearest_and_blocking_images_come_first() {
    let iso = complete();
    edit(&iso, "bundle/images/all.txt", |list| {
        list.replace("webhook:v0.11.0", "webhook:v0.11.0-rc.2\nrancher/rancher-webhook:master-head")
            .replace("virt-api:1.8.4", "virt-api:1.8.3")
    });
    let found = missing(&iso, &["example.org/base:16.0".into(), "rancher/fleet:v0.16.0".into()]).await.unwrap();
    let found: Vec<_> =
        found.iter().map(|missing| (missing.image.as_str(), missing.blocking, missing.nearest.as_deref())).collect();
    assert_eq!(
        found,
        [
            ("docker.io/rancher/rancher-webhook:v0.11.0", true, Some("docker.io/rancher/rancher-webhook:v0.11.0-rc.2")),
            ("example.org/base:16.0", true, None),
            ("*/virt-api:1.8.4-5.2", false, Some("registry.suse.com/suse/sles/16.0/virt-api:1.8.3-5.2")),
        ]
    );
}

#[tokio::test]
async fn harvesters_own_images_are_asked_of_tagged_builds_only() {
    for (version, lacking) in
        [("v1.9.0-rc6", 3), ("v1.10.0", 3), ("01234567", 0), ("12e45678", 0), ("aff907f8-dirty", 0)]
    {
        let iso = complete();
        edit(&iso, "harvester-release.yaml", |release| release.replace("v1.9.0-rc6", version));
        edit(&iso, "bundle/images/all.txt", |list| {
            list.replace("v1.9.0-rc6", "master-head").replace("repo:master-head", &format!("repo:{version}"))
        });
        assert_eq!(missing(&iso, &[]).await.unwrap().len(), lacking, "{version}");
    }
}

#[tokio::test]
async fn files_as_people_save_them_read_like_clean_ones() {
    let iso = complete();
    edit(&iso, "bundle/images/all.txt", |list| list.replace("docker.io/", "  ").replace("v0.11.0", "v0.11.0\t# why"));
    for file in ["harvester-release.yaml", "bundle/metadata.yaml", "bundle/images/all.txt"] {
        edit(&iso, file, |text| format!("\u{feff}# note\n\n{text}\n\n").replace('\n', "\r\n"));
    }
    assert_eq!(missing(&iso, &[]).await.unwrap(), []);
}

#[tokio::test]
async fn bad_metadata_lists_and_release_files_are_refused_by_name() {
    let entry = |list: &str| format!("images: {{common: [{{list: '{list}', archive: /images/all.tar.zst}}]}}");
    for (file, text, cause) in [
        ("bundle/images/all.txt", "# nothing\n".to_owned(), "names no image"),
        ("bundle/images/all.txt", "a:1\n<html>\n".to_owned(), "line 2"),
        ("bundle/images/all.txt", "a:1\n".repeat(300_000), "limit of 1 MiB"),
        ("bundle/metadata.yaml", "images: {}".to_owned(), "names 0 archives"),
        ("bundle/metadata.yaml", "images: {common: [{list: a}]}".to_owned(), "archive"),
        ("bundle/metadata.yaml", entry("/../harvester-release.yaml"), "inside the bundle"),
        ("bundle/metadata.yaml", entry("/images/.."), "inside the bundle"),
        ("bundle/metadata.yaml", entry("/images/"), "inside the bundle"),
        ("harvester-release.yaml", "harvester: v1.9.0".to_owned(), "is missing"),
    ] {
        let iso = complete();
        fs::write(iso.path(file), text).unwrap();
        let error = missing(&iso, &[]).await.unwrap_err();
        assert!(!error.may_pass());
        assert_says(error, &[file, cause]);
    }
}

#[tokio::test]
async fn a_file_that_a_server_lacks_may_come_and_its_password_is_not_shown() {
    let iso = complete();
    let server = Server::start(iso.path(""), &[]);
    let repository = Repository::new(&server.url.replace("//", "//user:hunter2@"));
    let error = repository.read("absent.yaml").await.unwrap_err();
    assert!(error.may_pass());
    assert_eq!(error.to_string(), format!("{}/absent.yaml: HTTP 404 Not Found", server.url));
    assert!(!folder(&iso).read("absent.yaml").await.unwrap_err().may_pass());
}

#[tokio::test]
async fn an_empty_path_reads_the_location_itself() {
    let iso = complete();
    let url = format!("{}/bundle/images/all.txt", Server::start(iso.path(""), &[]).url);
    for location in [url.as_str(), iso.path("bundle/images/all.txt").to_str().unwrap()] {
        assert_eq!(Repository::new(location).read("").await.unwrap(), NEEDED);
    }
}
