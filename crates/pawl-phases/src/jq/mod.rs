//! jq programs: compiled once at load, then run within limits on their work and on their values.
//!
//! An expression gives what jq 1.8 gives, or fails. `docs/phases.md` lists the exceptions, and a test compares
//! generated expressions with the real program. A result depends only on the expression, its input and its variables.
//!
//! | Module | Holds |
//! |---|---|
//! | `syntax` | The parser, which also resolves names |
//! | `eval` | Generators, paths and assignments |
//! | `value` | The values, and the operators on them |
//! | `natives`, `standard.jq` | The built-in functions |
//! | `regex` | Regular expressions in Oniguruma's dialect |
//! | `marks` | How secrets are followed |

mod data;
mod error;
mod eval;
mod json;
mod library;
mod limits;
mod marks;
mod natives;
mod regex;
mod sharing;
mod size;
mod syntax;
mod value;

pub use data::Data;
pub(crate) use library::{Library, Mistake};
use limits::{Budget, Limit};
pub use limits::{MAX_DEPTH, interrupt};
pub use marks::Marks;
pub use sharing::Sharing;
use size::Size;

/// What a snapshot has in place of a secret, also as a part of a string. An expression may copy such a string, join
/// it to others, compare it with null, and parse a document that has such values.
/// Whatever else it does with it ends in [`RunError::Withheld`].
pub const WITHHELD: &str = "<withheld>";

/// What is shown in place of a secret.
pub const MASK: &str = "<masked>";

/// Why a program gave no result. Its text holds nothing that is marked as secret.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The program called `error` with a text, which is meant for the operator as it is.
    #[error("{0}")]
    Raised(String),
    #[error("{0}")]
    Failed(String),
    /// [`interrupt`] was called.
    #[error("it was interrupted")]
    Interrupted,
    /// It compared or looked into a string with [`WITHHELD`] in it.
    #[error("it compares a value that the snapshot withholds")]
    Withheld,
}

/// A compiled expression.
pub struct Program {
    term: syntax::Term,
    variables: Vec<String>,
    /// For each number by which the term knows a variable, its position in `variables`.
    positions: Vec<usize>,
    inputs: Vec<String>,
    sides: Option<Box<(Program, Program)>>,
}

impl Program {
    /// Compiles an expression that has no variables, and calls only jq's and pawl's built-in functions.
    pub fn standalone(text: &str) -> Result<Self, String> {
        Library::standard().compile(text, &[], &[]).map_err(|mut mistakes| mistakes.swap_remove(0).message)
    }

    /// The names of the variables that it uses, without `$`, in the order in which [`Self::run`] wants them.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// Each `NAME` of the `$inputs.NAME` that it uses.
    pub fn inputs(&self) -> &[String] {
        &self.inputs
    }

    /// Where the whole expression is `A == B`, its two sides: what is observed, and what is expected.
    pub fn sides(&self) -> Option<&(Program, Program)> {
        self.sides.as_deref()
    }

    /// Whether it takes a field or an entry of its input. Where that is hard to tell, the answer is no.
    pub(crate) fn reads_input(&self) -> bool {
        syntax::takes_a_field(&self.term, &mut Vec::new())
    }

    /// Gives every output. Together they are at most 64 MiB.
    pub fn run(&self, input: &Data, variables: Vec<Data>) -> Result<Vec<Data>, RunError> {
        self.run_within(Budget::STANDARD, input, variables)
    }

    fn run_within(&self, budget: Budget, input: &Data, variables: Vec<Data>) -> Result<Vec<Data>, RunError> {
        let variables = self.positions.iter().map(|position| variables[*position].0.clone()).collect();
        limits::metered(budget, || {
            let mut outputs = Vec::new();
            let mut bytes = 0;
            eval::run(&self.term, input.0.clone(), variables, &mut |output| {
                bytes += Size::metered(&output).bytes;
                Limit::Size.stop_if(bytes > limits::MAX_BYTES);
                outputs.push(Data(output));
            })?;
            Ok(outputs)
        })
    }
}

#[cfg(test)]
mod tests;
