//! What the shipped files were in earlier releases, for the pipelines and journals that were written then.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::yaml;

type Table = LazyLock<HashMap<String, String>>;

static MOVED: Table = LazyLock::new(|| table(include_str!("../phases/moved.yaml")));
static REWORDED: Table = LazyLock::new(|| table(include_str!("../phases/reworded.yaml")));

fn table(text: &str) -> HashMap<String, String> {
    yaml::parse(text).expect("a shipped table is a map of strings")
}

/// Where a shipped file is now, if it has moved.
pub(crate) fn present_path(former: &str) -> Option<&'static str> {
    MOVED.get(former).map(String::as_str)
}

/// The digest that a shipped step was released with, if it has been reworded since.
pub(crate) fn released_digest(present: &str) -> Option<&'static str> {
    REWORDED.get(present).map(String::as_str)
}
