//! The functions that pawl adds to jq.

use std::fmt;

use jaq_core::RunPtr;
use jaq_core::native::{Filter, bome, unary, v};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::jq::limits::{self, Limit, MAX_BYTES};
use crate::jq::value::{Error, Metered, Outcome};
use crate::jq::{Data, Kind, cost};
use crate::{Version, certificate, image, yaml};

const STEPS_OF_A_CALL: usize = 20;

pub(super) fn all() -> [Filter<RunPtr<Kind>>; 7] {
    [
        ("fromyaml", v(0), |(_, input)| bome(from_yaml(input))),
        ("toyaml", v(0), |(_, input)| bome(to_yaml(input))),
        ("version", v(0), |(_, input)| bome(version_parts(input))),
        ("compare_version", v(1), |call| unary(call, compare_version)),
        ("image", v(0), |(_, input)| bome(text(input).map(|text| image::normalise(&text).into()))),
        ("expiries", v(0), |(_, input)| bome(expiries(input))),
        ("sha256", v(0), |(_, input)| bome(text(input).map(|text| hex::encode(Sha256::digest(text)).into()))),
    ]
}

fn from_yaml(input: Metered) -> Outcome {
    let text = text(input)?;
    limits::spend(STEPS_OF_A_CALL + text.len());
    let document = yaml::parse(&text).map_err(|error| Error::str(format_args!("not YAML: {error}")))?;
    let value = from_json(&document);
    // Aliases can make a document much larger than its text.
    limits::spend(cost::read_whole(&value.val).bytes / 2);
    Ok(value)
}

fn expiries(input: Metered) -> Outcome {
    let text = text(input)?;
    limits::spend(STEPS_OF_A_CALL + text.len() / 16);
    let times = certificate::expiries(&text).ok_or_else(|| Error::str("a certificate cannot be read"))?;
    Ok(from_json(&json!(times)))
}

fn to_yaml(input: Metered) -> Outcome {
    limits::spend(STEPS_OF_A_CALL + cost::read_whole(&input.val).bytes / 2);
    let document = Data(input).json().map_err(Error::str)?;
    let mut text = LimitedText::default();
    yaml::write(&mut text, &document);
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

fn version_parts(input: Metered) -> Outcome {
    let Some(version) = text(input).ok().as_deref().and_then(Version::parse) else { return Ok(Metered::default()) };
    let mut parts = json!(version);
    parts["prerelease"] = version.is_prerelease().into();
    Ok(from_json(&parts))
}

fn compare_version(input: Metered, other: Metered) -> Outcome {
    let version = |text: String| {
        limits::spend(text.len());
        Version::parse(&text).ok_or_else(|| Error::str(format_args!("`{text}` is not a version")))
    };
    let other = text(jaq_core::ValT::into_string(other))?;
    let order = version(text(input)?)?.known_order(&version(other)?);
    Ok(order.map_or(0, |order| order as isize).into())
}

fn text(value: Metered) -> Result<String, Error> {
    limits::spend(STEPS_OF_A_CALL);
    Ok(String::from_utf8_lossy(jaq_std::ValT::try_as_utf8_bytes(&value)?).into_owned())
}

fn from_json(value: &Value) -> Metered {
    Data::from(value).0
}
