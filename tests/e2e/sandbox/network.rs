//! What the API server serves, and where it may connect.
//!
//! Every name and address here leads to the test's own listener, so a sandbox that leaked would reach nothing else.

use std::net::TcpListener;

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, SERVICE, VALIDATING_WEBHOOKS};
use pawl_sandbox::{Kind, Object, Sandbox, Seed, eventually};
use serde_json::json;

const REFUSAL: &str = "the sandbox connects only to loopback addresses";
const API_SERVICE: Kind =
    Kind { group: "apiregistration.k8s.io", version: "v1", kind: "APIService", plural: "apiservices" };
const DEFINITION: Kind = Kind {
    group: "apiextensions.k8s.io",
    version: "v1",
    kind: "CustomResourceDefinition",
    plural: "customresourcedefinitions",
};
const THING: Kind = Kind { group: "converted.example.com", version: "v1", kind: "Thing", plural: "things" };

#[tokio::test]
async fn the_api_server_resolves_no_name_and_connects_only_to_loopback_addresses() -> Result<()> {
    let sandbox = Sandbox::start(Seed::bare()).await?;
    let api = &sandbox.api;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;
    let port = listener.local_addr()?.port();
    api.create(SERVICE, "default/named", json!({"spec": {"type": "ExternalName", "externalName": "localhost"}}))
        .await?;
    let service = json!({"namespace": "default", "name": "named", "port": port});

    let complaint_about = async |name: &str, client| {
        let webhook = json!({
            "name": "hook.example.com", "clientConfig": client, "objectSelector": {"matchLabels": {"hook": name}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
            "sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 1,
        });
        api.create(VALIDATING_WEBHOOKS, name, json!({"webhooks": [webhook]})).await?;
        eventually("the webhook to be called", || async {
            let key = format!("default/try-{}", fastrand::u64(..));
            let created = api.create(CONFIG_MAP, &key, json!({"metadata": {"labels": {"hook": name}}})).await;
            Ok(created.err().map(|error| format!("{error:#}")))
        })
        .await
    };
    for (name, client) in [
        ("by-service", json!({"service": service})),
        ("by-name", json!({"url": format!("https://localhost:{port}")})),
        ("by-address", json!({"url": format!("https://0.0.0.0:{port}")})),
    ] {
        let complaint = complaint_about(name, client).await?;
        assert!(complaint.contains(REFUSAL), "{name}: {complaint}");
    }

    let aggregated = json!({
        "group": "example.com", "version": "v1", "service": service, "insecureSkipTLSVerify": true,
        "groupPriorityMinimum": 100, "versionPriority": 100,
    });
    api.create(API_SERVICE, "v1.example.com", json!({"spec": aggregated})).await?;
    api.until(API_SERVICE, "v1.example.com", |it| it.text("/status/conditions/0/message").contains(REFUSAL)).await?;
    api.delete(API_SERVICE, "v1.example.com").await?;

    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let versions = ["v1", "v2"].map(|it| json!({"name": it, "served": true, "storage": it == "v2", "schema": schema}));
    let webhook = json!({"clientConfig": {"service": service}, "conversionReviewVersions": ["v1"]});
    let converted = json!({
        "group": THING.group, "scope": "Cluster", "names": {"kind": THING.kind, "plural": THING.plural},
        "versions": versions, "conversion": {"strategy": "Webhook", "webhook": webhook},
    });
    api.create(DEFINITION, &THING.resource(), json!({"spec": converted})).await?;
    eventually("the conversion to be refused", || async {
        Ok(api.create(THING, "one", json!({})).await.err().filter(|error| format!("{error:#}").contains(REFUSAL)))
    })
    .await?;
    assert!(listener.accept().is_err());

    complaint_about("on-loopback", json!({"url": format!("https://127.0.0.1:{port}")})).await?;
    eventually("a connection", || async { Ok(listener.accept().ok()) }).await.map(drop)
}

#[tokio::test]
async fn the_built_in_apis_are_served() -> Result<()> {
    let sandbox = Sandbox::start(Seed::bare()).await?;
    for path in [
        "autoscaling/v1/horizontalpodautoscalers",
        "autoscaling/v2/horizontalpodautoscalers",
        "certificates.k8s.io/v1/certificatesigningrequests",
        "flowcontrol.apiserver.k8s.io/v1/flowschemas",
        "node.k8s.io/v1/runtimeclasses",
    ] {
        assert!(sandbox.api.read(&format!("/apis/{path}")).await?["items"].is_array(), "{path}");
    }
    Ok(())
}
