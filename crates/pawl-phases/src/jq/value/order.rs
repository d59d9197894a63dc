//! Equality and order, paid for as they go: most comparisons end at the first difference.

use std::cmp::Ordering;

use jaq_json::{Map, Rc, Val};

use super::Metered;
use crate::jq::{RunError, WITHHELD, cost, limits, size};

fn equal(left: &Val, right: &Val) -> bool {
    limits::descend();
    match (left, right) {
        (Val::Arr(left), Val::Arr(right)) => {
            let same_items = || left.iter().zip(right.iter()).all(|(left, right)| equal(left, right));
            Rc::ptr_eq(left, right) || (left.len() == right.len() && same_items())
        }
        (Val::Obj(left), Val::Obj(right)) => {
            let is_in_right = |(key, item)| {
                cost::look_up(key, right);
                right.get(key).is_some_and(|other| equal(item, other))
            };
            Rc::ptr_eq(left, right) || (left.len() == right.len() && left.iter().all(is_in_right))
        }
        _ => {
            pay_for_scalars(left, right);
            left == right
        }
    }
}

/// jq's order: lists item by item, and objects by their sorted keys and then by the values of those.
pub(super) fn compare(left: &Val, right: &Val) -> Ordering {
    limits::descend();
    match (left, right) {
        (Val::Arr(left), Val::Arr(right)) => compare_in_turn(left.iter(), right.iter()),
        (Val::Obj(left), Val::Obj(right)) if !left.is_empty() && !right.is_empty() => {
            let (left, right) = (sorted_entries(left), sorted_entries(right));
            let by_keys = compare_in_turn(left.iter().map(|entry| entry.0), right.iter().map(|entry| entry.0));
            by_keys.then_with(|| compare_in_turn(left.iter().map(|entry| entry.1), right.iter().map(|entry| entry.1)))
        }
        _ => {
            pay_for_scalars(left, right);
            left.cmp(right)
        }
    }
}

fn compare_in_turn<'a>(
    left: impl ExactSizeIterator<Item = &'a Val>,
    right: impl ExactSizeIterator<Item = &'a Val>,
) -> Ordering {
    let by_length = left.len().cmp(&right.len());
    left.zip(right).map(|(left, right)| compare(left, right)).find(|order| order.is_ne()).unwrap_or(by_length)
}

fn sorted_entries(entries: &Map) -> Vec<(&Val, &Val)> {
    let mut sorted: Vec<_> = entries.iter().collect();
    sorted.sort_by(|left, right| compare(left.0, right.0));
    sorted
}

fn pay_for_scalars(left: &Val, right: &Val) {
    match (left, right) {
        (Val::Num(left), Val::Num(right)) => cost::read_bytes(size::digits(left) + size::digits(right)),
        _ => cost::copy_bytes(size::own_bytes(left).min(size::own_bytes(right))),
    }
}

impl PartialEq for Metered {
    fn eq(&self, other: &Self) -> bool {
        let is_withheld = |value: &Val| matches!(value, Val::TStr(text) if text[..] == *WITHHELD.as_bytes());
        // That it is there, and so is not null, is all that is known of it.
        if [(&self.val, &other.val), (&other.val, &self.val)]
            .iter()
            .any(|(a, b)| is_withheld(a) && !matches!(b, Val::Null))
        {
            limits::unwind(RunError::Withheld);
        }
        equal(&self.val, &other.val)
    }
}

impl Eq for Metered {}

impl Ord for Metered {
    fn cmp(&self, other: &Self) -> Ordering {
        compare(&self.val, &other.val)
    }
}

impl PartialOrd for Metered {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
