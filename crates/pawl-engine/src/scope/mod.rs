//! Variables and the evaluation of expressions. A source is read only when an expression uses its variable.

mod source;

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use pawl_phases::jq::{Data, RunError};
use pawl_phases::model::{self, Expr, Reads, Source, Target, Template};
use serde_json::{Value, json};

use crate::mask::Masker;
use crate::retry::Patience;
use crate::run::Run;
use crate::stop::Result;
use crate::view::View;
use crate::{Reason, Stop};

pub(crate) struct Scope<'a, 'v> {
    pub(crate) run: &'a Run<'a>,
    pub(crate) view: &'v mut View<'a>,
    pub(crate) patience: Patience<'a>,
    reads: Option<&'a Reads>,
    pub(crate) item: Option<Value>,
    values: HashMap<String, Data>,
    /// A resource that was read since [`Self::refresh`], and that the cluster does not serve.
    pub(crate) unserved: Option<String>,
    /// Something secret has been read, so whatever is computed here may be secret too.
    pub(crate) tainted: bool,
    /// Knows the Helm values in the objects that have been read. Masking those everywhere would garble ordinary names.
    pub(crate) values_read: Masker,
}

/// An expression with the values of its variables, which can run without further reads.
pub(crate) struct Bound<'a> {
    expr: &'a Expr,
    values: Vec<Data>,
    /// What a fault in the expression counts as.
    fault: Reason,
}

impl Bound<'_> {
    pub(crate) fn outputs(&self, input: &Data) -> Result<Vec<Value>> {
        let outputs = self.expr.program().run(input, self.values.clone());
        outputs.and_then(|all| all.iter().map(Data::json).collect()).map_err(|error| match error {
            RunError::Raised(message) => self.fault.because(message),
            RunError::Failed(message) => self.complaint(&message),
            RunError::Interrupted => self.complaint("it was interrupted"),
        })
    }

    /// The outputs for no input, as lines of a message.
    pub(crate) fn lines(&self) -> Result<Vec<String>> {
        Ok(self.outputs(&Data::default())?.iter().map(line).collect())
    }

    pub(crate) fn one(&self, input: &Data) -> Result<Value> {
        match <[Value; 1]>::try_from(self.outputs(input)?) {
            Ok([output]) => Ok(output),
            Err(outputs) => {
                Err(self.complaint(&format!("it must give exactly one output, and gave {}", outputs.len())))
            }
        }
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

impl<'a, 'v> Scope<'a, 'v> {
    pub(crate) fn new(run: &'a Run<'a>, view: &'v mut View<'a>, name: &str, reads: Option<&'a Reads>) -> Self {
        let patience = Patience::new(run.link, name, run.default_limit());
        Self {
            run,
            view,
            patience,
            reads,
            item: None,
            values: HashMap::new(),
            unserved: None,
            tainted: false,
            values_read: Masker::default(),
        }
    }

    /// Makes variables show what the view holds now.
    pub(crate) fn refresh(&mut self) {
        self.values.clear();
        self.unserved = None;
    }

    pub(crate) fn bad(&self, message: impl ToString) -> Stop {
        self.run.fault().because(message)
    }

    pub(crate) async fn bind(&mut self, expr: &'a Expr) -> Result<Bound<'a>> {
        let program = expr.program();
        self.tainted |= program.inputs().iter().any(|name| self.run.pipeline.definition.inputs[name].sensitive);
        Ok(Bound { expr, values: self.variables(program.variables()).await?, fault: self.run.fault() })
    }

    pub(crate) async fn maybe_bind(&mut self, expr: Option<&'a Expr>) -> Result<Option<Bound<'a>>> {
        let Some(expr) = expr else { return Ok(None) };
        self.bind(expr).await.map(Some)
    }

    pub(crate) async fn variables(&mut self, names: &[String]) -> Result<Vec<Data>> {
        let mut values = Vec::new();
        for name in names {
            if !self.values.contains_key(name) {
                let value = Box::pin(self.resolve(name)).await?;
                self.values.insert(name.clone(), value);
            }
            values.push(self.values[name].clone());
        }
        Ok(values)
    }

    async fn resolve(&mut self, name: &str) -> Result<Data> {
        let run = self.run;
        let value = match name {
            "inputs" => run.inputs.values.clone(),
            "run" => run.description(),
            "now" => json!(Timestamp::now().strftime("%FT%TZ").to_string()),
            "item" => self.item.clone().unwrap_or_default(),
            _ if let Some(source) = self.named(name) => return self.read(source).await,
            _ if let Some(reason) = run.link.overlay.unknown_variable(name) => {
                return Err(Reason::Unknown.because(reason));
            }
            _ if let Some((value, secret)) = run.ledger.captured(name) => {
                self.tainted |= secret;
                value
            }
            // The variable of a step that was skipped is null.
            _ => run.extracted(name).await?.unwrap_or_default(),
        };
        Ok(Data::from(&value))
    }

    fn named(&self, name: &str) -> Option<&'a Source> {
        self.reads.and_then(|reads| reads.get(name)).or_else(|| self.run.pipeline.source(name))
    }

    pub(crate) fn source(&self, target: &'a Target) -> &'a Source {
        match target {
            Target::Inline(source) => source,
            Target::Named(name) => self.named(name).expect("loading refuses an unknown source"),
        }
    }

    pub(crate) async fn value(&mut self, expr: &'a Expr) -> Result<Value> {
        self.bind(expr).await?.one(&Data::default())
    }

    pub(crate) async fn render(&mut self, template: &'a Template) -> Result<Value> {
        let mut results = Vec::new();
        for expr in template.expressions() {
            results.push(self.value(expr).await?);
        }
        Ok(template.fill(results))
    }

    /// A template that may be left out, or give `null`.
    pub(crate) async fn maybe_text(&mut self, template: Option<&'a Template>) -> Result<Option<String>> {
        let Some(template) = template else { return Ok(None) };
        match self.render(template).await? {
            Value::Null => Ok(None),
            Value::String(text) if !text.is_empty() => Ok(Some(text)),
            _ => Err(self.bad(format!("{} must be a string that is not empty", json!(template)))),
        }
    }

    pub(crate) async fn text(&mut self, template: &'a Template) -> Result<String> {
        self.maybe_text(Some(template)).await?.ok_or_else(|| self.bad(format!("{} is null", json!(template))))
    }

    pub(crate) async fn texts(&mut self, template: &'a Template) -> Result<Vec<String>> {
        let list = self.render(template).await?;
        serde_json::from_value(list).map_err(|_| self.bad(format!("{} must be a list of strings", json!(template))))
    }

    pub(crate) async fn duration(&mut self, template: Option<&'a Template>) -> Result<Option<Duration>> {
        let text = self.maybe_text(template).await?;
        text.map(|text| model::duration(&text).map_err(|complaint| self.bad(complaint))).transpose()
    }
}
