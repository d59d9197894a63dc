//! Equality, order and containment. None of them gives an answer that depends on a withheld string.

use std::cmp::Ordering;

use super::{Map, Text, Value};
use crate::jq::limits;

impl Value {
    pub(in crate::jq) fn equals(&self, other: &Self) -> bool {
        limits::descend();
        match (self, other) {
            (Self::List(ours), Self::List(theirs)) => {
                ours.is(theirs) || (ours.len() == theirs.len() && ours.iter().zip(&**theirs).all(|(a, b)| a.equals(b)))
            }
            (Self::Object(ours), Self::Object(theirs)) => {
                let agrees = |(key, a): (&Text, &Self)| theirs.get(key.read()).is_some_and(|b| a.equals(b));
                ours.is(theirs) || (ours.len() == theirs.len() && ours.iter().all(agrees))
            }
            (Self::Text(ours), Self::Text(theirs)) if ours.is(theirs) => true,
            _ => self.compare_outermost(other).is_eq(),
        }
    }

    pub(in crate::jq) fn compare(&self, other: &Self) -> Ordering {
        limits::descend();
        match (self, other) {
            (Self::List(ours), Self::List(theirs)) => {
                let by_items = first_difference(ours.iter().zip(&**theirs).map(|(a, b)| a.compare(b)));
                by_items.then(ours.len().cmp(&theirs.len()))
            }
            (Self::Object(ours), Self::Object(theirs)) => compare_objects(ours, theirs),
            _ => self.compare_outermost(other),
        }
    }

    /// Compares scalars, and values of different types.
    fn compare_outermost(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(ours), Self::Number(theirs)) => ours.compare(theirs),
            (Self::Text(ours), Self::Text(theirs)) => ours.read().cmp(theirs.read()),
            // What is withheld is a string or a number, so it is certainly not null.
            (Self::Null, _) | (_, Self::Null) => self.rank().cmp(&other.rank()),
            _ => {
                self.require_known();
                other.require_known();
                self.rank().cmp(&other.rank())
            }
        }
    }

    /// Its place in the order of types, in which `false` and `true` are two.
    pub(in crate::jq) fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Bool(false) => 1,
            Self::Bool(true) => 2,
            Self::Number(_) => 3,
            Self::Text(_) => 4,
            Self::List(_) => 5,
            Self::Object(_) => 6,
        }
    }

    pub(in crate::jq) fn contains(&self, part: &Self) -> bool {
        limits::descend();
        match (self, part) {
            (Self::Text(text), Self::Text(wanted)) => text.read().contains(wanted.read()),
            (Self::List(items), Self::List(wanted)) => {
                wanted.iter().all(|it| items.iter().any(|item| item.contains(it)))
            }
            (Self::Object(entries), Self::Object(wanted)) => {
                wanted.iter().all(|(key, it)| entries.get(key.read()).is_some_and(|item| item.contains(it)))
            }
            _ => self.equals(part),
        }
    }
}

fn first_difference(mut orders: impl Iterator<Item = Ordering>) -> Ordering {
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// By their keys first, and then by their values.
fn compare_objects(ours: &Map, theirs: &Map) -> Ordering {
    let ours = in_key_order(ours);
    let theirs = in_key_order(theirs);
    let by_keys = ours.iter().map(|(key, _)| key.as_str()).cmp(theirs.iter().map(|(key, _)| key.as_str()));
    by_keys.then_with(|| first_difference(ours.iter().zip(&theirs).map(|((_, a), (_, b))| a.compare(b))))
}

pub(in crate::jq) fn in_key_order(entries: &Map) -> Vec<(&Text, &Value)> {
    let mut sorted: Vec<_> = entries.iter().collect();
    sorted.sort_unstable_by(|(a, _), (b, _)| {
        limits::spend(1);
        limits::read_bytes(a.as_str().len().min(b.as_str().len()));
        a.as_str().cmp(b.as_str())
    });
    sorted
}

/// The positions of `keys`, in the order that sorts them. Equal keys stay as they were.
///
/// The standard library's sort may panic on an order that is not total, as that of `nan` is not.
pub(in crate::jq) fn sorted_positions(keys: &[Value]) -> Vec<usize> {
    let mut positions: Vec<usize> = (0..keys.len()).collect();
    merge_sort(&mut positions, keys, &mut Vec::new());
    positions
}

fn merge_sort(positions: &mut [usize], keys: &[Value], merged: &mut Vec<usize>) {
    if positions.len() < 2 {
        return;
    }
    let (left, right) = positions.split_at_mut(positions.len() / 2);
    merge_sort(left, keys, merged);
    merge_sort(right, keys, merged);
    let mut left = left.iter().peekable();
    let mut right = right.iter().peekable();
    merged.clear();
    while let (Some(a), Some(b)) = (left.peek(), right.peek()) {
        let next = if keys[**a].compare(&keys[**b]).is_le() { left.next() } else { right.next() };
        merged.extend(next);
    }
    merged.extend(left.chain(right));
    positions.copy_from_slice(merged);
}
