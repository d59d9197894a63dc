//! The interpreter's value: jaq's own, with every operation paid for and every result within the limits.

mod access;
mod math;
mod order;
mod text;

use jaq_core::val::Range;
use jaq_json::Val;

use super::limits::{self, Limit, MAX_BYTES, MAX_DIGITS, MAX_ENTRIES, MAX_WORKING_DEPTH};
use super::{cost, size};

/// The deepest that serde_json and the YAML parser let a document be.
const DEPTH_OF_A_DOCUMENT: u16 = 128;

pub(super) type Error = jaq_core::Error<Metered>;
pub(super) type Outcome = Result<Metered, Error>;

#[derive(Clone, Default)]
pub(super) struct Metered {
    pub(super) val: Val,
    /// No less than the value's levels. It follows from the operands, so that building a value need not walk it.
    depth: u16,
    /// Inside `path(…)`, the number of keys that led here. jaq frees a path by recursion, so it must stay short.
    path_length: Option<u16>,
}

impl Metered {
    /// A value from outside the interpreter. It needs no meter.
    pub(super) fn document(val: Val) -> Self {
        Self { val, depth: DEPTH_OF_A_DOCUMENT, path_length: None }
    }

    /// A value that an operation has made, of at most `depth` levels.
    pub(super) fn built(val: Val, depth: u16) -> Self {
        match &val {
            Val::TStr(text) | Val::BStr(text) => Limit::Size.stop_if(text.len() > MAX_BYTES),
            Val::Num(number) => Limit::Digits.stop_if(size::digits(number) > MAX_DIGITS),
            Val::Arr(items) => Limit::Entries.stop_if(items.len() > MAX_ENTRIES),
            Val::Obj(entries) => Limit::Entries.stop_if(entries.len() > MAX_ENTRIES),
            Val::Null | Val::Bool(_) => {}
        }
        if depth <= MAX_WORKING_DEPTH {
            return Self { val, depth, path_length: None };
        }
        let exact_depth = cost::read_whole(&val).depth;
        Limit::WorkingDepth.stop_if(exact_depth > MAX_WORKING_DEPTH.into());
        Self { val, depth: exact_depth as u16, path_length: None }
    }

    fn scalar(val: impl Into<Val>) -> Self {
        Self { val: val.into(), depth: 0, path_length: None }
    }

    /// Makes this the value at which `path(…)` starts.
    pub(super) fn at_start_of_path(self) -> Self {
        Self { path_length: Some(0), ..self }
    }

    /// Gives the function that wraps what lies `levels` below this value: a child at 1, a slice at 0.
    fn part(&self, levels: u16) -> impl Fn(Val) -> Self + Copy + use<> {
        let depth_of_a_container = self.depth.saturating_sub(levels).max(1);
        let path_length = self.path_length.map(|length| length + 1);
        Limit::WorkingDepth.stop_if(path_length > Some(MAX_WORKING_DEPTH));
        move |val| {
            let depth = if matches!(val, Val::Arr(_) | Val::Obj(_)) { depth_of_a_container } else { 0 };
            Self { val, depth, path_length }
        }
    }
}

impl FromIterator<Self> for Metered {
    fn from_iter<T: IntoIterator<Item = Self>>(source: T) -> Self {
        let (mut items, mut deepest) = (Vec::new(), 0);
        for item in source {
            limits::spend(1);
            Limit::Entries.stop_if(items.len() == MAX_ENTRIES);
            deepest = item.depth.max(deepest);
            items.push(item.val);
        }
        Self::built(Val::Arr(items.into()), deepest + 1)
    }
}

impl From<Range<Self>> for Metered {
    fn from(Range { start, end }: Range<Self>) -> Self {
        let deepest = start.iter().chain(&end).map(|bound| bound.depth).max().unwrap_or(0);
        Self::built(Val::from(start.map(|bound| bound.val)..end.map(|bound| bound.val)), deepest + 1)
    }
}

impl From<String> for Metered {
    fn from(text: String) -> Self {
        cost::copy_bytes(text.len());
        Self::built(text.into(), 0)
    }
}

macro_rules! from_scalar {
    ($($scalar:ty),*) => {$(
        impl From<$scalar> for Metered {
            fn from(scalar: $scalar) -> Self {
                Self::scalar(scalar)
            }
        }
    )*};
}

from_scalar!(bool, isize, usize, f64);
