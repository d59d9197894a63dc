//! What work on values costs, in the steps of [`limits`](super::limits).

use jaq_json::{Map, Num, Rc, Val};

use super::limits::{Limit, MAX_ENTRIES, spend};
use super::size::Size;

const BYTES_READ_IN_A_STEP: usize = 16;
const BYTES_COPIED_IN_A_STEP: usize = 128;
const ITEMS_COPIED_IN_A_STEP: usize = 2;

pub(super) fn read_bytes(count: usize) {
    spend(count / BYTES_READ_IN_A_STEP);
}

pub(super) fn copy_bytes(count: usize) {
    spend(count / BYTES_COPIED_IN_A_STEP);
}

pub(super) fn copy_items(count: usize) {
    spend(count / ITEMS_COPIED_IN_A_STEP);
}

/// Pays for changing or consuming a list or an object, which is copied first if it is shared.
pub(super) fn take_over(value: &Val) {
    match value {
        Val::Arr(items) if Rc::strong_count(items) > 1 => copy_items(items.len()),
        Val::Obj(entries) if Rc::strong_count(entries) > 1 => copy_items(2 * entries.len()),
        _ => {}
    }
}

/// Pays for going through the whole of a value, which must be within the limit on size.
pub(super) fn read_whole(value: &Val) -> Size {
    let size = Size::of(value).unwrap_or_else(|limit| limit.stop());
    read_bytes(size.bytes);
    size
}

/// Pays for writing a value as JSON, which is slower than reading it.
pub(super) fn print(value: &Val) {
    let size = read_whole(value);
    read_bytes(3 * size.bytes);
}

/// Pays for finding a key among `entries`.
pub(super) fn look_up(key: &Val, entries: &Map) {
    match key {
        Val::TStr(text) | Val::BStr(text) => read_bytes(text.len()),
        Val::Null | Val::Bool(_) | Val::Num(Num::Int(_)) => {}
        _ => {
            read_whole(key);
            // Such keys can all have one hash, as `nan` has.
            read_bytes(entries.len());
        }
    }
}

/// Pays for trying `needle` at every place in `haystack`.
pub(super) fn search(haystack: &Val, needle: &Val) {
    let steps = |value| read_whole(value).bytes / BYTES_READ_IN_A_STEP;
    spend(steps(haystack).saturating_mul(steps(needle)));
}

/// Refuses a text in which `needle` may occur more often than a list has room for.
pub(super) fn list_occurrences(text: &[u8], needle: &[u8]) {
    if text.len() > MAX_ENTRIES {
        let may_start_needle = |byte: &&u8| needle.first().is_none_or(|first| first == *byte);
        Limit::Entries.stop_if(text.iter().filter(may_start_needle).count() > MAX_ENTRIES);
    }
}

/// Pays for calculating with, or parsing, a number of this many digits.
pub(super) fn calculate(digits: usize) {
    let words = digits / 19;
    spend(words + words.saturating_mul(words) / 32);
}
