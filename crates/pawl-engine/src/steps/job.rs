//! The `job` step.

use pawl_phases::model::{Job, OnFailure};

use super::context::StepContext;
use super::wait::soft_limit;
use crate::cluster::Address;
use crate::effects::JobRun;
use crate::stop::Result;

/// A Job's name becomes the value of a label, which has room for 63 characters, and the suffix takes 6.
const LONGEST_NAME: usize = 57;

pub(super) async fn job<'a>(context: &mut StepContext<'a, '_>, job: &'a Job) -> Result<()> {
    let scope = &mut context.scope;
    let target = Address::new("jobs.batch", Some(&scope.text(&job.namespace).await?), &scope.text(&job.name).await?);
    let spec = scope.render(&job.spec).await?;
    if target.name.len() > LONGEST_NAME {
        return Err(scope.bad(format!("{target}: its name is longer than {LONGEST_NAME} characters")));
    }
    if !spec["ttlSecondsAfterFinished"].is_null() {
        return Err(
            scope.bad("a Job may not have ttlSecondsAfterFinished: it could be gone before a resume sees how it ended")
        );
    }
    let into = job.into.as_ref().map(|name| scope.frame.group_path().child(name));
    let (operation, soft_limit) = (context.operation("job"), soft_limit(context.step, &mut context.scope).await?);
    let mut run = JobRun::new(&mut context.scope, &operation, target, spec)?;
    (run.into, run.soft_limit, run.failure_is_final) = (into, soft_limit, context.step.on_failure == OnFailure::Warn);
    context.mode.driver.make(&operation, &mut run).await
}
