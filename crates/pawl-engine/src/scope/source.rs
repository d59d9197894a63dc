//! Reading each kind of source.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pawl_images::{Bundle, Repository};
use pawl_phases::jq::Data;
use pawl_phases::model::{ImageQuery, Read, Source, Template};
use pawl_phases::yaml;
use serde_json::{Value, json};

use super::Scope;
use crate::cluster::{Address, Selection, split};
use crate::helm::History;
use crate::retry::Patience;
use crate::stop::Result;
use crate::view::{Objects, Shape};
use crate::{Reason, Stop};

/// How long a file that the operator pointed to may stay unreachable. A typing error should not take half an hour.
const GIVEN_FILE: Duration = Duration::from_secs(15);

impl<'a> Scope<'a, '_> {
    pub(crate) async fn read(&mut self, source: &'a Source) -> Result<Data> {
        let value = match source.kind() {
            Read::Resource(_) => {
                let objects = self.objects(source).await?.into_iter().flat_map(Objects::values);
                let mut data = objects.map(Data::from);
                return Ok(if source.name.is_some() { data.next().unwrap_or_default() } else { data.collect() });
            }
            Read::Release(name) => {
                let (name, namespace) = (self.text(name).await?, self.maybe_text(source.namespace.as_ref()).await?);
                let history = History::read(self.view, &namespace.unwrap_or_default(), &name, &self.patience).await?;
                history.public(&self.run.pipeline.definition.public_values)
            }
            Read::File(path) => self.file(source, path).await.map_err(|stop| self.unless_not_given(source, stop))?,
            Read::Manifests(path) => {
                let path = PathBuf::from(self.text(path).await?);
                // An optional folder may be missing, but not the place in which it would be.
                let absent = source.optional && !path.exists() && path.parent().is_some_and(Path::exists);
                let found = if absent { Ok(Vec::new()) } else { manifests(&path) };
                found.map_err(|error| self.unless_not_given(source, self.bad(format!("{error:#}"))))?.into()
            }
            Read::Files(folder) => {
                let found = pawl_phases::files::list(Path::new(&self.text(folder).await?), source.optional);
                found.map_err(|error| self.unless_not_given(source, self.bad(error)))?.into()
            }
            Read::Chart(chart) => self.chart(chart).await?.metadata,
            Read::Rehearse(helm) => json!(self.rehearse(helm).await?),
            Read::MissingImages(query) => self.missing_images(query).await?,
            Read::MissingPermissions => self.missing_permissions().await?,
            Read::Jq(expr) => self.value(expr).await?,
        };
        Ok(Data::from(&value))
    }

    /// What a `resource` source selects. `None` if its name is `null`, which names no object.
    pub(crate) async fn selection(&mut self, source: &'a Source) -> Result<Option<Selection>> {
        let Read::Resource(resource) = source.kind() else { return Ok(None) };
        let selection = Selection {
            resource: self.text(resource).await?,
            namespace: self.maybe_text(source.namespace.as_ref()).await?,
            name: self.maybe_text(source.name.as_ref()).await?,
            labels: self.maybe_text(source.labels.as_ref()).await?,
            fields: self.maybe_text(source.fields.as_ref()).await?,
        };
        Ok((selection.name.is_some() == source.name.is_some()).then_some(selection))
    }

    pub(crate) async fn address(&mut self, source: &'a Source) -> Result<Address> {
        self.selection(source)
            .await?
            .and_then(|selection| selection.address())
            .ok_or_else(|| self.bad("the target's name is null"))
    }

    pub(crate) async fn objects(&mut self, source: &'a Source) -> Result<Option<&Objects>> {
        let Some(selection) = self.selection(source).await? else { return Ok(None) };
        let objects =
            self.view.list(&selection, source.keep.as_ref().map_or(Shape::Whole, Shape::Keep), &self.patience).await?;
        if selection.resource == "secrets" {
            self.tainted = true;
            objects.into_iter().flat_map(Objects::values).for_each(|secret| self.run.link.masker.learn_secret(secret));
        }
        for object in objects.into_iter().flat_map(Objects::values) {
            self.values_read.learn_embedded_values(object, &self.run.pipeline.definition.public_values);
        }
        if objects.is_none() && !source.optional {
            self.unserved = Some(selection.resource);
        }
        Ok(objects)
    }

    fn is_given(&self, source: &Source) -> bool {
        source.input.as_ref().is_none_or(|input| self.run.inputs.given.contains(input))
    }

    /// A plan goes on without a file whose place was left to its default, since that is inside the cluster or the Job.
    fn unless_not_given(&self, source: &Source, stop: Stop) -> Stop {
        match &source.input {
            Some(input) if self.run.holder.is_none() && !self.is_given(source) => {
                Reason::Unknown.because(format!("it needs the input `{input}`: supply it with --set {input}=…"))
            }
            _ => stop,
        }
    }

    async fn file(&mut self, source: &'a Source, path: &'a Template) -> Result<Value> {
        let (path, base) = (self.text(path).await?, self.maybe_text(source.repository.as_ref()).await?);
        let (repository, path) = base.map_or((Repository::new(&path), ""), |base| (Repository::new(&base), &path));
        let limit = match (self.is_given(source), self.run.holder) {
            (true, _) => GIVEN_FILE.min(self.patience.limit),
            (false, Some(_)) => self.patience.limit,
            (false, None) => return Err(Reason::Unknown.because("only a run can reach it")),
        };
        let patience = Patience { limit, ..self.patience.clone() };
        let text = self.fetch(&patience, &repository, async || repository.read(path).await).await?;
        yaml::verbatim(&text).map_err(|error| self.bad(format!("{repository}/{path}: {error}")))
    }

    /// Rides out a repository's passing errors.
    pub(crate) async fn fetch<T>(
        &self,
        patience: &Patience<'_>,
        repository: &Repository,
        mut attempt: impl AsyncFnMut() -> std::result::Result<T, pawl_images::Error>,
    ) -> Result<T> {
        let mut retries = patience.begin(format!("repository {repository}"));
        loop {
            match attempt().await {
                Ok(result) => return Ok(result),
                Err(error) if error.may_pass() => {
                    retries.pause(&error.to_string(), Duration::ZERO).await.map_err(|stop| self.bad(stop.cause))?;
                }
                Err(error) => return Err(self.bad(error)),
            }
        }
    }

    async fn missing_images(&mut self, query: &'a ImageQuery) -> Result<Value> {
        let release = self.render(&query.release).await?;
        let repository = Repository::new(&self.text(&query.repository).await?);
        let also = match &query.also {
            Some(also) => self.texts(also).await?,
            None => Vec::new(),
        };
        let patience = Patience { limit: GIVEN_FILE.min(self.patience.limit), ..self.patience.clone() };
        let bundle = self.fetch(&patience, &repository, async || Bundle::open(&repository).await).await?;
        Ok(json!(bundle.missing(&release, &also).map_err(|error| self.bad(error))?))
    }

    async fn missing_permissions(&mut self) -> Result<Value> {
        let may = async |attributes: Value| {
            self.patience.retry("an access review", async || self.run.link.cluster.may(attributes.clone()).await).await
        };
        let mut missing = Vec::new();
        if may(json!({"group": "*", "resource": "*", "verb": "*"})).await? {
            return Ok(json!(missing));
        }
        for rule in &self.run.pipeline.definition.permissions {
            for name in &rule.resources {
                let (resource, subresource) = name.split_once('/').unwrap_or((name, ""));
                let ((resource, group), namespace) = (split(resource), &rule.namespace);
                let mut verbs = Vec::new();
                for verb in &rule.verbs {
                    let asked = json!({"group": group, "resource": resource, "subresource": subresource, "namespace": namespace, "verb": verb});
                    verbs.extend((!may(asked).await?).then_some(verb.as_str()));
                }
                let place = namespace.as_ref().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
                missing.extend((!verbs.is_empty()).then(|| format!("{} on {name}{place}", verbs.join(", "))));
            }
        }
        Ok(json!(missing))
    }
}

/// The objects in a file, or in the YAML files of a folder in the order of their names.
fn manifests(path: &Path) -> anyhow::Result<Vec<Value>> {
    use anyhow::Context;
    let read = || -> anyhow::Result<Vec<Value>> {
        if !path.is_dir() {
            let file = std::io::Read::take(std::fs::File::open(path)?, yaml::MAX_BYTES as u64 + 1);
            return Ok(yaml::documents(&std::io::read_to_string(file)?)?);
        }
        let mut files = std::fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<anyhow::Result<Vec<_>>>()?;
        files.retain(|file| file.extension().is_some_and(|extension| extension == "yaml" || extension == "yml"));
        files.sort();
        Ok(files.iter().map(|file| manifests(file)).collect::<anyhow::Result<Vec<_>>>()?.concat())
    };
    read().with_context(|| path.display().to_string())
}
