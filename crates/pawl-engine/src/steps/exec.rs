//! The `exec` step.

use pawl_phases::model::{Exec, OnFailure};

use super::context::StepContext;
use crate::effects::ProgramRun;
use crate::programs::Command;
use crate::sources::line;
use crate::stop::Result;

pub(super) async fn exec<'a>(context: &mut StepContext<'a, '_>, exec: &'a Exec) -> Result<()> {
    let scope = &mut context.scope;
    let mut words = scope.texts(&exec.command).await?.into_iter();
    let program = words.next().ok_or_else(|| scope.bad("the command is empty"))?;
    let mut env = Vec::new();
    for (name, template) in exec.env.iter().flatten() {
        let value = scope.render(template).await?;
        env.push((name.clone(), (!value.is_null()).then(|| line(&value))));
    }
    let directory = scope.maybe_text(exec.directory.as_ref()).await?.map(Into::into);
    let command = Command { program, arguments: words.collect(), env, directory, input: Vec::new() };

    let (operation, failure_is_final) = (context.operation("exec"), context.step.on_failure == OnFailure::Warn);
    let ran = context
        .mode
        .driver
        .make(&operation, &mut ProgramRun::new(&mut context.scope, exec, command, failure_is_final))
        .await;
    context.scope.view.forget();
    ran
}
