//! An expression that is ready to run.

use pawl_phases::jq::{Data, RunError};
use pawl_phases::model::Expr;
use serde_json::Value;

use crate::stop::{Reason, Result, Stop};

/// An expression with the values of its variables, which can run without further reads.
pub(crate) struct Bound<'a> {
    pub(super) expr: &'a Expr,
    pub(super) values: Vec<Data>,
    /// What a fault in the expression counts as.
    pub(super) fault: Reason,
    /// One of its variables is secret, so its outputs may be.
    pub(crate) secret: bool,
}

impl Bound<'_> {
    pub(crate) fn outputs(&self, input: &Data) -> Result<Vec<Value>> {
        self.run(input)?.iter().map(|output| output.json().map_err(|error| self.stop(error))).collect()
    }

    /// The one output as JSON text, for a value that may be large.
    pub(crate) fn json_text(&self) -> Result<String> {
        self.only_output(&Data::default())?.json_text().map_err(|error| self.stop(error))
    }

    /// The JSON text of each item, for an expression that gives one list.
    pub(crate) fn item_texts<T: FromIterator<String>>(&self) -> Result<T> {
        let outputs = self.run(&Data::default())?;
        let items = outputs.first().filter(|_| outputs.len() == 1).and_then(Data::items);
        let items = items.ok_or_else(|| self.complaint("it must give one list"))?;
        items.map(|item| item.json_text().map_err(|error| self.stop(error))).collect()
    }

    fn run(&self, input: &Data) -> Result<Vec<Data>> {
        self.expr.program().run(input, self.values.clone()).map_err(|error| self.stop(error))
    }

    fn only_output(&self, input: &Data) -> Result<Data> {
        match <[Data; 1]>::try_from(self.run(input)?) {
            Ok([output]) => Ok(output),
            Err(outputs) => {
                Err(self.complaint(&format!("it must give exactly one output, and gave {}", outputs.len())))
            }
        }
    }

    fn stop(&self, error: RunError) -> Stop {
        match error {
            RunError::Raised(message) => self.fault.because(message),
            RunError::Failed(message) => self.complaint(&message),
            RunError::Withheld => Reason::Unknown.because(RunError::Withheld),
            RunError::Interrupted => Reason::Interrupted.because("interrupted by a signal"),
        }
    }

    pub(crate) fn one(&self, input: &Data) -> Result<Value> {
        self.only_output(input)?.json().map_err(|error| self.stop(error))
    }

    pub(crate) fn truth(&self, input: &Data) -> Result<bool> {
        match self.one(input)? {
            Value::Bool(truth) => Ok(truth),
            Value::Null => Ok(false),
            _ => Err(self.complaint("it must give true or false")),
        }
    }

    pub(crate) fn complaint(&self, message: &str) -> Stop {
        let text = self.expr.text().split_whitespace().collect::<Vec<_>>().join(" ");
        self.fault.because(format!("the expression `{text:.120}` failed: {message}"))
    }
}

/// A string as it is, and anything else as JSON.
pub(crate) fn line(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
