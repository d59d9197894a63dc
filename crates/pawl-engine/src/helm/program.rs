//! Running the Helm program.

use std::time::Duration;

use pawl_phases::jq::Data;
use pawl_phases::model::{Chart, Helm, Template};
use pawl_phases::yaml;
use serde_json::{Value, json};
use tokio::process::Command;

use super::History;
use crate::Reason;
use crate::mask::split_public;
use crate::scope::Scope;
use crate::stop::Result;

/// The time that Helm gives a chart's hooks, as it would by default, and more for itself.
const TIME_LIMIT: Duration = Duration::from_mins(20);

/// Helm reports the API server's passing faults only as text. These are the server's and client-go's words, in lower case.
const PASSING: &[&str] = &[
    "an error on the server",
    "apiserver is shutting down",
    "bad gateway",
    "broken pipe",
    "cluster unreachable",
    "connection refused",
    "connection reset",
    "context deadline exceeded",
    "conversion webhook",
    "did not complete within",
    " eof",
    "etcdserver:",
    "failed calling webhook",
    "gateway timeout",
    "http2:",
    "i/o timeout",
    "internal error occurred",
    "in the time allotted",
    "no route to host",
    "rpc error:",
    "service unavailable",
    "tls handshake timeout",
    "too many requests",
    "unable to handle the request",
    "was refused",
];

/// What Helm said when it failed.
pub(super) struct Complaint(pub(super) String);

impl Complaint {
    pub(super) fn may_pass(&self) -> bool {
        let text = self.0.to_lowercase();
        // A template's fault can be "unexpected EOF" too.
        PASSING.iter().any(|sign| text.contains(sign)) && !text.contains("parse error")
    }
}

/// A chart, with the program that installs it.
pub(crate) struct Located {
    pub(super) binary: String,
    /// Options, then `--`, then nothing that Helm could take for an option.
    options: Vec<String>,
    pub(super) reference: String,
    pub(crate) metadata: Value,
}

/// An upgrade, ready to be run or rehearsed.
pub(super) struct Upgrade {
    pub(super) namespace: String,
    pub(super) release: String,
    pub(super) chart: Located,
}

impl Upgrade {
    pub(super) fn version(&self) -> &str {
        self.chart.metadata["version"].as_str().unwrap_or_default()
    }

    /// There is no `--wait`: pawl's own waits say why they are waiting. Values come through standard input.
    pub(super) fn arguments(&self, extra: &[&str]) -> Vec<String> {
        let fixed = ["upgrade", "--install", "--reset-values", "--values=-", "--namespace", &self.namespace];
        let options = self.chart.options.iter().map(String::as_str);
        fixed
            .into_iter()
            .chain(extra.iter().copied())
            .chain(options)
            .chain(["--", &self.release, &self.chart.reference])
            .map(Into::into)
            .collect()
    }
}

impl<'a> Scope<'a, '_> {
    /// The bundle's Helm is built for the nodes, so a plan, which may run on any laptop, takes the one on `PATH`.
    pub(super) async fn helm_binary(&mut self, binary: Option<&'a Template>) -> Result<String> {
        Ok(self.maybe_text(binary.filter(|_| self.run.holder.is_some())).await?.unwrap_or_else(|| "helm".into()))
    }

    pub(super) async fn helm(
        &self,
        binary: &str,
        arguments: &[String],
        input: Option<&Value>,
    ) -> Result<std::result::Result<String, Complaint>> {
        let link = self.run.link;
        let mut command = Command::new(binary);
        command.args(link.settings.kubeconfig.iter().flat_map(|path| ["--kubeconfig".as_ref(), path.as_os_str()]));
        command.args(link.settings.context.iter().flat_map(|context| ["--kube-context", context]));
        // Releases are read from Secrets, and debugging output would print the values.
        command.args(arguments).env("HELM_DRIVER", "secret").env_remove("HELM_DEBUG");
        let running = link.children.run(command, input.map(Value::to_string).unwrap_or_default().into_bytes());
        let output = match tokio::time::timeout(TIME_LIMIT, running).await {
            Ok(Ok(output)) => output,
            Ok(Err(error)) if self.run.holder.is_none() && error.kind() == std::io::ErrorKind::NotFound => {
                return Err(Reason::Unknown.because("it needs `helm` on PATH"));
            }
            Ok(Err(error)) => return Err(self.bad(format!("cannot run {binary}: {error}"))),
            Err(_) => {
                link.children.reaped().await;
                return Ok(Err(Complaint(format!("it did not end within {TIME_LIMIT:?}"))));
            }
        };
        if output.status.success() {
            return Ok(Ok(String::from_utf8_lossy(&output.stdout).into()));
        }
        Ok(Err(Complaint(format!("{} ({})", String::from_utf8_lossy(&output.stderr).trim(), output.status))))
    }

    pub(crate) async fn chart(&mut self, chart: &'a Chart) -> Result<Located> {
        let (binary, reference) = (self.helm_binary(chart.binary.as_ref()).await?, self.text(&chart.reference).await?);
        let asked = self.maybe_text(chart.version.as_ref()).await?;
        let key = json!([reference, asked]).to_string();
        if !self.run.charts.borrow().contains_key(&key) {
            let version = asked.iter().map(|version| format!("--version={version}"));
            let arguments: Vec<_> = ["show".into(), "chart".into()]
                .into_iter()
                .chain(version)
                .chain(["--".into(), reference.clone()])
                .collect();
            let shown = self.helm(&binary, &arguments, None).await?.map_err(|complaint| complaint.0);
            let metadata = shown.and_then(|text| yaml::verbatim(&text).map_err(|error| error.to_string()));
            let metadata =
                metadata.map_err(|why| self.bad(format!("Helm cannot read the chart {reference}: {why}")))?;
            self.run.charts.borrow_mut().insert(key.clone(), metadata);
        }
        let metadata = self.run.charts.borrow()[&key].clone();
        // A repository's latest version may move, so the one that was looked at is the one that is installed.
        let options = metadata["version"].as_str().map(|version| format!("--version={version}")).into_iter().collect();
        Ok(Located { binary, options, reference, metadata })
    }

    pub(super) async fn upgrade(&mut self, helm: &'a Helm) -> Result<Upgrade> {
        let (namespace, release) = (self.text(&helm.namespace).await?, self.text(&helm.release).await?);
        Ok(Upgrade { namespace, release, chart: self.chart(&helm.chart).await? })
    }

    /// The values of the last deployed revision, and the new ones that the step makes of them.
    pub(super) async fn helm_values(&mut self, helm: &'a Helm, history: &History) -> Result<(Value, Value)> {
        let old = history.last_deployed().or(history.last()).map_or_else(|| json!({}), |base| base.values.clone());
        self.learn_values(&old);
        let Some(expr) = &helm.values else { return Ok((old.clone(), old)) };
        let bound = self.bind(expr).await?;
        let new = Some(bound.one(&Data::from(&old))?)
            .filter(Value::is_object)
            .ok_or_else(|| bound.complaint("it must give a map"))?;
        self.learn_values(&new);
        Ok((old, new))
    }

    pub(super) fn learn_values(&self, values: &Value) {
        self.run.link.masker.learn(&split_public(values, &self.run.pipeline.definition.public_values).1);
    }

    /// Renders the upgrade against the cluster, and gives Helm's complaint.
    pub(crate) async fn rehearse(&mut self, helm: &'a Helm) -> Result<Option<String>> {
        let upgrade = self.upgrade(helm).await?;
        let history = History::read(self.view, &upgrade.namespace, &upgrade.release, &self.patience).await?;
        let (_, values) = self.helm_values(helm, &history).await?;
        let mut retries = self.patience.begin(History::address(&upgrade.namespace, &upgrade.release));
        loop {
            match self.helm(&upgrade.chart.binary, &upgrade.arguments(&["--dry-run=server"]), Some(&values)).await? {
                Err(complaint) if complaint.may_pass() => retries.pause(&complaint.0, Duration::ZERO).await?,
                outcome => return Ok(outcome.err().map(|complaint| complaint.0)),
            }
        }
    }
}
