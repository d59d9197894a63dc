//! The search for why something does not hold: a walk from an object to what it depends on.
//!
//! What depends on what, and where an object keeps its complaints, is in `phases/causes.jq`. What the walk reads
//! stays watched, so the explanation follows the cluster without polling.

use std::collections::{BTreeSet, VecDeque};
use std::convert::Infallible;
use std::time::Duration;

use pawl_phases::jq::Data;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::cluster::{Address, Selection};
use crate::event::Diagnosis;
use crate::helm::Release;
use crate::sources::Sources;
use crate::view::{Pace, Shape, TICK, View};

/// Something whose diagnosis has changed more recently than this is getting on, and needs no search for a cause.
pub(super) const EXPLAIN_AFTER: Duration = Duration::from_secs(2);
const MAX_DEPTH: usize = 5;
/// Bounds the lists and watches of one walk.
const MAX_READS: usize = 16;
/// Of the objects that one selector matches, only this many are followed further.
const MAX_FOLLOWED: usize = 2;
/// How much of a failed container's log is shown.
const LOG_LINES: usize = 15;

/// One way of naming what to look at next.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Lead {
    resource: Option<String>,
    group: String,
    kind: Option<String>,
    release: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
    labels: Option<String>,
    fields: Option<String>,
}

#[derive(Default, Deserialize)]
struct Found {
    complaints: Vec<String>,
    next: Vec<Value>,
}

/// What a walk has met.
#[derive(Default)]
pub(crate) struct Causes {
    /// The deepest come first, being nearest to the cause.
    pub(crate) complaints: Vec<String>,
    /// Pods, each with a container that has ended badly.
    failed_containers: Vec<(Address, String)>,
}

impl Causes {
    /// Follows the suspects, and everything that they lead to.
    pub(crate) async fn of(suspects: Vec<Value>, sources: &Sources<'_>, view: &mut View<'_>) -> Self {
        let mut leads: VecDeque<_> = suspects.into_iter().take(MAX_FOLLOWED + 1).map(|lead| (lead, 0)).collect();
        let (mut followed, mut said, mut complaints) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        let mut failed_containers = Vec::new();
        while let Some((lead, depth)) = leads.pop_front() {
            if depth > MAX_DEPTH || followed.len() >= MAX_READS || !followed.insert(lead.to_string()) {
                continue;
            }
            let (resource, objects) = follow(&lead, sources, view).await.unwrap_or_default();
            failed_containers.extend(objects.iter().filter_map(|(_, object)| failed_container(object)));
            let mut found: Vec<_> = objects
                .into_iter()
                .map(|(name, it)| (name, examine(&resource, marked(&resource, &it, sources), sources)))
                .collect();
            found.sort_by_key(|(_, found)| found.complaints.is_empty());
            for (index, (name, found)) in found.into_iter().enumerate() {
                let new = found.complaints.into_iter().filter(|complaint| said.insert(complaint.clone()));
                complaints.extend(new.map(|complaint| (depth, format!("{resource} {name}: {complaint}"))));
                leads.extend(found.next.into_iter().filter(|_| index < MAX_FOLLOWED).map(|lead| (lead, depth + 1)));
            }
        }
        complaints.sort_by_key(|(depth, _)| std::cmp::Reverse(*depth));
        Self { complaints: complaints.into_iter().map(|(_, complaint)| complaint).collect(), failed_containers }
    }

    /// The end of the log of a container that has failed, under a heading. Nothing if no log can be had.
    pub(crate) async fn log_tail(&self, sources: &Sources<'_>) -> Vec<String> {
        let Some((pod, container)) = self.failed_containers.last() else { return Vec::new() };
        let log = sources.connection.cluster.log_tail(pod, container, LOG_LINES).await.unwrap_or_default();
        let heading = (!log.trim().is_empty()).then(|| format!("the log of {pod} ends with:"));
        heading.into_iter().chain(log.lines().map(|line| format!("  {line}"))).collect()
    }
}

/// Explains what another program is doing to `suspect`, for as long as this is polled.
pub(crate) async fn keep_explaining(suspect: &Address, mut diagnosis: Diagnosis, sources: &Sources<'_>) -> Infallible {
    let (reporter, mut view) = (&sources.connection.reporter, View::new(sources.connection));
    reporter.explain(diagnosis.clone());
    sleep(EXPLAIN_AFTER).await;
    let mut pace = Pace::new();
    loop {
        diagnosis.causes = Causes::of(vec![json!(suspect)], sources, &mut view).await.complaints;
        reporter.explain(diagnosis.clone());
        pace.next(&mut view, Instant::now() + TICK).await;
    }
}

/// Whatever else manages a Helm release, and may undo an upgrade. `phases/causes.jq` knows where to look.
pub(crate) async fn other_managers(release: &Address, sources: &Sources<'_>) -> Vec<String> {
    let (mut view, mut managers) = (View::new(sources.connection), Vec::new());
    let release = ("release", Data::from(&json!({"namespace": release.namespace, "name": release.name})));
    for lead in examine("helm-managers", Data::from_iter([release.clone()]), sources).next {
        let (resource, objects) = follow(&lead, sources, &mut view).await.unwrap_or_default();
        for (name, manager) in objects {
            let manager = ("manager", marked(&resource, &manager, sources));
            let found = examine("helm-managers", Data::from_iter([release.clone(), manager]), sources);
            managers.extend(found.complaints.iter().map(|complaint| format!("{resource} {name} {complaint}")));
        }
    }
    managers
}

/// The resource that a lead names, and its objects by name.
async fn follow(lead: &Value, sources: &Sources<'_>, view: &mut View<'_>) -> Option<(String, Vec<(String, Value)>)> {
    let Lead { resource, group, kind, release, namespace, name, labels, fields } = Lead::deserialize(lead).ok()?;
    if let Some(name) = release.or_else(|| name.clone().filter(|_| resource.as_deref() == Some(Address::HELM))) {
        let address = Release::address(&namespace?, &name);
        let revisions = json!(Release::glance(view, &address, sources.connection.masker()).await.0);
        return Some((address.resource.clone(), vec![(address.reference(), revisions)]));
    }
    let resource = match resource {
        Some(resource) => resource,
        None => sources.connection.cluster.served_kind(&group, None, &kind?).await.ok()??.resource,
    };
    let selection = Selection { resource, namespace, name, labels, fields };
    let objects = view.glance(&selection, Shape::Whole).await?.clone();
    Some((selection.resource, objects.into_iter().collect()))
}

fn marked(resource: &str, object: &Value, sources: &Sources) -> Data {
    let masker = sources.connection.masker();
    if resource == Address::HELM { masker.revisions(object) } else { masker.listed_object(object) }
}

fn examine(resource: &str, object: Data, sources: &Sources) -> Found {
    let input = Data::from_iter([("resource", Data::from(&json!(resource))), ("object", object)]);
    let outputs = sources.pipeline.causes.program().run(&input, Vec::new());
    let output = outputs.inspect_err(|_| tracing::debug!("causes.jq failed on {resource}")).ok();
    let shown = output.and_then(|outputs| sources.connection.masker().shown(outputs.first()?).ok());
    shown.and_then(|found| Found::deserialize(found).ok()).unwrap_or_default()
}

fn failed_container(pod: &Value) -> Option<(Address, String)> {
    let statuses = ["initContainerStatuses", "containerStatuses"].map(|field| pod.get("status")?[field].as_array());
    let has_failed = |status: &&Value| status["state"]["terminated"]["exitCode"].as_i64().is_some_and(|code| code != 0);
    let container = statuses.into_iter().flatten().flatten().find(has_failed)?["name"].as_str()?;
    let metadata = &pod["metadata"];
    Some((Address::new("pods", metadata["namespace"].as_str(), metadata["name"].as_str()?), container.into()))
}
