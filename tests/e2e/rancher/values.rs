//! Values that are changed in the same upgrade.

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, DEPLOYMENT};
use pawl_sandbox::{BOOTSTRAP_PASSWORD, Object};
use serde_json::json;

use super::*;

const TOKEN: &str = "pr0xy-t0ken";

#[tokio::test]
async fn a_values_file_is_planned_and_applied_even_if_it_renames_ranchers_deployment() -> Result<()> {
    let sandbox = Sandbox::start(Seed { rancher_values: json!({"preUpgradeHook": true}), ..seed(12, 13) }).await?;
    let file = sandbox.folder.path().join("values.yaml");
    let with_file = |command| pawl(&sandbox, command, &[]).env("RANCHER_VALUES_FILE", &file);
    let values = |replicas: u32| format!("nameOverride: console\nreplicas: {replicas}\nproxy: {TOKEN}\n");

    says(&exits(2, with_file("run")).await?, &["values.yaml"]);
    std::fs::write(&file, format!("[{TOKEN}]"))?;
    let refused = exits(2, with_file("run")).await?;
    says(&refused, &["must hold a map"]);
    nothing_changed(&sandbox);

    std::fs::write(&file, values(1))?;
    let plan = exits(0, with_file("plan")).await?;
    says(&plan, &["nameOverride: console", "replicas: 1", "proxy: <masked>"]);
    let run = exits(0, with_file("run")).await?;
    says(&run, &["there is no backup"]);
    let deployed = sandbox.api.helm_history(RELEASE).await?[1].values().clone();
    assert_eq!([&deployed["proxy"], &deployed["bootstrapPassword"]], [TOKEN, BOOTSTRAP_PASSWORD]);
    assert!(sandbox.api.get(DEPLOYMENT, "cattle-system/rancher-console").await?.is("Available"));
    let stored = json!(sandbox.api.list(CONFIG_MAP).await?);
    assert!(!format!("{refused}{plan}{run}{stored}").contains(TOKEN));

    says(&exits(0, with_file("run")).await?, &["Already done"]);
    std::fs::write(&file, values(3))?;
    exits(0, with_file("run")).await?;
    assert_eq!(sandbox.api.get(DEPLOYMENT, "cattle-system/rancher-console").await?["spec"]["replicas"], 3);
    Ok(())
}
