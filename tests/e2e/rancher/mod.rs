//! The `rancher` pipeline, on a management server with downstream clusters.

mod acceptance;
mod backup;
mod checks;
mod controllers;
mod records;
mod upgrade;
mod values;
mod watch;

use anyhow::{Context, Result};
use pawl_sandbox::{Outcome, PodSpec, Release, Sandbox, Seed};
use serde_json::Value;

use crate::harness::exits;

const RELEASE: &str = "cattle-system/rancher";

/// An upgrade from the first patch of one minor version to the second patch of another.
fn seed(from: u32, to: u32) -> Seed {
    Seed::rancher(Release::rancher(from, 0), Release::rancher(to, 1))
}

/// A pod that runs `command` on the pipeline, with no settle window and without Helm's rehearsal, which is slow.
fn pawl<'a>(sandbox: &'a Sandbox, command: &str, options: &[&str]) -> PodSpec<'a> {
    let fixed = [command, "rancher", "--skip-check", "chart-renders"];
    // Helm is paused when the journal goes unrenewed for half the takeover time, which a busy machine could cause.
    sandbox.pawl(fixed.iter().chain(options).copied()).env("RANCHER_SETTLE", "0s").env("PAWL_TAKEOVER_AFTER", "20s")
}

/// What `pawl check --output json` printed.
struct Report(Value);

impl Report {
    async fn of(code: i32, pod: PodSpec<'_>) -> Result<Self> {
        Ok(Self(serde_json::from_str(&exits(code, pod).await?.stdout)?))
    }

    async fn check(code: i32, sandbox: &Sandbox, options: &[&str]) -> Result<Self> {
        Self::of(code, pawl(sandbox, "check", &[options, &["--output", "json"]].concat())).await
    }

    fn checks(&self) -> impl Iterator<Item = &Value> {
        self.0["checks"].as_array().into_iter().flatten()
    }

    /// Each finding of a check, as `SEVERITY: MESSAGE; REMEDY`.
    fn findings(&self, id: &str) -> Result<Vec<String>> {
        let check = self.checks().find(|check| check["check"] == id).with_context(|| format!("{id} did not run"))?;
        let line = |finding: &Value| {
            let [severity, message, remedy] =
                ["severity", "message", "remedy"].map(|field| finding[field].as_str().unwrap_or_default());
            format!("{severity}: {message}; {remedy}")
        };
        Ok(check["findings"].as_array().into_iter().flatten().map(line).collect())
    }

    /// Asserts that a check has exactly these findings, each given by parts of its text.
    #[track_caller]
    fn has(&self, id: &str, expected: &[&[&str]]) {
        let findings = self.findings(id).unwrap();
        assert_eq!(findings.len(), expected.len(), "{id}: {findings:#?}");
        for parts in expected {
            let fits = |finding: &String| parts.iter().all(|part| finding.contains(part));
            assert!(findings.iter().any(fits), "{id} lacks {parts:?}: {findings:#?}");
        }
    }
}

#[track_caller]
fn says(outcome: &Outcome, parts: &[&str]) {
    for part in parts {
        assert!(outcome.stderr.contains(part) || outcome.stdout.contains(part), "{part:?} is not in {outcome}");
    }
}

#[track_caller]
fn nothing_changed(sandbox: &Sandbox) {
    assert_eq!(sandbox.proxy.change_counts(), [].into());
}
