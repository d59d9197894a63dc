//! The roles that `pawl job` works out, judged by the real API server's RBAC.

use anyhow::Result;
use pawl_sandbox::kinds::{NODE, POD};
use pawl_sandbox::{Tool, eventually};
use serde_json::json;

use crate::harness::exits;
use crate::harness::trial::{COUNT, CREATE, DELETE, Trial};

const ACCOUNT: &str = "system:serviceaccount:kube-public:pawl-trial";

#[tokio::test]
async fn a_pipeline_that_declares_no_permissions_runs_with_the_roles_of_its_job() -> Result<()> {
    let trial = Trial::start(&[
        COUNT,
        CREATE,
        DELETE,
        "{id: probe, probe: {target: web}}",
        "{id: status, edit: {target: web, status: true, jq: .status.replicas = 1}}",
        "{id: ready, wait: {target: web, until: {ready: .status.replicas == 1}}}",
        "{id: drain, drain: {node: a, force: true, gracePeriod: 0s}}",
        "{id: each, forEach: [a, b], steps: [{id: space, apply: {objects:
            [{apiVersion: v1, kind: Namespace, metadata: {name: '${ $item }'}},
             {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {namespace: default, name: '${ $item }'},
              spec: {podSelector: {}}}]}}]}",
    ])
    .await?;
    trial.add_web().await?;
    trial.api.create(NODE, "a", json!({})).await?;
    let spec = json!({"nodeName": "a", "containers": [{"name": "a", "image": "a"}]});
    trial.api.create(POD, "default/a", json!({"spec": spec})).await?;

    let printed = exits(0, trial.pawl(["job", &trial.file(""), "--image=pawl"])).await?;
    assert_eq!(printed.stderr, "");
    std::fs::write(trial.file("job.yaml"), &printed.stdout)?;
    let kubectl = Tool::Kubectl.path().await?;
    exits(0, trial.pawl(["apply", "-f", &trial.file("job.yaml")]).program(&kubectl)).await?;
    let may = async |words: [&str; 3]| {
        let asked = trial.pawl(["auth", "can-i"].into_iter().chain(words)).user(ACCOUNT).program(&kubectl);
        anyhow::Ok(asked.run().await?.code == 0)
    };
    eventually("the roles", || async { Ok(may(["create", "events", "-nkube-public"]).await?.then_some(())) }).await?;

    exits(0, trial.run(&["--max-wait=20s"]).user(ACCOUNT)).await?;
    assert!(trial.count().await? == 1 && trial.api.list(POD).await?.is_empty());
    assert!(!may(["delete", "deployments", "-ndefault"]).await? && !may(["get", "secrets", "-nkube-system"]).await?);
    Ok(())
}
