//! What an upgrade does to each object of a release, and what the API server would say to that.
//!
//! Helm's own dry run renders the chart and writes nothing, so it meets no webhook, no immutable field and no other
//! field manager. Here each write that Helm would make is sent as a dry run.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::Rendered;
use super::cli::Hook;
use crate::cluster::{Address, ApiError, Request, laid_over, merge_patch};
use crate::event::{Tried, Verb};
use crate::retry::RetryPolicy;
use crate::stop::Result;

/// Deleting one of these loses data.
const HOLDS_DATA: [&str; 4] =
    ["persistentvolumeclaims", "persistentvolumes", "namespaces", "customresourcedefinitions.apiextensions.k8s.io"];
/// Helm does not delete an object on which this annotation is `keep`.
const RESOURCE_POLICY: &str = "helm.sh/resource-policy";
/// Under this name Helm applies objects.
const FIELD_MANAGER: &str = "helm";

/// One object of the deployed manifest, of the rendered one, or of both; or of a hook, whose verb is [`Verb::Run`].
pub(crate) struct ObjectChange {
    pub(crate) target: Address,
    /// `None` if both manifests have it alike.
    pub(crate) verb: Option<Verb>,
    pub(crate) before: Option<Value>,
    pub(crate) after: Option<Value>,
    pub(crate) tried: Tried,
    pub(crate) refusal: Option<Refusal>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Refusal {
    /// A webhook is down, and may come back.
    Passing,
    Lasting,
}

impl ObjectChange {
    /// What to say if this deletes something that holds data.
    pub(crate) fn data_loss(&self) -> Option<String> {
        let is_loss = self.verb == Some(Verb::Delete) && HOLDS_DATA.contains(&self.target.resource.as_str());
        let remedy = format!("to keep it, annotate it with {RESOURCE_POLICY}=keep");
        is_loss.then(|| format!("data would be lost: the new chart drops {}; {remedy}", self.target))
    }

    /// The object, and why the server would refuse it.
    pub(crate) fn complaint(&self) -> Option<String> {
        match &self.tried {
            Tried::Refused(why) => Some(format!("{}: {why}", self.target)),
            _ => None,
        }
    }
}

/// The objects that the upgrade would create, change or delete, or for which the server would refuse it; then its hooks.
pub(crate) async fn compare(
    release: &Address,
    deployed: Vec<Value>,
    rendered: &Rendered,
    retry: &RetryPolicy<'_>,
) -> Result<Vec<ObjectChange>> {
    let mut pairs: IndexMap<String, ObjectChange> = IndexMap::new();
    let sides = rendered.objects.iter().cloned().map(|object| (object, true));
    for (object, is_new) in sides.chain(deployed.into_iter().map(|object| (object, false))) {
        retry.connection.masker().learn_object(&object);
        let target = address_of(&object, release, retry).await?;
        let blank =
            ObjectChange { target, verb: None, before: None, after: None, tried: Tried::Accepted, refusal: None };
        let pair = pairs.entry(blank.target.to_string()).or_insert(blank);
        *(if is_new { &mut pair.after } else { &mut pair.before }) = Some(object);
    }
    let mut changes = Vec::new();
    for mut change in pairs.into_values() {
        let request = match (&change.before, &change.after) {
            (_, None) => note_deletion(&mut change, retry).await.map(|()| None)?,
            (before, Some(after)) => {
                change.verb =
                    before.as_ref().map_or(Some(Verb::Create), |before| (before != after).then_some(Verb::Change));
                write(before.as_ref(), after, release, rendered.server_side)
            }
        };
        if let Some(request) = request {
            (change.tried, change.refusal) = try_out(&change.target, &request, rendered, retry).await?;
        }
        changes.extend(Some(change).filter(|change| change.verb.is_some() || change.refusal.is_some()));
    }
    for hook in &rendered.hooks {
        changes.push(run_of(hook, release, retry).await?);
    }
    Ok(changes)
}

/// A hook's object may need another hook's, or be one that Helm deletes first. So of the server's objections, only a
/// webhook that is down counts, and only before the upgrade has had the chance to mend it.
async fn run_of(Hook { object, is_early }: &Hook, release: &Address, retry: &RetryPolicy<'_>) -> Result<ObjectChange> {
    retry.connection.masker().learn_object(object);
    let target = address_of(object, release, retry).await?;
    let (tried, refusal) = match retry.dry_run(&target, &Request::Create(object.clone())).await? {
        Ok(_) => (Tried::Accepted, None),
        Err(error) if error.webhook_down() && *is_early => (Tried::Refused(error.to_string()), Some(Refusal::Passing)),
        Err(error) if error.not_permitted() => (Tried::NotTried("the caller may not write it".into()), None),
        Err(error) => (Tried::NotTried(error.to_string()), None),
    };
    Ok(ObjectChange { target, verb: Some(Verb::Run), before: None, after: Some(object.clone()), tried, refusal })
}

async fn address_of(object: &Value, release: &Address, retry: &RetryPolicy<'_>) -> Result<Address> {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let (api_version, kind) = (text("/apiVersion"), text("/kind"));
    let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
    let cluster = &retry.connection.cluster;
    let served = retry.request(kind, async || cluster.served_kind(group, None, kind).await).await?;
    let namespace = object["metadata"]["namespace"].as_str().or(release.namespace.as_deref());
    // The chart's own CRDs may be what will serve it.
    let (resource, namespaced) = served.map_or((kind.into(), true), |served| (served.resource, served.namespaced));
    let address = Address::new(&resource, namespace.filter(|_| namespaced), text("/metadata/name"));
    Ok(Address { version: Some(version.into()), ..address })
}

/// Helm goes by the live object: it leaves one that is marked to be kept.
async fn note_deletion(change: &mut ObjectChange, retry: &RetryPolicy<'_>) -> Result<()> {
    change.target.version = None;
    let live = retry.get(&change.target).await?;
    let goes = live.is_some_and(|live| live["metadata"]["annotations"][RESOURCE_POLICY] != "keep");
    change.verb = goes.then_some(Verb::Delete);
    // Helm only logs a deletion that fails, so the answer to a dry run would decide nothing.
    change.tried = Tried::NotTried("Helm goes on if a deletion fails".into());
    Ok(())
}

/// The request that Helm would make. Without server-side apply it patches what differs between the manifests.
fn write(before: Option<&Value>, after: &Value, release: &Address, server_side: bool) -> Option<Request> {
    let ownership = json!({"metadata": {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": release.name, "meta.helm.sh/release-namespace": release.namespace},
    }});
    let body = laid_over(after, &ownership);
    match before {
        _ if server_side => Some(Request::Apply { body, manager: FIELD_MANAGER }),
        None => Some(Request::Create(body)),
        Some(before) => {
            (before != after).then(|| Request::MergePatch(merge_patch(&laid_over(before, &ownership), &body)))
        }
    }
}

async fn try_out(
    target: &Address,
    request: &Request,
    rendered: &Rendered,
    retry: &RetryPolicy<'_>,
) -> Result<(Tried, Option<Refusal>)> {
    let Err(error) = retry.dry_run(target, request).await? else { return Ok((Tried::Accepted, None)) };
    Ok(match refusal(&error, request) {
        None if error.not_permitted() => (Tried::NotTried("the caller may not write it".into()), None),
        None => (Tried::NotTried(error.to_string()), None),
        Some(_) if rendered.hooks.iter().any(|hook| hook.is_early) && !error.webhook_down() => {
            (Tried::Refused(format!("{error} (unless a hook of the chart clears the way first)")), None)
        }
        refusal => (Tried::Refused(error.to_string()), refusal),
    })
}

/// Whether Helm's own write would meet the same error. An object may need an earlier one of the same upgrade, and a
/// merge patch is not quite Helm's patch, so only the errors that neither can explain count.
fn refusal(error: &ApiError, request: &Request) -> Option<Refusal> {
    if error.webhook_down() {
        return Some(Refusal::Passing);
    }
    let is_lasting = match request {
        _ if error.denied() => !error.to_string().contains("not found"),
        Request::Apply { .. } if error.is(409) => true,
        Request::Create(_) => error.is(422),
        _ => {
            error.is(422)
                && ["immutable", "updates to", "may not change"].iter().any(|sign| error.to_string().contains(sign))
        }
    };
    is_lasting.then_some(Refusal::Lasting)
}
