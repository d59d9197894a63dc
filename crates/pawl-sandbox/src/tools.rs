//! Installs the real programs that the sandbox runs, from conda-forge, each pinned by its digest.

use std::fs::{self, File};
use std::io::{Cursor, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use rattler_conda_types::{Channel, ChannelConfig};
use sha2::{Digest, Sha256};

/// A program that the sandbox can install.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Etcd,
    KubeApiserver,
    KubeControllerManager,
    KubeScheduler,
    Kubelet,
    Kubectl,
    Helm3,
    Helm4,
    Jq,
}

#[derive(Clone, Copy)]
struct Package {
    file: &'static str,
    sha256: &'static str,
}

const ETCD: Package = Package {
    file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
    sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
};
const SERVER: Package = Package {
    file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
    sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
};
const NODE: Package = Package {
    file: "kubernetes-node-1.34.3-h6950dcc_0.conda",
    sha256: "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
};
const CLIENT: Package = Package {
    file: "kubernetes-client-1.34.3-h6950dcc_0.conda",
    sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
};
const HELM_3: Package = Package {
    file: "kubernetes-helm-3.19.0-h519d9b9_0.conda",
    sha256: "fe3c66055645592d83f85603ad03392cb1df5fa205786f6b3dd5e8548009a899",
};
const HELM_4: Package = Package {
    file: "kubernetes-helm-4.2.0-h519d9b9_0.conda",
    sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
};
const JQ: Package = Package {
    file: "jq-1.8.2-h280c20c_1.conda",
    sha256: "f14c52155ba14ccb41fdd6f71d74b21153c35e131185434da7334cf25b3eef46",
};
const ONIGURUMA: Package = Package {
    file: "oniguruma-6.9.10-hebe6cf0_1.conda",
    sha256: "098de630b10d3276d52b075360fa8492574ac3f60ff098a8f32cc1738274f1dd",
};

/// A shared library that a program looks for in `../lib`.
struct SharedLibrary {
    package: Package,
    path_in_package: &'static str,
    name: &'static str,
}

const JQ_LIBRARIES: [SharedLibrary; 2] = [
    SharedLibrary { package: JQ, path_in_package: "lib/libjq.so.1.0.4", name: "libjq.so.1" },
    SharedLibrary { package: ONIGURUMA, path_in_package: "lib/libonig.so.5.5.0", name: "libonig.so.5" },
];

impl Tool {
    fn source(self) -> (&'static str, Package) {
        match self {
            Self::Etcd => ("etcd", ETCD),
            Self::KubeApiserver => ("kube-apiserver", SERVER),
            Self::KubeControllerManager => ("kube-controller-manager", SERVER),
            Self::KubeScheduler => ("kube-scheduler", SERVER),
            Self::Kubelet => ("kubelet", NODE),
            Self::Kubectl => ("kubectl", CLIENT),
            Self::Helm3 => ("helm", HELM_3),
            Self::Helm4 => ("helm", HELM_4),
            Self::Jq => ("jq", JQ),
        }
    }

    /// The program's path, after installing it if need be.
    ///
    /// etcd and kube-apiserver are taken from `KUBEBUILDER_ASSETS` or `PATH` if they are there.
    pub async fn path(self) -> Result<PathBuf> {
        let (name, package) = self.source();
        if matches!(self, Self::Etcd | Self::KubeApiserver) {
            let lists = ["KUBEBUILDER_ASSETS", "PATH"].map(|variable| env::var_os(variable).unwrap_or_default());
            let mut candidates = lists.iter().flat_map(env::split_paths).map(|folder| folder.join(name));
            if let Some(found) = candidates.find(|path| path.is_absolute() && path.is_file()) {
                return Ok(found);
            }
        }
        let program = format!("bin/{name}");
        if self != Self::Jq {
            return install(package, &program, &format!("{}/{name}", package.file)).await;
        }
        for library in JQ_LIBRARIES {
            let place = format!("{}/lib/{}", package.file, library.name);
            install(library.package, library.path_in_package, &place).await?;
        }
        install(package, &program, &format!("{}/{program}", package.file)).await
    }
}

/// Puts one file of a package at `place` in the cache, unless it is there.
async fn install(package: Package, path: &str, place: &str) -> Result<PathBuf> {
    let wanted = path.to_owned();
    let fetch = |partial: PathBuf| async move {
        eprintln!("Installing {wanted} from {}", package.file);
        let bytes = download(&package).await?;
        tokio::task::spawn_blocking(move || unpack(package.file, &bytes, &wanted, &partial)).await?
    };
    cached(place, fetch).await.with_context(|| format!("cannot install {path}"))
}

/// The path of a file in the user's cache. If it is missing, one process makes it while the others wait.
pub(crate) async fn cached<F: Future<Output = Result<()>>>(
    name: &str,
    make: impl FnOnce(PathBuf) -> F,
) -> Result<PathBuf> {
    let root = env::var_os("XDG_CACHE_HOME").filter(|root| !root.is_empty()).map(PathBuf::from);
    let root = root.or_else(|| Some(env::home_dir()?.join(".cache"))).context("set HOME or XDG_CACHE_HOME")?;
    let path = root.join("pawl-sandbox").join(name);
    if path.exists() {
        return Ok(path);
    }
    let folder = path.parent().context("a cached file needs a folder")?;
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let lock = File::create(path.with_added_extension("lock"))?;
    let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
    if !path.exists() {
        let partial = path.with_added_extension("partial");
        make(partial.clone()).await?;
        fs::rename(&partial, &path)?;
    }
    Ok(path)
}

async fn download(package: &Package) -> Result<bytes::Bytes> {
    ensure!(cfg!(all(target_os = "linux", target_arch = "x86_64")), "the pinned packages are for x86-64 Linux");
    let channel = Channel::from_name("conda-forge", &ChannelConfig::default_with_root_dir(PathBuf::from("/")));
    let url = channel.base_url.url().join(&format!("linux-64/{}", package.file))?;
    let client = crate::tls::client_builder().read_timeout(std::time::Duration::from_secs(120)).build()?;
    let bytes = client.get(url).send().await?.error_for_status()?.bytes().await?;
    let digest = hex::encode(Sha256::digest(&bytes));
    ensure!(digest == package.sha256, "{} has digest {digest}, not {}", package.file, package.sha256);
    Ok(bytes)
}

fn unpack(file: &str, bytes: &[u8], name: &str, destination: &Path) -> Result<()> {
    match file.strip_suffix(".conda") {
        Some(stem) => {
            let mut zip = zip::ZipArchive::new(Cursor::new(bytes))?;
            extract(zstd::Decoder::new(zip.by_name(&format!("pkg-{stem}.tar.zst"))?)?, name, destination)
        }
        None => extract(bzip2::read::BzDecoder::new(bytes), name, destination),
    }
}

fn extract(tar: impl Read, name: &str, destination: &Path) -> Result<()> {
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        if entry.path()? == Path::new(name) {
            io::copy(&mut entry, &mut File::create(destination)?)?;
            return Ok(fs::set_permissions(destination, fs::Permissions::from_mode(0o755))?);
        }
    }
    bail!("the package has no {name}")
}
