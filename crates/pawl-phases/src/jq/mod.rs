//! jq programs: compiled once at load, then run with a limit on their work.

mod data;
mod library;
mod limits;
mod natives;
mod syntax;

pub use data::Data;
use jaq_core::data::JustLut;
use jaq_core::{Ctx, Vars};
use jaq_json::Val;
pub(crate) use library::{Library, Mistake};
pub use limits::{MAX_DEPTH, interrupt};

type Kind = JustLut<Val>;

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
}

/// A compiled expression.
pub struct Program {
    filter: jaq_core::Filter<Kind>,
    variables: Vec<String>,
    inputs: Vec<String>,
    sides: Option<Box<(Program, Program)>>,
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

    /// Gives every output.
    pub fn run(&self, input: &Data, variables: Vec<Data>) -> Result<Vec<Data>, RunError> {
        let context = Ctx::<Kind>::new(&self.filter.lut, Vars::new(variables.into_iter().map(|data| data.0)));
        let outputs = || self.filter.id.run((context, input.0.clone())).map(jaq_core::unwrap_valr).collect();
        let outputs: Result<Vec<Val>, _> = limits::metered(outputs)?;
        outputs.map(|values| values.into_iter().map(Data).collect()).map_err(explain)
    }
}

fn explain(error: jaq_core::Error<Val>) -> RunError {
    let text = Data(error.clone().into_val()).to_string();
    if error == jaq_core::Error::new(error.clone().into_val()) {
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
