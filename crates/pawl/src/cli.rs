//! The command line.

use clap::{Parser, Subcommand};

use crate::commands::{images, job, order, run, status};
use crate::context::Context;

const EXAMPLES: &str = "\
Examples:
  pawl check harvester --set repository=/mnt/iso     What would stop an upgrade?
  pawl plan harvester --set repository=/mnt/iso      What would it change?
  pawl run rancher --set chart=rancher-2.15.0.tgz    Start, or resume
  pawl status --watch                                What is it waiting for?
  pawl skip STEP --reason 'checked by hand'          Go on without a step

Exit codes:
  0 done    1 failed; running again resumes    2 bad usage, input or phase file
  3 a pre-check refused    4 an operator must decide    130, 143 interrupted";

/// Upgrades a cluster step by step. Nothing is applied twice, and every wait says why.
#[derive(Parser)]
#[command(name = "pawl", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) context: Context,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Start or resume a pipeline
    #[command(
        after_help = "Examples:\n  pawl run harvester --set upgrade=hvst-upgrade-abcde --until quiesce\n  pawl run ./my-phases"
    )]
    Run(run::Arguments),
    /// Show what a run would do, and store nothing
    #[command(after_help = "Example:\n  pawl plan harvester --set repository=/mnt/iso")]
    Plan(run::Selection),
    /// Run only the pre-checks, and store nothing
    #[command(after_help = "Example:\n  pawl check rancher --set chart=rancher-2.15.0.tgz")]
    Check(run::Selection),
    /// Show runs: their steps, holder, diagnosis, and what is still paused
    Status(status::Arguments),
    /// Have a step tried again; a write that is in doubt is computed afresh
    Retry(order::Retry),
    /// Have a step left out
    Skip(order::Skip),
    /// End a run for good, and restore what can be restored
    Abort(order::Abort),
    /// Check a folder of phases, offline
    Validate {
        /// A folder, or the name of a shipped pipeline
        folder: String,
    },
    /// Print a Job that runs a pipeline, with its RBAC
    #[command(after_help = "Example:\n  pawl job rancher --image IMAGE --set chart=URL | kubectl apply -f -")]
    Job(job::Arguments),
    /// Check an image bundle, or load it onto a node
    #[command(subcommand)]
    Images(images::Images),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the JSON Schema of pipeline and phase files
    Schema,
}
