//! The `capture` step.

use indexmap::IndexMap;
use pawl_phases::model::Expr;

use super::context::StepContext;
use crate::journal::Transition;
use crate::stop::Result;

pub(super) async fn capture<'a>(
    context: &mut StepContext<'a, '_>,
    variables: &'a IndexMap<String, Expr>,
) -> Result<()> {
    for (name, expr) in variables {
        let text = context.scope.bind(expr).await?.json_text()?;
        let is_secret = context.is_sensitive() && !matches!(text.as_str(), "null" | "true" | "false");
        if is_secret {
            context.scope.connection().masker().learn(&serde_json::from_str(&text).expect("pawl wrote this JSON"));
        }
        let ledger = context.scope.ledger();
        let value = ledger.store_text(&format!("${name}"), text, is_secret)?;
        ledger.apply(Transition::Captured { name: context.scope.frame.group_path().child(name), value })?;
    }
    Ok(())
}
