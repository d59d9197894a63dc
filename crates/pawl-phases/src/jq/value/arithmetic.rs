//! The binary operators that compute a value from two others.

use super::{Number, Object, Value, insert};
use crate::jq::error::{Result, fail};
use crate::jq::limits::{self, Limit, MAX_BYTES, MAX_ENTRIES};
use crate::jq::marks;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::jq) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Operator {
    pub(in crate::jq) fn apply(self, left: Value, right: &Value) -> Result {
        match self {
            Self::Add => add(left, right),
            Self::Subtract => subtract(left, right),
            Self::Multiply => multiply(left, right),
            Self::Divide => divide(left, right),
            Self::Remainder => remainder(left, right),
            Self::Equal => Ok(left.equals(right).into()),
            Self::NotEqual => Ok((!left.equals(right)).into()),
            Self::Less => Ok(left.compare(right).is_lt().into()),
            Self::LessOrEqual => Ok(left.compare(right).is_le().into()),
            Self::Greater => Ok(left.compare(right).is_gt().into()),
            Self::GreaterOrEqual => Ok(left.compare(right).is_ge().into()),
        }
    }
}

fn calculate(left: &Number, right: &Number, operation: fn(f64, f64) -> f64) -> Result {
    let result = Number::computed(operation(left.as_f64(), right.as_f64()));
    Ok(Value::Number(result.with_secrecy(left.is_secret() || right.is_secret())))
}

/// What is withheld may have been a number, so an operator that refuses it might have worked.
fn mismatch(wording: &'static str, left: &Value, right: &Value) -> Result {
    left.require_known();
    right.require_known();
    fail(wording, [left, right])
}

pub(in crate::jq) fn add(mut left: Value, right: &Value) -> Result {
    match (&mut left, right) {
        (_, Value::Null) => {}
        (Value::Null, _) => return Ok(right.clone()),
        (Value::Number(ours), Value::Number(theirs)) => return calculate(ours, theirs, |a, b| a + b),
        (Value::Text(text), Value::Text(more)) => text.push(more),
        (Value::List(_), Value::List(more)) if more.is_empty() => {}
        (Value::List(items), Value::List(more)) => {
            Limit::Entries.stop_if(items.len() + more.len() > MAX_ENTRIES);
            limits::copy_items(more.len());
            items.edit().extend_from_slice(more);
        }
        (Value::Object(entries), Value::Object(more)) => {
            limits::spend(more.len());
            more.iter().for_each(|(key, value)| insert(entries.edit(), key.clone(), value.clone()));
        }
        _ => return mismatch("{} and {} cannot be added", &left, right),
    }
    Ok(left)
}

fn subtract(left: Value, right: &Value) -> Result {
    match (&left, right) {
        (Value::Number(ours), Value::Number(theirs)) => calculate(ours, theirs, |a, b| a - b),
        (Value::List(items), Value::List(unwanted)) => {
            Ok(items.iter().filter(|item| !unwanted.iter().any(|other| item.equals(other))).cloned().collect())
        }
        _ => mismatch("{} and {} cannot be subtracted", &left, right),
    }
}

fn multiply(mut left: Value, right: &Value) -> Result {
    if let (Value::Object(entries), Value::Object(more)) = (&mut left, right) {
        merge(entries, more);
        return Ok(left);
    }
    match (&left, right) {
        (Value::Number(ours), Value::Number(theirs)) => calculate(ours, theirs, |a, b| a * b),
        (Value::Text(text), Value::Number(times)) | (Value::Number(times), Value::Text(text)) => {
            marks::derived(left.clone(), std::slice::from_ref(right), |_| Ok(repeat(text.read(), times.as_f64())))
        }
        _ => mismatch("{} and {} cannot be multiplied", &left, right),
    }
}

fn merge(entries: &mut Object, more: &Object) {
    for (key, value) in more.iter() {
        limits::descend();
        match (entries.edit().get_mut(key.read()), value) {
            (Some(Value::Object(ours)), Value::Object(theirs)) => merge(ours, theirs),
            _ => insert(entries.edit(), key.clone(), value.clone()),
        }
    }
}

fn repeat(text: &str, times: f64) -> Value {
    if times < 0.0 || times.is_nan() {
        return Value::Null;
    }
    Limit::Size.stop_if(text.len().saturating_mul(times as usize) > MAX_BYTES);
    text.repeat(times as usize).into()
}

fn divide(left: Value, right: &Value) -> Result {
    match (&left, right) {
        (Value::Number(_), Value::Number(theirs)) if theirs.as_f64() == 0.0 => {
            fail("{} and {} cannot be divided because the divisor is zero", [&left, right])
        }
        (Value::Number(ours), Value::Number(theirs)) => calculate(ours, theirs, |a, b| a / b),
        (Value::Text(text), Value::Text(separator)) => {
            marks::derived(left.clone(), std::slice::from_ref(right), |_| Ok(split(text.read(), separator.read())))
        }
        _ => mismatch("{} and {} cannot be divided", &left, right),
    }
}

pub(in crate::jq) fn split(text: &str, separator: &str) -> Value {
    if text.is_empty() || separator.is_empty() {
        return text.chars().map(|character| character.to_string().into()).collect();
    }
    text.split(separator).map(Value::from).collect()
}

fn remainder(left: Value, right: &Value) -> Result {
    let (Value::Number(ours), Value::Number(theirs)) = (&left, right) else {
        return mismatch("{} and {} cannot be divided (remainder)", &left, right);
    };
    if ours.as_f64().is_nan() || theirs.as_f64().is_nan() {
        return Ok(f64::NAN.into());
    }
    if theirs.as_f64() as i64 == 0 {
        return fail("{} and {} cannot be divided (remainder) because the divisor is zero", [&left, right]);
    }
    calculate(ours, theirs, |a, b| (a as i64).wrapping_rem(b as i64) as f64)
}
