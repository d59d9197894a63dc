//! Changing a value at a path, in place where nothing else holds it.

use std::mem::take;

use super::access::{self, index, position, slice};
use super::order::sorted_positions;
use super::{List, Object, Value, insert};
use crate::jq::error::{Result, fail};
use crate::jq::limits::{self, Limit, MAX_ENTRIES};

/// jq's own limit, which is an error that `try` catches.
const MAX_INDEX: usize = (i32::MAX >> 2) as usize;

/// Sets a path. A missing parent becomes an object or a list, as its key demands.
pub(in crate::jq) fn set_path(mut root: Value, path: &[Value], new: Value) -> Result {
    limits::descend();
    let Some((key, rest)) = path.split_first() else { return Ok(new) };
    let child = take_path(&mut root, std::slice::from_ref(key))?;
    if matches!(key, Value::Object(_)) {
        return set(root, key, set_path(child, rest, new)?);
    }
    // A fault of this key is reported before one further down.
    let root = if rest.is_empty() { root } else { set(root, key, Value::Null)? };
    set(root, key, set_path(child, rest, new)?)
}

/// Gives what is at a path and may leave null there, so that the caller can be its only holder.
pub(in crate::jq) fn take_path(root: &mut Value, path: &[Value]) -> Result {
    let mut place = root;
    for (depth, key) in path.iter().enumerate() {
        let found = match (&*place, key) {
            (Value::Object(entries), Value::Text(key)) => entries.get_index_of(key.read()),
            (Value::List(items), Value::Number(at)) => {
                position(at.as_f64(), items.len()).filter(|at| *at < items.len())
            }
            _ => None,
        };
        place = match (place, found) {
            (Value::Object(entries), Some(at)) => &mut entries.edit()[at],
            (Value::List(items), Some(at)) => &mut items.edit()[at],
            (other, _) => return access::get_path(other, &path[depth..]),
        };
    }
    Ok(take(place))
}

fn set(parent: Value, key: &Value, new: Value) -> Result {
    match (parent, key) {
        (Value::Null, Value::Text(_)) => set(Value::Object(Object::default()), key, new),
        (Value::Null, Value::Number(_) | Value::Object(_)) => set(Value::List(List::default()), key, new),
        (Value::Object(mut entries), Value::Text(key)) => {
            insert(entries.edit(), key.clone(), new);
            Ok(Value::Object(entries))
        }
        (Value::List(items), Value::Number(at)) => set_item(items, at.as_f64(), new),
        (Value::List(mut items), Value::Object(bounds)) => {
            let range = slice(bounds, items.len())?;
            let Value::List(new) = new else {
                return fail("A slice of an array can only be assigned another array", []);
            };
            limits::copy_items(items.len() - range.len() + new.len());
            items.edit().splice(range, new.iter().cloned());
            Ok(Value::List(items))
        }
        (Value::Text(_), Value::Object(_)) => fail("Cannot update string slices", []),
        (parent, _) => fail("Cannot update field at {type} index of {type}", [key, &parent]),
    }
}

fn set_item(mut items: List, index: f64, new: Value) -> Result {
    let at = match position(index, items.len()) {
        None if index.is_nan() => return fail("Cannot set array element at NaN index", []),
        None => return fail("Out of bounds negative array index", []),
        Some(at) if at > MAX_INDEX => return fail("Array index too large", []),
        Some(at) => at,
    };
    if at >= items.len() {
        Limit::Entries.stop_if(at >= MAX_ENTRIES);
        limits::copy_items(at - items.len());
        items.edit().resize(at + 1, Value::Null);
    }
    items.edit()[at] = new;
    Ok(Value::List(items))
}

/// Deletes all the paths at once: each index means the item that stood there before any was deleted.
pub(in crate::jq) fn delete_paths(root: Value, paths: &[Value]) -> Result {
    let mut sorted = Vec::new();
    for at in sorted_positions(paths) {
        if !matches!(paths[at], Value::List(_)) {
            return fail("Path must be specified as array, not {type}", [&paths[at]]);
        }
        sorted.push(access::keys_of_path(&paths[at])?);
    }
    match sorted.first() {
        None => Ok(root),
        Some([]) => Ok(Value::Null),
        Some(_) => delete_sorted(root, &sorted, 0),
    }
}

/// `paths` agree in their first `depth` keys, which lead to `parent`, and each has more.
fn delete_sorted(mut parent: Value, paths: &[&[Value]], depth: usize) -> Result {
    limits::descend();
    let mut doomed = Vec::new();
    for group in paths.chunk_by(|a, b| a[depth].equals(&b[depth])) {
        let key = &group[0][depth];
        if group.iter().any(|path| path.len() == depth + 1) {
            doomed.push(key);
        } else if !index(&parent, key)?.is_null() {
            let child = take_path(&mut parent, std::slice::from_ref(key))?;
            parent = set(parent, key, delete_sorted(child, group, depth + 1)?)?;
        }
    }
    doomed.iter().for_each(|key| key.require_known());
    match parent {
        _ if doomed.is_empty() => Ok(parent),
        Value::Null => Ok(parent),
        Value::List(items) => delete_items(items, &doomed),
        Value::Object(entries) => delete_entries(entries, &doomed),
        _ => fail("Cannot delete fields from {type}", [&parent]),
    }
}

fn delete_items(mut items: List, keys: &[&Value]) -> Result {
    limits::copy_items(items.len());
    let mut is_kept = vec![true; items.len()];
    for key in keys {
        match key {
            // jq reads -0.5 as the first item, but does not delete it.
            Value::Number(at) if at.as_f64() < 0.0 && at.as_f64() > -1.0 => {}
            Value::Number(at) => {
                if let Some(kept) = position(at.as_f64(), items.len()).and_then(|at| is_kept.get_mut(at)) {
                    *kept = false;
                }
            }
            Value::Object(bounds) => {
                let range = slice(bounds, items.len())?;
                limits::read_bytes(range.len());
                is_kept[range].fill(false);
            }
            _ => return fail("Cannot delete {type} element of array", [key]),
        }
    }
    let mut is_kept = is_kept.into_iter();
    items.edit().retain(|_| is_kept.next() == Some(true));
    Ok(Value::List(items))
}

fn delete_entries(mut entries: Object, keys: &[&Value]) -> Result {
    let mut positions = Vec::new();
    for key in keys {
        let Value::Text(key) = key else { return fail("Cannot delete {type} field of object", [key]) };
        positions.extend(entries.get_index_of(key.read()));
    }
    positions.sort_unstable();
    match positions[..] {
        [] => {}
        [only] => {
            limits::copy_items(entries.len() - only);
            entries.edit().shift_remove_index(only);
        }
        _ => {
            limits::copy_items(entries.len());
            let mut is_kept = (0..).map(|at| positions.binary_search(&at).is_err());
            entries.edit().retain(|_, _| is_kept.next() == Some(true));
        }
    }
    Ok(Value::Object(entries))
}
