//! A pipeline's inputs, from the command line, the environment and the defaults, in that order.

use std::collections::BTreeSet;

use pawl_phases::jq::Data;
use pawl_phases::{Pipeline, unknown};
use serde_json::{Map, Value};

use super::line;
use crate::secret::Masker;
use crate::stop::{Reason, Result};

pub struct Inputs {
    pub(crate) values: Value,
    /// Those that the operator supplied.
    pub(crate) given: BTreeSet<String>,
}

impl Inputs {
    /// With `preview`, a required input may be left to its stand-in.
    pub fn resolve(
        pipeline: &Pipeline,
        set: &[(String, String)],
        env: impl Fn(&str) -> Option<String>,
        preview: bool,
    ) -> Result<Self> {
        let declared = &pipeline.definition.inputs;
        if let Some((name, _)) = set.iter().find(|(name, _)| !declared.contains_key(name)) {
            return Err(Reason::BadInput.because(unknown("input", name, declared.keys())));
        }
        let (mut values, mut given) = (Map::new(), BTreeSet::new());
        for (name, input) in declared {
            let from_flag = set.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.clone());
            let text = from_flag.or_else(|| env(input.env.as_ref()?)).filter(|text| !text.is_empty());
            let variable = input.env.as_ref().map(|variable| format!(" ({variable})")).unwrap_or_default();
            let fallback = input.default.clone().or_else(|| input.preview.clone().filter(|_| preview));
            let value = match (text, fallback) {
                (Some(text), _) => {
                    given.insert(name.clone());
                    let why = |why| if input.sensitive { "it is not of the right type".into() } else { why };
                    input.kind.parse(&text).map_err(|complaint| {
                        Reason::BadInput.because(format!("input {name}{variable}: {}", why(complaint)))
                    })?
                }
                (None, None) if input.required => {
                    return Err(Reason::BadInput
                        .because(format!("input {name}{variable} is required: give it with --set {name}=…")));
                }
                (None, fallback) => fallback.unwrap_or_default(),
            };
            values.insert(name.clone(), value);
        }
        Ok(Self { values: values.into(), given })
    }

    /// The values for expressions. The masker learns the sensitive ones, and the passwords in the addresses of others.
    pub(super) fn marked(&self, pipeline: &Pipeline, masker: &Masker) -> Data {
        let declared = &pipeline.definition.inputs;
        for (name, input) in declared {
            match input.sensitive {
                true => masker.learn(&self.values[name]),
                false => masker.learn_addresses(&line(&self.values[name])),
            }
        }
        masker.marked(&self.values, |keys, _| declared[keys[0]].sensitive)
    }
}
