//! The functions that are written in Rust.

use jaq_core::native::{Filter, Fun, bome, run, v};
use jaq_core::{Error, RunPtr, ValR};
use jaq_json::Val;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Data, Kind, limits};
use crate::{Version, image, yaml};

/// Functions that would make a result depend on more than the expression's input and variables, or print it.
pub(super) const REMOVED: &[&str] =
    &["debug", "debug_empty", "env", "halt", "halt_error", "localtime", "now", "stderr", "stderr_empty"];

pub(super) fn all() -> impl Iterator<Item = Fun<Kind>> {
    let own: [Filter<RunPtr<Kind>>; 7] = [
        ("pawl_tick", v(0), |cv| bome(if limits::tick() { Ok(cv.1) } else { Err(Error::str("over the limit")) })),
        ("fromyaml", v(0), |cv| lift(cv.1, |text| yaml::parse(string(text)?).map_err(|e| format!("not YAML: {e}")))),
        ("toyaml", v(0), |cv| lift(cv.1, |value| Ok(yaml::print(value).into()))),
        ("version", v(0), |cv| lift(cv.1, |text| Ok(json!(text.as_str().and_then(Version::parse))))),
        ("image", v(0), |cv| lift(cv.1, |text| Ok(image::normalise(string(text)?).into()))),
        ("sha256", v(0), |cv| lift(cv.1, |text| Ok(hex::encode(Sha256::digest(string(text)?)).into()))),
        ("compare_version", v(1), |mut cv| {
            let other = Data(cv.0.pop_var()).to_string();
            lift(cv.1, |text| Ok(json!(version(string(text)?)?.cmp(&version(&other)?) as i8)))
        }),
    ];
    jaq_core::funs()
        .chain(jaq_std::funs())
        .chain(jaq_json::funs())
        .filter(|(name, ..)| !REMOVED.contains(name))
        // The library defines `range` again, with a count of its steps.
        .map(|(name, arguments, body)| (if name == "range" { "pawl_range" } else { name }, arguments, body))
        .chain(own.map(run::<Kind>))
}

fn lift<'a>(input: Val, function: impl FnOnce(&Value) -> Result<Value, String>) -> jaq_core::ValXs<'a, Val> {
    let output = Data(input).json().map_err(|error| error.to_string()).and_then(|input| function(&input));
    let output: ValR<Val> = output.map(|value| Data::from(&value).0).map_err(Error::str);
    bome(output)
}

fn string(value: &Value) -> Result<&str, String> {
    value.as_str().ok_or_else(|| format!("cannot use {value} as a string"))
}

fn version(text: &str) -> Result<Version, String> {
    Version::parse(text).ok_or_else(|| format!("`{text}` is not a version"))
}
