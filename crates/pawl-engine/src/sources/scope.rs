//! Variables and the evaluation of expressions. A source is read only when an expression uses its variable.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use pawl_phases::jq::{Data, RunError};
use pawl_phases::model::{self, Expr, Read, Target, Template};
use serde_json::{Value, json};

use super::frame::Meaning;
use super::objects::{self, Baseline};
use super::{Bound, Declared, Frame, Sources, Vantage, access, charts, files, host, peers};
use crate::cluster::{Address, Selection};
use crate::connection::Connection;
use crate::event::Event;
use crate::helm::Release;
use crate::journal::{Ledger, StepPath, StepState};
use crate::retry::RetryPolicy;
use crate::stop::{Reason, Result, Stop};
use crate::view::View;

/// What one step's expressions see.
pub(crate) struct Scope<'a, 'v> {
    pub(crate) sources: &'a Sources<'a>,
    pub(crate) view: &'v mut View<'a>,
    pub(crate) retry: RetryPolicy<'a>,
    pub(crate) frame: Frame<'a>,
    /// By the depth of their declaration and their name, each with whether it is sensitive.
    values: HashMap<(usize, String), (Data, bool)>,
    /// What each `changesSince` gave, by the address of its expression.
    pub(super) baselines: HashMap<*const Expr, Rc<Baseline>>,
    /// A resource that was read since [`Self::refresh`], and that the cluster does not serve.
    pub(crate) unserved: Option<String>,
    /// A Secret or a sensitive input has been read, so what the step changes is not shown, with marks or without.
    pub(crate) tainted: bool,
}

impl<'a, 'v> Scope<'a, 'v> {
    /// `name` is what messages call whoever reads.
    pub(crate) fn new(sources: &'a Sources<'a>, view: &'v mut View<'a>, name: &str, frame: Frame<'a>) -> Self {
        let retry = RetryPolicy::new(sources.connection, name, sources.default_limit);
        let (values, baselines) = Default::default();
        Self { sources, view, retry, frame, values, baselines, unserved: None, tainted: false }
    }

    /// For the expressions of `pipeline.yaml`.
    pub(crate) fn of_pipeline(sources: &'a Sources<'a>, view: &'v mut View<'a>, name: &str) -> Self {
        Self::new(sources, view, name, Frame::of(sources.pipeline))
    }

    pub(crate) fn connection(&self) -> &'a Connection {
        self.sources.connection
    }

    pub(crate) fn ledger(&self) -> &'a Ledger<'a> {
        self.sources.ledger
    }

    /// Makes variables show what the view holds now.
    pub(crate) fn refresh(&mut self) {
        self.values.clear();
        self.unserved = None;
    }

    /// Makes variables show what the cluster holds now.
    pub(crate) fn reread(&mut self) {
        self.view.forget();
        self.refresh();
    }

    pub(crate) fn bad(&self, message: impl ToString) -> Stop {
        self.ledger().fault().because(message)
    }

    /// Says now, and in the summary, that something deserves a look.
    pub(crate) fn warn(&self, message: String) {
        self.ledger().warn(&self.retry.step, &message);
        self.connection().reporter.emit(Event::Warning { step: self.retry.step.clone(), message });
    }

    async fn within<T>(&mut self, frame: &Frame<'a>, work: impl AsyncFnOnce(&mut Self) -> T) -> T {
        let own = std::mem::replace(&mut self.frame, frame.clone());
        let result = work(self).await;
        self.frame = own;
        result
    }

    pub(crate) async fn bind(&mut self, expr: &'a Expr) -> Result<Bound<'a>> {
        let (program, inputs) = (expr.program(), &self.sources.pipeline.definition.inputs);
        let (values, mut sensitive) = self.variables(program.variables()).await?;
        sensitive |= program.inputs().iter().any(|name| inputs[name].sensitive);
        self.tainted |= sensitive;
        Ok(Bound { expr, values, sensitive, fault: self.ledger().fault(), masker: self.connection().masker() })
    }

    pub(crate) async fn maybe_bind(&mut self, expr: Option<&'a Expr>) -> Result<Option<Bound<'a>>> {
        let Some(expr) = expr else { return Ok(None) };
        self.bind(expr).await.map(Some)
    }

    /// The values of these variables, and whether any is sensitive.
    pub(crate) async fn variables(&mut self, names: &[String]) -> Result<(Vec<Data>, bool)> {
        let (mut values, mut any_secret) = (Vec::new(), false);
        for name in names {
            let (depth, meaning) = self.frame.meaning(name).unzip();
            let key = (depth.unwrap_or_default(), name.clone());
            if !self.values.contains_key(&key) {
                let tainted_before = std::mem::take(&mut self.tainted);
                let value = Box::pin(self.resolve(name, meaning)).await;
                let secret = self.tainted;
                self.tainted |= tainted_before;
                self.values.insert(key.clone(), (value?, secret));
            }
            let (value, secret) = self.values[&key].clone();
            values.push(value);
            any_secret |= secret;
        }
        Ok((values, any_secret))
    }

    async fn resolve(&mut self, name: &str, meaning: Option<Meaning<'a>>) -> Result<Data> {
        let value = match meaning {
            Some(Meaning::Source(declared)) => {
                match self.connection().cluster.stand_ins().and_then(|it| it.sources.get(name)) {
                    Some(stand_in) => stand_in.clone(),
                    None => return self.read(&declared).await,
                }
            }
            Some(Meaning::Captured(key)) => return self.captured(name, &key),
            Some(Meaning::Argument(template, frame)) => {
                return self.within(&frame, async |it| it.fill(template).await).await;
            }
            Some(Meaning::Item(item)) => {
                self.tainted |= item.sensitive;
                return Ok(item.value);
            }
            // A new pod has an empty disk, so the folder may have to be filled again. Doing that only on demand keeps a
            // resume quick once no step needs it.
            Some(Meaning::Folder(extract, step, frame)) => {
                self.ensure_known(&frame.group_path().child(name))?;
                if self.ledger().read().step_state(&step) != StepState::Done {
                    return Ok(Data::default());
                }
                files::extract(&mut Scope::new(self.sources, self.view, &step.to_string(), frame), extract)
                    .await?
                    .into()
            }
            None => match name {
                "inputs" => return Ok(self.sources.marked_inputs.clone()),
                "run" => self.description_of_the_run(),
                "now" => json!(self.connection().now().strftime("%FT%TZ").to_string()),
                _ => Value::Null,
            },
        };
        Ok(Data::from(&value))
    }

    fn description_of_the_run(&self) -> Value {
        let Sources { journal, vantage, connection, ledger, .. } = self.sources;
        json!({"id": ledger.read().id, "journal": journal, "preview": *vantage == Vantage::Preview, "server": connection.cluster.url})
    }

    fn ensure_known(&self, variable: &StepPath) -> Result<()> {
        self.sources.unknown.borrow().get(variable).map_or(Ok(()), |reason| Err(Reason::Unknown.because(reason)))
    }

    /// The variable of a step that was skipped is null.
    fn captured(&mut self, name: &str, key: &StepPath) -> Result<Data> {
        self.ensure_known(key)?;
        let Some(stored) = self.ledger().read().captured.get(key).cloned() else { return Ok(Data::default()) };
        self.tainted |= stored.is_sensitive();
        let converted = &mut *self.sources.converted.borrow_mut();
        if converted.get(name).is_none_or(|(old, _)| *old != stored) {
            let data = self.ledger().data(&stored);
            converted.insert(name.into(), (stored, data));
        }
        Ok(converted[name].1.clone())
    }

    pub(crate) async fn value(&mut self, expr: &'a Expr) -> Result<Value> {
        self.bind(expr).await?.one(&Data::default())
    }

    pub(crate) async fn truth(&mut self, expr: &'a Expr, input: &Value) -> Result<bool> {
        self.bind(expr).await?.truth(&Data::from(input))
    }

    /// A template's value, with its marks.
    pub(crate) async fn fill(&mut self, template: &'a Template) -> Result<Data> {
        let mut results = Vec::new();
        for expr in template.expressions() {
            results.push(self.bind(expr).await?.marked(&Data::default())?);
        }
        Ok(template.fill_marked(results))
    }

    /// A template's value, for pawl to use.
    pub(crate) async fn render(&mut self, template: &'a Template) -> Result<Value> {
        let filled = self.fill(template).await?;
        self.connection().masker().put_to_use(&filled, self.tainted).map_err(|error| self.unfit(template, error))
    }

    /// A template's value, as people may read it.
    pub(crate) async fn shown(&mut self, template: &'a Template) -> Result<Value> {
        let filled = self.fill(template).await?;
        self.connection().masker().shown(&filled).map_err(|error| self.unfit(template, error))
    }

    /// The same for a text.
    pub(crate) async fn message(&mut self, template: &'a Template) -> Result<Option<String>> {
        let shown = self.shown(template).await?;
        self.as_text(template, shown)
    }

    pub(crate) fn unfit(&self, template: &Template, error: RunError) -> Stop {
        self.bad(format!("{:.120} failed: {error}", json!(template).to_string()))
    }

    /// A template that may be left out, or give `null`.
    pub(crate) async fn maybe_text(&mut self, template: Option<&'a Template>) -> Result<Option<String>> {
        let Some(template) = template else { return Ok(None) };
        let value = self.render(template).await?;
        self.as_text(template, value)
    }

    fn as_text(&self, template: &Template, value: Value) -> Result<Option<String>> {
        match value {
            Value::Null => Ok(None),
            Value::String(text) if !text.is_empty() => Ok(Some(text)),
            _ => Err(self.bad(format!("{} must be a string that is not empty", json!(template)))),
        }
    }

    pub(crate) async fn text(&mut self, template: &'a Template) -> Result<String> {
        self.maybe_text(Some(template)).await?.ok_or_else(|| self.bad(format!("{} is null", json!(template))))
    }

    pub(crate) async fn texts(&mut self, template: &'a Template) -> Result<Vec<String>> {
        let list = self.render(template).await?;
        serde_json::from_value(list).map_err(|_| self.bad(format!("{} must be a list of strings", json!(template))))
    }

    pub(crate) async fn duration(&mut self, template: Option<&'a Template>) -> Result<Option<Duration>> {
        let text = self.maybe_text(template).await?;
        text.map(|text| model::duration(&text).map_err(|complaint| self.bad(complaint))).transpose()
    }

    /// The source that a step aims at.
    pub(crate) fn target(&self, target: &'a Target) -> Declared<'a> {
        match target {
            Target::Inline(source) => Declared { source, frame: self.frame.clone() },
            Target::Named(name) => match self.frame.meaning(name) {
                Some((_, Meaning::Source(declared))) => declared,
                _ => unreachable!("loading refuses an unknown source"),
            },
        }
    }

    /// The one object that a step aims at.
    pub(crate) async fn address(&mut self, target: &'a Target) -> Result<Address> {
        let selection = self.selection(&self.target(target)).await?;
        selection.and_then(|selection| selection.address()).ok_or_else(|| self.bad("the target's name is null"))
    }

    /// What a `resource` or `release` source selects. `None` if its name is `null`, which names nothing.
    pub(crate) async fn selection(&mut self, Declared { source, frame }: &Declared<'a>) -> Result<Option<Selection>> {
        self.within(frame, async |scope| {
            let namespace = scope.maybe_text(source.namespace.as_ref()).await?;
            let selection = match source.kind() {
                Read::Resource(resource) => Selection {
                    resource: scope.text(resource).await?,
                    namespace,
                    name: scope.maybe_text(source.name.as_ref()).await?,
                    labels: scope.maybe_text(source.labels.as_ref()).await?,
                    fields: scope.maybe_text(source.fields.as_ref()).await?,
                },
                Read::Release(name) => {
                    return Ok(Some(
                        Release::address(&namespace.unwrap_or_default(), &scope.text(name).await?).selection(),
                    ));
                }
                _ => return Ok(None),
            };
            Ok((selection.name.is_some() == source.name.is_some()).then_some(selection))
        })
        .await
    }

    pub(crate) async fn read(&mut self, declared: &Declared<'a>) -> Result<Data> {
        let source = declared.source;
        let read = async |scope: &mut Self| {
            let value = match source.kind() {
                Read::Resource(_) => return objects::read(scope, declared).await,
                Read::Release(name) => {
                    let namespace = scope.maybe_text(source.namespace.as_ref()).await?.unwrap_or_default();
                    let address = Release::address(&namespace, &scope.text(name).await?);
                    let release = Release::read(scope.view, &address, &scope.retry).await?;
                    return Ok(scope.connection().masker().revisions(&json!(release.0)));
                }
                Read::File(path) => files::yaml_file(scope, source, path).await?,
                Read::Manifests(path) => {
                    let objects = files::manifests(scope, source, path).await?;
                    return Ok(objects.iter().map(|it| scope.connection().masker().listed_object(it)).collect());
                }
                Read::Files(folder) => json!(files::listing(scope, source, folder).await?),
                Read::Chart(chart) => charts::chart(scope, chart).await?.metadata,
                Read::Rehearse(helm) => json!(charts::complaint(scope, helm).await?),
                Read::MissingImages(query) => files::missing_images(scope, query).await?,
                Read::MissingPermissions => json!(access::missing_permissions(scope).await?),
                Read::HostFile(path) => return host::file(scope, path).await,
                Read::HostFiles(pattern) => return host::files(scope, pattern).await,
                Read::HostDisk(path) => return host::disk(scope, path).await,
                Read::Kubelets(path) => peers::kubelets(scope, source, path).await?,
                Read::Certificates(addresses) => peers::certificates(scope, addresses).await?,
                Read::Jq(expr) => return scope.bind(expr).await?.marked(&Data::default()),
            };
            Ok(Data::from(&value))
        };
        self.within(&declared.frame, read).await
    }

    /// For a step that takes a kind that is not served as having no objects, though its author did not say so.
    pub(crate) async fn pass_over_unserved(&self, resource: &str) -> Result<()> {
        self.ensure_not_misspelt(resource).await?;
        self.warn(format!(
            "the cluster does not serve `{resource}`; if that is expected, give the source `optional: true`"
        ));
        Ok(())
    }

    /// Refuses a resource that is not served and is a slip away from one that is.
    pub(crate) async fn ensure_not_misspelt(&self, resource: &str) -> Result<()> {
        match self.connection().cluster.near_resource(resource).await {
            Some(near) => Err(self.bad(format!("the cluster does not serve `{resource}`; did you mean `{near}`?"))),
            None => Ok(()),
        }
    }
}
