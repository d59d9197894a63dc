//! `pawl job`: the manifests that run a pipeline in the cluster.

mod access;
mod invocation;
mod luggage;
mod names;
mod network;
mod patch;
mod placement;
mod secrecy;
mod workload;

use std::path::PathBuf;

use pawl_phases::Pipeline;
use pawl_phases::needs::Needs;
use serde_json::json;
use tracing::warn;

use self::invocation::Invocation;
use self::names::Names;
use crate::context::Context;
use crate::output::{self, Line};
use crate::recorded::Recorded;

#[derive(clap::Args)]
#[group(id = "job")]
pub(crate) struct Arguments {
    #[command(flatten)]
    run: Recorded<super::run::Arguments>,
    /// The image that holds pawl. `harvester` needs the overlay image, which has the share folder
    #[arg(long, help_heading = "The Job")]
    image: String,
    #[command(flatten, next_help_heading = "The Job")]
    placement: placement::Placement,
    #[command(flatten, next_help_heading = "The Job")]
    proxy: network::ProxyOptions,
    /// Change the Job with a YAML or JSON file: a map is a JSON Merge Patch, and a list a JSON Patch
    #[arg(long, value_name = "FILE", help_heading = "The Job")]
    patch: Vec<PathBuf>,
}

pub(super) fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<()> {
    let pipeline = Pipeline::load(&arguments.run.selection.pipeline)?;
    let names = Names::of(&pipeline);
    let invocation = Invocation::new(&pipeline, &names, &arguments.run, context)?;
    let needs = Needs::of(&pipeline, &invocation.inputs);
    let files = luggage::pack(&pipeline, &needs, !arguments.patch.is_empty())?;
    let mut manifests = access::manifests(pipeline.definition.permissions.iter().chain(&needs.permissions), &names);
    manifests.extend(workload::manifests(invocation, files, &names, arguments, context)?);
    needs.doubts.iter().for_each(|doubt| warn!("{doubt}"));
    if context.wants_json() {
        output::print_json_document(&json!({"apiVersion": "v1", "kind": "List", "items": manifests}));
        return Ok(());
    }
    let reasons = pipeline.definition.permissions.iter().filter_map(|rule| rule.why.as_ref());
    let comments = reasons.flat_map(|why| why.lines()).filter(|line| !line.is_empty()).map(String::from);
    let comments = comments.chain(needs.permissions.iter().map(access::describe_addition));
    output::print_all(comments.map(|line| Line::new(format!("# {line}"))));
    manifests.iter().for_each(output::print_yaml_document);
    Ok(())
}
