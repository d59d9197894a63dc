//! A small pipeline on an empty API server, for what the engine does whatever the pipeline.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use anyhow::Result;
use pawl_sandbox::kinds::{CONFIG_MAP, CRD, DEPLOYMENT};
use pawl_sandbox::{Kind, Object, PodSpec, Sandbox, Seed, eventually};
use serde_json::{Value, json};

use super::exits;

/// A ConfigMap whose `count` starts at 0.
pub(crate) const APP: &str = "default/app";

/// The write that a blind retry gets wrong.
pub(crate) const COUNT: &str = "{id: count, edit: {target: app, jq: '.data.count |= (tonumber + 1 | tostring)'}}";
/// Waits for [`Trial::open_gate`].
pub(crate) const GATE: &str = r#"{id: gate, wait: {target: gate, until: {open: '.data.open == "yes"'}}}"#;
pub(crate) const PAUSE: &str = r#"{id: pause, edit: {target: app, jq: '.data.paused = "yes"'}, onAbort: restore}"#;
pub(crate) const UNPAUSE: &str = "{id: unpause, edit: {target: app, jq: 'del(.data.paused)'}}";
pub(crate) const CREATE: &str =
    "{id: create, apply: {objects: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: made}}}}";
pub(crate) const DELETE: &str = "{id: delete, delete: {target: {resource: configmaps, namespace: default, name: old}}}";
/// Installs or upgrades [`RELEASE`], and raises its value `replicas` by one.
pub(crate) const HELM: &str = "{id: helm, helm: {release: rancher, namespace: default,
    chart: {reference: '${ $inputs.chart }'}, values: '.replicas += 1'}}";
pub(crate) const RELEASE: &str = "default/rancher";

/// With this takeover time a pod never takes a held journal, and never pauses a program for a late renewal.
pub(crate) const PATIENT: &str = "--takeover-after=1h";

const PIPELINE: &str = "
name: trial
inputs:
  chart: {env: CHART}
  token: {env: TOKEN, sensitive: true}
read:
  app: {resource: configmaps, namespace: default, name: app}
  gate: {resource: configmaps, namespace: default, name: gate}
  web: {resource: deployments.apps, namespace: default, name: web}
  credentials: {resource: secrets, namespace: default, name: credentials}
journal: {namespace: kube-public, subject: app}
guard:
  wanted: expect($gate.data.cancelled == null; \"the trial was cancelled\")
phases: [steps.yaml]
";

pub(crate) struct Trial(Sandbox);

impl Deref for Trial {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Trial {
    /// Each step is a YAML map in flow style.
    pub(crate) async fn start(steps: &[&str]) -> Result<Self> {
        let trial = Self(Sandbox::start(Seed::bare()).await?);
        for (key, data) in
            [(APP, json!({"count": "0"})), ("default/gate", json!({"open": "no"})), ("default/old", json!({}))]
        {
            trial.api.create(CONFIG_MAP, key, json!({"data": data})).await?;
        }
        fs::write(trial.file("pipeline.yaml"), PIPELINE)?;
        trial.rewrite(steps)?;
        Ok(trial)
    }

    pub(crate) fn rewrite(&self, steps: &[&str]) -> Result<()> {
        let steps: String = steps.iter().map(|step| format!("  - {}\n", step.replace('\n', "\n    "))).collect();
        Ok(fs::write(self.file("steps.yaml"), format!("phase: work\nsteps:\n{steps}"))?)
    }

    /// Serves a kind that takes any fields, and waits until an object of it can be made.
    pub(crate) async fn add_custom(&self, kind: Kind, key: &str, object: Value) -> Result<()> {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let version = json!({"name": kind.version, "served": true, "storage": true, "schema": schema});
        let (names, scope) = (
            json!({"kind": kind.kind, "plural": kind.plural}),
            if key.contains('/') { "Namespaced" } else { "Cluster" },
        );
        let spec = json!({"group": kind.group, "scope": scope, "names": names, "versions": [version]});
        self.api.create(CRD, &kind.resource(), json!({"spec": spec})).await?;
        eventually("the kind", || async { Ok(self.api.create(kind, key, object.clone()).await.ok()) }).await.map(drop)
    }

    /// Gives the pipeline an empty host.
    pub(crate) fn add_host(&self) -> Result<PathBuf> {
        let (host, pipeline) = (self.file("host"), fs::read_to_string(self.file("pipeline.yaml"))?);
        let with_host = format!("host: host\ninputs:\n  host: {{default: {host}}}\n");
        fs::write(self.file("pipeline.yaml"), pipeline.replace("inputs:\n", &with_host))?;
        fs::create_dir(&host)?;
        Ok(host.into())
    }

    /// The path of a file in the pipeline's folder.
    pub(crate) fn file(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    pub(crate) fn run(&self, options: &[&str]) -> PodSpec<'_> {
        let folder = self.file("");
        let pod = self.pawl(["run", &folder].iter().chain(options).copied());
        pod.env("PAWL_TAKEOVER_AFTER", "500ms").env("CHART", &self.repository.rancher_chart)
    }

    pub(crate) async fn open_gate(&self) -> Result<()> {
        self.api.patch(CONFIG_MAP, "default/gate", json!({"data": {"open": "yes"}})).await.map(drop)
    }

    pub(crate) async fn count(&self) -> Result<u32> {
        Ok(self.api.get(CONFIG_MAP, APP).await?.text("/data/count").parse()?)
    }

    pub(crate) async fn set_count(&self, count: u32) -> Result<()> {
        self.api.patch(CONFIG_MAP, APP, json!({"data": {"count": count.to_string()}})).await.map(drop)
    }

    /// Creates the Deployment `default/web`. No controller acts on it.
    pub(crate) async fn add_web(&self) -> Result<Value> {
        let labels = json!({"app": "web"});
        let template =
            json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}});
        let spec = json!({"replicas": 1, "selector": {"matchLabels": labels}, "template": template});
        self.api.create(DEPLOYMENT, "default/web", json!({"spec": spec})).await
    }

    /// The status of each revision of [`RELEASE`], oldest first.
    pub(crate) async fn helm_statuses(&self) -> Result<Vec<String>> {
        Ok(self.api.helm_history(RELEASE).await?.iter().map(|revision| revision.status().into()).collect())
    }

    /// What pawl has stored, as `METHOD resource key`.
    pub(crate) fn changes(&self) -> Vec<String> {
        self.proxy.changes().iter().map(ToString::to_string).collect()
    }
}

/// A command typed on a laptop, whose default namespace is not the journal's and which has none of the run's inputs.
pub(crate) fn laptop<'a>(sandbox: &'a Sandbox, arguments: &[&str]) -> PodSpec<'a> {
    let pod = sandbox.pawl(arguments.iter().copied()).namespace("elsewhere");
    sandbox.environment().keys().fold(pod, |pod, name| pod.without_env(name))
}

/// The only run, as `pawl status --output json` shows it.
pub(crate) async fn status(sandbox: &Sandbox) -> Result<Value> {
    let shown = exits(0, laptop(sandbox, &["status", "--output", "json"])).await?;
    Ok(serde_json::from_str::<Value>(&shown.stdout)?["runs"][0].take())
}

/// The only run, as `pawl report --output json` shows it.
pub(crate) async fn report(sandbox: &Sandbox) -> Result<Value> {
    Ok(serde_json::from_str(&exits(0, laptop(sandbox, &["report", "--output", "json"])).await?.stdout)?)
}

/// The ids of the programs that a process has started, reaped or not, without their watchdogs.
pub(crate) fn children_of(parent: u32) -> Result<Vec<u32>> {
    let child = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok().filter(|stat| !stat.contains("(watchdog)"))?;
        let its_parent = stat.rsplit_once(") ")?.1.split(' ').nth(1)?;
        entry.file_name().to_str()?.parse().ok().filter(|_| its_parent.parse() == Ok(parent))
    };
    Ok(fs::read_dir("/proc")?.flatten().filter_map(child).collect())
}

#[track_caller]
pub(crate) fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}
