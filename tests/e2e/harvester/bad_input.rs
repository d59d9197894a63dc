//! Inputs that are wrong, and files that are only untidy.

use std::fs;
use std::path::Path;

use anyhow::Result;
use pawl_sandbox::{Object, PodSpec, Seed};
use tokio::net::TcpSocket;

use super::cluster::*;
use super::report::{PLAN_JSON, Report};
use crate::harness::exits;

async fn refuses(pod: PodSpec<'_>, parts: &[&str]) -> Result<()> {
    let log = exits(2, pod).await?.stderr;
    assert_says(log.rsplit_once("error: ").map_or("", |(_, words)| words), parts);
    Ok(())
}

#[tokio::test]
async fn bad_input_is_exit_2_with_the_file_or_object_and_changes_nothing() -> Result<()> {
    let cluster = Cluster::start(Seed::minor()).await?;
    let run = || cluster.pod("run harvester");
    refuses(run().without_env("HARVESTER_UPGRADE_NAME"), &["HARVESTER_UPGRADE_NAME"]).await?;
    refuses(run().env("HARVESTER_UPGRADE_NAME", "typo"), &["Upgrade harvester-system/typo does not exist"]).await?;
    refuses(run().env("HARVESTER_UPGRADE_SETTLE", "soon"), &["settle", "soon"]).await?;

    // Bound and not listening, so that no one else can come to answer on it.
    let closed = TcpSocket::new_v4()?;
    closed.bind("127.0.0.1:0".parse()?)?;
    let url = format!("http://{}/harvester-iso", closed.local_addr()?);
    refuses(run().env("HARVESTER_UPGRADE_REPO_URL", &url).env("PAWL_MAX_WAIT", "1s"), &[&url, "refused"]).await?;

    let nowhere = cluster.folder.path().join("nowhere").display().to_string();
    refuses(run().env("HARVESTER_UPGRADE_REPO_URL", &nowhere), &[&nowhere, "harvester-release.yaml"]).await?;
    refuses(run().env("HARVESTER_UPGRADE_SHARE_DIR", &nowhere), &[&format!("{nowhere}/addons")]).await?;

    let release = cluster.repository.folder.join("harvester-release.yaml");
    let complete = fs::read_to_string(&release)?;
    let lacking = complete.replace("kubevirt:", "kubevirtVersion:").replace("fleet-crd:", "fleet-crds:");
    let cases = [
        (lacking.as_str(), "lacks kubevirt, rancherDependencies.fleet-crd.chart"),
        ("", "harvester-release.yaml lacks harvester,"),
        ("<html>502 Bad Gateway</html>", "harvester-release.yaml lacks harvester,"),
        ("harvester: v1.9.0\nos: [\n", "line"),
    ];
    for (text, cause) in cases {
        fs::write(&release, text)?;
        refuses(run(), &["harvester-release.yaml", cause]).await?;
    }
    fs::write(&release, complete)?;

    let seeder = cluster.repository.share.join("addons/harvester-seeder.yaml");
    fs::write(&seeder, "spec: {version: 1.9.0\n")?;
    refuses(run(), &["addons/harvester-seeder.yaml"]).await?;
    fs::remove_file(&seeder)?;
    refuses(run(), &["no add-on harvester-seeder"]).await?;
    cluster.assert_untouched().await
}

/// Saves every list and YAML file under a folder as an editor on Windows might. Gives their number.
fn rumple(folder: &Path) -> Result<usize> {
    let mut count = 0;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            count += rumple(&path)?;
        } else if path.extension().is_some_and(|extension| extension == "yaml" || extension == "txt") {
            let text = format!("\u{feff}# Copied by hand.\n\n{}\n# The end.", fs::read_to_string(&path)?);
            fs::write(&path, text.replace('\n', "\r\n"))?;
            count += 1;
        }
    }
    Ok(count)
}

#[tokio::test]
async fn files_with_crlf_a_bom_and_comments_give_the_same_plan_and_a_whole_upgrade() -> Result<()> {
    let cluster = Cluster::start(Seed::minor()).await?;
    let plan = async || {
        let report = Report::of(0, cluster.pod(PLAN_JSON)).await?;
        let timeless = |line: &&str| !line.contains("last-upgrade-time") && !line.contains("forceUpdate");
        let diffs = report.planned().flat_map(|step| step.text("/diff").lines().filter(timeless).map(String::from));
        anyhow::Ok((diffs.collect::<Vec<_>>(), report.0["checks"].clone()))
    };
    let clean = plan().await?;
    assert_eq!(rumple(&cluster.repository.folder)? + rumple(&cluster.repository.share)?, 14);
    assert!(plan().await? == clean);
    cluster.finish().await.map(drop)
}
