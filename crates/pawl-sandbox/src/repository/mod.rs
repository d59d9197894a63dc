//! The files of the target release: the upgrade repository (an unpacked ISO), the share folder and Rancher's chart.

mod archive;
mod chart;
pub(crate) mod share;

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use http::Response;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::object::sha256;
use crate::process::scratch;
use crate::release::{Release, app_version};
use crate::seed::{Flavour, Seed};
use crate::tasks::{Body, Tasks, reply};
pub use chart::rancher_chart;

/// The files belong to one sandbox, and are read at each request, so a test may edit or delete them.
pub struct Repository {
    /// Where `folder` is served.
    pub url: String,
    /// Holds `harvester-release.yaml` and `bundle/`.
    pub folder: PathBuf,
    /// Holds `addons/` and `extra_manifests/`.
    pub share: PathBuf,
    /// The target's packaged Rancher chart.
    pub rancher_chart: PathBuf,
    fetched: Arc<Mutex<Vec<String>>>,
    _root: TempDir,
}

impl Repository {
    pub(crate) async fn start(seed: &Seed, tasks: &Tasks) -> Result<Self> {
        let root = scratch()?;
        let [folder, share, chart] = ["harvester-iso", "share", "rancher.tgz"].map(|name| root.path().join(name));
        write(&chart, rancher_chart(&seed.to)?)?;
        if seed.flavour == Flavour::Harvester {
            write_iso(&folder, &seed.to).await?;
            share::write_share(&share, &seed.to)?;
        }
        let (served, fetched) = (folder.clone(), Arc::<Mutex<Vec<String>>>::default());
        let log = fetched.clone();
        let handler = move |request: http::Request<_>| {
            let path = request.uri().path().trim_start_matches("/harvester-iso").trim_start_matches('/').to_owned();
            log.lock().unwrap().push(path.clone());
            serve_file(served.clone(), path)
        };
        let url = format!("http://{}/harvester-iso", tasks.serve(None, handler).await?);
        Ok(Self { url, folder, share, rancher_chart: chart, fetched, _root: root })
    }

    /// The paths requested over HTTP so far, relative to `folder`.
    pub fn fetched(&self) -> Vec<String> {
        self.fetched.lock().unwrap().clone()
    }

    /// Takes the images whose names contain `part` out of every list.
    pub fn unlist(&self, part: &str) -> Result<()> {
        for folder in ["bundle/harvester/images-lists", "bundle/rancherd/images"] {
            for entry in fs::read_dir(self.folder.join(folder))? {
                let list = entry?.path();
                if list.extension().is_some_and(|extension| extension == "txt") {
                    let text = fs::read_to_string(&list)?;
                    fs::write(
                        &list,
                        text.split_inclusive('\n').filter(|line| !line.contains(part)).collect::<String>(),
                    )?;
                }
            }
        }
        Ok(())
    }
}

async fn serve_file(folder: PathBuf, path: String) -> Result<Response<Body>> {
    let stays_inside = Path::new(&path).components().all(|part| matches!(part, Component::Normal(_)));
    let content = if stays_inside { tokio::fs::read(folder.join(path)).await.ok() } else { None };
    Ok(content
        .map_or_else(|| reply(404, "text/plain", "not found"), |bytes| reply(200, "application/octet-stream", bytes)))
}

fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(path.parent().context("a file needs a folder")?)?;
    Ok(fs::write(path, content)?)
}

pub(crate) fn release_file(release: &Release) -> Value {
    let dependency = |(name, _, chart)| (name, json!({"chart": chart, "app": app_version(chart)}));
    json!({
        "harvester": release.harvester, "harvesterChart": release.chart, "os": format!("Harvester {}", release.os),
        "kubernetes": release.kubernetes, "rancher": release.rancher, "kubevirt": release.kubevirt,
        "monitoringChart": release.monitoring, "loggingChart": release.logging,
        "loggingChartHarvesterEventRouter": format!("rancher/harvester-eventrouter:{}", release.os),
        "minUpgradableVersion": release.min_upgradable,
        "rancherDependencies": release.system_charts().into_iter().map(dependency).collect::<Value>(),
    })
}

/// The group, the archive's name and the images of each list but the agent's.
fn image_lists(release: &Release) -> [(&'static str, String, Vec<String>); 4] {
    let Release { harvester, os, rancher, longhorn, kubevirt, .. } = release;
    let rke2 = release.kubernetes.replace('+', "-");
    let tagged = |prefix: &str, names: &str, tag: &str| {
        names.split(' ').map(|name| format!("{prefix}{name}:{tag}")).collect::<Vec<_>>()
    };
    let hub = |names, tag: &str| tagged("docker.io/rancher/", names, tag);
    let of_rancher = [
        hub("rancher rancher-agent", rancher),
        hub("fleet fleet-agent", &format!("v{}", app_version(&release.fleet))),
        hub("rancher-webhook", &format!("v{}", app_version(&release.webhook))),
        hub("system-upgrade-controller", "v0.17.0"),
    ];
    let of_harvester = [
        hub("harvester harvester-webhook harvester-upgrade", harvester),
        hub("harvester-eventrouter", os),
        tagged("docker.io/longhornio/longhorn-", "manager instance-manager engine", longhorn),
        tagged("registry.suse.com/suse/sles/15.7/virt-", "operator api controller handler launcher", kubevirt),
        tagged("registry.suse.com/bci/", "bci-base", "16.0"),
    ];
    [
        ("common", format!("rancher-images-{rancher}"), of_rancher.concat()),
        ("common", format!("harvester-images-{harvester}"), of_harvester.concat()),
        ("common", format!("harvester-repo-images-{harvester}"), hub("harvester-cluster-repo", os)),
        ("rke2", format!("rke2-images.linux-amd64-{rke2}"), hub("rke2-runtime", &rke2)),
    ]
}

async fn write_iso(folder: &Path, release: &Release) -> Result<()> {
    write(&folder.join("harvester-release.yaml"), serde_saphyr::to_string(&release_file(release))?)?;
    let in_bundle = |path: &str| folder.join(format!("bundle{path}"));
    let mut groups = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (group, name, images) in image_lists(release) {
        let (list, archive) =
            (format!("/harvester/images-lists/{name}.txt"), format!("/harvester/images/{name}.tar.zst"));
        write(&in_bundle(&list), images.join("\n") + "\n")?;
        write(&in_bundle(&archive), archive::save(images.into_iter().map(token_image).collect::<Result<_>>()?)?)?;
        groups.entry(group).or_default().push(json!({"list": list, "archive": archive}));
    }
    let [list, archive] =
        ["txt", "tar.zst"].map(|end| format!("/rancherd/images/rancherd-bootstrap-images-{}.{end}", release.harvester));
    let installers = [("rancher", release.rancher.clone()), ("rke2", release.kubernetes.replace('+', "-"))]
        .map(|(name, tag)| format!("docker.io/rancher/system-agent-installer-{name}:{tag}"));
    write(&in_bundle(&list), installers.join("\n") + "\n")?;
    fs::copy(agent_archive(release, installers).await?, in_bundle(&archive))?;
    groups.insert("agent", vec![json!({"list": list, "archive": archive})]);
    write(&in_bundle("/metadata.yaml"), serde_saphyr::to_string(&json!({"images": groups}))?)
}

/// An image that holds nothing but its name.
fn token_image(name: String) -> Result<(String, Vec<Vec<u8>>)> {
    let layer = archive::tar(&[("name", name.as_bytes())])?;
    Ok((name, vec![layer]))
}

/// The archive with the real Helm and the chart. Packing it takes a second, so it is kept in the user's cache.
async fn agent_archive(release: &Release, [rancher, rke2]: [String; 2]) -> Result<PathBuf> {
    let (helm, chart) = (release.helm.path().await?, rancher_chart(release)?);
    let chart_name = format!("rancher-{}.tgz", release.rancher.trim_start_matches('v'));
    let identity = sha256(format!("{} {} {rancher} {rke2}", helm.display(), sha256(&chart)));
    let pack = move |partial: PathBuf| {
        let layers = vec![archive::tar(&[("helm", &fs::read(helm)?)])?, archive::tar(&[(&chart_name, &chart)])?];
        write(&partial, archive::save(vec![token_image(rke2)?, (rancher, layers)])?)
    };
    let name = format!("archives/{}.tar.zst", &identity[..16]);
    crate::tools::cached(&name, |partial| async { tokio::task::spawn_blocking(|| pack(partial)).await? }).await
}
