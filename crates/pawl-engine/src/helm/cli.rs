//! Helm's command line.

use std::io;
use std::time::Duration;

use pawl_phases::model::duration_text;
use pawl_phases::yaml;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::release::objects_in;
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
        PASSING.iter().any(|sign| text.contains(sign)) && !text.contains("parse error")
    }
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

/// What an upgrade would deploy.
pub(crate) struct Rendered {
    pub(crate) objects: Vec<Value>,
    /// Helm would use server-side apply, as Helm 4 does unless Helm 3 installed the release.
    pub(crate) server_side: bool,
    /// The objects of the hooks that this install or upgrade would run.
    pub(crate) hooks: Vec<Hook>,
}

pub(crate) struct Hook {
    pub(crate) object: Value,
    /// It runs before the release's own objects are written, and may clear the way for them.
    pub(crate) is_early: bool,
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
    pub(crate) async fn render(&self, upgrade: &Upgrade<'_>) -> Answer<Rendered> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Printed {
            manifest: String,
            apply_method: String,
            hooks: Option<Vec<Value>>,
            /// The revision, which is 1 for an install.
            version: u64,
        }
        let printed = self.run_upgrade(upgrade, vec!["--dry-run=server".into(), "--output=json".into()]).await?;
        Ok(printed.and_then(|text| {
            // Helm prints a line of its own first when it pulls a chart from a registry.
            let release = text.lines().find_map(|line| serde_json::from_str::<Printed>(line).ok());
            let release = release.ok_or_else(|| Complaint("its dry run printed no release".into()))?;
            let action = if release.version > 1 { "upgrade" } else { "install" };
            let mut hooks = Vec::new();
            for hook in release.hooks.iter().flatten() {
                let runs = |when| {
                    hook["events"].as_array().is_some_and(|all| all.contains(&format!("{when}-{action}").into()))
                };
                let objects =
                    objects_in(hook["manifest"].as_str().filter(|_| runs("pre") || runs("post")).unwrap_or_default());
                hooks.extend(objects.into_iter().map(|object| Hook { object, is_early: runs("pre") }));
            }
            Ok(Rendered { objects: objects_in(&release.manifest), server_side: release.apply_method == "ssa", hooks })
        }))
    }

    /// With `keep_history`, Helm prunes no revision, so that failed attempts cannot push the good ones out.
    pub(crate) async fn upgrade(&self, upgrade: &Upgrade<'_>, keep_history: bool) -> Answer<()> {
        let history = keep_history.then(|| "--history-max=0".into());
        // What it prints is dropped: a chart's notes may show what is derived from its values.
        Ok(self.run_upgrade(upgrade, history.into_iter().chain(self.timeout()).collect()).await?.map(drop))
    }

    pub(crate) async fn rollback(&self, release: &Address, revision: u64) -> Answer<()> {
        let mut arguments = vec!["rollback".into(), namespace_option(release)];
        arguments.extend(self.timeout());
        arguments.extend(["--".into(), release.name.clone(), revision.to_string()]);
        Ok(self.run(arguments, None).await?.map(drop))
    }

    /// Helm's own limit for each hook is five minutes.
    fn timeout(&self) -> Option<String> {
        self.limit.map(|limit| format!("--timeout={}ms", limit.as_millis()))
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

        let (limit, mut output, mut errors) = (self.limit.unwrap_or(DEFAULT_LIMIT), Vec::new(), Vec::new());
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
