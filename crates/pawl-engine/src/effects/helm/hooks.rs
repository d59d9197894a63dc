//! Hooks run once.
//!
//! Helm runs all of a chart's hooks or none. So once an attempt that did not end has begun a hook's Job or Pod, pawl
//! takes the hooks of that revision over: it waits for the one at work, runs those that are left in Helm's order, each
//! as an effect of its own, and has Helm do the rest with `--no-hooks`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Attempt;
use super::hook_run::{HookRun, Standing, await_end, started};
use super::run::Side;
use crate::helm::{Action, Complaint, Forecast, Hook, Phase, Release, Revision, Stage, is_about_a_slow_hook};
use crate::sources::Scope;
use crate::stop::{Reason, Result, Stop};

/// The hooks that pawl runs in Helm's place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TakenOver {
    /// The revision that holds them.
    revision: u64,
    action: Action,
    /// The positions of those that Helm had seen through.
    done: Vec<usize>,
}

/// Waits until Helm can run these hooks without deleting one that is at work, or running beside one.
pub(super) async fn await_turn(scope: &mut Scope<'_, '_>, release: &Release, hooks: &[Hook]) -> Result<()> {
    if hooks.iter().any(Hook::does_work) {
        await_leftovers(scope, release).await?;
    }
    await_all(scope, hooks).await
}

/// Waits for the hooks that the attempt itself has left at work.
pub(super) async fn await_own(scope: &mut Scope<'_, '_>, release: &Release, attempt: &Attempt) -> Result<()> {
    if attempt.builds_on(release) { Ok(()) } else { await_leftovers(scope, release).await }
}

async fn await_all(scope: &mut Scope<'_, '_>, hooks: &[Hook]) -> Result<()> {
    for hook in hooks.iter().filter(|hook| hook.does_work()) {
        await_end(scope, &hook.target).await?;
    }
    Ok(())
}

/// Waits for the hooks that the newest revision has left at work, whoever made it.
async fn await_leftovers(scope: &mut Scope<'_, '_>, release: &Release) -> Result<()> {
    let Some(last) = release.last().filter(|last| !last.is_deployed()) else { return Ok(()) };
    let begun = last.begun_hooks(&scope.retry).await?;
    await_all(scope, &begun).await
}

/// Looks at what the last attempt has left of its hooks. `None` if Helm may run them all. A hook that has begun is
/// journalled as in doubt. The inner error is for an operator.
///
/// `has_just_ended` says that this process saw that attempt end, so that nobody has had time to tidy up after it.
pub(super) async fn take_over(
    scope: &Scope<'_, '_>,
    side: &Side<'_, '_>,
    attempt: &Attempt,
    action: Action,
    release: &Release,
    forecast: &Forecast,
    has_just_ended: bool,
) -> Result<std::result::Result<Option<TakenOver>, Stop>> {
    let Some(revision) = release.numbered(attempt.revision).filter(|_| attempt.hooks.is_none()) else {
        return Ok(Ok(attempt.hooks.clone()));
    };
    let hooks = revision.hooks_of(action, &scope.retry).await?;
    let runs_twice = |hook: &Hook| hooks.iter().any(|it| it.target == hook.target && it.stage != hook.stage);
    // The revision does not record that its last early hook has ended, but what Helm did next shows it.
    let went_on = attempt.has_progressed(forecast)
        || hooks.iter().any(|hook| hook.stage == Stage::Post && hook.phase != Phase::NotBegun && !runs_twice(hook));

    let mut done = Vec::new();
    let mut begun = Vec::new();
    for (position, hook) in hooks.iter().enumerate() {
        match (hook.stage, hook.phase) {
            (_, Phase::NotBegun) => {}
            (Stage::Post, _) if runs_twice(hook) && hook.does_work() && (went_on || attempt.due.is_empty()) => {
                let cause = format!(
                    "{}: this hook runs both before and after the upgrade, and may have run twice",
                    hook.target
                );
                return Ok(Err(Reason::InDoubt.because(cause).until_retried(&scope.retry.step)));
            }
            (Stage::Post, _) if runs_twice(hook) => {}
            (Stage::Pre, _) if went_on => done.push(position),
            (_, Phase::Succeeded) => done.push(position),
            _ if hook.does_work() && may_have_run(scope, revision, hook, has_just_ended).await? => begun.push(position),
            _ => {}
        }
    }
    let has_worked = !begun.is_empty() || done.iter().any(|position| hooks[*position].does_work());
    // Helm would go on with an upgrade, and so with the hooks of one.
    let is_cut_off_install = action == Action::Install && !(hooks.is_empty() && forecast.hooks.is_empty());
    if !has_worked && !is_cut_off_install {
        return Ok(Ok(None));
    }
    let taken = TakenOver { revision: revision.revision, action, done };
    for position in begun {
        let hook = &hooks[position];
        let key = side.operation(&taken.name(position)).key;
        if scope.ledger().read().writes.get(&key).is_none() {
            scope.ledger().intend(&key, &hook.target, json!(started(hook)), false, false)?;
        }
    }
    Ok(Ok(Some(taken)))
}

/// Whether a hook that Helm has not seen succeed may have done its work all the same.
async fn may_have_run(scope: &Scope<'_, '_>, revision: &Revision, hook: &Hook, has_just_ended: bool) -> Result<bool> {
    let live = scope.retry.get(&hook.target).await?;
    let created = live.as_ref().and_then(|live| live["metadata"]["creationTimestamp"].as_str());
    let is_older = !hook.deleted.beforehand && created.is_some() && created < revision.deployed_at.as_deref();
    let would_be_there = has_just_ended && hook.object["spec"]["ttlSecondsAfterFinished"].is_null();
    let may_have_been_created = !would_be_there && Complaint(revision.description.clone()).may_have_landed();
    Ok(match (hook.phase, Standing::of(live.as_ref())) {
        _ if is_older => false,
        (Phase::Failed, Standing::Failed) => false,
        (Phase::Failed, Standing::Absent) => may_have_been_created || is_about_a_slow_hook(&revision.description),
        _ => true,
    })
}

impl TakenOver {
    fn name(&self, position: usize) -> String {
        format!("hook-{}-{position}", self.revision)
    }

    /// Runs what is left of one stage, and then deletes what Helm would.
    pub(super) async fn finish<'a>(
        &self,
        scope: &mut Scope<'a, '_>,
        side: &Side<'_, 'a>,
        release: &Release,
        stage: Stage,
    ) -> Result<()> {
        let Some(revision) = release.numbered(self.revision) else {
            let cause = format!("revision {}, whose hooks pawl has yet to finish, is gone", self.revision);
            return Err(Reason::InDoubt.because(cause));
        };
        let hooks = revision.hooks_of(self.action, &scope.retry).await?;
        let hooks: Vec<_> = hooks.iter().enumerate().filter(|(_, hook)| hook.stage == stage).collect();
        let is_through = hooks.iter().all(|(position, _)| self.done.contains(position));
        for (position, hook) in hooks.iter().filter(|_| !is_through) {
            let name = self.name(*position);
            let is_done = self.done.contains(position);
            if !hook.does_work() {
                // After a failure Helm clears away the objects that the later hooks need.
                create(scope, side, &name, hook, hook.deleted.beforehand && !is_done).await?;
            } else if !is_done {
                let mut run = HookRun { scope, side, hook, is_in_doubt: false };
                Box::pin(side.driver.make(&side.operation(&name), &mut run)).await?;
            }
        }
        for (position, hook) in hooks.iter().rev().filter(|(_, hook)| hook.deleted.on_success) {
            // An object of the release may have the same name, and is Helm's from here on.
            let unless_taken = |live: Option<&Value>| Ok(live.filter(|live| is_of_a_release(live)).cloned());
            side.write(&format!("{}-cleared", self.name(*position)), &hook.target, unless_taken).await?;
        }
        Ok(())
    }
}

fn is_of_a_release(object: &Value) -> bool {
    let annotations = &object["metadata"]["annotations"];
    annotations["meta.helm.sh/release-name"].is_string() && annotations["helm.sh/hook"].is_null()
}

/// Creates a hook that is only an object.
async fn create(scope: &mut Scope<'_, '_>, side: &Side<'_, '_>, name: &str, hook: &Hook, replaces: bool) -> Result<()> {
    let key = side.operation(name).key;
    let has_begun = {
        let journal = scope.ledger().read();
        journal.writes.get(&key).is_some() || journal.intents.contains_key(&key)
    };
    if replaces && !has_begun {
        side.remove(scope, &hook.target).await?;
    }
    side.write(name, &hook.target, |live| Ok(Some(live.unwrap_or(&hook.object).clone()))).await
}
