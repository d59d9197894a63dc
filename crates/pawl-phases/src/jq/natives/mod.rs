//! The built-in functions that are written in Rust. Each takes values, and gives one.

mod dates;
mod formats;
mod lists;
mod matching;
mod numbers;
mod pawl;
mod strings;
mod structure;

use super::error::Result;
use super::marks;
use super::value::Value;

/// The format of an interpolation in a string that names none.
pub(super) const PLAIN_FORMAT: &str = "@text";

type Body = fn(Value, &[Value]) -> Result;

pub(super) struct Native {
    pub(super) name: &'static str,
    arity: usize,
    body: Body,
    marking: Marking,
}

/// How the secrets in a function's input and arguments reach its result.
enum Marking {
    Derived,
    Piecewise,
    ByItself,
}

/// A function that needs no thought about secrets, since it runs under [`marks::derived`].
const fn native(name: &'static str, arity: usize, body: Body) -> Native {
    Native { name, arity, body, marking: Marking::Derived }
}

impl Native {
    /// For a function that only moves, compares or joins values, or that says itself what its result inherits.
    const fn minding_marks(self) -> Self {
        Self { marking: Marking::ByItself, ..self }
    }

    /// For a function that cuts, parses or prints text by its content. It runs under [`marks::piecewise`].
    const fn piecewise(self) -> Self {
        Self { marking: Marking::Piecewise, ..self }
    }

    pub(super) fn call(&self, input: Value, arguments: &[Value]) -> Result {
        match self.marking {
            Marking::Derived => marks::derived(input, arguments, |input| (self.body)(input, arguments)),
            Marking::Piecewise => marks::piecewise(input, arguments, self.body),
            Marking::ByItself => (self.body)(input, arguments),
        }
    }

    /// Whether it goes through the members of its input, as `.[]` does.
    pub(super) fn takes_members(&self) -> bool {
        matches!(self.name, "add" | "join" | "flatten" | "from_entries")
    }
}

pub(super) fn all() -> impl Iterator<Item = &'static Native> {
    [structure::ALL, lists::ALL, strings::ALL, formats::ALL, matching::ALL, pawl::ALL, dates::ALL, numbers::ALL]
        .into_iter()
        .flatten()
}

pub(super) fn find(name: &str, arity: usize) -> Option<&'static Native> {
    all().find(|native| native.arity == arity && native.name == name)
}
