//! The document that `plan` and `check` print with `--output json`.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use pawl_sandbox::{Object, PodSpec};
use serde_json::Value;

use super::cluster::assert_says;
use crate::harness::exits;

pub(super) const CHECK: &str = "check harvester --output json";
pub(super) const PLAN_JSON: &str = "plan harvester --output json";

pub(super) struct Report(pub(super) Value);

impl Report {
    pub(super) async fn of(code: i32, pod: PodSpec<'_>) -> Result<Self> {
        let outcome = exits(code, pod).await?;
        Ok(Self(serde_json::from_str(&outcome.stdout).with_context(|| outcome.to_string())?))
    }

    /// The checks whose result is one of these.
    pub(super) fn checks(&self, results: &[&str]) -> Vec<&str> {
        let checks = self.0.items("/checks").iter().filter(|check| results.contains(&check.text("/result")));
        checks.map(|check| check.text("/check")).collect()
    }

    /// The check has this result, and its findings and remedies hold each of `parts`.
    #[track_caller]
    pub(super) fn assert_check(&self, id: &str, result: &str, parts: &[&str]) {
        let check = self.0.items("/checks").iter().find(|check| check["check"] == id);
        let check = check.unwrap_or_else(|| panic!("no check {id} in {:#}", self.0));
        assert_eq!(check["result"], result, "{check:#}");
        let texts = check.items("/findings").iter().flat_map(|found| [found.text("/message"), found.text("/remedy")]);
        assert_says(&texts.collect::<Vec<_>>().join("\n"), parts);
    }

    /// The first thing that the plan says of a step; null if it says nothing.
    pub(super) fn step(&self, id: &str) -> &Value {
        self.0.items("/steps").iter().find(|step| step["step"] == id).unwrap_or(&Value::Null)
    }

    pub(super) fn planned(&self) -> impl Iterator<Item = &Value> {
        self.0.items("/steps").iter().filter(|step| step["event"] == "planned")
    }

    /// The objects that the plan would change, or says that it cannot know about.
    pub(super) fn named_objects(&self) -> BTreeSet<&str> {
        let unknown = self.0.items("/steps").iter().filter(|step| step["event"] == "unknown");
        self.planned().chain(unknown).map(|step| step.text("/object")).collect()
    }
}
