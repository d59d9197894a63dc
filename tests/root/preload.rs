//! `pawl images preload` into a real containerd.

use std::{fs, os::unix::process::CommandExt, path::Path, process::Command};

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{
    fixture::{Fault, Format, Image, Iso, Server, compress, flip, noise, save},
    isolation::isolated,
    node::{AGENT_IMAGES, Containerd, RKE2_IMAGES, ROOT, ctr, images, preload},
    program::{eventually, output, run},
};

const PLAIN: Format = Format::Oci { gzip: false };
const MIB: usize = 1 << 20;
const IMPORTED: [&str; 3] = ["docker.io/a/one:1", "docker.io/a/runtime:1", "docker.io/a/two:1"];

fn runtime() -> [Image; 1] {
    [Image::new(IMPORTED[1]).layer(&[("marker", b"PAYLOAD"), ("data", &noise(1, 8 * MIB))])]
}

fn bundle(format: Format) -> Iso {
    let common = [IMPORTED[0], IMPORTED[2]].map(|name| Image::new(name).layer(&[("shared", &noise(2, MIB))]));
    let agent = [Image::new("docker.io/a/installer:1")];
    Iso::new()
        .with("common", "common", &common, format)
        .with("rke2", "rke2", &runtime(), format)
        .with("agent", "agent", &agent, format)
}

fn on_a_node(test: impl FnOnce(Containerd) -> Result<()>) -> Result<()> {
    isolated(|| test(Containerd::start()?))
}

/// Every image unpacks, which is when containerd checks digests, and the copies are those of the bundle.
fn assert_loaded(iso: &Iso) -> Result<()> {
    assert_eq!(images()?, IMPORTED);
    for (number, image) in IMPORTED.into_iter().enumerate() {
        let folder = format!("/run/mounted-{number}");
        fs::create_dir_all(&folder)?;
        output(&mut ctr(&["images", "mount", image, &folder]))?;
        assert_eq!(fs::read_to_string(format!("{folder}/name"))?, image);
        output(&mut ctr(&["images", "unmount", "--rm", &folder]))?;
    }
    for (folder, name) in [(RKE2_IMAGES, "rke2"), (AGENT_IMAGES, "agent")] {
        let files = [format!("{name}.tar.zst"), format!("{name}.txt")];
        assert_eq!(run(&["ls", "-A", folder])?.lines().collect::<Vec<_>>(), files);
        for file in files {
            assert!(fs::read(Path::new(folder).join(&file))? == fs::read(iso.path("bundle/images").join(&file))?);
        }
    }
    Ok(())
}

/// It exits 1 and says `words`. The `rke2` archive has left neither an image nor a file.
fn assert_stops_at_rke2(mut preload: Command, words: &str) -> Result<()> {
    let ended = preload.output()?;
    let said = String::from_utf8(ended.stderr)?;
    assert!(ended.status.code() == Some(1) && said.contains(words), "{}: {said}", ended.status);
    assert_eq!(images()?, [IMPORTED[0], IMPORTED[2]]);
    assert_eq!(run(&["ls", "-A", RKE2_IMAGES])?, "");
    Ok(())
}

#[test]
fn a_fresh_node_gets_every_format_and_a_second_run_downloads_nothing() -> Result<()> {
    isolated(|| {
        for format in Format::ALL {
            let (containerd, iso) = (Containerd::start()?, bundle(format));
            let server = Server::start(iso.path(""), &[]);
            let first = output(&mut preload(&server.url))?;
            assert!(first.contains("imported and copied  rke2.tar.zst"), "{first}");
            assert_loaded(&iso)?;
            assert_eq!(output(&mut preload(&server.url))?.matches("already present").count(), 3);
            assert_eq!(server.offsets(), [0, 0, 0]);
            containerd.wipe()?;
        }
        Ok(())
    })
}

#[test]
fn an_image_that_was_collected_is_imported_again() -> Result<()> {
    on_a_node(|_| {
        let iso = bundle(PLAIN);
        output(&mut preload(iso.path("")))?;
        output(&mut ctr(&["images", "remove", "--sync", IMPORTED[1]]))?;
        let again = output(&mut preload(iso.path("")))?;
        assert!(again.contains("imported             rke2.tar.zst"), "{again}");
        assert_loaded(&iso)
    })
}

#[test]
fn a_run_that_is_killed_midway_is_resumed_within_its_download() -> Result<()> {
    on_a_node(|_| {
        let (iso, cut) = (bundle(PLAIN), 4 * MIB as u64);
        let server = Server::start(iso.path(""), &[Fault::IgnoreRange, Fault::Hang(cut)]);
        let mut first = preload(&server.url).spawn()?;
        let partial = Path::new(RKE2_IMAGES).join("rke2.tar.zst.partial");
        eventually("half the download", || Ok(partial.metadata().ok().filter(|file| file.len() == cut)))?;
        first.kill()?;
        first.wait()?;
        assert_eq!(images()?, [IMPORTED[0], IMPORTED[2]]);
        assert_eq!(run(&["ls", "-A", RKE2_IMAGES])?, "rke2.tar.zst.partial\n");

        output(&mut preload(&server.url))?;
        assert_eq!(server.offsets(), [0, 0, cut, 0]);
        assert_loaded(&iso)
    })
}

#[test]
fn a_blob_that_a_killed_run_has_stored_is_kept_and_no_lease_outlives_a_whole_one() -> Result<()> {
    on_a_node(|_| {
        let [first, second] = [3, 4].map(|seed| noise(seed, 4 * MIB));
        let image = Image::new("docker.io/a/large:1").layer(&[("first", &first)]).layer(&[("second", &second)]);
        let iso = Iso::new().with("common", "common", &[image], PLAIN);
        let server = Server::start(iso.path(""), &[Fault::Hang(7 * MIB as u64)]);
        let blobs = format!("{ROOT}/io.containerd.content.v1.content/blobs");
        let large_blobs = || run(&["find", &blobs, "-size", "+2M", "-printf", "%i %T@\n"]);

        let mut killed = preload(&server.url).process_group(0).spawn()?;
        let stored = eventually("the first layer", || Ok(large_blobs().ok().filter(|found| !found.is_empty())))?;
        kill_process_group(Pid::from_child(&killed), Signal::KILL)?;
        killed.wait()?;
        assert_eq!(images()?, [""; 0]);
        let leases = || output(&mut ctr(&["leases", "list", "--quiet"])).map(|all| all.matches("pawl-preload").count());
        assert_eq!(leases()?, 1);

        output(&mut preload(&server.url))?;
        assert!(large_blobs()?.contains(&stored) && large_blobs()?.lines().count() == 2);
        assert!(output(&mut ctr(&["images", "check"]))?.contains(" complete (4/4)"));
        assert_eq!(leases()?, 1, "only the killed run's, which expires");
        Ok(())
    })
}

#[test]
fn a_flipped_byte_leaves_no_image_and_the_mended_archive_loads() -> Result<()> {
    isolated(|| {
        for format in [PLAIN, Format::Legacy { gzip: false }] {
            let (containerd, iso) = (Containerd::start()?, bundle(format));
            fs::write(iso.archive("rke2"), compress(&flip(save(&runtime(), format), b"PAYLOAD")))?;
            assert_stops_at_rke2(preload(iso.path("")), "rke2.tar.zst: bad archive: docker.io/a/runtime:1")?;
            let mended = bundle(format);
            output(&mut preload(mended.path("")))?;
            assert_loaded(&mended)?;
            containerd.wipe()?;
        }
        Ok(())
    })
}

/// containerd keeps the part of a file that an import left, and would go on from it at the next.
#[test]
fn a_corrupt_part_that_containerd_has_kept_does_not_reach_the_next_import() -> Result<()> {
    on_a_node(|_| {
        let iso = bundle(PLAIN);
        let sound = fs::read(iso.archive("rke2"))?;
        fs::write(iso.archive("rke2"), compress(&flip(save(&runtime(), PLAIN), b"PAYLOAD")))?;
        let server = Server::start(iso.path(""), &[Fault::IgnoreRange, Fault::Hang(4 * MIB as u64)]);
        let mut first = preload(&server.url).process_group(0).spawn()?;
        let ingests = format!("{ROOT}/io.containerd.content.v1.content/ingest");
        eventually("containerd to store a part", || {
            Ok(run(&["find", &ingests, "-size", "+2M"]).ok().filter(|found| !found.is_empty()))
        })?;
        kill_process_group(Pid::from_child(&first), Signal::KILL)?;
        first.wait()?;

        fs::write(iso.archive("rke2"), sound)?;
        fs::remove_dir_all(RKE2_IMAGES)?;
        output(&mut preload(&server.url))?;
        assert_loaded(&iso)
    })
}

#[test]
fn a_truncated_archive_leaves_no_image_even_if_only_its_checksum_is_lost() -> Result<()> {
    on_a_node(|_| {
        let iso = bundle(PLAIN);
        let (whole, server) = (fs::read(iso.archive("rke2"))?, Server::start(iso.path(""), &[]));
        for length in [whole.len() / 2, whole.len() - 1] {
            fs::write(iso.archive("rke2"), &whole[..length])?;
            assert_stops_at_rke2(preload(&server.url), "rke2.tar.zst: truncated archive")?;
        }
        Ok(())
    })
}

#[test]
fn a_truncated_download_goes_on_into_the_same_import() -> Result<()> {
    on_a_node(|_| {
        let iso = bundle(PLAIN);
        let server = Server::start(iso.path(""), &[Fault::Cut(500_000), Fault::Status(502)]);
        output(&mut preload(&server.url))?;
        assert_eq!(server.offsets(), [0, 500_000, 500_000, 0, 0]);
        assert_loaded(&iso)
    })
}

#[test]
fn an_archive_that_lacks_a_listed_image_is_not_imported() -> Result<()> {
    on_a_node(|_| {
        let iso = bundle(PLAIN);
        fs::write(iso.path("bundle/images/rke2.txt"), "a/runtime:2\n")?;
        assert_stops_at_rke2(preload(iso.path("")), "docker.io/a/runtime:2 (nearest: docker.io/a/runtime:1)")
    })
}

#[test]
fn a_small_disk_is_refused_beforehand_and_one_that_fills_is_named() -> Result<()> {
    isolated(|| {
        fs::create_dir_all(ROOT)?;
        run(&["mount", "-t", "tmpfs", "-o", "size=6m", "tmpfs", ROOT])?;
        let _containerd = Containerd::start()?;
        let zeros = [Image::new("a/zeros:1").layer(&[("zeros", &vec![0; 16 * MIB])])];
        let swelling = Iso::new().with("common", "zeros", &zeros, PLAIN);
        for (iso, code, words) in [(bundle(PLAIN), 3, "MiB on the disk of"), (swelling, 1, "no space left on device")] {
            let ended = preload(iso.path("")).output()?;
            let said = String::from_utf8(ended.stderr)?;
            assert!(ended.status.code() == Some(code) && said.contains(words), "{}: {said}", ended.status);
            assert!(images()?.is_empty());
        }
        Ok(())
    })
}
