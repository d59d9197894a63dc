//! The `helm` and `helmRollback` steps.

use pawl_phases::model::{self, Helm};

use super::context::StepContext;
use crate::effects::{HelmRollback, HelmUpgrade, Side};
use crate::sources::release_address;
use crate::stop::Result;

pub(super) async fn upgrade<'a>(context: &mut StepContext<'a, '_>, helm: &'a Helm) -> Result<()> {
    let target = release_address(&mut context.scope, &helm.namespace, &helm.release).await?;
    let (target, operation, driver) = (context.aim(target), &context.operation("helm"), context.mode.driver);
    let (others, step, frame) = (context.others, context.step, context.scope.frame.clone());
    let recheck = &|| others.recheck(step, frame.clone());
    let mut upgrade = HelmUpgrade {
        scope: &mut context.scope,
        helm,
        target,
        limit: context.limit,
        driver,
        operation,
        recheck,
        has_sent: false,
    };
    driver.make(operation, &mut upgrade).await?;
    context.scope.view.forget();
    Side { driver, helm: operation }.forget_doubts()
}

pub(super) async fn roll_back<'a>(context: &mut StepContext<'a, '_>, rollback: &'a model::HelmRollback) -> Result<()> {
    let target = release_address(&mut context.scope, &rollback.namespace, &rollback.release).await?;
    let (target, operation, driver) = (context.aim(target), &context.operation("helm"), context.mode.driver);
    let mut effect = HelmRollback { scope: &mut context.scope, rollback, target, driver, operation, has_sent: false };
    driver.make(operation, &mut effect).await?;
    context.scope.view.forget();
    Side { driver, helm: operation }.forget_doubts()
}
