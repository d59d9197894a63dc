use anyhow::Result;
use pawl_sandbox::kinds::*;
use pawl_sandbox::*;
use serde_json::json;

use super::{helm, upgrade_rancher};
use crate::harness::exits;

/// A client of the proxy. It speaks plain HTTP there, so the certificate and the token go unused.
async fn client(sandbox: &Sandbox, user: Option<&str>) -> Result<Api> {
    let config: serde_json::Value = serde_json::from_slice(&std::fs::read(sandbox.kubeconfig("test", user).await?)?)?;
    let url = config.text("/clusters/0/cluster/server").into();
    Api::new(Endpoint { url, token: String::new(), ..sandbox.api.endpoint().clone() })
}

fn code<T>(result: Result<T>) -> Option<u16> {
    Some(result.err()?.downcast_ref::<Refusal>()?.code)
}

#[tokio::test]
async fn only_writes_that_alter_an_object_count_as_changes() -> Result<()> {
    let sandbox = Sandbox::start(Seed::bare()).await?;
    let api = client(&sandbox, None).await?;
    api.create(CONFIG_MAP, "default/pawl-journal", json!({})).await?;
    api.create(CONFIG_MAP, "default/app", json!({})).await?;
    for _ in 0..2 {
        api.patch(CONFIG_MAP, "default/app", json!({"data": {"a": "1"}})).await?;
    }
    api.patch_as("test&dryRun=All", CONFIG_MAP, "default/app", json!({"data": {"a": "2"}})).await?;
    for _ in 0..2 {
        api.delete(CONFIG_MAP, "default/app").await?;
    }
    let changes: Vec<_> = sandbox.proxy.changes().iter().map(Request::to_string).collect();
    assert_eq!(changes, ["POST", "PATCH", "DELETE"].map(|method| format!("{method} configmaps default/app")));
    assert_eq!((sandbox.proxy.writes().len(), sandbox.proxy.requests().len()), (6, 7));
    Ok(())
}

#[tokio::test]
async fn faults_refuse_lose_and_hold_requests() -> Result<()> {
    let sandbox = Sandbox::start(Seed::bare()).await?;
    let (api, proxy) = (client(&sandbox, None).await?, &sandbox.proxy);
    proxy.inject(Fault::Throttle(1).on(Request::is_write));
    proxy.inject(Fault::Reset.on(Request::is_write));
    proxy.inject(Fault::LoseReply.on(Request::is_write));
    let create = || api.create(CONFIG_MAP, "default/app", json!({}));
    assert_eq!(code(create().await), Some(429));
    assert!(create().await.is_err() && proxy.changes().is_empty());
    assert!(create().await.is_err() && proxy.changes().len() == 1);

    let held = proxy.inject(Fault::Hold.on(Request::is_write));
    tokio::select! {
        _ = api.patch(CONFIG_MAP, "default/app", json!({"data": {"late": "yes"}})) => panic!("it was not held"),
        hit = held.hit() => hit?,
    };
    assert!(api.get(CONFIG_MAP, "default/app").await?["data"].is_null());
    held.lift();
    sandbox.api.until(CONFIG_MAP, "default/app", |late| late["data"]["late"] == "yes").await.map(drop)
}

#[tokio::test]
async fn watches_expire_when_they_start_and_while_they_are_open() -> Result<()> {
    let sandbox = Sandbox::start(Seed::bare()).await?;
    let api = client(&sandbox, None).await?;
    let watch = || api.read("/api/v1/namespaces/default/secrets?watch=true&resourceVersion=0");
    sandbox.proxy.inject(Fault::ExpireWatch.on(|_| true));
    assert_eq!(watch().await?["object"]["code"], 410);
    let expire = async {
        eventually("the watch", || async { Ok(sandbox.proxy.requests().get(1).and_then(|watch| watch.status)) })
            .await?;
        sandbox.proxy.expire_watches();
        Ok(())
    };
    assert_eq!(tokio::try_join!(watch(), expire)?.0["object"]["code"], 410);
    Ok(())
}

#[tokio::test]
async fn a_reader_cannot_write_and_the_data_outlives_a_restart() -> Result<()> {
    let sandbox = Sandbox::start(Seed::bare()).await?;
    let reader = client(&sandbox, Some(sandbox.add_reader().await?)).await?;
    assert_eq!(code(reader.create(SECRET, "default/token", json!({})).await), Some(403));
    let created = sandbox.api.create(SECRET, "default/token", json!({})).await?;
    sandbox.restart_apiserver().await?;
    assert_eq!(reader.get(SECRET, "default/token").await?.uid(), created.uid());
    Ok(())
}

#[tokio::test]
async fn a_pod_killed_after_helm_s_first_write_leaves_a_pending_revision() -> Result<()> {
    for seed in [Seed::patch(), Seed::minor()] {
        let sandbox = Sandbox::start(seed).await?;
        let kill = sandbox.proxy.inject(Fault::KillAfter.on(|request| request.by_helm));
        exits(137, upgrade_rancher(&sandbox)).await?;
        assert_eq!(kill.hit().await?.to_string(), "POST secrets cattle-system/sh.helm.release.v1.rancher.v2");
        assert_eq!(sandbox.api.helm_history("cattle-system/rancher").await?[1].status(), "pending-upgrade");

        let fleet = "cattle-fleet-system/fleet";
        sandbox.api.add_helm_revision(fleet, "pending-upgrade", "Preparing upgrade", 600).await?;
        exits(0, helm(&sandbox, "rollback fleet 1 -n cattle-fleet-system")).await?;
        assert_eq!(sandbox.api.helm_history(fleet).await?[2].status(), "deployed");
    }
    Ok(())
}
