//! What an upgrade or a rollback does to each object, and what the API server would say to that.
//!
//! Helm's own dry run renders the chart and writes nothing, so it meets no webhook, no immutable field and no other
//! field manager. Here each write that Helm would make is sent as a dry run, and its result is compared with the object
//! in the cluster. In a plan, that is the object as the earlier steps have left it.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::cli::HelmCli;
use super::contents::{Action, Contents, Deleted, Hook, Placed, Stage};
use super::loss::{self, How, Loss, RESOURCE_POLICY, Threat};
use super::owners::NAMESPACES;
use super::write::{self, HELM_MANAGER};
use crate::cluster::{Address, ApiError, FIELD_MANAGER, Request, laid_over, same};
use crate::event::{Tried, Verb};
use crate::retry::RetryPolicy;
use crate::stop::{Reason, Result};

/// All that one run of Helm would do.
#[derive(Default)]
pub(crate) struct Forecast {
    /// The objects that it would create, change or delete, or for which the server would refuse it. Then its hooks.
    pub(crate) changes: Vec<ObjectChange>,
    pub(crate) losses: Vec<Loss>,
    pub(crate) hooks: Vec<Hook>,
}

impl Forecast {
    /// For a Helm that runs with `--no-hooks`.
    pub(crate) fn leave_out_hooks(&mut self) {
        self.hooks.clear();
        self.changes.retain(|change| change.verb != Some(Verb::Run));
        self.losses.retain(|loss| !loss.is_by_hook);
    }
}

/// One object of the old manifest, of the new one, or of both; or of a hook, whose verb is [`Verb::Run`].
pub(crate) struct ObjectChange {
    pub(crate) target: Address,
    /// `None` if it stays as it is.
    pub(crate) verb: Option<Verb>,
    /// The two sides of its diff.
    pub(crate) before: Option<Value>,
    pub(crate) after: Option<Value>,
    /// The object as Helm leaves it.
    pub(crate) result: Option<Value>,
    pub(crate) tried: Tried,
    pub(crate) refusal: Option<Refusal>,
    /// pawl has set fields that Helm is about to apply, and must give them up first.
    pub(crate) has_own_fields: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Refusal {
    /// A webhook is down, and may come back.
    Passing,
    Lasting,
}

impl ObjectChange {
    fn new(target: &Address, verb: Option<Verb>) -> Self {
        Self {
            target: target.clone(),
            verb,
            before: None,
            after: None,
            result: None,
            tried: Tried::Accepted,
            refusal: None,
            has_own_fields: false,
        }
    }

    fn refuse(&mut self, why: String) {
        self.tried = Tried::Refused(why);
        self.refusal = Some(Refusal::Lasting);
    }

    /// The object, and why the server would refuse it.
    pub(crate) fn complaint(&self) -> Option<String> {
        match &self.tried {
            Tried::Refused(why) => Some(format!("{}: {why}", self.target)),
            _ => None,
        }
    }
}

/// Helm knows an object by its group, kind, namespace and name.
fn identity(target: &Address) -> Address {
    Address { version: None, ..target.clone() }
}

/// `old` are the objects of the revision that Helm takes for the current one.
pub(crate) async fn compare(
    release: &Address,
    old: &[Placed],
    new: &Contents,
    cli: &HelmCli<'_>,
    retry: &RetryPolicy<'_>,
) -> Result<Forecast> {
    let mut comparison = Comparison { release, new, retry, namespaces: IndexMap::new(), threats: Vec::new() };
    let mut dropped: IndexMap<_, _> = old.iter().map(|old| (old.target.to_string(), old)).collect();
    let wanted: IndexMap<_, _> = new.objects.iter().map(|new| (new.target.to_string(), new)).collect();
    let mut changes = Vec::from_iter(comparison.own_namespace().await?);
    for Placed { target, object } in &new.definitions {
        if comparison.look(target).await?.1.is_none() {
            let mut change = ObjectChange { after: Some(object.clone()), ..ObjectChange::new(target, None) };
            comparison.create(&mut change, object.clone(), false).await?;
            changes.push(change);
        }
    }
    let mut with_new_version = Vec::new();
    for (name, placed) in wanted {
        let before = dropped.shift_remove(&name);
        let change = comparison.write(before.map(|old| &old.object), placed).await?;
        let has_new_version = before.is_some_and(|old| old.target.version != placed.target.version);
        if has_new_version && !change.result.as_ref().is_some_and(is_kept) {
            with_new_version.push(changes.len());
        }
        changes.push(change);
    }
    if !with_new_version.is_empty()
        && let Some(fault) = fault_with_api_versions(cli).await?
    {
        with_new_version.into_iter().for_each(|position| changes[position].refuse(fault.clone()));
    }
    for placed in dropped.into_values() {
        changes.push(comparison.deletion(placed).await?);
    }
    for hook in &new.hooks {
        changes.push(comparison.run(hook).await?);
    }
    changes.retain(|change| change.verb.is_some() || change.refusal.is_some() || change.has_own_fields);
    let losses = loss::losses(&comparison.threats, retry).await?;
    for loss in &losses {
        for lost in loss.is_by_hook.then_some(&loss.cause).into_iter().chain(&loss.with) {
            let tried = Tried::NotTried(format!("it goes with {}", loss.cause));
            let is_named = changes.iter().any(|it| it.verb == Some(Verb::Delete) && it.target == *lost);
            changes.extend((!is_named).then(|| ObjectChange { tried, ..ObjectChange::new(lost, Some(Verb::Delete)) }));
        }
    }
    Ok(Forecast { changes, losses, hooks: new.hooks.clone() })
}

/// Why this Helm must not be given an object under another API version than before.
async fn fault_with_api_versions(cli: &HelmCli<'_>) -> Result<Option<String>> {
    let version = cli.version().await;
    let version = version.map_err(|error| Reason::Failed.because(format!("cannot run {}: {error}", cli.binary)))?;
    let fault = format!("Helm {} deletes an object whose API version changes; use Helm 4.1.1 or later", version.0);
    Ok(version.deletes_across_api_versions().then_some(fault))
}

struct Comparison<'c> {
    release: &'c Address,
    new: &'c Contents,
    retry: &'c RetryPolicy<'c>,
    /// For each namespace that has been looked at, why nothing can be created in it.
    namespaces: IndexMap<String, Option<String>>,
    threats: Vec<Threat>,
}

impl Comparison<'_> {
    /// Helm stores the revision before it creates anything, so a chart cannot bring the release's own namespace.
    async fn own_namespace(&mut self) -> Result<Option<ObjectChange>> {
        if self.new.action != Action::Install {
            return Ok(None);
        }
        let name = self.release.namespace.as_deref().unwrap_or_default();
        Ok(self.namespace_trouble(name).await?.map(|why| {
            let mut change = ObjectChange::new(&Address::new(NAMESPACES, None, name), None);
            change.refuse(format!("{why}, and Helm keeps the release in it"));
            change
        }))
    }

    async fn namespace_trouble(&mut self, name: &str) -> Result<Option<String>> {
        if !self.namespaces.contains_key(name) {
            let address = Address::new(NAMESPACES, None, name);
            let is_settled = self.retry.connection.overlay.ensure_settled(&address.selection()).is_ok();
            let trouble = match loss::read(&address, self.retry).await? {
                Ok(None) if is_settled => Some("does not exist"),
                Ok(Some(namespace)) if is_settled && is_leaving(&namespace) => Some("is being deleted"),
                _ => None,
            };
            self.namespaces.insert(name.into(), trouble.map(|trouble| format!("the namespace {name} {trouble}")));
        }
        Ok(self.namespaces[name].clone())
    }

    /// Why the object has no namespace to be created in. `stage` is that of a hook.
    async fn homeless(&mut self, target: &Address, stage: Option<Stage>) -> Result<Option<String>> {
        let Some(name) = target.namespace.as_deref() else { return Ok(None) };
        let is_it = |other: &Address| other.resource == NAMESPACES && other.name == name;
        let by_manifest = stage != Some(Stage::Pre) && self.new.objects.iter().any(|it| is_it(&it.target));
        let by_hook =
            self.new.hooks.iter().any(|it| is_it(&it.target) && (it.stage == Stage::Pre || stage == Some(it.stage)));
        if by_manifest || by_hook { Ok(None) } else { self.namespace_trouble(name).await }
    }

    /// The server's object, and that object as a plan has left it.
    async fn look(&self, target: &Address) -> Result<(Option<Value>, Option<Value>)> {
        let connection = self.retry.connection;
        let live = self.retry.get(target).await?;
        let seen = connection.overlay.seen(target, live.as_ref());
        live.iter().chain(&seen).for_each(|object| connection.masker().learn_object(object));
        Ok((live, seen))
    }

    /// Helm fails for a kind that is not served in either manifest, unless its own dry run has failed for that already.
    async fn unserved(&self, Placed { target, object }: &Placed) -> Result<Option<String>> {
        let find = async || self.retry.connection.cluster.served(&target.resource, target.version.as_deref()).await;
        let served = self.retry.request(target, find).await?;
        Ok(served.is_none().then(|| format!("the cluster does not serve this kind as {}", object["apiVersion"])))
    }

    async fn write(&mut self, before: Option<&Value>, placed: &Placed) -> Result<ObjectChange> {
        let Placed { target, object } = placed;
        let mut change = ObjectChange::new(target, None);
        if let Some(why) = self.unserved(placed).await? {
            change.refuse(why);
            return Ok(change);
        }
        let body = write::marked(object, self.release);
        let (live, seen) = self.look(target).await?;
        change.after = Some(object.clone());
        let Some(seen) = seen else {
            self.create(&mut change, body, live.is_some()).await?;
            return Ok(change);
        };

        // The revision's own manifest has no marks, and an object that Helm adopts counts as having been as wanted.
        let old = before.map_or_else(|| body.clone(), |before| write::marked(before, self.release));
        let patch = match self.new.server_side {
            true => write::three_way_patch(&old, &body, &seen),
            false => write::client_patch(target, &old, &body, &seen),
        };
        let stored = match &live {
            None => {
                change.tried = Tried::NotTried("it builds on an earlier step".into());
                if before.is_none() && !write::belongs_to(&seen, self.release) {
                    change.refuse("an earlier step creates it, and Helm does not take over what is not its own".into());
                }
                None
            }
            Some(live) if self.new.server_side => {
                self.apply(&mut change, write::around_pretence(&body, live, &seen)).await?
            }
            Some(live) if patch == json!({}) => Some(live.clone()),
            Some(_) => self.try_out(&mut change, &Request::MergePatch(patch.clone())).await?,
        };
        let is_pretended = live.as_ref() != Some(&seen);
        let is_certain = is_pretended || stored.is_some();
        let result = stored.filter(|_| !is_pretended).unwrap_or_else(|| laid_over(&seen, &patch));
        let differs = !same(&write::substance(&result), &write::substance(&seen));
        let is_news = before.is_some_and(|before| before != object);
        // Without the server's word, a default or another spelling of a value would look like drift.
        let is_changed = differs && (is_certain || is_news || before.is_none());
        change.verb = is_changed.then_some(Verb::Change);
        change.before = before.cloned();
        if !is_news {
            change.before = Some(write::substance(&seen));
            change.after = Some(write::substance(&result));
        }
        change.result = Some(result.clone());
        self.threats.push(Threat { target: identity(target), live: seen, how: How::Changed(result) });
        Ok(change)
    }

    async fn create(&mut self, change: &mut ObjectChange, mut body: Value, is_still_there: bool) -> Result<()> {
        change.verb = Some(Verb::Create);
        if let Some(namespace) = &change.target.namespace {
            body["metadata"]["namespace"] = namespace.as_str().into();
        }
        let mut stored = None;
        if let Some(why) = self.homeless(&change.target, None).await? {
            change.refuse(why);
            self.allow_for_hooks(change, Hook::does_work);
        } else if is_still_there {
            change.tried = Tried::NotTried("it builds on an earlier step".into());
        } else {
            stored = self.try_out(change, &Request::Create(body.clone())).await?;
        }
        change.result = stored.or(Some(body));
        Ok(())
    }

    /// pawl's own fields are no conflict, and neither are those that Helm has set without server-side apply.
    async fn apply(&self, change: &mut ObjectChange, body: Value) -> Result<Option<Value>> {
        let apply = |force| Request::Apply { body: body.clone(), manager: HELM_MANAGER, force };
        let error = match self.retry.dry_run(&change.target, &apply(false)).await? {
            Ok(stored) => return Ok(Some(stored)),
            Err(error) => error,
        };
        let rivals = write::rivals(&error);
        if rivals.is_empty() || rivals.iter().any(|rival| rival != FIELD_MANAGER && rival != HELM_MANAGER) {
            self.note_error(change, &error, &apply(false));
            return Ok(None);
        }
        change.has_own_fields = rivals.iter().any(|rival| rival == FIELD_MANAGER);
        self.try_out(change, &apply(true)).await
    }

    /// What the server would store, if it says.
    async fn try_out(&self, change: &mut ObjectChange, request: &Request) -> Result<Option<Value>> {
        let answer = self.retry.dry_run(&change.target, request).await?;
        Ok(answer.inspect_err(|error| self.note_error(change, error, request)).ok())
    }

    fn note_error(&self, change: &mut ObjectChange, error: &ApiError, request: &Request) {
        change.refusal = refusal(error, request);
        change.tried = match change.refusal {
            None if error.not_permitted() => Tried::NotTried("the caller may not write it".into()),
            None => Tried::NotTried(error.to_string()),
            Some(_) => Tried::Refused(error.to_string()),
        };
        self.allow_for_hooks(change, |_| true);
    }

    /// A refusal is not certain if a hook that `may_help` runs first.
    fn allow_for_hooks(&self, change: &mut ObjectChange, may_help: impl Fn(&Hook) -> bool) {
        if let (Tried::Refused(why), Some(Refusal::Lasting)) = (&mut change.tried, change.refusal)
            && self.new.hooks.iter().any(|hook| hook.stage == Stage::Pre && may_help(hook))
        {
            why.push_str(" (unless a hook of the chart clears the way first)");
            change.refusal = None;
        }
    }

    /// Helm goes by the object in the cluster, and not by the manifest: it leaves one that is marked to be kept.
    async fn deletion(&mut self, placed: &Placed) -> Result<ObjectChange> {
        let mut change = ObjectChange::new(&identity(&placed.target), None);
        if let Some(why) = self.unserved(placed).await? {
            change.refuse(why);
            return Ok(change);
        }
        let seen = self.look(&change.target).await?.1.filter(|seen| !is_leaving(seen));
        if let Some(live) = seen.filter(|seen| !is_kept(seen)) {
            change.verb = Some(Verb::Delete);
            change.before = Some(placed.object.clone());
            // Helm 3 only logs a deletion that fails, and Helm 4 fails only after all its other writes.
            change.tried = Tried::NotTried("Helm goes on if a deletion fails".into());
            self.threats.push(Threat { target: change.target.clone(), live, how: How::Dropped });
        }
        Ok(change)
    }

    /// A hook's object may need another hook's, or be one that Helm deletes first. So of the server's objections, only a
    /// webhook that is down counts, and only before the upgrade has had the chance to mend it.
    async fn run(&mut self, hook: &Hook) -> Result<ObjectChange> {
        let mut change = ObjectChange::new(&hook.target, Some(Verb::Run));
        change.after = Some(hook.object.clone());
        let target = identity(&hook.target);
        let is_known = self.threats.iter().any(|it| it.target == target && !matches!(it.how, How::Changed(_)));
        if hook.deleted != Deleted::default() && !is_known {
            let seen = self.look(&target).await?.1.filter(|seen| !is_leaving(seen));
            self.threats.extend(seen.map(|live| Threat { target, live, how: How::ReplacedByHook }));
        }
        if let Some(why) = self.homeless(&hook.target, Some(hook.stage)).await? {
            change.refuse(why);
            self.allow_for_hooks(&mut change, |other| {
                other.does_work() && other.target.namespace != hook.target.namespace
            });
            return Ok(change);
        }
        match self.retry.dry_run(&hook.target, &Request::Create(hook.object.clone())).await? {
            Ok(_) => {}
            Err(error) if error.webhook_down() && hook.stage == Stage::Pre => {
                change.tried = Tried::Refused(error.to_string());
                change.refusal = Some(Refusal::Passing);
            }
            Err(error) if error.not_permitted() => change.tried = Tried::NotTried("the caller may not write it".into()),
            Err(error) => change.tried = Tried::NotTried(error.to_string()),
        }
        Ok(change)
    }
}

fn is_kept(object: &Value) -> bool {
    object["metadata"]["annotations"][RESOURCE_POLICY] == "keep"
}

fn is_leaving(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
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
