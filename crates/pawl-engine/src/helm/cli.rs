//! Helm's command line.

use std::io;
use std::time::Duration;

use pawl_phases::model::duration_text;
use pawl_phases::yaml;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::contents::Record;
use super::owners::CRDS;
use crate::cluster::Address;
use crate::connection::Connection;
use crate::programs::{Command, Ending, Stream};

/// How long Helm may take if the step sets no limit: the time that it gives a chart's hooks, and more for itself.
const DEFAULT_LIMIT: Duration = Duration::from_mins(20);
/// In bytes, of each of Helm's two streams.
const LONGEST_OUTPUT: usize = 64 << 20;
/// Each would make Helm print the values, or lead it to another cluster than the run's.
const UNSET: [&str; 3] = ["HELM_DEBUG", "HELM_KUBECONTEXT", "HELM_KUBEAPISERVER"];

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
pub(crate) struct Complaint(pub(crate) String);

impl Complaint {
    const TIMED_OUT: &str = "it did not end within";

    pub(crate) fn timed_out(&self) -> bool {
        self.0.starts_with(Self::TIMED_OUT)
    }

    pub(crate) fn may_pass(&self) -> bool {
        let text = self.0.to_lowercase();
        // A template's fault can be "unexpected EOF" too.
        PASSING.iter().any(|sign| text.contains(sign)) && !text.contains("parse error") && !self.is_about_a_hook()
    }

    /// Whether the request that failed may have been carried out all the same.
    pub(crate) fn may_have_landed(&self) -> bool {
        let was_turned_away = ["connection refused", "failed calling webhook"].iter().any(|sign| self.0.contains(sign));
        self.may_pass() && !was_turned_away
    }

    /// A hook has failed or has taken too long, or the object in its way has not gone. Helm 4 words the last two much as
    /// it does an outage.
    pub(crate) fn is_about_a_hook(&self) -> bool {
        let has_failed = |words: &[&str]| matches!(words, ["job" | "pod", _, verb] if verb.starts_with("failed"));
        let words: Vec<_> = self.0.split_whitespace().collect();
        is_about_a_slow_hook(&self.0)
            || ["status: Failed", "still exists"].iter().any(|sign| self.0.contains(sign))
            || words.windows(3).any(has_failed)
    }

    /// Helm's dry run sees the real cluster, and not the kinds or the objects that a plan has pretended.
    pub(crate) async fn may_be_mended_in(&self, Connection { cluster, overlay, .. }: &Connection) -> bool {
        let Some((object, _)) = self.0.split_once(" exists and cannot be imported") else {
            return self.0.contains("no matches for kind") && overlay.touches(CRDS);
        };
        let words: Vec<_> = object.split_whitespace().map(|word| word.trim_matches('"')).collect();
        let [.., kind, name, "in", "namespace", namespace] = words[..] else { return false };
        let Some(resource) = cluster.near_resource(kind).await else { return false };
        let address = Address::new(&resource, Some(namespace).filter(|it| !it.is_empty()), name);
        overlay.seen(&address, Some(&Value::Null)) != Some(Value::Null)
    }

    /// Helm 3 cannot roll back to an object that exists, if the newest revision does not have it.
    pub(crate) fn missed_an_object(&self) -> bool {
        self.0.contains("Error: no ") && self.0.contains(" with the name ")
    }
}

/// Whether Helm says that it gave up waiting for a hook, which may therefore still be at work.
pub(crate) fn is_about_a_slow_hook(text: &str) -> bool {
    text.contains("timed out waiting for the condition")
        || (text.contains("not ready") && text.contains("status: ") && !text.contains("status: Failed"))
}

/// What Helm printed, or its complaint. The outer error says that it could not be started.
pub(crate) type Answer<T> = io::Result<Result<T, Complaint>>;

#[derive(Clone)]
pub(crate) struct Chart {
    /// A file, or any reference that Helm accepts.
    pub(crate) reference: String,
    /// Its `Chart.yaml`.
    pub(crate) metadata: Value,
}

impl Chart {
    pub(crate) fn version(&self) -> &str {
        self.metadata["version"].as_str().unwrap_or_default()
    }

    /// Only a chart that is a file has one.
    pub(crate) fn digest(&self) -> Option<String> {
        std::fs::read(&self.reference).ok().map(|bytes| hex::encode(Sha256::digest(bytes)))
    }
}

pub(crate) struct Upgrade<'a> {
    pub(crate) release: &'a Address,
    pub(crate) chart: &'a Chart,
    pub(crate) values: &'a Value,
}

/// As Helm prints it, such as `v4.2.0+g1234567`.
pub(crate) struct Version(pub(super) String);

impl Version {
    pub(crate) fn is_3(&self) -> bool {
        self.0.starts_with("v3.")
    }

    /// These take an object under another API version for another object. They write the new one and delete the old
    /// one, which is the same.
    pub(super) fn deletes_across_api_versions(&self) -> bool {
        self.0.starts_with("v4.0.") || self.0.starts_with("v4.1.0")
    }
}

/// One Helm program.
pub(crate) struct HelmCli<'a> {
    pub(crate) connection: &'a Connection,
    pub(crate) binary: String,
    /// The step's own limit, if it sets one.
    pub(crate) limit: Option<Duration>,
}

impl HelmCli<'_> {
    pub(crate) async fn show_chart(&self, reference: &str, version: Option<&str>) -> Answer<Chart> {
        let mut arguments = vec!["show".into(), "chart".into()];
        arguments.extend(version.map(|version| format!("--version={version}")));
        arguments.extend(["--".into(), reference.into()]);
        let shown = self.run(arguments, None).await?;
        let metadata = shown.and_then(|text| yaml::verbatim(&text).map_err(|error| Complaint(error.to_string())));
        Ok(metadata.map(|metadata| Chart { reference: reference.into(), metadata }))
    }

    /// Renders an upgrade against the cluster, and stores nothing.
    pub(crate) async fn render(&self, upgrade: &Upgrade<'_>) -> Answer<Record> {
        let printed = self.run_upgrade(upgrade, vec!["--dry-run=server".into(), "--output=json".into()]).await?;
        Ok(printed.and_then(|text| {
            // Helm prints a line of its own first when it pulls a chart from a registry.
            let record =
                text.lines().filter(|line| line.starts_with('{')).find_map(|line| serde_json::from_str(line).ok());
            record.ok_or_else(|| Complaint("its dry run printed no release".into()))
        }))
    }

    /// The text of the chart's `crds` folder, which only an install applies.
    pub(crate) async fn show_definitions(&self, chart: &Chart) -> Answer<String> {
        let version = format!("--version={}", chart.version());
        self.run(vec!["show".into(), "crds".into(), version, "--".into(), chart.reference.clone()], None).await
    }

    pub(crate) async fn version(&self) -> io::Result<Version> {
        let shown = self.run(vec!["version".into(), "--short".into()], None).await?;
        shown.map(|text| Version(text.trim().into())).map_err(|complaint| io::Error::other(complaint.0))
    }

    /// With `keep_history`, Helm prunes no revision, so that failed attempts cannot push the good ones out.
    pub(crate) async fn upgrade(&self, upgrade: &Upgrade<'_>, keep_history: bool, with_hooks: bool) -> Answer<()> {
        let mut options = self.hook_options(with_hooks);
        options.extend(keep_history.then(|| "--history-max=0".into()));
        // What it prints is dropped: a chart's notes may show what is derived from its values.
        Ok(self.run_upgrade(upgrade, options).await?.map(drop))
    }

    pub(crate) async fn rollback(&self, release: &Address, revision: u64, with_hooks: bool) -> Answer<()> {
        let mut arguments = vec!["rollback".into(), namespace_option(release)];
        arguments.extend(self.hook_options(with_hooks));
        arguments.extend(["--".into(), release.name.clone(), revision.to_string()]);
        Ok(self.run(arguments, None).await?.map(drop))
    }

    /// Helm's own limit for each hook is five minutes.
    fn hook_options(&self, with_hooks: bool) -> Vec<String> {
        let timeout = self.limit.map(|limit| format!("--timeout={}ms", limit.as_millis()));
        timeout.into_iter().chain((!with_hooks).then(|| "--no-hooks".into())).collect()
    }

    /// There is no `--wait`: pawl's own waits say why they are waiting. Values come through standard input.
    async fn run_upgrade(&self, upgrade: &Upgrade<'_>, options: Vec<String>) -> Answer<String> {
        let Upgrade { release, chart, values } = upgrade;
        let mut arguments = ["upgrade", "--install", "--reset-values", "--values=-"].map(String::from).to_vec();
        // A repository's latest version may move, so the one that was looked at is the one that is installed.
        arguments.extend([namespace_option(release), format!("--version={}", chart.version())]);
        arguments.extend(options);
        arguments.extend(["--".into(), release.name.clone(), chart.reference.clone()]);
        self.run(arguments, Some(values)).await
    }

    async fn run(&self, arguments: Vec<String>, input: Option<&Value>) -> Answer<String> {
        // pawl reads releases from their Secrets.
        let mut env = vec![("HELM_DRIVER".into(), Some("secret".into()))];
        env.extend(UNSET.map(|name| (name.into(), None)));
        let input = input.map(Value::to_string).unwrap_or_default().into_bytes();
        let command = Command { program: self.binary.clone(), arguments, env, input, directory: None };

        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
        let mut output = Vec::new();
        let mut errors = Vec::new();
        let collect = |stream, bytes: &[u8]| {
            let kept = if stream == Stream::Output { &mut output } else { &mut errors };
            kept.extend_from_slice(&bytes[..bytes.len().min(LONGEST_OUTPUT - kept.len())]);
        };
        Ok(match self.connection.programs.run(command, limit, collect).await? {
            Ending::Exited(status) if status.success() => Ok(String::from_utf8_lossy(&output).into()),
            Ending::Exited(status) => Err(Complaint(format!("{} ({status})", String::from_utf8_lossy(&errors).trim()))),
            Ending::TimedOut => Err(Complaint(format!("{} {}", Complaint::TIMED_OUT, duration_text(limit)))),
        })
    }
}

fn namespace_option(release: &Address) -> String {
    format!("--namespace={}", release.namespace.as_deref().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_that_is_slow_or_has_failed_is_no_outage_but_one_that_could_not_be_created_may_be() {
        let may_pass = |text: &str| Complaint(format!("pre-upgrade hooks failed: {text}")).may_pass();
        assert!(!may_pass(
            "resource Job/a/b not ready. status: InProgress, message: Job in progress\ncontext deadline exceeded"
        ));
        assert!(!may_pass(
            "resource PersistentVolumeClaim/a/b still exists. status: Terminating\ncontext deadline exceeded"
        ));
        assert!(!may_pass("job migrate failed: connection refused"));
        assert!(may_pass("warning: Hook pre-upgrade shop/templates/job.yaml failed: connection refused"));
    }
}
