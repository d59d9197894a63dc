//! The functions that pawl adds to jq.

use std::fmt;

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::strings::{document, quoted_text};
use super::{Native, native};
use crate::jq::Data;
use crate::jq::error::{Result, fail};
use crate::jq::limits::{self, Limit, MAX_BYTES};
use crate::jq::size::Size;
use crate::jq::value::{Value, print};
use crate::{Version, certificate, image, yaml};

const STEPS_OF_A_CALL: usize = 20;

pub(super) const ALL: &[Native] = &[
    native("fromyaml", 0, |input, _| document(&input, from_yaml)).piecewise(),
    native("toyaml", 0, |input, _| to_yaml(&input)).piecewise(),
    native("_rewrite_yaml", 1, rewrite_yaml).piecewise(),
    native("version", 0, version_parts),
    native("compare_version", 1, compare_version),
    native("image", 0, |input, _| Ok(image::normalise(text(&input)?).into())),
    // A certificate is public, wherever it is kept.
    native("expiries", 0, expiries).minding_marks(),
    native("as_public", 0, |input, _| Ok(Data(input).without_marks().0)).minding_marks(),
    native("fromtime", 0, from_time),
    native("sha256", 0, |input, _| Ok(hex::encode(Sha256::digest(text(&input)?)).into())),
];

fn text(value: &Value) -> Result<&str> {
    limits::spend(STEPS_OF_A_CALL);
    quoted_text(value, "{} is not a string")
}

fn to_json(value: &Value) -> Result<Json> {
    limits::spend(STEPS_OF_A_CALL + Size::metered(value).bytes / 2);
    Data(value.clone()).json().or_else(|error| fail("{text}", [&error.to_string().into()]))
}

fn not_yaml<T>(error: yaml::Error) -> Result<T> {
    fail("not YAML: {text}", [&error.to_string().into()])
}

fn from_yaml(text: &str) -> Result {
    limits::spend(STEPS_OF_A_CALL + text.len());
    let document: Json = yaml::parse(text).or_else(not_yaml)?;
    let value = Data::from(&document).0;
    // Aliases can make a document much larger than its text.
    limits::spend(Size::metered(&value).bytes / 2);
    Ok(value)
}

fn to_yaml(input: &Value) -> Result {
    let mut text = LimitedText::default();
    yaml::write(&mut text, &to_json(input)?);
    Ok(text.0.into())
}

/// Text that stays within the limit on size. Indentation can make YAML far larger than its value.
#[derive(Default)]
struct LimitedText(String);

impl fmt::Write for LimitedText {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        limits::spend(1);
        Limit::Size.stop_if(self.0.len() + more.len() > MAX_BYTES);
        self.0.write_str(more)
    }
}

/// The input, changed as little as it takes to hold the value of the argument.
fn rewrite_yaml(input: Value, wanted: &[Value]) -> Result {
    let Value::Text(text) = &input else { return fail("{} is not a string", [&input]) };
    limits::spend(4 * text.as_str().len());
    Ok(yaml::rewrite(text.as_str(), &to_json(&wanted[0])?).or_else(not_yaml)?.into())
}

fn expiries(input: Value, _: &[Value]) -> Result {
    let Some(times) = certificate::expiries(text(&input)?) else { return fail("a certificate cannot be read", []) };
    Ok(Data::from(&json!(times)).0)
}

/// Unlike `fromdate`, it takes any time of RFC 3339, with a fraction of a second or an offset.
fn from_time(input: Value, _: &[Value]) -> Result {
    let Ok(time) = text(&input)?.parse::<jiff::Timestamp>() else { return fail("{} is not a time", [&input]) };
    Ok(time.as_duration().as_secs_f64().into())
}

fn version_parts(input: Value, _: &[Value]) -> Result {
    let Some(version) = text(&input).ok().and_then(Version::parse) else { return Ok(Value::Null) };
    let mut parts = json!(version);
    parts["prerelease"] = version.is_prerelease().into();
    Ok(Data::from(&parts).0)
}

fn compare_version(input: Value, other: &[Value]) -> Result {
    let version = |value: &Value| {
        let text = text(value)?;
        limits::spend(text.len());
        Version::parse(text).map_or_else(|| fail("`{text}` is not a version", [value]), Ok)
    };
    let order = version(&input)?.known_order(&version(&Value::Text(print::text(&other[0])))?);
    Ok(f64::from(order.map_or(0, |order| order as i8)).into())
}
