//! What an operator types to start this program: `pawl`, or `kubectl pawl`.

use std::path::PathBuf;
use std::sync::LazyLock;

/// kubectl finds its plugins on the `PATH` by this name.
const PLUGIN: &str = "kubectl-pawl";

static IS_PLUGIN: LazyLock<bool> =
    LazyLock::new(|| std::env::args_os().next().is_some_and(|program| PathBuf::from(program).ends_with(PLUGIN)));

pub(crate) fn typed() -> &'static str {
    if *IS_PLUGIN { "kubectl pawl" } else { "pawl" }
}

/// Messages name commands in backticks. The engine and the pipelines, which write them, do not know how pawl is started.
pub(crate) fn in_message(text: String) -> String {
    if *IS_PLUGIN { text.replace("`pawl ", &format!("`{} ", typed())) } else { text }
}
