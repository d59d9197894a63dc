//! The sources that need Helm: a chart's metadata, and the rehearsal of an upgrade.

use std::io;
use std::time::Duration;

use pawl_phases::model::{self, Helm, IfDataLost, Template};
use serde_json::Value;

use super::{Scope, Vantage, paths_of};
use crate::cluster::Address;
use crate::helm::{Chart, Complaint, Forecast, HelmCli, ObjectChange, Release, Upgrade, compare, definitions_in};
use crate::stop::{Reason, Result, Stop};

/// What an upgrade would do to the release's objects, or why Helm cannot render it.
pub(crate) type Rehearsal = std::result::Result<Forecast, Complaint>;

/// The bundle's Helm is built for the nodes, so a preview takes the one on `PATH`.
pub(crate) async fn helm_cli<'a>(scope: &mut Scope<'a, '_>, binary: Option<&'a Template>) -> Result<HelmCli<'a>> {
    let named = scope.maybe_text(binary.filter(|_| scope.sources.vantage == Vantage::Run)).await?;
    let binary = binary.zip(named).map(|(template, name)| paths_of(scope, template).program(&name));
    Ok(HelmCli { connection: scope.connection(), binary: binary.unwrap_or_else(|| "helm".into()), limit: None })
}

pub(crate) fn cannot_start(scope: &Scope, cli: &HelmCli, error: &io::Error) -> Stop {
    match (scope.sources.vantage, error.kind()) {
        (Vantage::Preview, io::ErrorKind::NotFound) => Reason::Unknown.because("it needs `helm` on PATH"),
        _ => scope.bad(format!("cannot run {}: {error}", cli.binary)),
    }
}

pub(crate) async fn release_address<'a>(
    scope: &mut Scope<'a, '_>,
    namespace: &'a Template,
    name: &'a Template,
) -> Result<Address> {
    Ok(Release::address(&scope.text(namespace).await?, &scope.text(name).await?))
}

pub(crate) async fn chart<'a>(scope: &mut Scope<'a, '_>, chart: &'a model::Chart) -> Result<Chart> {
    let mut key = (scope.text(&chart.reference).await?, scope.maybe_text(chart.version.as_ref()).await?);
    let cluster = &scope.connection().cluster;
    if let Some(metadata) = cluster.stand_ins().and_then(|stand_ins| stand_ins.charts.get(&key.0)) {
        return Ok(Chart { reference: key.0, metadata: metadata.clone() });
    }
    key.0 = paths_of(scope, &chart.reference).chart(&key.0).map_err(|why| scope.bad(why))?;
    if cluster.files().is_some() && !std::path::Path::new(&key.0).exists() {
        return Err(Reason::Unknown.because("it needs the chart as a file or a folder"));
    }
    let charts = &scope.sources.charts;
    if !charts.borrow().contains_key(&key) {
        let (cli, (reference, version)) = (helm_cli(scope, chart.binary.as_ref()).await?, &key);
        let shown =
            cli.show_chart(reference, version.as_deref()).await.map_err(|error| cannot_start(scope, &cli, &error))?;
        let shown = shown.map_err(|why| scope.bad(format!("Helm cannot read the chart {reference}: {}", why.0)))?;
        charts.borrow_mut().insert(key.clone(), shown);
    }
    Ok(charts.borrow()[&key].clone())
}

/// What the step makes of the release's values.
pub(crate) async fn new_values<'a>(scope: &mut Scope<'a, '_>, helm: &'a Helm, release: &Release) -> Result<Value> {
    let masker = scope.connection().masker();
    let old = release.base_values();
    let Some(bound) = scope.maybe_bind(helm.values.as_ref()).await? else { return Ok(old) };
    let result = bound.marked(&masker.helm_values(&old))?;
    let new = result.json().map_err(|error| bound.stop(error))?;
    if !new.is_object() {
        return Err(bound.complaint("it must give a map"));
    }
    masker.learn_result(&result, bound.sensitive);
    masker.learn_helm_values(&new);
    Ok(new)
}

/// Renders an upgrade, compares it with what is there, and tries its writes on the server.
pub(crate) async fn rehearse(
    scope: &Scope<'_, '_>,
    cli: &HelmCli<'_>,
    upgrade: &Upgrade<'_>,
    release: &Release,
) -> Result<Rehearsal> {
    if scope.connection().cluster.files().is_some() {
        return Err(Reason::Unknown.because("Helm needs an API server to render the chart"));
    }
    let mut retries = scope.retry.begin(upgrade.release);
    let rendered = loop {
        match cli.render(upgrade).await.map_err(|error| cannot_start(scope, cli, &error))? {
            Ok(rendered) => break rendered,
            Err(complaint) if complaint.may_pass() => retries.pause(&complaint.0, Duration::ZERO).await?,
            Err(complaint) if complaint.may_be_mended_in(scope.connection()).await => {
                return Err(Reason::Unknown.because("Helm can render the chart only after an earlier step"));
            }
            Err(complaint) => return Ok(Err(complaint)),
        }
    };
    let mut new = rendered.contents(release.action_for(release.next()), upgrade.release, &scope.retry).await?;
    let mut old = Vec::new();
    if let Some(current) = release.current() {
        old = current.objects(&scope.retry).await?;
    } else {
        match cli.show_definitions(upgrade.chart).await.map_err(|error| cannot_start(scope, cli, &error))? {
            Ok(text) => new.definitions = definitions_in(&text, upgrade.release, &scope.retry).await?,
            Err(complaint) => return Ok(Err(complaint)),
        }
    }
    compare(upgrade.release, &old, &new, cli, &scope.retry).await.map(Ok)
}

/// The source `rehearse`: why the upgrade would fail or be refused, if it would.
pub(super) async fn complaint<'a>(scope: &mut Scope<'a, '_>, helm: &'a Helm) -> Result<Option<String>> {
    let address = release_address(scope, &helm.namespace, &helm.release).await?;
    let (chart, cli) = (chart(scope, &helm.chart).await?, helm_cli(scope, helm.chart.binary.as_ref()).await?);
    let release = Release::read(scope.view, &address, &scope.retry).await?;
    let values = new_values(scope, helm, &release).await?;
    let forecast =
        match rehearse(scope, &cli, &Upgrade { release: &address, chart: &chart, values: &values }, &release).await? {
            Ok(forecast) => forecast,
            Err(complaint) => return Ok(Some(complaint.0)),
        };
    let losses = forecast.losses.iter().filter(|_| helm.if_data_lost != Some(IfDataLost::Warn));
    let losses = losses.map(|loss| format!("{loss}; `ifDataLost: warn` would allow that"));
    let complaints: Vec<_> = forecast.changes.iter().filter_map(ObjectChange::complaint).chain(losses).collect();
    Ok((!complaints.is_empty()).then(|| scope.connection().masker().first_few(&complaints).join("; ")))
}
