//! `pawl images preload` against `zstd -dc | ctr images import`, on the same archives and an empty containerd.

use std::{
    fs,
    os::unix::process::CommandExt,
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use pawl_sandbox::Usage;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{
    fixture::{Format, Image, Iso, noise},
    isolation::isolated,
    node::{Containerd, ROOT, ctr, images, preload},
    program::{command, output, run},
};

const MIB: usize = 1 << 20;
const ARCHIVES: usize = 2;
const LAYER_MIB: usize = 50;
const LOOK_EVERY: Duration = Duration::from_millis(10);
const WORD: usize = 8;
const IMAGES_MIB: usize = 4100;

#[test]
#[ignore = "a benchmark"]
fn preload_against_a_pipe() -> Result<()> {
    isolated(|| {
        let iso = bundle(IMAGES_MIB);
        let archives: Vec<_> = (0..ARCHIVES).map(|number| iso.archive(&number.to_string())).collect();
        let compressed = archives.iter().map(|archive| Ok(archive.metadata()?.len() >> 20)).sum::<Result<u64>>()?;
        let mut peak = 0;
        let piped = seconds(|| Ok(()), || archives.iter().try_for_each(|archive| pipe(archive)))?;
        let whole = seconds(|| Ok(()), || peak_kib(&iso).map(|kib| peak = kib))?;
        let resumed = seconds(|| kill_at_nine_tenths(&iso), || peak_kib(&iso).map(drop))?;
        println!("{IMAGES_MIB} MiB of images, {compressed} MiB compressed");
        println!("zstd piped into ctr          {piped:>5.1} s");
        println!("pawl                         {whole:>5.1} s  {:.2} of the pipe; at most 0.7", whole / piped);
        println!("after a kill at nine tenths  {resumed:>5.1} s  {:.2} of a whole one; at most 0.25", resumed / whole);
        println!("pawl's peak memory           {:>5} MiB; under 128", peak.div_ceil(1024));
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

/// Times `load`, on a containerd that holds only what `prepare` has left.
fn seconds(prepare: impl FnOnce() -> Result<()>, load: impl FnOnce() -> Result<()>) -> Result<f64> {
    let containerd = Containerd::start()?;
    prepare()?;
    run(&["sync", "--file-system", "/var/lib"])?;
    let start = Instant::now();
    load()?;
    let elapsed = start.elapsed().as_secs_f64();
    let complete = output(&mut ctr(&["images", "check"]))?.matches(" complete ").count();
    ensure!(images()?.len() == IMAGES_MIB / LAYER_MIB && complete >= IMAGES_MIB / LAYER_MIB, "some images are missing");
    containerd.wipe()?;
    Ok(elapsed)
}

/// Kills pawl and its `ctr`, as the loss of a pod does, once containerd has nine tenths of the layers.
fn kill_at_nine_tenths(iso: &Iso) -> Result<()> {
    let mut pawl = preload(iso.path("")).process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let stored_mib = || {
        let blobs = fs::read_dir(format!("{ROOT}/io.containerd.content.v1.content/blobs/sha256"));
        blobs.into_iter().flatten().flatten().flat_map(|blob| blob.metadata()).map(|it| it.len()).sum::<u64>() >> 20
    };
    while stored_mib() < IMAGES_MIB as u64 * 9 / 10 {
        ensure!(pawl.try_wait()?.is_none(), "pawl ended before it was killed");
        std::thread::sleep(LOOK_EVERY);
    }
    kill_process_group(Pid::from_child(&pawl), Signal::KILL)?;
    Ok(pawl.wait().map(drop)?)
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
        peak = peak.max(Usage::of(pawl.id()).peak_kib);
        if let Some(status) = pawl.try_wait()? {
            ensure!(status.success(), "pawl ended with {status}");
            return Ok(peak);
        }
        std::thread::sleep(LOOK_EVERY);
    }
}
