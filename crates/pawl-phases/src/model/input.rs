//! A pipeline's typed inputs.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// A value that the operator supplies, with `--set NAME=VALUE` or a variable. Expressions see it as `$inputs.NAME`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// What it is for. `pawl validate` lists it.
    pub about: Option<String>,
    /// What is accepted as its value.
    #[serde(default, rename = "type")]
    pub kind: InputType,
    /// The environment variable that supplies it.
    pub env: Option<String>,
    /// An input with no default is `null` unless it is given.
    pub default: Option<Value>,
    /// Refuses to run without it.
    #[serde(default)]
    pub required: bool,
    /// Stands in for a required input in `plan` and `check`.
    pub preview: Option<Value>,
    /// Masks the value everywhere.
    #[serde(default)]
    pub sensitive: bool,
    /// A resume may give it another value, as suits a pod's name, a time limit or a password. Any other input must stay
    /// as it was once the run has changed something.
    #[serde(default, rename = "mayChange")]
    pub may_change: bool,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum InputType {
    /// Any text.
    #[default]
    String,
    /// `true` or `false`.
    Boolean,
    /// A whole number.
    Integer,
    /// Such as `30s` or `1h30m`.
    Duration,
}

impl InputType {
    /// Reads what the operator typed.
    pub fn parse(self, text: &str) -> Result<Value, String> {
        match self {
            Self::String => Ok(text.into()),
            Self::Boolean => {
                text.parse::<bool>().map(Value::from).map_err(|_| format!("{text:?} is not true or false"))
            }
            Self::Integer if has_a_leading_zero(text) => {
                Err(format!("{text:?} may be meant as octal: write it as a decimal number, without a leading zero"))
            }
            Self::Integer => text.parse::<i64>().map(Value::from).map_err(|_| format!("{text:?} is not an integer")),
            Self::Duration => duration(text).map(|_| text.into()),
        }
    }
}

fn has_a_leading_zero(text: &str) -> bool {
    matches!(text.trim_start_matches(['+', '-']).as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// Reads a duration such as `30s` or `1h30m`, of at most a year.
pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text.parse::<jiff::SignedDuration>().ok().and_then(|signed| Duration::try_from(signed).ok());
    let usable = parsed.filter(|duration| *duration <= Duration::from_hours(365 * 24));
    usable.ok_or_else(|| format!("{text:?} is not a duration such as 30s or 5m"))
}

/// A duration as an author would write it: `30m`, not `1800s`.
pub fn duration_text(duration: Duration) -> String {
    format!("{:#}", jiff::SignedDuration::try_from(duration).unwrap_or(jiff::SignedDuration::MAX))
}
