//! The values that are known before a run: inputs, files, and whatever is computed from those alone.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::rights::Place;
use crate::Pipeline;
use crate::jq::Data;
use crate::model::{Action, Expr, Step, Template};

/// Stands in a value for a part that is not known. No name and no path can hold it.
const UNKNOWN: &str = "\0";
/// Stands for the folder of an `extract` step, which the run makes for itself.
const EXTRACTED: &str = "/pawl-extracted";

pub(super) fn is_known(text: &str) -> bool {
    !text.contains(UNKNOWN)
}

/// A template with none of its expressions known.
pub(super) fn as_typed(template: &Template) -> Value {
    template.fill(template.expressions().map(|_| UNKNOWN.into()).collect())
}

/// The variables at one place in a pipeline. One that is not here is unknown.
#[derive(Clone, Default)]
pub(super) struct Foresight {
    values: HashMap<String, Data>,
    /// What each source selects, for the steps that aim at it.
    pub(super) places: HashMap<String, Place>,
}

impl Foresight {
    pub(super) fn of_inputs(pipeline: &Pipeline, given: &[(String, String)]) -> Self {
        let mut inputs = Map::new();
        for (name, input) in &pipeline.definition.inputs {
            let value = match given.iter().rfind(|(key, _)| key == name).filter(|(_, text)| !text.is_empty()) {
                _ if input.sensitive => Some(UNKNOWN.into()),
                Some((_, text)) => input.kind.parse(text).ok(),
                None => input.default.clone(),
            };
            inputs.insert(name.clone(), value.unwrap_or_default());
        }
        let mut foresight = Self::default();
        foresight.set("inputs", Some(inputs.into()));
        foresight
    }

    pub(super) fn set(&mut self, name: &str, value: Option<Value>) {
        match value {
            Some(value) => self.values.insert(name.into(), Data::from(&value)),
            None => self.values.remove(name),
        };
    }

    pub(super) fn with_item(&self, second_name: Option<&str>, item: Option<Value>) -> Self {
        let mut inner = self.clone();
        second_name.into_iter().chain(["item"]).for_each(|name| inner.set(name, item.clone()));
        inner
    }

    /// Takes in what a step sets for later ones. `inside` is what the step sees, unless it is a loop.
    pub(super) fn take_variables(&mut self, step: &Step, inside: Option<&Self>) {
        for name in step.action().variables() {
            let value = match step.action() {
                Action::Capture(variables) => inside.and_then(|inside| inside.value(&variables[name])),
                Action::Extract(_) => Some(EXTRACTED.into()),
                _ => None,
            };
            self.set(name, value);
        }
    }

    pub(super) fn value(&self, expr: &Expr) -> Option<Value> {
        let variables = expr.program().variables().iter().map(|name| self.values.get(name).cloned());
        match &expr.program().run(&Data::default(), variables.collect::<Option<_>>()?).ok()?[..] {
            [only] => only.json().ok(),
            _ => None,
        }
    }

    /// As much of a template's value as is known. See [`is_known`].
    pub(super) fn partly(&self, template: &Template) -> Value {
        template.fill(template.expressions().map(|expr| self.value(expr).unwrap_or_else(|| UNKNOWN.into())).collect())
    }

    pub(super) fn whole(&self, template: &Template) -> Option<Value> {
        Some(template.fill(template.expressions().map(|expr| self.value(expr)).collect::<Option<_>>()?))
    }

    pub(super) fn text(&self, template: &Template) -> Option<String> {
        self.partly(template).as_str().filter(|text| is_known(text)).map(String::from)
    }
}
