//! Where a Job's pod may run, and with what.

use serde_json::{Map, Value, json};

use crate::inputs::assignment;

const DEFAULT_REQUESTS: [(&str, &str); 2] = [("cpu", "100m"), ("memory", "256Mi")];
const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

#[derive(clap::Args)]
pub(super) struct Placement {
    /// A Secret with which to pull the image
    #[arg(long, value_name = "NAME")]
    image_pull_secret: Vec<String>,
    /// Tolerate a taint, written as for `kubectl taint`. `*` tolerates all
    #[arg(long, value_name = "KEY[=VALUE][:EFFECT]", value_parser = toleration)]
    toleration: Vec<Value>,
    /// Run only on nodes with this label
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = assignment)]
    node_selector: Vec<(String, String)>,
    /// Resources to request [default: cpu=100m,memory=256Mi]
    #[arg(long, value_name = "NAME=QUANTITY", value_delimiter = ',', value_parser = assignment)]
    requests: Vec<(String, String)>,
    /// Limits on resources
    #[arg(long, value_name = "NAME=QUANTITY", value_delimiter = ',', value_parser = assignment)]
    limits: Vec<(String, String)>,
}

fn toleration(text: &str) -> Result<Value, String> {
    let (taint, effect) = text.rsplit_once(':').map_or((text, None), |(taint, effect)| (taint, Some(effect)));
    let mut toleration = match taint.split_once('=') {
        _ if taint == "*" => json!({"operator": "Exists"}),
        _ if taint.is_empty() || taint.starts_with('=') => return Err("the key is missing".into()),
        Some((key, value)) => json!({"key": key, "operator": "Equal", "value": value}),
        None => json!({"key": taint, "operator": "Exists"}),
    };
    match effect {
        Some(effect) if EFFECTS.contains(&effect) => toleration["effect"] = effect.into(),
        Some(_) => return Err(format!("the effect must be one of {}", EFFECTS.join(", "))),
        None => {}
    }
    Ok(toleration)
}

fn map(pairs: &[(String, String)]) -> Map<String, Value> {
    pairs.iter().map(|(name, value)| (name.clone(), json!(value))).collect()
}

impl Placement {
    /// Adds to a pod's `spec` whatever was asked for.
    pub(super) fn apply_to(&self, pod: &mut Value) {
        if !self.image_pull_secret.is_empty() {
            pod["imagePullSecrets"] = self.image_pull_secret.iter().map(|name| json!({"name": name})).collect();
        }
        if !self.toleration.is_empty() {
            pod["tolerations"] = json!(self.toleration);
        }
        if !self.node_selector.is_empty() {
            pod["nodeSelector"] = map(&self.node_selector).into();
        }
    }

    /// A container's `resources`.
    pub(super) fn resources(&self) -> Value {
        let (mut requests, limits) = (map(&self.requests), map(&self.limits));
        // A default could lie above the limit. Without one, Kubernetes requests the limit.
        for (name, quantity) in DEFAULT_REQUESTS.into_iter().filter(|(name, _)| !limits.contains_key(*name)) {
            requests.entry(name).or_insert(quantity.into());
        }
        if limits.is_empty() { json!({"requests": requests}) } else { json!({"requests": requests, "limits": limits}) }
    }
}
