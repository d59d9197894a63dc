//! The sources that come from a disk or a repository: files, manifests and bundles of images.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use pawl_images::{Bundle, Repository};
use pawl_phases::model::{Extract, ImageQuery, Source, Template};
use pawl_phases::yaml;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Scope, Vantage, location, paths_of};
use crate::event::{Event, Progress};
use crate::retry::RetryPolicy;
use crate::stop::{Reason, Result, Stop};

/// How long a file that the operator pointed to may stay unreachable. A typing error should not take half an hour.
const GIVEN_FILE: Duration = Duration::from_secs(15);

/// The input that says where a source is, if the operator left it to its default.
fn defaulted_input<'s>(scope: &Scope, source: &'s Source) -> Option<&'s String> {
    source.input.as_ref().filter(|input| !scope.sources.inputs.given.contains(*input))
}

/// A preview goes on without a file whose place was left to its default, since that is inside the cluster or the Job.
fn out_of_reach(scope: &Scope, source: &Source) -> Option<Stop> {
    let input = defaulted_input(scope, source).filter(|_| scope.sources.vantage == Vantage::Preview)?;
    Some(Reason::Unknown.because(format!("it needs the input `{input}`: supply it with --set {input}=…")))
}

pub(super) async fn yaml_file<'a>(scope: &mut Scope<'a, '_>, source: &'a Source, path: &'a Template) -> Result<Value> {
    if let Some(stop) = out_of_reach(scope, source) {
        return Err(stop);
    }
    let text = scope.text(path).await?;
    let base = scope.maybe_text(source.repository.as_ref()).await?;
    let (repository, path) = match source.repository.as_ref().zip(base) {
        Some((template, base)) => (Repository::new(&paths_of(scope, template).locate(&base)), text.as_str()),
        None => (Repository::new(&paths_of(scope, path).locate(&text)), ""),
    };
    let retry = scope.retry.at_most(if defaulted_input(scope, source).is_some() { Duration::MAX } else { GIVEN_FILE });
    let text = fetch(scope, &retry, &repository, async || repository.read(path).await).await?;
    yaml::verbatim(&text).map_err(|error| scope.bad(format!("{repository}/{path}: {error}")))
}

pub(super) async fn manifests<'a>(
    scope: &mut Scope<'a, '_>,
    source: &'a Source,
    path: &'a Template,
) -> Result<Vec<Value>> {
    let path = PathBuf::from(location(scope, path).await?);
    // An optional folder may be missing, but not the place in which it would be.
    if source.optional && !path.exists() && path.parent().is_some_and(Path::exists) {
        return Ok(Vec::new());
    }
    let unreadable = |error| out_of_reach(scope, source).unwrap_or_else(|| scope.bad(format!("{error:#}")));
    let objects = objects_at(&path).map_err(unreadable)?;
    // A pipeline may name /dev/null to mean that there are none.
    if objects.is_empty() && !source.optional && (path.is_dir() || path.is_file()) {
        scope.warn(format!(
            "{} holds no manifest; of a folder, only its .yaml, .yml and .json files are read",
            path.display()
        ));
    }
    Ok(objects)
}

pub(super) async fn listing<'a>(
    scope: &mut Scope<'a, '_>,
    source: &'a Source,
    folder: &'a Template,
) -> Result<Vec<String>> {
    let listed = pawl_phases::files::list(Path::new(&location(scope, folder).await?), source.optional);
    listed.map_err(|error| out_of_reach(scope, source).unwrap_or_else(|| scope.bad(error)))
}

/// The objects in a file, or in the files of a folder in the order of their names.
fn objects_at(path: &Path) -> anyhow::Result<Vec<Value>> {
    let read = || -> anyhow::Result<Vec<Value>> {
        if !path.is_dir() {
            let file = std::io::Read::take(std::fs::File::open(path)?, yaml::MAX_BYTES as u64 + 1);
            return Ok(yaml::documents(&std::io::read_to_string(file)?)?);
        }
        let files = pawl_phases::files::manifests_at(path)?;
        Ok(files.iter().map(|file| objects_at(file)).collect::<anyhow::Result<Vec<_>>>()?.concat())
    };
    read().with_context(|| path.display().to_string())
}

pub(super) async fn missing_images<'a>(scope: &mut Scope<'a, '_>, query: &'a ImageQuery) -> Result<Value> {
    let release = scope.render(&query.release).await?;
    let repository = Repository::new(&location(scope, &query.repository).await?);
    let also = match &query.also {
        Some(also) => scope.texts(also).await?,
        None => Vec::new(),
    };
    let retry = scope.retry.at_most(GIVEN_FILE);
    let bundle = fetch(scope, &retry, &repository, async || Bundle::open(&repository).await).await?;
    Ok(json!(bundle.missing(&release, &also).map_err(|error| scope.bad(error))?))
}

/// The path of the folder with an extract step's files. It is filled once for each process.
pub(crate) async fn extract<'a>(scope: &mut Scope<'a, '_>, extract: &'a Extract) -> Result<String> {
    if let Some(stand_in) = scope.connection().cluster.stand_ins().and_then(|it| it.sources.get(&extract.into)) {
        return Ok(super::line(stand_in));
    }
    let (folders, variable) = (&scope.sources.folders, scope.frame.group_path().child(&extract.into));
    if !folders.borrow().contains_key(&variable) {
        let folder = tempfile::Builder::new().prefix("pawl-").tempdir();
        let folder =
            folder.map_err(|error| Reason::Failed.because(format!("cannot make a temporary folder: {error}")))?;
        fill(scope, extract, folder.path()).await?;
        folders.borrow_mut().insert(variable.clone(), folder);
    }
    Ok(folders.borrow()[&variable].path().to_string_lossy().into())
}

async fn fill<'a>(scope: &mut Scope<'a, '_>, extract: &'a Extract, folder: &Path) -> Result<()> {
    let (image, files) = (scope.text(&extract.image).await?, scope.texts(&extract.files).await?);
    let repository = Repository::new(&location(scope, &extract.repository).await?);
    let (report, mut reports) = watch::channel(Progress::Bytes { done: 0, total: None });
    let attempt = async || {
        let report = report.clone();
        let progress =
            move |now: pawl_images::Progress| _ = report.send(Progress::Bytes { done: now.bytes, total: now.total });
        Bundle::open(&repository).await?.extract(&image, &files, folder, progress).await
    };
    let relay = async {
        while reports.changed().await.is_ok() {
            let progress = *reports.borrow_and_update();
            scope.connection().reporter.emit(Event::Progress { step: scope.retry.step.clone(), progress });
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    };
    tokio::select! {
        extracted = fetch(scope, &scope.retry, &repository, attempt) => extracted,
        () = relay => unreachable!("the sender outlives the relay"),
    }
}

/// Rides out a repository's passing errors.
async fn fetch<T>(
    scope: &Scope<'_, '_>,
    retry: &RetryPolicy<'_>,
    repository: &Repository,
    mut attempt: impl AsyncFnMut() -> std::result::Result<T, pawl_images::Error>,
) -> Result<T> {
    if scope.connection().cluster.files().is_some() && !repository.is_on_disk() {
        return Err(Reason::Unknown.because(format!("it needs the network, to read {repository}")));
    }
    let mut retries = retry.begin(format!("repository {repository}"));
    loop {
        match attempt().await {
            Ok(result) => return Ok(result),
            Err(error) if error.may_pass() => {
                retries.pause(&error.to_string(), Duration::ZERO).await.map_err(|stop| scope.bad(stop.cause))?;
            }
            Err(error) => return Err(scope.bad(error)),
        }
    }
}
