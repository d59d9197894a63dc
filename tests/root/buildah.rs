//! Builds the project's Dockerfile on base images that are made here, since no registry is in reach.

use std::{
    env, fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::program::{command, output, run};

const PATH: &str = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const RUST_SETTINGS: [&str; 4] =
    ["PATH=/rust/bin:/usr/bin", "CARGO_HOME=/cargo", "CARGO_NET_OFFLINE=true", "CARGO_TARGET_DIR=/cache"];
/// Upstream's entry points, which here only say how they were called.
const UPSTREAM_SCRIPT: &str = "#!/bin/sh\necho \"$0\" \"$#\" \"$@\"\n";

fn buildah(words: &[&str]) -> Command {
    let mut buildah = command(&["buildah", "--storage-driver=overlay"]);
    buildah.args(words);
    buildah
}

/// The Dockerfile's `pawl` target, with this Helm. Gives the image's name.
pub(crate) fn small_image(helm: &Path) -> Result<&'static str> {
    base("localhost/helm:base", &[], |root| Ok(fs::copy(helm, root.join("helm")).map(drop)?))?;
    build("pawl", &["HELM_IMAGE=localhost/helm:base"], "localhost/pawl:test")
}

/// The Dockerfile's `harvester-upgrade` target, on a stand-in for upstream's image that holds `share`.
/// Nobody has reviewed the stand-in's scripts; `unreviewed` is what the build is to do about that.
pub(crate) fn overlay_image(share: &Path, helm: &Path, unreviewed: &str) -> Result<&'static str> {
    base("localhost/harvester-upgrade:base", &[PATH], |root| {
        let bin = root.join("usr/local/bin");
        fs::create_dir_all(&bin)?;
        fs::create_dir(root.join("tmp"))?;
        output(command(&["cp", "--recursive"]).arg(share).arg(root.join("usr/local/share")))?;
        // The node's ctr runs in this image, and is linked dynamically.
        let libraries = run(&["ldd", "/usr/bin/ctr"])?;
        let libraries = libraries.split_whitespace().filter(|word| word.starts_with('/'));
        output(command(&["cp", "--parents", "/bin/busybox"]).args(libraries).arg(root))?;
        symlink("busybox", root.join("bin/sh"))?;
        fs::copy(helm, root.join("bin/helm"))?;
        for script in ["do_upgrade_node.sh", "upgrade_manifests.sh"] {
            fs::write(bin.join(script), UPSTREAM_SCRIPT)?;
            fs::set_permissions(bin.join(script), fs::Permissions::from_mode(0o755))?;
        }
        Ok(())
    })?;
    let arguments = ["UPGRADE_IMAGE=localhost/harvester-upgrade:base", &format!("UNREVIEWED_SCRIPTS={unreviewed}")];
    build("harvester-upgrade", &arguments, "localhost/harvester-upgrade:test")
}

/// An image for a pod's sandbox, which only has to stay alive.
pub(crate) fn pause_image(name: &str) -> Result<()> {
    base(name, &[], |root| Ok(fs::copy("/bin/busybox", root.join("busybox")).map(drop)?))?;
    let container = output(&mut buildah(&["from", "--pull-never", name]))?;
    output(&mut buildah(&["config", r#"--entrypoint=["/busybox", "sleep", "86400"]"#, container.trim()]))?;
    output(&mut buildah(&["commit", "--rm", container.trim(), name])).map(drop)
}

/// Writes an image as `docker save` would.
pub(crate) fn save(image: &str, file: &Path) -> Result<()> {
    output(&mut buildah(&["push", image, &format!("docker-archive:{}:{image}", file.display())])).map(drop)
}

fn base(name: &str, variables: &[&str], fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let root = TempDir::new()?;
    fill(root.path())?;
    let container = output(&mut buildah(&["from", "scratch"]))?;
    output(buildah(&["add", container.trim()]).arg(root.path()).arg("/"))?;
    for variable in variables {
        output(&mut buildah(&["config", "--env", variable, container.trim()]))?;
    }
    output(&mut buildah(&["commit", "--rm", container.trim(), name])).map(drop)
}

/// The Rust image is nearly empty: this machine's toolchain and crates are mounted into it, with a lasting target folder.
fn build(target: &str, arguments: &[&str], name: &'static str) -> Result<&'static str> {
    base("localhost/rust:base", &RUST_SETTINGS, |root| {
        fs::create_dir(root.join("tmp"))?;
        Ok(["bin", "lib", "lib64"].iter().try_for_each(|link| symlink(format!("usr/{link}"), root.join(link)))?)
    })?;
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("image-build");
    fs::create_dir_all(&cache)?;
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from).context("cargo sets CARGO_HOME")?;
    let volumes = [
        format!("{}:/rust:ro", run(&["rustc", "--print=sysroot"])?.trim()),
        format!("{}:/cargo:ro", cargo_home.display()),
        format!("{}:/cache", cache.display()),
        "/usr:/usr:ro".into(),
        "/etc/alternatives:/etc/alternatives:ro".into(),
        "/etc/ssl:/etc/ssl:ro".into(),
    ];
    let mut build = buildah(&["build", "--pull-never", "--isolation=chroot", "--network=host", "--target", target]);
    let arguments = ["RUST_IMAGE=localhost/rust:base", "PROFILE=dev"].iter().chain(arguments);
    build.args(arguments.map(|value| format!("--build-arg={value}")));
    build.args(volumes.map(|volume| format!("--volume={volume}")));
    output(build.args(["--tag", name, concat!(env!("CARGO_MANIFEST_DIR"), "/..")]))?;
    Ok(name)
}
