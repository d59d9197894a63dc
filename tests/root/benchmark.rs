//! `pawl images preload` against `zstd -dc | ctr images import`, on the same archives and an empty containerd.

use std::{fs, path::Path, process::Stdio, time::Instant};

use anyhow::{Context, Result, ensure};

use crate::{
    fixture::{Format, Image, Iso, noise},
    isolation::isolated,
    node::{Containerd, ctr, images, preload},
    program::{command, output, run},
};

const MIB: usize = 1 << 20;
const ARCHIVES: usize = 2;
const LAYER_MIB: usize = 50;
const WORD: usize = 8;
/// The MiB of images, and how many runs to take the median of.
const CASES: [(usize, usize); 2] = [(400, 5), (4100, 1)];

#[test]
#[ignore = "a benchmark"]
fn preload_against_a_pipe() -> Result<()> {
    isolated(|| {
        println!("images     compressed  pipe     pawl     ratio  pawl's peak memory");
        for (mib, rounds) in CASES {
            let iso = bundle(mib);
            let archives: Vec<_> = (0..ARCHIVES).map(|number| iso.archive(&number.to_string())).collect();
            let (mut piped, mut preloaded, mut peak) = (Vec::new(), Vec::new(), 0);
            for _ in 0..rounds {
                piped.push(seconds(mib, || archives.iter().try_for_each(|archive| pipe(archive)))?);
                preloaded.push(seconds(mib, || peak_kib(&iso).map(|kib| peak = peak.max(kib)))?);
            }
            let (piped, preloaded) = (median(piped), median(preloaded));
            let compressed = archives.iter().map(|archive| Ok(archive.metadata()?.len() >> 20)).sum::<Result<u64>>()?;
            let (ratio, peak) = (preloaded / piped, peak / 1024);
            println!(
                "{mib:>4} MiB   {compressed:>4} MiB    {piped:>5.2} s  {preloaded:>5.2} s  {ratio:.2}   {peak} MiB"
            );
        }
        Ok(())
    })
}

/// Layers that compress: words drawn from a small vocabulary.
fn bundle(mib: usize) -> Iso {
    let vocabulary = noise(0, 256 * WORD);
    let words =
        noise(1, LAYER_MIB * MIB / WORD).into_iter().map(|draw| &vocabulary[usize::from(draw) * WORD..][..WORD]);
    let text = words.collect::<Vec<_>>().concat();
    (0..ARCHIVES).fold(Iso::new(), |iso, archive| {
        let image = |number| {
            let name = format!("docker.io/a/image-{archive}:{number}");
            Image::new(&name).layer(&[("name", name.as_bytes()), ("data", &text)])
        };
        let images: Vec<_> = (0..mib / LAYER_MIB / ARCHIVES).map(image).collect();
        iso.with("common", &archive.to_string(), &images, Format::Oci { gzip: false })
    })
}

fn seconds(mib: usize, load: impl FnOnce() -> Result<()>) -> Result<f64> {
    let containerd = Containerd::start()?;
    run(&["sync", "--file-system", "/var/lib"])?;
    let start = Instant::now();
    load()?;
    let elapsed = start.elapsed().as_secs_f64();
    ensure!(images()?.len() == mib / LAYER_MIB, "some images are missing");
    containerd.wipe()?;
    Ok(elapsed)
}

fn pipe(archive: &Path) -> Result<()> {
    let mut zstd = command(&["zstd", "-dc"]).arg(archive).stdout(Stdio::piped()).spawn()?;
    output(ctr(&["images", "import", "--no-unpack", "-"]).stdin(zstd.stdout.take().context("a pipe")?))?;
    ensure!(zstd.wait()?.success(), "zstd failed");
    Ok(())
}

/// Preloads, and gives the last high-water mark of pawl's resident memory that the kernel showed. `ctr` is not in it.
fn peak_kib(iso: &Iso) -> Result<u64> {
    let mut pawl = preload(iso.path("")).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let mut peak = 0;
    loop {
        let status = fs::read_to_string(format!("/proc/{}/status", pawl.id()))?;
        let mark =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
        peak = mark.unwrap_or(peak);
        if let Some(status) = pawl.try_wait()? {
            ensure!(status.success(), "pawl ended with {status}");
            return Ok(peak);
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
