//! Puts the meter into jaq's interpreter.

use jaq_core::Lut;
use jaq_core::data::{DataT, HasLut};

use super::limits;
use super::value::Metered;

/// Tells jaq which types of value and of program to work with.
pub(super) struct Kind;

impl DataT for Kind {
    type V<'a> = Metered;
    type Data<'a> = MeteredTerms<'a>;
}

/// A program's table of terms. jaq asks for it whenever it evaluates a term, so no loop or call escapes the count.
#[derive(Clone)]
pub(super) struct MeteredTerms<'a>(pub(super) &'a Lut<Kind>);

impl<'a> HasLut<'a, Kind> for MeteredTerms<'a> {
    #[inline]
    fn lut(&self) -> &'a Lut<Kind> {
        limits::descend();
        self.0
    }
}
