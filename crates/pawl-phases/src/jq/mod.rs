//! jq programs: compiled once at load, then run within limits on their work and on their values.

mod cost;
mod data;
mod input;
mod interpreter;
mod library;
mod limits;
mod natives;
mod sharing;
mod size;
mod syntax;
mod value;

pub use data::Data;
use interpreter::{Kind, MeteredTerms};
use jaq_core::{Ctx, ValT, Vars};
pub(crate) use library::{Library, Mistake};
use limits::{Budget, Limit};
pub use limits::{MAX_DEPTH, interrupt};
pub use sharing::Sharing;

/// What a snapshot has in place of a secret value. Nobody can say what it equals.
pub const WITHHELD: &str = "<withheld>";

/// Why a program gave no result.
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
    /// It compared [`WITHHELD`] with a value.
    #[error("it compares a value that the snapshot withholds")]
    Withheld,
}

/// A compiled expression.
pub struct Program {
    filter: jaq_core::Filter<Kind>,
    variables: Vec<String>,
    inputs: Vec<String>,
    sides: Option<Box<(Program, Program)>>,
    reads_input: bool,
}

impl Program {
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
        self.reads_input
    }

    /// Gives every output. Together they are at most 64 MiB.
    pub fn run(&self, input: &Data, variables: Vec<Data>) -> Result<Vec<Data>, RunError> {
        self.run_within(Budget::STANDARD, input, variables)
    }

    fn run_within(&self, budget: Budget, input: &Data, variables: Vec<Data>) -> Result<Vec<Data>, RunError> {
        let variables = Vars::new(variables.into_iter().map(|data| data.0));
        let context = Ctx::<Kind>::new(MeteredTerms(&self.filter.lut), variables);
        limits::metered(budget, || {
            let (mut outputs, mut bytes) = (Vec::new(), 0);
            for output in self.filter.id.run((context, input.0.clone())) {
                let output = jaq_core::unwrap_valr(output).map_err(explain)?;
                bytes += cost::read_whole(&output.val).bytes;
                Limit::Size.stop_if(bytes > limits::MAX_BYTES);
                outputs.push(Data(output));
            }
            Ok(outputs)
        })
    }
}

fn explain(error: value::Error) -> RunError {
    let value = error.clone().into_val();
    let text = Data(value.clone().into_string()).to_string();
    if error == value::Error::new(value) {
        return RunError::Raised(text);
    }
    let hint = " (under a parent that may be missing, use put(path; value), drop(path) or .[]?)";
    RunError::Failed(without_values(&text) + if text.starts_with("cannot use null") { hint } else { "" })
}

/// jq's own errors quote the values at fault, which may be secret. This leaves only their types.
fn without_values(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some(start) = text.find(['"', '[', '{']) {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<serde::de::IgnoredAny>();
        let end = if matches!(values.next(), Some(Ok(_))) { start + values.byte_offset() } else { text.len() };
        plain += &text[..start];
        plain += match &text[start..=start] {
            "[" => "a list",
            "{" => "an object",
            _ => "a string",
        };
        text = &text[end..];
    }
    plain + text
}

#[cfg(test)]
mod tests;
