//! Archives against their lists and digests.

use std::{fs, io::Write};

use pawl_images::{Event, Progress, Report, Repository};

use crate::{
    PLAIN, assert_says,
    fixture::{Fault, Format, Image, Iso, Server, compress, flip, noise, save},
    folder,
    lists::{complete, edit},
};

fn pair() -> [Image; 2] {
    ["docker.io/a/one:1", "docker.io/a/two:2"].map(|name| Image::new(name).layer(&[("shared", b"PAYLOAD")]))
}

async fn verify(iso: &Iso) -> Report {
    pawl_images::verify(&folder(iso), drop).await.unwrap()
}

/// The faults that are found when the archive of `pair` has these bytes.
async fn faults(bytes: Vec<u8>) -> String {
    let iso = Iso::new().with("common", "pair", &pair(), PLAIN);
    fs::write(iso.archive("pair"), bytes).unwrap();
    verify(&iso).await.archives[0].faults.join("\n")
}

#[tokio::test]
async fn a_sound_bundle_passes_in_every_format() {
    for format in Format::ALL {
        let report = verify(&complete().with("rke2", "pair", &pair(), format)).await;
        assert_eq!((report.faults(), report.archives[1].images), (0, 2), "{format:?}: {report:?}");
    }
}

#[tokio::test]
async fn a_flipped_byte_in_a_layer_or_a_configuration_is_found_in_every_format() {
    for format in Format::ALL {
        for marker in ["PAYLOAD", "linux"] {
            let found = faults(compress(&flip(save(&pair(), format), marker.as_bytes()))).await;
            assert_says(found, &["pair.tar.zst: bad archive", "corrupt"]);
        }
    }
    assert_says(faults(compress(&flip(save(&pair(), PLAIN), b"schemaVersion"))).await, &["blobs/sha256/", "corrupt"]);
}

#[tokio::test]
async fn no_cut_and_no_damage_to_the_compressed_file_goes_unseen() {
    let whole = compress(&save(&pair(), PLAIN));
    let mut random = fastrand::Rng::with_seed(1);
    // The first bytes hold the window's size, which can change without harm.
    for at in [0, whole.len() - 1].into_iter().chain((0..20).map(|_| random.usize(6..whole.len()))) {
        assert_says(faults(whole[..at].to_vec()).await, &["pair.tar.zst: truncated archive"]);
        let mut damaged = whole.clone();
        damaged[at] ^= 0x55;
        assert_says(faults(damaged).await, &["pair.tar.zst: ", " archive"]);
    }
}

#[tokio::test]
async fn a_tar_that_was_cut_before_it_was_compressed_is_found() {
    let tar = save(&pair(), PLAIN);
    assert_says(faults(compress(&tar[..700])).await, &["truncated archive: it ends inside blobs/sha256/"]);
    assert_says(faults(compress(&tar[..512 + 2048])).await, &["no manifest.json"]);
    assert_says(faults(compress(&tar[512 + 2048..])).await, &["docker.io/a/one:1", "is not in the archive"]);
}

#[tokio::test]
async fn a_header_that_claims_a_huge_name_is_refused() {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::GNULongName);
    header.set_size(1 << 32);
    header.set_cksum();
    let tar = [header.as_bytes().as_slice(), &vec![b'a'; 4 << 20]].concat();
    assert_says(faults(compress(&tar)).await, &["limit of 1 MiB"]);
}

#[tokio::test]
async fn windows_up_to_128_mib_are_read_and_larger_ones_refused() {
    for (window_log, expected) in [(27, ""), (28, "too much memory")] {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(window_log).unwrap();
        encoder.write_all(&save(&pair(), PLAIN)).unwrap();
        let found = faults(encoder.finish().unwrap()).await;
        assert!(found.contains(expected) && found.is_empty() == expected.is_empty(), "{found}");
    }
}

#[tokio::test]
async fn every_archive_is_judged_even_after_a_bad_one() {
    let iso = complete().with("common", "gone", &pair(), PLAIN).with("agent", "pair", &pair(), PLAIN);
    fs::remove_file(iso.archive("gone")).unwrap();
    edit(&iso, "bundle/images/pair.txt", |list| list.replace("two:2", "two:3"));
    let report = verify(&iso).await;
    assert_eq!(report.faults(), 2);
    assert_says(&report.archives[1].faults[0], &["gone.tar.zst", "No such file"]);
    assert_says(&report.archives[2].faults[0], &["docker.io/a/two:3 (nearest: docker.io/a/two:2)"]);
    assert_eq!(report.archives[2].unlisted, ["docker.io/a/two:2"]);
}

#[tokio::test]
async fn a_broken_download_goes_on_where_it_stopped_with_or_without_ranges() {
    let iso = Iso::new().with("common", "big", &[Image::new("a/big:1").layer(&[("f", &noise(1, 1 << 20))])], PLAIN);
    let server = Server::start(iso.path(""), &[Fault::Cut(300_000), Fault::Cut(200_000), Fault::IgnoreRange]);
    let mut events = Vec::new();
    let report = pawl_images::verify(&Repository::new(&server.url), |event| events.push(event)).await.unwrap();
    assert_eq!((report.archives[0].images, server.offsets()), (1, vec![0, 300_000, 500_000]));
    let bytes = iso.archive("big").metadata().unwrap().len();
    assert_eq!(events.last(), Some(&Event::Advanced(Progress { bytes, total: Some(bytes) })));
}
