//! Reading a part of a value: `.[key]`, slices, `.[]` and `getpath`.

use std::ops::Range;

use super::{Map, Text, Value};
use crate::jq::error::{Result, fail};
use crate::jq::limits::{self, Limit, MAX_WORKING_DEPTH};
use crate::jq::marks;

/// `value[key]`. An object as the key is a slice, with `start` and `end`.
pub(in crate::jq) fn index(value: &Value, key: &Value) -> Result {
    match (value, key) {
        (Value::Object(entries), Value::Text(key)) => Ok(entries.get(key.read()).cloned().unwrap_or_default()),
        (Value::List(items), Value::Number(number)) => {
            let item = position(number.as_f64(), items.len()).and_then(|position| items.get(position));
            Ok(item.cloned().unwrap_or_default())
        }
        (Value::List(items), Value::Object(bounds)) => {
            let range = slice(bounds, items.len())?;
            limits::copy_items(range.len());
            Ok(if range.len() == items.len() && !items.is_empty() {
                value.clone()
            } else {
                items[range].to_vec().into()
            })
        }
        (Value::Text(text), Value::Object(bounds)) => {
            marks::derived(value.clone(), std::slice::from_ref(key), |_| substring(text, bounds))
        }
        (Value::List(items), Value::List(wanted)) => Ok(occurrences(items, wanted)),
        (Value::Null, Value::Text(_) | Value::Number(_) | Value::Object(_)) => Ok(Value::Null),
        _ => {
            key.require_known();
            fail("Cannot index {type} with {key}", [value, key])
        }
    }
}

/// Where an index points in a list of this length. It may be beyond the end, but not before the start.
pub(super) fn position(index: f64, length: usize) -> Option<usize> {
    let whole = i64::from(index as i32);
    let from_start = if whole < 0 { whole + length as i64 } else { whole };
    usize::try_from(from_start).ok().filter(|_| !index.is_nan())
}

/// The part of a list or a string of this length that a slice takes. A start is rounded down, and an end up.
pub(super) fn slice(bounds: &Map, length: usize) -> Result<Range<usize>> {
    let length = length as f64;
    let bound = |name: &str, open: f64| match bounds.get(name).inspect(|bound| bound.require_known()) {
        Some(Value::Null) => Ok(open),
        Some(Value::Number(number)) => Ok(match number.as_f64() {
            bound if bound.is_nan() => open,
            bound if bound < 0.0 => (bound + length).max(0.0),
            bound => bound.min(length),
        }),
        _ => fail("Array/string slice indices must be integers", []),
    };
    let start = bound("start", 0.0)?.floor() as usize;
    let end = bound("end", length)?.ceil() as usize;
    Ok(start..end.max(start))
}

fn substring(text: &Text, bounds: &Map) -> Result {
    let text = text.read();
    let characters = slice(bounds, text.chars().count())?;
    let offset = |count| text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset);
    Ok(text[offset(characters.start)..offset(characters.end)].into())
}

/// Each position at which `wanted` stands in `items`.
fn occurrences(items: &[Value], wanted: &[Value]) -> Value {
    if wanted.is_empty() {
        return Vec::new().into();
    }
    let is_wanted = |window: &[Value]| window.iter().zip(wanted).all(|(a, b)| a.equals(b));
    items.windows(wanted.len()).enumerate().filter(|(_, window)| is_wanted(window)).map(|(at, _)| at.into()).collect()
}

/// What `.[]` gives.
pub(in crate::jq) fn members(value: &Value) -> Result<impl Iterator<Item = &Value>> {
    let (items, entries) = match value {
        Value::List(items) => (&items[..], None),
        Value::Object(entries) => (&[][..], Some(entries)),
        _ => return fail("Cannot iterate over {}", [value]),
    };
    Ok(items.iter().chain(entries.into_iter().flat_map(|entries| entries.values())).inspect(|_| limits::spend(1)))
}

/// The key of the member at this position of a list or an object.
pub(in crate::jq) fn key_at(container: &Value, position: usize) -> Value {
    match container {
        Value::Object(entries) => entries.get_index(position).map_or(Value::Null, |(key, _)| Value::Text(key.clone())),
        _ => position.into(),
    }
}

/// The keys of a path that an expression has computed.
pub(in crate::jq) fn keys_of_path(path: &Value) -> Result<&[Value]> {
    let Value::List(keys) = path else { return fail("Path must be specified as an array", []) };
    Limit::WorkingDepth.stop_if(keys.len() > MAX_WORKING_DEPTH);
    limits::spend(keys.len());
    Ok(keys)
}

pub(in crate::jq) fn get_path(root: &Value, path: &[Value]) -> Result {
    path.iter().try_fold(root.clone(), |value, key| index(&value, key))
}
