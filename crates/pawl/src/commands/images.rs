//! `pawl images`: checks a bundle, or loads it onto a node.

mod meter;
pub(super) mod preload;

use std::fmt::Display;

use pawl_engine::{Reason, Stop};
use pawl_images::{Report, Repository};

use self::meter::Meter;
use crate::context::Context;
use crate::output::{self, print};

#[derive(clap::Subcommand)]
pub(crate) enum Images {
    /// Check a bundle's lists, archives and digests. Needs no cluster
    Verify {
        /// An unpacked Harvester ISO: a URL or a folder
        source: String,
    },
    /// Load a bundle into this node's containerd, as `upgrade_node.sh prepare` does
    Preload(preload::Arguments),
}

pub(crate) async fn run(command: &Images, context: &Context) -> anyhow::Result<()> {
    match command {
        Images::Verify { source } => verify(&Repository::new(source), context).await,
        Images::Preload(arguments) => preload::run(arguments.clone(), context).await,
    }
}

async fn verify(repository: &Repository, context: &Context) -> anyhow::Result<()> {
    let mut meter = Meter::new();
    let report = pawl_images::verify(repository, move |event| meter.show(event)).await;
    let report =
        report.map_err(|error| stop(if error.may_pass() { Reason::Failed } else { Reason::BadInput }, error))?;
    if context.wants_json() {
        output::print_json_document(&serde_json::json!(report));
    } else {
        print_report(&report);
    }
    match report.faults() {
        0 => Ok(()),
        1 => Err(stop(Reason::Refused, format!("the bundle at {repository} has a fault"))),
        faults => Err(stop(Reason::Refused, format!("the bundle at {repository} has {faults} faults"))),
    }
}

fn print_report(report: &Report) {
    for verdict in &report.archives {
        if verdict.faults.is_empty() {
            print(format!("ok       {} (images: {})", verdict.archive, verdict.images));
        } else {
            print(format!("bad      {}", verdict.archive));
        }
        verdict.faults.iter().for_each(|fault| print(format!("         {fault}")));
        verdict
            .unlisted
            .iter()
            .for_each(|image| print(format!("         not in its list, which does no harm: {image}")));
    }
    for missing in &report.missing {
        print(format!("missing  {missing}{}", if missing.blocking { ", which blocks an upgrade" } else { "" }));
    }
}

fn stop(reason: Reason, cause: impl Display) -> anyhow::Error {
    Stop { reason, step: None, cause: cause.to_string(), details: Vec::new() }.into()
}
