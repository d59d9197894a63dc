//! The command line.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::builder::{Resettable, StyledStr};
use clap::error::ContextValue;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use pawl_engine::Reason;

use crate::commands::{
    abort, eval, images, job, node, order, plan, prune, report, run, snapshot, status, test, validate,
};
use crate::context::GlobalOptions;
use crate::output::{self, Line};
use crate::own_name;
use crate::recorded::Recorded;

const EXAMPLES: &str = "\
Examples:
  pawl check harvester --set repository=/mnt/iso     What would stop an upgrade?
  pawl plan harvester --set repository=/mnt/iso      What would it change?
  pawl run rancher --set chart=rancher-2.15.0.tgz    Start, or resume
  pawl status --watch                                What is it waiting for?
  pawl accept STEP OBJECT --reason 'retired'         Go on despite one object
  pawl report --output html >report.html             What happened?

Exit codes:
  0 done    1 failed; running again resumes    2 bad usage, input or phase file
  3 a pre-check refused    4 an operator must decide
  5 `check` could not judge all that might block    130, 143 interrupted";

/// Upgrades a cluster step by step. Nothing is applied twice, and every wait says why.
#[derive(Parser)]
#[command(name = "pawl", version, long_version = long_version(), after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) options: Recorded<GlobalOptions>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Start or resume a pipeline
    #[command(
        after_help = "Examples:\n  pawl run harvester --set upgrade=hvst-upgrade-abcde --until quiesce\n  pawl run ./my-phases"
    )]
    Run(Recorded<run::Arguments>),
    /// Show what a run would do, and store nothing
    #[command(
        after_help = "Examples:\n  pawl plan harvester --set repository=/mnt/iso\n  pawl plan rancher -f inputs.yaml --summary -o markdown"
    )]
    Plan(Recorded<plan::Arguments>),
    /// Run only the pre-checks, and store nothing
    #[command(after_help = "Example:\n  pawl check rancher --set chart=rancher-2.15.0.tgz")]
    Check(Recorded<run::Selection>),
    /// Show runs: their steps, holder, diagnosis, and what is still paused
    Status(status::Arguments),
    /// Have a step tried again; a write that is in doubt is computed afresh
    Retry(order::Step),
    /// Have a wait or a check pass over one object, and go on judging the rest
    #[command(after_help = "Example:\n  pawl accept downstream-healthy fleet-default/shop-m0 --reason 'host retired'")]
    Accept(order::Accept),
    /// Let a run go on that waits for approval
    Approve(order::Approve),
    /// Have a whole step left out
    Skip(order::Skip),
    /// Take a skip back, while the run has not passed the step
    Unskip(order::Step),
    /// End a run for good, and restore what can be restored
    Abort(abort::Arguments),
    /// Show what happened in a run: its changes, waits, restarts and orders
    #[command(
        after_help = "Examples:\n  pawl report --output markdown\n  pawl report --run rancher --output html >report.html"
    )]
    Report(report::Arguments),
    /// Remove the journals and histories of runs that have ended
    Prune(prune::Arguments),
    /// Check a folder of phases, offline
    Validate(validate::Arguments),
    /// Run a pipeline's tests, offline
    Test(test::Arguments),
    /// Write a small pipeline with a test, to start from
    Init {
        /// A folder that is empty, or does not exist
        folder: std::path::PathBuf,
    },
    /// Print the result of a jq expression, with a pipeline's sources, functions and inputs
    #[command(after_help = "Example:\n  pawl eval harvester '$nodes[] | select(.trouble)'")]
    Eval(eval::Arguments),
    /// Print what a pipeline reads of the cluster, without its secrets, for --from
    #[command(after_help = "Example:\n  pawl snapshot harvester --set repository=/mnt/iso > snapshot.json")]
    Snapshot(snapshot::Arguments),
    /// Print a Job that runs a pipeline, with its RBAC
    #[command(after_help = "Example:\n  pawl job rancher --image IMAGE --set chart=URL | kubectl apply -f -")]
    Job(Box<job::Arguments>),
    /// Check an image bundle, or load it onto a node
    #[command(subcommand)]
    Images(images::Images),
    /// Work on the Harvester node that this pod is on
    #[command(subcommand)]
    Node(node::Node),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Write a manual page for each command
    ManPages {
        /// Where to write them. It is made if need be
        folder: std::path::PathBuf,
    },
    /// Print the JSON Schema of pipeline and phase files or, with --output markdown, their reference
    Schema,
}

fn long_version() -> &'static str {
    let (version, commit) = (env!("CARGO_PKG_VERSION"), env!("PAWL_COMMIT"));
    let format = pawl_engine::JOURNAL_FORMAT;
    format!("{version}\ncommit {commit}\nwrites journal format {format}, and reads formats 1 to {format}").leak()
}

/// Makes the commands in a command's help, and in that of its options and subcommands, begin as pawl was started.
fn retyped(command: clap::Command) -> clap::Command {
    let retype = |text: Option<&StyledStr>| {
        let in_examples =
            |text: &StyledStr| text.to_string().replace("\n  pawl ", &format!("\n  {} ", own_name::typed()));
        Resettable::from(text.map(|text| StyledStr::from(own_name::in_message(in_examples(text)))))
    };
    let (about, examples) = (retype(command.get_about()), retype(command.get_after_help()));
    let retype_option = |option: clap::Arg| {
        let help = retype(option.get_help());
        option.help(help)
    };
    command.about(about).after_help(examples).mut_args(retype_option).mut_subcommands(retyped)
}

impl Cli {
    /// With usage lines and examples that can be typed as they stand.
    fn grammar() -> clap::Command {
        retyped(Self::command().bin_name(own_name::typed()))
    }

    /// Reads the command line, or prints the help or the complaint and gives the exit code.
    pub(crate) fn read(arguments: Vec<OsString>) -> Result<Self, ExitCode> {
        let mut error = match Self::grammar().try_get_matches_from(arguments).and_then(|it| Self::from_arg_matches(&it))
        {
            Ok(cli) => return Ok(cli),
            Err(error) => error,
        };
        if !error.use_stderr() {
            error.print().ok();
            return Err(ExitCode::SUCCESS);
        }
        // The complaint quotes what was typed, whose line breaks must not pass for the complaint's own.
        let escape = |(kind, value): (_, &ContextValue)| match value {
            ContextValue::String(text) => Some((kind, ContextValue::String(Line::new(text).to_string()))),
            ContextValue::StyledStrs(tips) => Some((
                kind,
                ContextValue::StyledStrs(tips.iter().map(|tip| Line::new(tip).to_string().into()).collect()),
            )),
            _ => None,
        };
        for (kind, value) in error.context().filter_map(escape).collect::<Vec<_>>() {
            error.insert(kind, value);
        }
        error.render().to_string().lines().for_each(|line| output::print_error(&line.into()));
        Err(Reason::BadInput.exit_code().into())
    }
}

impl Command {
    /// Whether it runs a pipeline for real.
    pub(crate) fn is_run(&self) -> bool {
        matches!(self, Self::Run(run) if !run.dry_run)
    }

    /// Whether its result is a plan, or the checks of one.
    pub(crate) fn is_preview(&self) -> bool {
        match self {
            Self::Plan(_) | Self::Check(_) => true,
            Self::Run(run) => run.dry_run,
            Self::Abort(abort) => abort.dry_run,
            _ => false,
        }
    }

    /// Whether it only looks at the cluster, and only once.
    pub(crate) fn can_use_files(&self) -> bool {
        match self {
            Self::Plan(_) | Self::Check(_) | Self::Eval(_) | Self::Report(_) => true,
            Self::Run(run) => run.dry_run,
            Self::Status(status) => !status.follows(),
            _ => false,
        }
    }

    /// Whether its point is what it does, and not what it prints. Such a command ends even if nobody reads.
    pub(crate) fn makes_changes(&self) -> bool {
        match self {
            Self::Run(_) | Self::Abort(_) => !self.is_preview(),
            Self::Prune(prune) => !prune.dry_run,
            Self::Retry(_) | Self::Accept(_) | Self::Approve(_) | Self::Skip(_) | Self::Unskip(_) => true,
            Self::Images(command) => matches!(command, images::Images::Preload(_)),
            Self::Node(_) => true,
            _ => false,
        }
    }
}
