//! The backup that is the only way back.

use anyhow::Result;
use pawl_sandbox::kinds::{BACKUP, DEPLOYMENT, RESOURCE_SET};
use pawl_sandbox::{Object, Release, Sandbox, Seed, rancher_chart};
use serde_json::json;

use super::*;

const S3: &str = "backupS3={bucketName: vault, endpoint: s3.example.com, credentialSecretName: s3-keys}";

#[tokio::test]
async fn an_operator_without_storage_warns_until_the_inputs_name_a_place() -> Result<()> {
    let sandbox = Sandbox::start(Seed { backup_operator: true, ..seed(9, 10) }).await?;
    let containers = json!([{"name": "rancher-backup", "image": "rancher/backup-restore-operator:v5.0.0"}]);
    let template = json!({"spec": {"template": {"spec": {"containers": containers}}}});
    sandbox.api.patch(DEPLOYMENT, "cattle-resources-system/rancher-backup", template).await?;
    sandbox.api.delete(RESOURCE_SET, "rancher-resource-set-full").await?;
    let run = |inputs: &[&str]| {
        let options: Vec<_> = inputs.iter().flat_map(|input| ["--set", input]).chain(["--until", "backup"]).collect();
        pawl(&sandbox, "run", &options)
    };
    says(&exits(0, run(&[])).await?, &["there is no way back", "no storage location"]);
    says(&exits(2, run(&["backupS3=vault"])).await?, &["bucketName and endpoint"]);
    says(&exits(3, run(&[S3, "backupResourceSet=mine"])).await?, &["ResourceSet mine does not exist"]);
    nothing_changed(&sandbox);

    let outcome = exits(0, run(&[S3, "backupEncryptionSecret=keys"])).await?;
    let backups = sandbox.api.list(BACKUP).await?;
    let s3 = json!({"bucketName": "vault", "endpoint": "s3.example.com", "credentialSecretName": "s3-keys"});
    let spec = json!({
        "resourceSetName": "rancher-resource-set", "encryptionConfigSecretName": "keys", "storageLocation": {"s3": s3},
    });
    assert_eq!(Vec::from_iter(backups.iter().map(|backup| &backup["spec"])), [&spec]);
    says(&outcome, &[&format!("restore {} on S3", backups[0].text("/status/filename"))]);
    Ok(())
}

#[tokio::test]
async fn a_failing_backup_stops_the_run_before_helm_with_the_operators_words() -> Result<()> {
    let sandbox = Sandbox::start(Seed { backup_operator: true, ..seed(12, 13) }).await?;
    sandbox.world.set(|levers| levers.backup_error = Some("no space left on device".into()));
    let pod = pawl(&sandbox, "run", &[]).spawn().await?;
    pod.wait_for_output("no space left on device").await?;
    pod.signal(pawl_sandbox::Signal::TERM);
    pod.wait().await?;
    assert_eq!(sandbox.api.helm_history(RELEASE).await?.len(), 1);

    let chart = sandbox.folder.path().join("later.tgz");
    std::fs::write(&chart, rancher_chart(&Release::rancher(13, 2))?)?;
    let report = Report::of(0, pawl(&sandbox, "check", &["--output", "json"]).env("RANCHER_CHART", chart)).await?;
    report.has("no-unfinished-run", &[&["warn: the upgrade to 2.13.1 did not finish"]]);

    sandbox.world.set(|levers| levers.backup_error = None);
    exits(0, pawl(&sandbox, "run", &["--until", "backup"])).await?;
    let backups = sandbox.api.list(BACKUP).await?;
    assert_eq!((backups.len(), backups[0].text("/spec/resourceSetName")), (1, "rancher-resource-set-full"));
    Ok(())
}
