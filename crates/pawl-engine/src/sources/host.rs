//! The sources that come from a node's host.

use pawl_host::{Host, Unforeseen};
use pawl_phases::jq::Data;
use pawl_phases::model::Template;
use serde_json::json;

use super::{Scope, Vantage, paths};
use crate::stop::{Reason, Result, Stop};

/// The pipeline's host. A preview goes on without one whose place was left to its default, since that is in a pod.
pub(crate) fn host(scope: &Scope) -> Result<Host> {
    let sources = scope.sources;
    let input = sources.pipeline.definition.host.as_deref();
    let input = input.ok_or_else(|| scope.bad("this needs a host: name its input under `host` in pipeline.yaml"))?;
    let root = sources.inputs.values[input].as_str().unwrap_or_default();
    let root = if root.is_empty() { root.into() } else { paths::of_inputs(scope, |name| name == input).locate(root) };
    Host::at(root).map(|host| host.with_draft(&sources.draft)).map_err(|error| {
        let cause = format!("{error}: mount it there, or give its folder with --set {input}=…");
        let is_out_of_reach = sources.vantage == Vantage::Preview && !sources.inputs.given.contains(input);
        if is_out_of_reach { Reason::Unknown.because(cause) } else { scope.bad(cause) }
    })
}

/// Whatever goes wrong on a host can be mended there, so it fails the step.
pub(crate) fn on_the_host(error: anyhow::Error) -> Stop {
    match error.downcast_ref::<Unforeseen>() {
        Some(unforeseen) => Reason::Unknown.because(unforeseen),
        None => Reason::Failed.because(format!("{error:#}")),
    }
}

/// The source `hostFile`.
pub(super) async fn file<'a>(scope: &mut Scope<'a, '_>, path: &'a Template) -> Result<Data> {
    let path = scope.text(path).await?;
    let host = host(scope)?;
    let text = host.read(&path).map_err(on_the_host)?;
    marked(scope, &host, &path, text.as_deref())
}

/// The source `hostFiles`.
pub(super) async fn files<'a>(scope: &mut Scope<'a, '_>, pattern: &'a Template) -> Result<Data> {
    let pattern = scope.text(pattern).await?;
    let host = host(scope)?;
    let texts = host.read_matching(&pattern).map_err(on_the_host)?;
    texts.iter().map(|(path, text)| Ok((path, marked(scope, &host, path, Some(text))?))).collect()
}

fn marked(scope: &Scope, host: &Host, path: &str, text: Option<&str>) -> Result<Data> {
    let is_private = text.is_some() && host.is_private(path).map_err(on_the_host)?;
    Ok(scope.connection().masker().host_file(text, is_private))
}

/// The source `hostDisk`.
pub(super) async fn disk<'a>(scope: &mut Scope<'a, '_>, path: &'a Template) -> Result<Data> {
    let path = scope.text(path).await?;
    Ok(Data::from(&json!(host(scope)?.disk(&path).map_err(on_the_host)?)))
}
