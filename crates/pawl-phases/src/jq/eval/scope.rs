//! The stack of bindings: variables, parameters, local functions and labels.

use std::rc::Rc;

use crate::jq::error::Error;
use crate::jq::limits;
use crate::jq::syntax::Term;
use crate::jq::value::Value;

const FRAMES_PASSED_IN_A_STEP: usize = 8;

#[derive(Clone, Default)]
pub(super) struct Scope<'t>(Option<Rc<Frame<'t>>>);

struct Frame<'t> {
    bound: Bound<'t>,
    outer: Scope<'t>,
}

#[derive(Clone)]
pub(super) enum Bound<'t> {
    Variable(Value),
    /// An argument, with the scope of the caller.
    Parameter(&'t Term, Scope<'t>),
    /// A body, which runs in the scope that ends with this frame.
    Function(&'t Term),
    Label(usize),
}

impl<'t> Scope<'t> {
    pub(super) fn with(&self, bound: Bound<'t>) -> Self {
        Self(Some(Rc::new(Frame { bound, outer: self.clone() })))
    }

    fn frame(&self, distance: usize) -> &Rc<Frame<'t>> {
        limits::spend(distance / FRAMES_PASSED_IN_A_STEP);
        let mut frame = self.0.as_ref();
        for _ in 0..distance {
            frame = frame.and_then(|frame| frame.outer.0.as_ref());
        }
        frame.expect("the parser has counted the frames")
    }

    pub(super) fn variable(&self, distance: usize) -> Value {
        let Bound::Variable(value) = &self.frame(distance).bound else { unreachable!("the parser saw a variable") };
        value.clone()
    }

    pub(super) fn break_to(&self, distance: usize) -> Error {
        let Bound::Label(label) = self.frame(distance).bound else { unreachable!("the parser saw a label") };
        Error::Break(label)
    }

    /// Becomes the scope inside a definition or a call, and gives the term to run there.
    pub(super) fn enter(&mut self, term: &'t Term) -> &'t Term {
        let (body, mut inner, arguments): (&Term, Self, &[Term]) = match term {
            Term::Define { body, rest } => (rest, self.with(Bound::Function(body)), &[]),
            Term::CallLibrary(function, arguments) => {
                let itself = function.calls_itself.then(|| Self::default().with(Bound::Function(&function.body)));
                (&function.body, itself.unwrap_or_default(), arguments)
            }
            Term::CallLocal(distance, arguments) => {
                let frame = self.frame(*distance);
                let Bound::Function(body) = frame.bound else { unreachable!("the parser saw a function") };
                (body, Self(Some(frame.clone())), arguments)
            }
            Term::CallParameter(distance) => {
                let Bound::Parameter(argument, caller) = &self.frame(*distance).bound else {
                    unreachable!("the parser saw a parameter")
                };
                (argument, caller.clone(), &[])
            }
            _ => unreachable!("no other term has a scope of its own"),
        };
        limits::spend(arguments.len());
        for argument in arguments {
            inner = inner.with(match argument {
                // A parameter that is only handed on must not grow into a chain.
                Term::CallParameter(distance) => self.frame(*distance).bound.clone(),
                _ => Bound::Parameter(argument, self.clone()),
            });
        }
        *self = inner;
        body
    }
}

/// Tail calls can chain any number of frames, so they are freed in a loop.
impl<'t> Drop for Frame<'t> {
    fn drop(&mut self) {
        let mut callers = Vec::new();
        let mut next = self.detach(&mut callers);
        while let Some(mut frame) = next.or_else(|| callers.pop()) {
            next = frame.detach(&mut callers);
        }
    }
}

impl Frame<'_> {
    /// Lets go of other frames. Of those that nothing else holds, it gives the outer one and adds the caller's.
    fn detach(&mut self, callers: &mut Vec<Self>) -> Option<Self> {
        if let Bound::Parameter(_, caller) = &mut self.bound {
            callers.extend(caller.0.take().and_then(Rc::into_inner));
        }
        self.outer.0.take().and_then(Rc::into_inner)
    }
}
