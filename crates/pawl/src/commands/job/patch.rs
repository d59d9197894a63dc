//! `--patch`: changes to a Job for which there is no flag.

use std::path::Path;

use anyhow::{bail, ensure};
use pawl_phases::yaml;
use serde_json::Value;

pub(super) fn apply(file: &Path, job: &mut Value) -> anyhow::Result<()> {
    match yaml::parse(&std::fs::read_to_string(file)?)? {
        patch @ Value::Object(_) => json_patch::merge(job, &patch),
        operations @ Value::Array(_) => {
            json_patch::patch(job, &serde_json::from_value::<json_patch::Patch>(operations)?)?
        }
        _ => bail!("it must be a map, for a JSON Merge Patch, or a list, for a JSON Patch"),
    }
    let containers = job["spec"]["template"]["spec"]["containers"].as_array().into_iter().flatten();
    let runs_pawl = containers.into_iter().any(|container| container["name"] == "pawl" && container["args"].is_array());
    ensure!(runs_pawl, "it replaces pawl's container: a merge patch replaces a list whole, so use a JSON Patch");
    Ok(())
}
