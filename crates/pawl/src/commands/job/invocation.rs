//! The arguments and variables with which a Job starts `pawl run`. No secret is among them.

use anyhow::{bail, ensure};
use pawl_engine::Inputs;
use pawl_engine::may_hold_credentials;
use pawl_phases::Pipeline;
use pawl_phases::model::Input;
use serde_json::Value;
use tracing::warn;

use super::names::{Names, secret_variable, unexpanded};
use crate::commands::run;
use crate::context::Context;
use crate::recorded::{Flag, Recorded};
use crate::{inputs, notify};

/// The options of every command that describe this machine or this command, and not the run.
const LOCAL_FLAGS: [&str; 4] = ["kubeconfig", "context", "output", "repository-ca"];
/// Stands for an address that is kept out of the Job.
const SOME_ADDRESS: &str = "https://withheld";

#[derive(Default)]
pub(super) struct Invocation {
    pub(super) flags: Vec<Flag>,
    /// Further arguments, into which the kubelet puts variables.
    pub(super) expanded_words: Vec<String>,
    pub(super) variables: Vec<Value>,
    /// The inputs that the pod is given, without the sensitive ones.
    pub(super) inputs: Vec<(String, String)>,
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
        if let Some(flag) = invocation.flags.iter().find(|flag| flag.value.as_deref().is_some_and(may_hold_credentials))
        {
            bail!("--{} has an address that may hold credentials, which would show in the Job", flag.name);
        }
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

    /// Inputs from files and variables become flags. Sensitive ones, and those with credentials, come from a Secret.
    fn of_inputs(pipeline: &Pipeline, names: &Names, selection: &run::Selection) -> anyhow::Result<Self> {
        let secret = format!("{}-inputs", names.account);
        let remedy = |name: &str| format!("put it under the key {name} of Secret {}/{secret}", names.namespace);
        let given = selection.inputs.read()?;
        let mut invocation = Self::default();
        let mut as_in_the_pod = given.0.clone();
        for (name, input) in &pipeline.definition.inputs {
            if input.sensitive {
                let is_given = given.get(name).is_some();
                ensure!(!is_given, "input {name} is sensitive, and would show in the Job: {}", remedy(name));
                invocation.take_from_secret(name, input, &secret, !input.required)?;
                as_in_the_pod.extend(input.required.then(|| (name.clone(), "from the Secret".into())));
                continue;
            }
            let value = given.get(name).map(String::from).or_else(|| inputs::from_environment(input));
            let Some(value) = value else { continue };
            if may_hold_credentials(&value) {
                warn!("input {name} may hold credentials, so it is not in the Job: {}", remedy(name));
                invocation.take_from_secret(name, input, &secret, false)?;
                invocation.inputs.push((name.clone(), SOME_ADDRESS.into()));
            } else {
                invocation.flags.push(Flag::new("set", format!("{name}={value}")));
                invocation.inputs.push((name.clone(), value));
            }
        }
        Inputs::resolve(pipeline, &as_in_the_pod, |name| std::env::var(name).ok(), false)?;
        Ok(invocation)
    }

    /// An input with no variable of its own is put into the arguments by the kubelet.
    fn take_from_secret(&mut self, name: &str, input: &Input, secret: &str, optional: bool) -> anyhow::Result<()> {
        let variable = match &input.env {
            Some(variable) => variable.clone(),
            None if input.sensitive => bail!("input {name} is sensitive, so it needs an `env` to reach a Job"),
            None => {
                let variable = format!("PAWL_INPUT_{}", self.expanded_words.len());
                self.expanded_words.push(format!("--set={}=$({variable})", unexpanded(name)));
                variable
            }
        };
        self.variables.push(secret_variable(&variable, secret, name, optional));
        Ok(())
    }
}
