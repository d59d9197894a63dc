//! Values as jq holds them.

use std::fmt;

use jaq_json::Val;
use serde::Deserialize;
use serde_json::Value;

use super::RunError;

/// A JSON value that is cheap to clone and to hand to a program.
#[derive(Clone, Default)]
pub struct Data(pub(super) Val);

impl From<&Value> for Data {
    fn from(value: &Value) -> Self {
        Self(Val::deserialize(value).expect("jq holds every JSON value"))
    }
}

impl FromIterator<Data> for Data {
    fn from_iter<T: IntoIterator<Item = Data>>(items: T) -> Self {
        Self(items.into_iter().map(|item| item.0).collect())
    }
}

impl Data {
    /// Fails for what only jq can hold, such as `nan` or a key that is not a string.
    pub fn json(&self) -> Result<Value, RunError> {
        serde_json::from_str(&self.0.to_string())
            .map_err(|error| RunError::Failed(format!("the result is not JSON: {error}")))
    }
}

/// A string as its text, anything else as JSON.
impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Val::TStr(text) => f.write_str(&String::from_utf8_lossy(text)),
            other => other.fmt(f),
        }
    }
}
