//! A release in a namespace of its own, with its charts and its pipeline. Many fit in one sandbox.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use pawl_sandbox::kinds::{CRD, NAMESPACE};
use pawl_sandbox::{Kind, Object, PodSpec, Tool, eventually};
use serde_json::{Value, json};

use crate::harness::exits;
use crate::harness::trial::{PATIENT, Trial};

pub(super) const CLAIM: Kind =
    Kind { group: "", version: "v1", kind: "PersistentVolumeClaim", plural: "persistentvolumeclaims" };
pub(super) const WIDGET: Kind = Kind { group: "example.org", version: "v1", kind: "Widget", plural: "widgets" };

pub(super) struct Shop<'t> {
    pub(super) trial: &'t Trial,
    pub(super) namespace: String,
    pub(super) helm: Tool,
}

impl<'t> Shop<'t> {
    /// Its pipeline upgrades the release to the chart `new`.
    pub(super) async fn open(trial: &'t Trial, name: &str, helm: Tool) -> Result<Self> {
        let shop = Self { trial, namespace: format!("{name}-{helm:?}").to_lowercase(), helm };
        trial.api.create(NAMESPACE, &shop.namespace, json!({})).await?;
        fs::create_dir(shop.file(""))?;
        let journal = json!({"namespace": shop.namespace, "subject": "once"});
        fs::write(
            shop.file("pipeline.yaml"),
            json!({"name": "shop", "journal": journal, "phases": ["steps.yaml"]}).to_string(),
        )?;
        shop.steps(&[shop.upgrade(json!({}))])?;
        Ok(shop)
    }

    pub(super) fn file(&self, name: &str) -> String {
        self.trial.file(&format!("{}/{name}", self.namespace))
    }

    pub(super) fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace)
    }

    pub(super) fn steps(&self, steps: &[Value]) -> Result<()> {
        Ok(fs::write(self.file("steps.yaml"), json!({"phase": "work", "steps": steps}).to_string())?)
    }

    /// The step `helm`, with more fields.
    pub(super) fn upgrade(&self, mut fields: Value) -> Value {
        fields["chart"] = json!({"reference": self.file("new")});
        json!({"id": "helm", "helm": self.aimed(fields)})
    }

    /// Has the step run Helm through a script that begins with this line.
    pub(super) fn use_helm(&self, line: &str) -> Result<()> {
        let script = self.file("wrapped-helm");
        fs::write(&script, format!("#!/bin/sh\n{line}\nexec helm \"$@\"\n"))?;
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;
        let mut step = self.upgrade(json!({}));
        step["helm"]["chart"]["binary"] = script.into();
        self.steps(&[step])
    }

    pub(super) fn rollback(&self, fields: Value) -> Value {
        json!({"id": "helm", "helmRollback": self.aimed(fields)})
    }

    fn aimed(&self, mut fields: Value) -> Value {
        fields["release"] = "shop".into();
        if fields["namespace"].is_null() {
            fields["namespace"] = self.namespace.as_str().into();
        }
        fields
    }

    pub(super) fn chart_of_text(&self, name: &str, template: &str) -> Result<()> {
        fs::create_dir_all(self.file(&format!("{name}/templates")))?;
        let metadata = format!("{{apiVersion: v2, name: shop, version: 1.0.0-{name}}}");
        fs::write(self.file(&format!("{name}/Chart.yaml")), metadata)?;
        Ok(fs::write(self.file(&format!("{name}/templates/all.yaml")), template)?)
    }

    pub(super) fn chart(&self, name: &str, objects: &[Value]) -> Result<()> {
        let documents: Vec<_> = objects.iter().map(pawl_phases::yaml::print).collect();
        self.chart_of_text(name, &documents.join("---\n"))
    }

    /// Runs Helm as somebody else would.
    pub(super) async fn by_hand(&self, arguments: &[&str]) -> Result<()> {
        let helm = self.trial.pawl(["helm"].iter().chain(arguments).copied()).program("/usr/bin/env");
        exits(0, helm.helm(self.helm).namespace(&self.namespace)).await?;
        // No controller would take this finalizer off.
        for claim in self.trial.api.select(CLAIM, &self.namespace, "").await? {
            self.trial.api.patch(CLAIM, &claim.key(), json!({"metadata": {"finalizers": null}})).await?;
        }
        Ok(())
    }

    pub(super) async fn deploy(&self, chart: &str) -> Result<()> {
        self.by_hand(&["upgrade", "--install", "shop", &self.file(chart)]).await
    }

    /// Installs `old`, and leaves `new` for the pipeline.
    pub(super) async fn between(&self, old: &[Value], new: &[Value]) -> Result<()> {
        self.chart("old", old)?;
        self.chart("new", new)?;
        self.deploy("old").await
    }

    /// Gives the revisions these statuses, oldest first.
    pub(super) async fn mark(&self, statuses: &[&str]) -> Result<()> {
        for (mut revision, status) in self.trial.api.helm_history(&self.key("shop")).await?.into_iter().zip(statuses) {
            revision.0["info"]["status"] = (*status).into();
            self.trial.api.store_helm_revision(&revision).await?;
        }
        Ok(())
    }

    pub(super) async fn statuses(&self) -> Result<Vec<String>> {
        let history = self.trial.api.helm_history(&self.key("shop")).await?;
        Ok(history.iter().map(|revision| revision.status().into()).collect())
    }

    pub(super) fn run(&self, options: &[&str]) -> PodSpec<'t> {
        let folder = self.file("");
        self.trial.pawl(["run", &folder, PATIENT].iter().chain(options).copied()).helm(self.helm)
    }

    pub(super) fn plan(&self, options: &[&str]) -> PodSpec<'t> {
        self.run(&[&["--dry-run"], options].concat())
    }

    pub(super) fn order(&self, words: &[&str]) -> PodSpec<'t> {
        self.trial.pawl(words.iter().copied().chain(["--namespace", &self.namespace]))
    }
}

/// Has the cluster serve [`WIDGET`] as `v1` and as `v2`.
pub(super) async fn serve_widgets(trial: &Trial) -> Result<()> {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions =
        ["v1", "v2"].map(|name| json!({"name": name, "served": true, "storage": name == "v1", "schema": schema}));
    let names = json!({"kind": WIDGET.kind, "plural": WIDGET.plural});
    let spec = json!({"group": WIDGET.group, "scope": "Namespaced", "names": names, "versions": versions});
    trial.api.create(CRD, &WIDGET.resource(), json!({"spec": spec})).await?;
    eventually("the kind", || async { Ok(trial.api.list(WIDGET).await.ok()) }).await?;
    Ok(())
}

pub(super) fn settings(name: &str, mode: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"mode": mode}})
}

pub(super) fn claim(name: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    json!({"apiVersion": "v1", "kind": CLAIM.kind, "metadata": {"name": name}, "spec": spec})
}

pub(super) fn workload(kind: &str, name: &str, replicas: u32) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub(super) fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}
