//! Data that would go with what Helm deletes. The ways to spell an object are in `generated`.

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, CRD, POD, SECRET};
use pawl_sandbox::{Kind, Object, Tool, eventually};
use serde_json::{Value, json};

use super::charts::*;
use crate::harness::exits;
use crate::harness::trial::{Trial, assert_says};

fn owned_by(owners: &[&Value], mut object: Value) -> Value {
    let reference = |it: &&Value| json!({"apiVersion": it["apiVersion"], "kind": it["kind"], "name": it["metadata"]["name"], "uid": it.uid()});
    object["metadata"]["ownerReferences"] = owners.iter().map(reference).collect();
    object
}

/// Both the plan and the run refuse, and name these.
async fn is_refused(shop: &Shop<'_>, named: &[&str]) -> Result<String> {
    let statuses = shop.statuses().await?;
    assert_says(&exits(1, shop.plan(&[])).await?.stdout, named);
    let said = exits(1, shop.run(&[])).await?.stderr;
    assert_says(&said, named);
    assert_eq!(shop.statuses().await?, statuses);
    Ok(said)
}

#[tokio::test]
async fn the_claims_that_the_garbage_collector_would_take_are_refused_until_an_operator_accepts() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let api = &trial.api;
    let shop = Shop::open(&trial, "owners", Tool::Helm4).await?;
    shop.between(&[settings("root", "a"), settings("kept", "a")], &[settings("kept", "a")]).await?;
    let root = api.get(CONFIG_MAP, &shop.key("root")).await?;
    let kept = api.get(CONFIG_MAP, &shop.key("kept")).await?;
    let middle = api.create(SECRET, &shop.key("middle"), owned_by(&[&root], json!({}))).await?;
    api.create(CLAIM, &shop.key("doomed"), owned_by(&[&middle], claim("doomed"))).await?;
    api.create(CLAIM, &shop.key("shared"), owned_by(&[&middle, &kept], claim("shared"))).await?;

    let name = format!("configmaps/{}", shop.key("root"));
    let said = is_refused(&shop, &[&shop.key("doomed")]).await?;
    assert_says(&said, &["ifDataLost: warn", &format!("pawl accept helm {name}")]);
    assert!(!said.contains("shared"), "{said}");
    exits(0, shop.order(&["accept", "helm", &name, "--reason", "it is a cache"])).await?;
    assert_says(&exits(0, shop.run(&[])).await?.stdout, &["it is a cache"]);

    let kubeconfig = format!("--kubeconfig={}", trial.kubeconfig("collector", None).await?.display());
    let flags = [&kubeconfig, "--controllers=garbagecollector", "--secure-port=0", "--leader-elect=false"];
    let flags = flags.into_iter().chain(["--kube-api-content-type=application/json", "--kube-api-qps=500"]);
    let _collector = trial.pawl(flags).program(Tool::KubeControllerManager.path().await?).spawn().await?;
    api.until(CLAIM, &shop.key("doomed"), |it| it["metadata"]["deletionTimestamp"].is_string()).await?;
    let shared = api.until(CLAIM, &shop.key("shared"), |it| it.items("/metadata/ownerReferences").len() == 1).await?;
    assert_eq!(shared["metadata"]["deletionTimestamp"], Value::Null);
    Ok(())
}

#[tokio::test]
async fn a_hook_that_is_replaced_takes_its_claims_but_an_ephemeral_volume_is_no_loss() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let api = &trial.api;
    let shop = Shop::open(&trial, "scratch", Tool::Helm3).await?;
    let hook = annotated(settings("script", "a"), "helm.sh/hook", "pre-install,pre-upgrade");
    shop.between(std::slice::from_ref(&hook), std::slice::from_ref(&hook)).await?;
    let script = api.get(CONFIG_MAP, &shop.key("script")).await?;
    let volume = json!({"name": "cache", "ephemeral": {"volumeClaimTemplate": {"spec": claim("cache")["spec"]}}});
    let spec = json!({"containers": [{"name": "app", "image": "app"}], "volumes": [volume]});
    let pod = api.create(POD, &shop.key("worker"), owned_by(&[&script], json!({"spec": spec}))).await?;
    for name in ["worker-cache", "worker-results"] {
        api.create(CLAIM, &shop.key(name), owned_by(&[&pod], claim(name))).await?;
    }
    let said = is_refused(&shop, &["a hook's delete policy removes", "worker-results"]).await?;
    assert!(!said.contains("worker-cache"), "{said}");
    api.delete(CLAIM, &shop.key("worker-results")).await?;
    exits(0, shop.run(&[])).await.map(drop)
}

#[tokio::test]
async fn a_helm_that_would_delete_an_object_for_its_new_api_version_is_not_started() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let shop = Shop::open(&trial, "versions", Tool::Helm4).await?;
    serve_widgets(&trial).await?;
    let widget = |version: &str| json!({"apiVersion": version, "kind": WIDGET.kind, "metadata": {"name": "widget"}});
    shop.between(&[widget("example.org/v1")], &[widget("example.org/v2")]).await?;
    shop.use_helm("[ \"$1\" = version ] && exec echo v4.0.5")?;
    assert_says(&exits(1, shop.run(&[])).await?.stderr, &["Helm was not started", "use Helm 4.1.1 or later"]);
    shop.use_helm("")?;
    exits(0, shop.run(&[])).await.map(drop)
}

#[tokio::test]
async fn a_stateful_set_s_claims_are_lost_only_as_its_retention_policy_says() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let database = |replicas, when: &str| {
        let mut set = workload("StatefulSet", "db", replicas);
        set["spec"]["volumeClaimTemplates"] = json!([claim("data")]);
        set["spec"]["persistentVolumeClaimRetentionPolicy"] = json!({when: "Delete"});
        set
    };
    let shop = Shop::open(&trial, "sets", Tool::Helm3).await?;
    shop.between(&[database(2, "whenDeleted")], &[]).await?;
    for name in ["data-db-0", "data-db-1", "data-db-backup"] {
        trial.api.create(CLAIM, &shop.key(name), claim(name)).await?;
    }
    assert!(!is_refused(&shop, &["data-db-0", "data-db-1"]).await?.contains("backup"));
    shop.chart("new", &[database(1, "whenScaled")])?;
    assert!(!is_refused(&shop, &["scales statefulsets.apps", "data-db-1"]).await?.contains("data-db-0"));
    shop.chart("new", &[database(1, "whenDeleted")])?;
    exits(0, shop.run(&[])).await.map(drop)
}

#[tokio::test]
async fn what_a_namespace_or_a_crd_holds_is_named_and_a_rollback_may_drop_an_unused_crd() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let kind = Kind { group: "example.org", version: "v1", kind: "Order", plural: "orders" };
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let names = json!({"kind": kind.kind, "plural": kind.plural});
    let spec = json!({"group": kind.group, "scope": "Namespaced", "names": names, "versions": [version]});
    let crd =
        json!({"apiVersion": CRD.api_version(), "kind": CRD.kind, "metadata": {"name": kind.resource()}, "spec": spec});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "vault"}});
    let shop = Shop::open(&trial, "holders", Tool::Helm4).await?;
    shop.between(std::slice::from_ref(&namespace), &[namespace.clone(), crd]).await?;
    shop.deploy("new").await?;
    eventually("the kind", || async { Ok(trial.api.create(kind, "default/first", json!({})).await.ok()) }).await?;
    trial.api.create(CLAIM, "vault/gold", claim("gold")).await?;
    shop.chart("new", &[])?;
    is_refused(&shop, &["orders.example.org default/first", "persistentvolumeclaims vault/gold"]).await?;

    shop.mark(&["deployed", "pending-upgrade"]).await?;
    shop.steps(&[shop.rollback(json!({}))])?;
    is_refused(&shop, &["orders.example.org default/first"]).await?;
    trial.api.delete(kind, "default/first").await?;
    exits(0, shop.run(&[])).await.map(drop)
}

#[tokio::test]
async fn what_cannot_be_listed_or_read_is_not_taken_for_nothing() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let shop = Shop::open(&trial, "blind", Tool::Helm4).await?;
    shop.between(&[settings("root", "a")], &[]).await?;
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps", "secrets", "events"], "verbs": ["*"]}]);
    trial.add_user("narrow", rules).await?;
    let said = exits(1, shop.run(&[]).user("narrow")).await?.stderr;
    assert_says(&said, &["unknown what goes with it", "may not list persistentvolumeclaims"]);

    let mut revision = trial.api.helm_history(&shop.key("shop")).await?.remove(0);
    let nested = format!("{}{}", "[".repeat(200), "]".repeat(200));
    revision.0["manifest"] = format!("{}extra: {nested}\n", revision.0.text("/manifest")).into();
    trial.api.store_helm_revision(&revision).await?;
    assert_says(&exits(1, shop.run(&[])).await?.stderr, &["cannot read the manifest of revision 1", "all.yaml"]);
    Ok(())
}
