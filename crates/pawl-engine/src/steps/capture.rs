//! The `capture` step.

use indexmap::IndexMap;
use pawl_phases::model::Expr;
use serde_json::Value;

use super::context::StepContext;
use crate::journal::Transition;
use crate::stop::Result;

pub(super) async fn capture<'a>(
    context: &mut StepContext<'a, '_>,
    variables: &'a IndexMap<String, Expr>,
) -> Result<()> {
    for (name, expr) in variables {
        let value = context.scope.value(expr).await?;
        let is_secret = context.is_sensitive() && !matches!(value, Value::Null | Value::Bool(_));
        if is_secret {
            context.scope.connection().masker().learn(&value);
        }
        let ledger = context.scope.ledger();
        let value = ledger.store(&format!("${name}"), value, is_secret)?;
        ledger.apply(Transition::Captured { name: context.scope.frame.group_path().child(name), value })?;
    }
    Ok(())
}
