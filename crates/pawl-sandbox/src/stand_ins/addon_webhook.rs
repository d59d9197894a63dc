//! Harvester's admission webhook for add-ons. The API server really calls it, for dry runs too.

use anyhow::Result;
use http_body_util::BodyExt;
use serde_json::{Value, json};

use super::World;
use crate::api::kinds::{ADDON, VALIDATING_WEBHOOKS};
use crate::object::Object;
use crate::tasks::{Tasks, reply};

pub(super) async fn start(world: &World, tasks: &Tasks) -> Result<()> {
    let identity = crate::tls::loopback_identity()?;
    let tls = crate::tls::acceptor(&identity)?;
    let nodes = world.seed.nodes;
    let review = move |request: http::Request<hyper::body::Incoming>| async move {
        let review: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
        let objection = objection(&review["request"]["oldObject"], &review["request"]["object"], nodes);
        let status = objection.map(|message| json!({"code": 400, "reason": "BadRequest", "message": message}));
        let response = json!({"uid": review["request"]["uid"], "allowed": status.is_none(), "status": status});
        let answer = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response});
        Ok(reply(200, "application/json", answer.to_string()))
    };
    let address = tasks.serve(Some(tls), review).await?;
    let ca = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, identity.cert.pem());
    let webhook = json!({
        "name": "validator.harvesterhci.io", "clientConfig": {"url": format!("https://{address}/"), "caBundle": ca},
        "rules": [{
            "apiGroups": [ADDON.group], "apiVersions": ["*"], "resources": [ADDON.plural], "operations": ["UPDATE"],
        }],
        "failurePolicy": "Fail", "sideEffects": "None", "admissionReviewVersions": ["v1"],
    });
    world.api.create(VALIDATING_WEBHOOKS, "harvester-validator", json!({"webhooks": [webhook]})).await.map(drop)
}

fn objection(old: &Value, new: &Value, nodes: usize) -> Option<String> {
    if old["spec"]["chart"] != new["spec"]["chart"] {
        Some("chart field cannot be changed.".into())
    } else if old.is("InProgress") {
        Some(format!("cannot perform operation, as an existing operation is in progress on addon {}", old.name()))
    } else if new.name() == "descheduler" && new["spec"]["enabled"] == true && nodes == 1 {
        Some("descheduler addon cannot be enabled as not enough nodes exist in the cluster".into())
    } else {
        None
    }
}
