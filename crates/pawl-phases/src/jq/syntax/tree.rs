//! A compiled expression.
//!
//! Variables, parameters, local functions and labels share one stack of bindings. A term knows each by its *distance*
//! from the top of that stack.

use std::rc::Rc;

use crate::jq::natives::Native;
use crate::jq::value::Value;
use crate::jq::value::arithmetic::Operator;

pub(in crate::jq) enum Term {
    Identity,
    Empty,
    Literal(Value),
    Variable(usize),
    /// A variable of the step, by its number.
    Global(usize),

    /// `target[key]`. A slice has an object as its key.
    Index {
        target: Box<Term>,
        key: Box<Term>,
        optional: bool,
    },
    /// `target[]`.
    Each {
        target: Box<Term>,
        optional: bool,
    },

    Pipe(Box<Term>, Box<Term>),
    Comma(Vec<Term>),
    Collect(Box<Term>),
    /// Keys and values in turn.
    Object(Vec<Term>),
    /// As the value in an object: what the input has under the same key.
    SameKey,

    Binary(Operator, Box<Term>, Box<Term>),
    And(Box<Term>, Box<Term>),
    Or(Box<Term>, Box<Term>),
    /// `a // b`.
    Alternative(Box<Term>, Box<Term>),
    Assign(Assignment, Box<Term>, Box<Term>),

    If {
        condition: Box<Term>,
        then: Box<Term>,
        otherwise: Box<Term>,
    },
    Try {
        body: Box<Term>,
        handler: Box<Term>,
    },
    Label(Box<Term>),
    Break(usize),
    /// `source as patterns | body`.
    Bind(Box<Binding>, Box<Term>),
    Reduce(Box<Fold>),
    /// With what it extracts from each state.
    Foreach(Box<Fold>, Box<Term>),

    /// `def …: body; rest`.
    Define {
        body: Box<Term>,
        rest: Box<Term>,
    },
    CallLocal(usize, Vec<Term>),
    CallParameter(usize),
    CallLibrary(Rc<Function>, Vec<Term>),
    /// The arguments are in reverse, which is the order in which jq evaluates them.
    CallNative(&'static Native, Vec<Term>),

    // The built-in functions that need more than values.
    Path(Box<Term>),
    GetPath(Box<Term>),
    First(Box<Term>),
    Last(Box<Term>),
    /// The start and the end.
    Range(Vec<Term>),
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::jq) enum Assignment {
    /// `=`.
    Set,
    /// `|=`.
    Update,
    /// `+=` and the like.
    Calculate(Operator),
    /// `//=`.
    Default,
}

/// `source as patterns`.
pub(in crate::jq) struct Binding {
    pub(in crate::jq) source: Term,
    /// More than one with `?//`.
    pub(in crate::jq) patterns: Vec<Pattern>,
    /// How many variables they bind together.
    pub(in crate::jq) variables: usize,
}

/// A pattern, as the lookups that take a value apart. *Part* 0 is the whole, and each lookup gives the next part.
#[derive(Default)]
pub(in crate::jq) struct Pattern {
    /// The part to look into, and the key.
    pub(in crate::jq) lookups: Vec<(usize, Term)>,
    /// Each variable's number, with its part. The first one counts.
    pub(in crate::jq) variables: Vec<(usize, usize)>,
}

pub(in crate::jq) struct Fold {
    pub(in crate::jq) binding: Binding,
    pub(in crate::jq) start: Term,
    pub(in crate::jq) update: Term,
}

/// A function of a library.
pub(in crate::jq) struct Function {
    pub(in crate::jq) body: Term,
    /// If so, it expects itself at the bottom of the stack of bindings.
    pub(in crate::jq) calls_itself: bool,
    pub(super) input_use: super::input::InputUse,
}
