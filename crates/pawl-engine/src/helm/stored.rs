//! A revision as the Secret in which Helm would store it, with no more in it than pawl reads.

use std::io::Write;

use base64::prelude::*;
use flate2::Compression;
use flate2::write::GzEncoder;
use pawl_phases::yaml;
use serde_json::{Value, json};

use super::Revision;
use crate::cluster::laid_over;

/// The manifest of an object that is known only as `{apiVersion, kind, namespace, name}`.
fn manifest_of(object: &Value) -> String {
    let metadata = json!({"namespace": object["namespace"], "name": object["name"]});
    yaml::print(&json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata}))
}

impl Revision {
    pub(crate) fn as_secret(&self) -> Value {
        let hook = |hook: &Value| {
            let last_run = json!({"phase": hook["phase"]});
            json!({"name": hook["name"], "kind": hook["kind"], "manifest": manifest_of(hook), "last_run": last_run})
        };
        let release = json!({
            "name": self.release,
            "version": self.revision,
            "info": {"status": self.status, "description": self.description, "last_deployed": self.deployed_at},
            "chart": {"metadata": {"version": self.version, "appVersion": self.app_version}, "values": self.defaults},
            "config": self.values,
            "hooks": self.hooks.iter().map(hook).collect::<Vec<_>>(),
            "manifest": self.objects.iter().map(manifest_of).collect::<Vec<_>>().join("\n---\n"),
        });
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        let packed = encoder.write_all(release.to_string().as_bytes()).and_then(|()| encoder.finish());
        let packed = packed.expect("writing to memory does not fail");
        let own =
            json!({"owner": "helm", "name": self.release, "status": self.status, "version": self.revision.to_string()});
        json!({
            "apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1",
            "metadata": {"namespace": self.namespace, "name": self.secret().name, "labels": laid_over(&self.labels, &own)},
            "data": {"release": BASE64_STANDARD.encode(BASE64_STANDARD.encode(packed))},
        })
    }
}
