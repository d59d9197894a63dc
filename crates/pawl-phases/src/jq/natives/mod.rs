//! The functions that are written in Rust.

mod guards;
mod json;
mod pawl;
mod regex;

use jaq_core::native::{Fun, run};

pub(super) use self::guards::DEFINITIONS as GUARDED_DEFINITIONS;
use super::Kind;

/// Functions that would make a result depend on more than the expression's input and variables, or print it.
pub(super) const REMOVED: &[&str] =
    &["debug", "debug_empty", "env", "halt", "halt_error", "localtime", "now", "stderr", "stderr_empty"];

pub(super) fn all() -> impl Iterator<Item = Fun<Kind>> {
    let own = guards::all().into_iter().chain(json::all()).chain(pawl::all());
    jaq_core::funs()
        .chain(jaq_std::funs())
        .filter(|(name, ..)| !REMOVED.contains(name))
        .map(|(name, arguments, body)| (guards::unguarded_name(name), arguments, body))
        .chain(own.map(run::<Kind>))
}
