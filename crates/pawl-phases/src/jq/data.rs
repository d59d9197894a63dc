//! Values as jq holds them.

use std::fmt;

use jaq_json::{Num, Val};
use serde::Deserialize;
use serde_json::{Number, Value};

use super::RunError;
use super::limits::{Limit, MAX_DEPTH};
use super::size::Size;
use super::value::Metered;

/// A JSON value that is cheap to clone and to hand to a program.
#[derive(Clone, Default)]
pub struct Data(pub(super) Metered);

impl From<&Value> for Data {
    fn from(value: &Value) -> Self {
        Self(Metered::document(Val::deserialize(value).expect("jq holds every JSON value")))
    }
}

impl FromIterator<Data> for Data {
    fn from_iter<T: IntoIterator<Item = Data>>(items: T) -> Self {
        Self(Metered::document(items.into_iter().map(|item| item.0.val).collect()))
    }
}

impl Data {
    /// # Panics
    ///
    /// If the text is not JSON. This is for what pawl has written itself.
    pub fn from_json_text(text: &str) -> Self {
        Self(Metered::document(serde_json::from_str(text).expect("pawl wrote this JSON")))
    }

    /// `None` unless it is a list.
    pub fn items(&self) -> Option<impl Iterator<Item = Self>> {
        let Val::Arr(items) = &self.0.val else { return None };
        Some(items.iter().map(|item| Self(Metered::document(item.clone()))))
    }

    /// Fails for what only jq can hold, such as `nan` or a key that is not a string, and for a value that is deeper
    /// than [`MAX_DEPTH`] or larger than 64 MiB.
    pub fn json(&self) -> Result<Value, RunError> {
        if Size::of(&self.0.val)?.depth > MAX_DEPTH {
            return Err(Limit::ResultDepth.into());
        }
        to_json(&self.0.val).map_err(|what| RunError::Failed(format!("the result is not JSON: it holds {what}")))
    }
}

fn to_json(value: &Val) -> Result<Value, &'static str> {
    Ok(match value {
        Val::Null => Value::Null,
        Val::Bool(truth) => Value::Bool(*truth),
        Val::Num(number) => Value::Number(to_number(number).ok_or("a number that JSON cannot, such as nan")?),
        Val::TStr(text) => String::from_utf8_lossy(text).into(),
        Val::BStr(_) => return Err("a string of bytes"),
        Val::Arr(items) => Value::Array(items.iter().map(to_json).collect::<Result<_, _>>()?),
        Val::Obj(entries) => {
            let entry = |(key, item): (&Val, &Val)| match key {
                Val::TStr(key) => Ok((String::from_utf8_lossy(key).into_owned(), to_json(item)?)),
                _ => Err("a key that is not a string"),
            };
            Value::Object(entries.iter().map(entry).collect::<Result<_, _>>()?)
        }
    })
}

fn to_number(number: &Num) -> Option<Number> {
    match number {
        Num::Int(integer) => Some((*integer).into()),
        Num::Float(float) => Number::from_f64(*float),
        Num::BigInt(integer) => integer.to_string().parse().ok(),
        Num::Dec(text) => text.parse().ok(),
    }
}

/// A string as its text, anything else as JSON.
impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0.val {
            Val::TStr(text) => f.write_str(&String::from_utf8_lossy(text)),
            other => other.fmt(f),
        }
    }
}
