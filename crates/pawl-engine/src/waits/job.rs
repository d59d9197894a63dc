//! Follows a Job to its end, and shows its log on the way.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Causes, Waiting};
use crate::cluster::{Address, LONGEST_LOG_PAGE, Selection};
use crate::event::{Diagnosis, Event};
use crate::sources::Scope;
use crate::stop::{Reason, Result, Stop};
use crate::view::{Objects, Shape};

/// How much of the log a failure quotes.
const LAST_LINES: usize = 15;

pub(crate) enum JobEnding {
    /// With `{name, message}`.
    Complete(Value),
    Failed(Stop),
    Gone,
}

pub(crate) async fn follow_job(
    scope: &mut Scope<'_, '_>,
    address: &Address,
    soft_limit: Duration,
) -> Result<JobEnding> {
    let (mut waiting, mut log) = (Waiting::begin(scope, soft_limit), Log::default());
    let selection = Selection::all("pods", address.namespace.as_deref()).labelled(format!("job-name={}", address.name));
    let suspects = || {
        vec![json!(address), json!({"resource": "pods", "namespace": selection.namespace, "labels": selection.labels})]
    };
    scope.view.forget();
    loop {
        let Some(job) = scope.view.object(address, &scope.retry).await? else { return Ok(JobEnding::Gone) };
        let ending = condition(&job, "Complete").or(condition(&job, "Failed"));
        if ending.is_some() {
            // The watch of the pods may be behind that of the Job.
            scope.view.forget();
        }
        let pods = scope.view.list(&selection, Shape::Whole, &scope.retry).await?.into_iter().flat_map(Objects::values);
        let mut pods: Vec<Value> = pods.cloned().collect();
        pods.sort_by_key(|pod| pod["metadata"]["creationTimestamp"].to_string());
        while log.show_more(scope, &pods).await && ending.is_some() {}

        match ending {
            Some(ending) if ending["type"] == "Complete" => {
                return Ok(JobEnding::Complete(json!({"name": address.name, "message": termination_message(&pods)})));
            }
            Some(ending) => {
                let causes = Causes::of(suspects()[1..].to_vec(), scope.sources, scope.view).await.complaints;
                let mut details = scope.connection().masker().first_few(&causes);
                details.extend((!log.last_lines.is_empty()).then(|| "its log ends with:".into()));
                details.extend(log.last_lines.iter().map(|line| format!("  {line}")));
                let [reason, message] = ["reason", "message"].map(|field| ending[field].as_str().unwrap_or_default());
                return Ok(JobEnding::Failed(
                    Reason::Failed.because(format!("{address} failed: {reason}: {message}")).with(details),
                ));
            }
            None => {
                let [active, failed] = ["active", "failed"].map(|field| job["status"][field].as_u64().unwrap_or(0));
                let observed = format!("{active} of its pods are active, and {failed} have failed");
                waiting
                    .go_on(scope, Diagnosis::new("", Some(address.to_string()), "complete", observed), suspects())
                    .await?;
            }
        }
    }
}

fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn condition<'j>(job: &'j Value, kind: &str) -> Option<&'j Value> {
    entries(&job["status"]["conditions"]).find(|condition| condition["type"] == kind && condition["status"] == "True")
}

/// Of the newest pod that has succeeded: the first message that one of its containers has left.
fn termination_message(pods: &[Value]) -> Option<&str> {
    let pod = pods.iter().rfind(|pod| pod["status"]["phase"] == "Succeeded")?;
    entries(&pod["status"]["containerStatuses"]).find_map(|status| status["state"]["terminated"]["message"].as_str())
}

/// The log is asked for piece by piece, so that a broken connection loses nothing and repeats nothing. A log that
/// cannot be had is no reason to fail.
#[derive(Default)]
struct Log {
    /// By pod and container.
    places: HashMap<(String, String), Place>,
    last_lines: VecDeque<String>,
}

#[derive(Default)]
struct Place {
    /// The time of the last line that was shown.
    shown: Option<Timestamp>,
    is_through: bool,
}

impl Log {
    /// Shows what is new, and tells whether there is more to fetch at once.
    async fn show_more(&mut self, scope: &Scope<'_, '_>, pods: &[Value]) -> bool {
        let mut has_more = false;
        for pod in pods {
            let statuses = ["initContainerStatuses", "containerStatuses"].map(|field| entries(&pod["status"][field]));
            for status in statuses.into_iter().flatten().filter(|status| status["state"]["waiting"].is_null()) {
                has_more |= self.show_container(scope, pod, status).await;
            }
        }
        has_more
    }

    async fn show_container(&mut self, scope: &Scope<'_, '_>, pod: &Value, status: &Value) -> bool {
        let [name, container] = [&pod["metadata"], status].map(|named| named["name"].as_str().unwrap_or_default());
        let place = self.places.entry((name.into(), container.into())).or_default();
        if place.is_through {
            return false;
        }
        let address = Address::new("pods", pod["metadata"]["namespace"].as_str(), name);
        let Ok(page) = scope.connection().cluster.log_since(&address, container, place.shown).await else {
            return false;
        };
        let (is_cut, before) = (page.len() >= LONGEST_LOG_PAGE, place.shown);
        let whole_lines = page.split_inclusive('\n').filter(|line| line.ends_with('\n') || !is_cut);
        for (time, line) in whole_lines.filter_map(stamped).filter(|(time, _)| Some(*time) > before) {
            place.shown = Some(time);
            scope.connection().reporter.emit(Event::Output { step: scope.retry.step.clone(), line: line.into() });
            self.last_lines.push_back(line.into());
            self.last_lines.drain(..self.last_lines.len().saturating_sub(LAST_LINES));
        }
        // The server counts in whole seconds, so what one second has beyond a page is out of reach.
        if is_cut && place.shown == before {
            place.shown = before.and_then(|time| time.checked_add(SignedDuration::from_secs(1)).ok());
        }
        place.is_through = !is_cut && ["Succeeded", "Failed"].iter().any(|phase| pod["status"]["phase"] == *phase);
        is_cut && place.shown != before
    }
}

fn stamped(line: &str) -> Option<(Timestamp, &str)> {
    let (time, text) = line.split_once(' ')?;
    Some((time.parse().ok()?, text.trim_end_matches(['\r', '\n'])))
}
