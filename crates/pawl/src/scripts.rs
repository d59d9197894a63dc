//! The names by which Harvester's Jobs start their scripts, and the commands that they stand for.
//!
//! Such a Job takes no further arguments, and its failure is final. So a pipeline that it starts holds.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use pawl_engine::Reason;

use crate::output::{self, Line};

const MANIFESTS: &str = "upgrade_manifests.sh";
const NODE: &str = "do_upgrade_node.sh";
const PREPARE: &str = "prepare";
/// Each is the name of a shipped pipeline.
const MODES: [&str; 3] = ["pre-drain", "post-drain", "single-node-upgrade"];

/// The command line as `pawl` would have been given it. An unknown mode is reported, and gives the exit code.
pub(crate) fn expand(arguments: Vec<OsString>) -> Result<Vec<OsString>, ExitCode> {
    let program = arguments.first().and_then(|program| Path::new(program).file_name()?.to_str());
    let mode = arguments.get(1).map(|mode| mode.to_string_lossy()).unwrap_or_default();
    let (replaced, command) = match (program, &*mode) {
        (Some(MANIFESTS), _) => (1, vec!["pawl", "run", "harvester", "--hold"]),
        (Some(NODE), PREPARE) => (2, vec!["pawl", "node", PREPARE]),
        (Some(NODE), mode) if MODES.contains(&mode) => (2, vec!["pawl", "run", mode, "--hold-from-start"]),
        (Some(NODE), mode) => {
            let modes = MODES.join(", ");
            let fault = if mode.is_empty() { "the mode is missing".into() } else { format!("unknown mode {mode:?}") };
            output::print_error(&Line::new(format!("error: {fault}; give one of {PREPARE}, {modes}")));
            return Err(Reason::BadInput.exit_code().into());
        }
        _ => (0, Vec::new()),
    };
    Ok(command.into_iter().map(OsString::from).chain(arguments[replaced..].iter().cloned()).collect())
}
