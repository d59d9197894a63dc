//! The `exec` step.

use std::path::{Path, PathBuf};

use pawl_phases::model::{Exec, OnFailure};
use serde_json::json;

use super::context::StepContext;
use crate::effects::ProgramRun;
use crate::programs::Command;
use crate::sources::{Scope, line, paths_of};
use crate::stop::Result;

pub(super) async fn exec<'a>(context: &mut StepContext<'a, '_>, exec: &'a Exec) -> Result<()> {
    let command = command(&mut context.scope, exec).await?;

    let (operation, failure_is_final) = (context.operation("exec"), context.step.on_failure == OnFailure::Warn);
    let ran = context
        .mode
        .driver
        .make(&operation, &mut ProgramRun::new(&mut context.scope, exec, command, failure_is_final))
        .await;
    context.scope.view.forget();
    ran
}

/// A program works in the pipeline's folder unless its step names another, so its arguments too name the files there.
async fn command<'a>(scope: &mut Scope<'a, '_>, exec: &'a Exec) -> Result<Command> {
    let named = scope.maybe_text(exec.directory.as_ref()).await?;
    let named = exec.directory.as_ref().zip(named).map(|(template, text)| paths_of(scope, template).locate(&text));
    let directory = named.map(PathBuf::from).or_else(|| scope.sources.pipeline.folder.clone());
    let works_elsewhere =
        directory.as_ref().is_some_and(|it| it.canonicalize().ok() != Path::new(".").canonicalize().ok());

    let mut words = scope.texts(&exec.command).await?;
    let as_typed = json!(exec.command);
    let paths = paths_of(scope, &exec.command);
    for (index, word) in words.iter_mut().enumerate() {
        let is_left_to_path = index == 0 && !word.contains('/');
        if works_elsewhere && !is_left_to_path && as_typed[index] != **word {
            *word = paths.argument(word);
        }
    }
    let mut env = Vec::new();
    for (name, template) in exec.env.iter().flatten() {
        let value = scope.render(template).await?;
        let text = (!value.is_null()).then(|| line(&value));
        let paths = paths_of(scope, template);
        env.push((name.clone(), text.map(|text| if works_elsewhere { paths.argument(&text) } else { text })));
    }
    let mut words = words.into_iter();
    let program = words.next().ok_or_else(|| scope.bad("the command is empty"))?;
    Ok(Command { program, arguments: words.collect(), env, directory, input: Vec::new() })
}
