//! The `capture` step.

use indexmap::IndexMap;
use pawl_phases::jq::Data;
use pawl_phases::model::Expr;

use super::context::StepContext;
use crate::journal::Transition;
use crate::stop::Result;

pub(super) async fn capture<'a>(
    context: &mut StepContext<'a, '_>,
    variables: &'a IndexMap<String, Expr>,
) -> Result<()> {
    for (name, expr) in variables {
        let bound = context.scope.bind(expr).await?;
        let mut result = bound.marked(&Data::default())?;
        if context.step.sensitive {
            result = result.into_secret();
        }
        let text = result.json_text().map_err(|error| bound.stop(error))?;
        let is_sensitive = context.is_sensitive() && !matches!(text.as_str(), "null" | "true" | "false");
        context.scope.connection().masker().learn_result(&result, is_sensitive);
        let ledger = context.scope.ledger();
        let value = ledger.store_result(&format!("${name}"), text, &result.marks(), is_sensitive)?;
        ledger.apply(Transition::Captured { name: context.scope.frame.group_path().child(name), value })?;
    }
    Ok(())
}
