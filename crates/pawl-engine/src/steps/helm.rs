//! The `helm` and `helmRollback` steps.

use pawl_phases::model::{self, Helm};

use super::context::StepContext;
use crate::effects::{HelmRollback, HelmUpgrade};
use crate::sources::release_address;
use crate::stop::Result;

pub(super) async fn upgrade<'a>(context: &mut StepContext<'a, '_>, helm: &'a Helm) -> Result<()> {
    let target = release_address(&mut context.scope, &helm.namespace, &helm.release).await?;
    let (target, operation, driver) = (context.aim(target), &context.operation("helm"), context.mode.driver);
    let (others, step, frame) = (context.others, context.step, context.scope.frame.clone());
    let recheck = &|| others.recheck(step, frame.clone());
    let mut upgrade =
        HelmUpgrade { scope: &mut context.scope, helm, target, limit: context.limit, driver, operation, recheck };
    driver.make(operation, &mut upgrade).await?;
    context.scope.view.forget();
    Ok(())
}

pub(super) async fn roll_back<'a>(context: &mut StepContext<'a, '_>, rollback: &'a model::HelmRollback) -> Result<()> {
    let target = release_address(&mut context.scope, &rollback.namespace, &rollback.release).await?;
    let (target, operation, driver) = (context.aim(target), &context.operation("helm"), context.mode.driver);
    let binary = rollback.binary.as_ref();
    driver.make(operation, &mut HelmRollback { scope: &mut context.scope, binary, target, driver, operation }).await?;
    context.scope.view.forget();
    Ok(())
}
