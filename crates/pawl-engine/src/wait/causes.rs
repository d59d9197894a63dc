//! The search for why a wait does not hold: a walk from an object to what it depends on.
//!
//! What depends on what, and where an object keeps its complaints, is in `phases/causes.jq`. What the walk reads
//! stays watched, so the explanation follows the cluster without polling.

use std::collections::{BTreeSet, VecDeque};
use std::convert::Infallible;

use pawl_phases::jq::Data;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{EXPLAIN_AFTER, TICK};
use crate::Diagnosis;
use crate::cluster::{Address, Selection};
use crate::helm::History;
use crate::pace::Pace;
use crate::step::Task;
use crate::view::{Shape, View};

const MAX_DEPTH: usize = 5;
/// Bounds the lists and watches of one walk.
const MAX_READS: usize = 16;
/// Of the objects that one selector matches, only this many are followed further.
const MAX_FOLLOWED: usize = 2;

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

impl Task<'_, '_> {
    /// Explains what another program is doing to `suspect`, for as long as this is polled.
    pub(crate) async fn keep_explaining(&self, suspect: &Address, mut diagnosis: Diagnosis) -> Infallible {
        let (link, mut view) = (self.run.link, View::new(self.run.link));
        let mut onlooker = Task::new(self.run, self.step, self.key.clone(), None, &mut view);
        link.explain(diagnosis.clone());
        sleep(EXPLAIN_AFTER).await;
        let mut pace = Pace::new();
        loop {
            diagnosis.causes = onlooker.causes(vec![json!(suspect)]).await;
            link.explain(diagnosis.clone());
            pace.next(onlooker.scope.view, Instant::now() + TICK).await;
        }
    }

    /// The complaints of everything that the suspects lead to. The deepest come first, being nearest to the cause.
    pub(crate) async fn causes(&mut self, suspects: Vec<Value>) -> Vec<String> {
        let mut leads: VecDeque<_> = suspects.into_iter().take(MAX_FOLLOWED + 1).map(|lead| (lead, 0)).collect();
        let (mut followed, mut said, mut causes) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        while let Some((lead, depth)) = leads.pop_front() {
            if depth > MAX_DEPTH || followed.len() >= MAX_READS || !followed.insert(lead.to_string()) {
                continue;
            }
            let (resource, objects) =
                self.follow(Lead::deserialize(lead).unwrap_or_default()).await.unwrap_or_default();
            let mut found: Vec<_> =
                objects.into_iter().map(|(name, object)| (name, self.examine(&resource, object))).collect();
            found.sort_by_key(|(_, found)| found.complaints.is_empty());
            for (index, (name, Found { complaints, next })) in found.into_iter().enumerate() {
                let new = complaints.into_iter().filter(|complaint| said.insert(complaint.clone()));
                causes.extend(new.map(|complaint| (depth, format!("{resource} {name}: {complaint}"))));
                leads.extend(next.into_iter().filter(|_| index < MAX_FOLLOWED).map(|lead| (lead, depth + 1)));
            }
        }
        causes.sort_by_key(|(depth, _)| std::cmp::Reverse(*depth));
        causes.into_iter().map(|(_, cause)| cause).collect()
    }

    async fn follow(&mut self, lead: Lead) -> Option<(String, Vec<(String, Value)>)> {
        let Lead { resource, group, kind, release, namespace, name, labels, fields } = lead;
        if let Some(release) = release.or_else(|| name.clone().filter(|_| resource.as_deref() == Some("helm"))) {
            let namespace = namespace?;
            let history =
                History::of(self.scope.view.glance(&History::selection(&namespace, &release), Shape::Revision).await);
            return Some(("helm".into(), vec![(format!("{namespace}/{release}"), history.public(&[]))]));
        }
        let resource = match resource {
            Some(resource) => resource,
            None => self.run.link.cluster.served_kind(&group, None, &kind?).await.ok()??.resource,
        };
        let selection = Selection { resource, namespace, name, labels, fields };
        let objects = self.scope.view.glance(&selection, Shape::Whole).await?.clone();
        Some((selection.resource, objects.into_iter().collect()))
    }

    fn examine(&self, resource: &str, object: Value) -> Found {
        let input = Data::from(&json!({"resource": resource, "object": object}));
        let outputs = self.run.pipeline.causes.program().run(&input, Vec::new());
        let output = outputs.inspect_err(|error| tracing::debug!("causes.jq failed on {resource}: {error}")).ok();
        output.and_then(|outputs| Found::deserialize(outputs.first()?.json().ok()?).ok()).unwrap_or_default()
    }
}
