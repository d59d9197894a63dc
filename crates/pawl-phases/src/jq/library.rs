//! The functions that expressions may call, and compilation against them.

use std::rc::Rc;

use super::Program;
use super::syntax::{self, Functions};
use crate::problem::unknown;

const MAX_EXPRESSION_BYTES: usize = 16 << 10;

/// A fault in jq text. `at` is the slice of that text where it lies.
pub(crate) struct Mistake<'s> {
    pub(crate) at: &'s str,
    pub(crate) message: String,
}

impl<'s> Mistake<'s> {
    pub(super) fn new(at: &'s str, message: String) -> Self {
        Self { at, message }
    }
}

/// Each function is compiled once, and shared by the programs that call it.
pub(crate) struct Library<'s>(Rc<Functions<'s>>);

thread_local! {
    static STANDARD: Rc<Functions<'static>> = {
        let mut functions = Functions::default();
        let mistakes = syntax::definitions(include_str!("standard.jq"), &mut functions);
        assert!(mistakes.is_empty(), "standard.jq: {} at {:.40}", mistakes[0].message, mistakes[0].at);
        Rc::new(functions)
    };
}

impl<'s> Library<'s> {
    /// jq's own functions.
    pub(crate) fn standard() -> Self {
        Self(STANDARD.with(Rc::clone))
    }

    /// Adds a file of definitions. They see their arguments and earlier functions, and no variable of a step.
    pub(crate) fn extend(&mut self, text: &'s str) -> Result<(), Vec<Mistake<'s>>> {
        let mistakes = syntax::definitions(text, Rc::make_mut(&mut self.0));
        if mistakes.is_empty() { Ok(()) } else { Err(mistakes) }
    }

    /// Compiles an expression that may use `variables`, and `inputs` under `$inputs`.
    pub(crate) fn compile(
        &self,
        text: &'s str,
        variables: &[&str],
        inputs: &[&str],
    ) -> Result<Program, Vec<Mistake<'s>>> {
        if text.len() > MAX_EXPRESSION_BYTES {
            let message = format!("the expression is longer than the limit of {} KiB", MAX_EXPRESSION_BYTES >> 10);
            return Err(vec![Mistake::new(text, message)]);
        }
        let (term, found) = syntax::expression(text, &self.0, variables).map_err(|mistake| vec![mistake])?;
        let strange = found.inputs.iter().filter(|name| !inputs.contains(name));
        let mut mistakes: Vec<_> = strange.map(|name| Mistake::new(name, unknown("input", name, inputs))).collect();
        mistakes.extend(found.mistakes);
        if !mistakes.is_empty() {
            return Err(mistakes);
        }
        let side = |text| self.compile(text, variables, inputs);
        let sides = match found.sides {
            Some((left, right)) => Some(Box::new((side(left)?, side(right)?))),
            None => None,
        };
        let mut sorted = found.variables.clone();
        sorted.sort_unstable();
        Ok(Program {
            term,
            positions: found.variables.iter().map(|name| sorted.partition_point(|other| other < name)).collect(),
            variables: sorted.into_iter().map(Into::into).collect(),
            inputs: found.inputs.into_iter().map(Into::into).collect(),
            sides,
        })
    }
}
