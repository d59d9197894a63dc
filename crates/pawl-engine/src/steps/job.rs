//! The `job` step.

use pawl_phases::model::{Job, OnFailure};
use serde_json::Value;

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
    let mut spec = scope.render(&job.spec).await?;
    if target.name.len() > LONGEST_NAME {
        return Err(scope.bad(format!("{target}: its name is longer than {LONGEST_NAME} characters")));
    }
    if let Some(fault) = Job::fault_in(&spec) {
        return Err(scope.bad(fault));
    }
    run_once_by_default(&mut spec);
    let into = job.into.as_ref().map(|name| scope.frame.group_path().child(name));
    let (operation, soft_limit) = (context.operation("job"), soft_limit(context.step, &mut context.scope).await?);
    if context.has_put_off_looking(&operation)
        && JobRun::new(&mut context.scope, &operation, target.clone(), spec.clone())?.was_never_made(&operation).await?
    {
        context.look_before_acting().await?;
    }
    let mut run = JobRun::new(&mut context.scope, &operation, target, spec)?;
    (run.into, run.soft_limit, run.failure_is_final) = (into, soft_limit, context.step.on_failure == OnFailure::Warn);
    context.mode.driver.make(&operation, &mut run).await
}

/// Kubernetes would try six more times. With no retries, it does not replace a pod that is evicted or deleted either.
fn run_once_by_default(spec: &mut Value) {
    if spec.is_object() && !Job::sets_retries(spec) {
        spec["backoffLimit"] = 0.into();
    }
    if let Some(pod) =
        spec.pointer_mut("/template/spec").filter(|pod| pod.is_object() && pod["restartPolicy"].is_null())
    {
        pod["restartPolicy"] = "Never".into();
    }
}
