//! From jq text to a tree of terms in which every name is resolved.
//!
//! The grammar and the precedence are those of jq 1.8, without modules.

mod input;
mod lexer;
mod names;
mod operators;
mod parser;
mod patterns;
mod terms;
mod tree;

pub(super) use input::takes_a_field;
pub(super) use names::Functions;
pub(super) use parser::{definitions, expression};
pub(super) use tree::{Assignment, Binding, Fold, Function, Pattern, Term};
