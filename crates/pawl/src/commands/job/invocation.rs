//! The arguments and variables with which a Job starts `pawl run`. No secret is among them.

use anyhow::{Context as _, bail};
use pawl_engine::Inputs;
use pawl_phases::Pipeline;
use serde_json::Value;
use tracing::warn;

use super::names::{Names, secret_variable};
use crate::commands::run;
use crate::context::Context;
use crate::recorded::{Flag, Recorded};
use crate::{inputs, notify};

/// The options of every command that describe this machine or this command, and not the run.
const LOCAL_FLAGS: [&str; 4] = ["kubeconfig", "context", "output", "repository-ca"];

#[derive(Default)]
pub(super) struct Invocation {
    pub(super) flags: Vec<Flag>,
    pub(super) variables: Vec<Value>,
}

impl Invocation {
    pub(super) fn new(
        pipeline: &Pipeline,
        names: &Names,
        run: &Recorded<run::Arguments>,
        context: &Context,
    ) -> anyhow::Result<Self> {
        let mut invocation = Self::of_inputs(pipeline, names, &run.selection)?;
        run.selection.validate(pipeline)?;
        let is_passed_on = |flag: &&Flag| !inputs::FLAGS.iter().chain(&LOCAL_FLAGS).any(|name| flag.name == *name);
        invocation.flags.extend(run.flags.iter().chain(&context.options.flags).filter(is_passed_on).cloned());
        if run.selection.new {
            warn!("--new refuses to resume, so if this Job's pod is replaced, apply a Job without it");
        }

        // A Secret that is missing must not keep the pod from starting.
        let secret = format!("{}-notify", names.account);
        invocation.variables.push(secret_variable(notify::VARIABLE, &secret, "url", true));
        if run.notify.is_some() {
            let namespace = &names.namespace;
            warn!("the address to notify is not in the Job: put it under the key url of Secret {namespace}/{secret}");
        }
        Ok(invocation)
    }

    /// Inputs from files and variables become flags. Sensitive ones come from a Secret.
    fn of_inputs(pipeline: &Pipeline, names: &Names, selection: &run::Selection) -> anyhow::Result<Self> {
        let secret = format!("{}-inputs", names.account);
        let given = selection.inputs.read()?;
        let (mut invocation, mut as_in_the_pod) = (Self::default(), given.0.clone());
        for (name, input) in &pipeline.definition.inputs {
            if !input.sensitive {
                let value = given.get(name).map(String::from).or_else(|| inputs::from_environment(input));
                invocation.flags.extend(value.map(|value| Flag::new("set", format!("{name}={value}"))));
                continue;
            }
            if given.get(name).is_some() {
                bail!(
                    "input {name} is sensitive, and would show in the Job: put it under the key {name} of Secret {}/{secret}",
                    names.namespace
                );
            }
            let variable = input.env.as_ref();
            let variable =
                variable.with_context(|| format!("input {name} is sensitive, so it needs an `env` to reach a Job"))?;
            invocation.variables.push(secret_variable(variable, &secret, name, !input.required));
            as_in_the_pod.extend(input.required.then(|| (name.clone(), "from the Secret".into())));
        }
        Inputs::resolve(pipeline, &as_in_the_pod, |name| std::env::var(name).ok(), false)?;
        Ok(invocation)
    }
}
