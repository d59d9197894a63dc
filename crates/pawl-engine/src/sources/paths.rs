//! The paths that templates give. [`Paths`] has the rule; this finds the inputs that a template is computed from.

use pawl_phases::model::{Expr, Read, Template};
use pawl_phases::paths::Paths;

use super::frame::Meaning;
use super::{Frame, Scope};
use crate::stop::Result;

/// Whether an input's value can reach an expression. Where that is hard to tell, it can.
fn reaches(input: &str, expr: &Expr, frame: &Frame) -> bool {
    let named = expr.program().inputs();
    expr.program().variables().iter().any(|variable| match frame.meaning(variable).map(|(_, meaning)| meaning) {
        None => variable == "inputs" && (named.is_empty() || named.iter().any(|name| name == input)),
        Some(Meaning::Argument(template, outer)) => template.expressions().any(|expr| reaches(input, expr, &outer)),
        Some(Meaning::Source(declared)) => {
            matches!(declared.source.kind(), Read::Jq(expr) if reaches(input, expr, &declared.frame))
        }
        Some(_) => true,
    })
}

/// The rule for the paths that are computed from these inputs.
pub(super) fn of_inputs<'a>(scope: &Scope<'a, '_>, is_used: impl Fn(&str) -> bool) -> Paths<'a> {
    let sources = scope.sources;
    // The inputs of a pipeline's own test are written in its folder, by its author.
    let is_a_test = sources.connection.cluster.stand_ins().is_some();
    let names = sources.inputs.given.iter().filter(|name| !is_a_test && is_used(name));
    Paths {
        folder: sources.pipeline.folder.as_deref(),
        given: names.filter_map(|name| sources.inputs.values[name].as_str()).collect(),
    }
}

/// The rule for the paths that a template gives.
pub(crate) fn paths_of<'a>(scope: &Scope<'a, '_>, template: &Template) -> Paths<'a> {
    of_inputs(scope, |input| template.expressions().any(|expr| reaches(input, expr, &scope.frame)))
}

/// Where this process finds the file, the folder or the URL that a template names.
pub(crate) async fn location<'a>(scope: &mut Scope<'a, '_>, template: &'a Template) -> Result<String> {
    let text = scope.text(template).await?;
    Ok(paths_of(scope, template).locate(&text))
}
