//! Keeps a node cordoned for as long as it is being drained.
//!
//! The journal shows only that a cordon was made, so the node itself is asked whether it still holds. Each further
//! cordon is a write of its own, and an abort takes back the newest first.

use pawl_phases::model::IfAbsent;
use serde_json::{Value, json};

use crate::cluster::{Address, laid_over};
use crate::sources::Scope;
use crate::steps::context::StepContext;
use crate::steps::edit::editing;
use crate::stop::{Reason, Result};
use crate::view::Shape;

/// Whoever uncordons a node more often than this during one attempt means it.
const MOST_RENEWALS: usize = 3;

/// A node that has gone takes no pods either.
pub(crate) async fn is_uncordoned(scope: &Scope<'_, '_>, node: &Address) -> Result<bool> {
    let live = scope.connection().overlay.seen(node, scope.retry.get(node).await?.as_ref());
    Ok(live.is_some_and(|live| live["spec"]["unschedulable"] != true))
}

pub(super) struct Cordon<'n> {
    node: &'n Address,
    /// How many cordons the step has made, in this process and in earlier ones.
    made: usize,
    renewals: usize,
}

impl<'n> Cordon<'n> {
    /// Makes the first cordon, and settles those that an earlier process has added.
    pub(super) async fn make(context: &mut StepContext<'_, '_>, node: &'n Address) -> Result<Self> {
        let mut cordon = Self { node, made: 0, renewals: 0 };
        while cordon.made == 0 || cordon.next_has_begun(context) {
            cordon.write(context).await?;
        }
        Ok(cordon)
    }

    fn next_name(&self) -> String {
        if self.made == 0 { "cordon".into() } else { format!("cordon-{}", self.made + 1) }
    }

    fn next_has_begun(&self, context: &StepContext) -> bool {
        let key = context.operation(&self.next_name()).key;
        context.scope.ledger().read().has_begun_writing(&key)
    }

    /// On a node that is cordoned already this changes nothing, so an abort has nothing to take back.
    async fn write(&mut self, context: &mut StepContext<'_, '_>) -> Result<()> {
        let cordoned = |node: &Value| Ok(laid_over(node, &json!({"spec": {"unschedulable": true}})));
        let mut write = editing(context, self.node, IfAbsent::Fail, cordoned).await?;
        write.repeatable = true;
        context.write(&context.operation(&self.next_name()), write).await?;
        self.made += 1;
        Ok(())
    }

    /// Cordons the node again if someone has uncordoned it, and tells whether it did. New pods may then have come.
    pub(super) async fn renew(&mut self, context: &mut StepContext<'_, '_>) -> Result<bool> {
        let scope = &mut context.scope;
        let node = self.node;
        // The watch only ends a pause early, so the step needs no right to it.
        scope.view.glance(&node.selection(), Shape::Whole).await;
        if !is_uncordoned(scope, node).await? {
            return Ok(false);
        }
        if self.renewals == MOST_RENEWALS {
            return Err(Reason::Failed.because(format!("{node} cannot be drained: something keeps uncordoning it")));
        }
        self.renewals += 1;
        scope.warn(format!("{node} was uncordoned before it was drained, and is cordoned again"));
        self.write(context).await.map(|()| true)
    }
}
