//! An expression that is ready to run.

use pawl_phases::jq::{Data, RunError};
use pawl_phases::model::Expr;
use serde_json::Value;

use crate::secret::Masker;
use crate::stop::{Reason, Result, Stop};

/// An expression with the values of its variables, which can run without further reads.
pub(crate) struct Bound<'a> {
    pub(super) expr: &'a Expr,
    pub(super) values: Vec<Data>,
    /// What a fault in the expression counts as.
    pub(super) fault: Reason,
    pub(super) masker: &'a Masker,
    /// One of its variables comes from a Secret or a sensitive input.
    pub(crate) sensitive: bool,
}

impl Bound<'_> {
    /// The outputs as people may read them.
    pub(crate) fn shown(&self, input: &Data) -> Result<Vec<Value>> {
        self.run(input)?.iter().map(|output| self.masker.shown(output).map_err(|error| self.stop(error))).collect()
    }

    /// The one output, for pawl to use.
    pub(crate) fn one(&self, input: &Data) -> Result<Value> {
        self.masker.put_to_use(&self.marked(input)?, self.sensitive).map_err(|error| self.stop(error))
    }

    /// The same with an object as the input.
    pub(crate) fn applied_to(&self, object: &Value) -> Result<Value> {
        let result = self.marked(&self.masker.object(object))?;
        let is_sensitive = self.sensitive || object["kind"] == "Secret";
        self.masker.put_to_use(&result, is_sensitive).map_err(|error| self.stop(error))
    }

    /// The one output, with its marks.
    pub(crate) fn marked(&self, input: &Data) -> Result<Data> {
        match <[Data; 1]>::try_from(self.run(input)?) {
            Ok([output]) => Ok(output),
            Err(outputs) => {
                Err(self.complaint(&format!("it must give exactly one output, and gave {}", outputs.len())))
            }
        }
    }

    /// The items of an expression that gives one list.
    pub(crate) fn items(&self) -> Result<Vec<Data>> {
        let outputs = self.run(&Data::default())?;
        let items = outputs.first().filter(|_| outputs.len() == 1).and_then(Data::items);
        Ok(items.ok_or_else(|| self.complaint("it must give one list"))?.collect())
    }

    fn run(&self, input: &Data) -> Result<Vec<Data>> {
        self.expr.program().run(input, self.values.clone()).map_err(|error| self.stop(error))
    }

    pub(crate) fn stop(&self, error: RunError) -> Stop {
        match error {
            RunError::Raised(message) => self.fault.because(message),
            RunError::Failed(message) => self.complaint(&message),
            RunError::Withheld => Reason::Unknown.because(RunError::Withheld),
            RunError::Interrupted => Reason::Interrupted.because("interrupted by a signal"),
        }
    }

    pub(crate) fn truth(&self, input: &Data) -> Result<bool> {
        match self.marked(input)?.json().map_err(|error| self.stop(error))? {
            Value::Bool(truth) => Ok(truth),
            Value::Null => Ok(false),
            _ => Err(self.complaint("it must give true or false")),
        }
    }

    pub(crate) fn holds_for(&self, object: &Value) -> Result<bool> {
        self.truth(&self.masker.object(object))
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
