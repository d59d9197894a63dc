//! One run of a hook's Job or Pod, and the wait for those that are at work.

use std::time::Duration;

use serde_json::{Value, json};

use super::run::Side;
use crate::cluster::{Address, Request};
use crate::effects::object::ObjectIntent;
use crate::effects::protocol::{Answer, Decision, Description, Effect, Failure, Fate, Next, Planned};
use crate::event::{Diagnosis, Verb};
use crate::helm::{Hook, order_name};
use crate::journal::Permit;
use crate::sources::Scope;
use crate::stop::{Reason, Result, Stop};
use crate::waits::{Causes, Waiting, is_accepted};

/// After this, a wait for a hook is overdue. It is the time that Helm gives one.
const SOFT_LIMIT: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Absent,
    AtWork,
    Succeeded,
    Failed,
}

impl Standing {
    /// Of a Job or a Pod.
    pub(super) fn of(live: Option<&Value>) -> Self {
        let Some(status) = live.map(|live| &live["status"]) else { return Self::Absent };
        let conditions = || status["conditions"].as_array().into_iter().flatten();
        let is = |kind: &str| conditions().any(|it| it["type"] == kind && it["status"] == "True");
        if is("Complete") || status["phase"] == "Succeeded" {
            Self::Succeeded
        } else if is("Failed") || status["phase"] == "Failed" {
            Self::Failed
        } else {
            Self::AtWork
        }
    }
}

/// Waits for as long as `holds_up` says why, and gives the object as it then is.
pub(super) async fn wait_while(
    scope: &mut Scope<'_, '_>,
    target: &Address,
    holds_up: impl Fn(Option<&Value>) -> Option<&'static str>,
) -> Result<Option<Value>> {
    let live = scope.retry.get(target).await?;
    if holds_up(live.as_ref()).is_none() {
        return Ok(live);
    }
    scope.view.forget();
    let mut waiting = Waiting::begin(scope, SOFT_LIMIT);
    loop {
        let live = scope.view.object(target, &scope.retry).await?;
        let Some(why) = holds_up(live.as_ref()) else {
            scope.connection().reporter.resolved(&scope.retry.step);
            scope.view.forget();
            return Ok(live);
        };
        let diagnosis = Diagnosis::new(&scope.retry.step, Some(target.to_string()), "hook", why);
        waiting.go_on(scope, diagnosis, vec![json!(target)]).await?;
    }
}

pub(super) async fn await_end(scope: &mut Scope<'_, '_>, target: &Address) -> Result<Option<Value>> {
    let why = "this hook is still at work, and Helm would delete it or run beside it; if it will never end, delete it";
    wait_while(scope, target, |live| (Standing::of(live) == Standing::AtWork).then_some(why)).await
}

/// The intent says only that the hook was started. Its body stays in the revision.
pub(super) fn started(hook: &Hook) -> ObjectIntent {
    let body = json!({"apiVersion": hook.object["apiVersion"], "kind": hook.object["kind"]});
    ObjectIntent::between(&hook.target, None, Some(body), false).expect("to create an absent object is a change")
}

/// It is made once it has succeeded. One that has failed is run again by the next resume, as Helm would run it. One that
/// has gone without a trace is left to an operator.
pub(super) struct HookRun<'s, 'a, 'v> {
    pub(super) scope: &'s mut Scope<'a, 'v>,
    pub(super) side: &'s Side<'s, 'a>,
    pub(super) hook: &'s Hook,
    pub(super) is_in_doubt: bool,
}

impl HookRun<'_, '_, '_> {
    async fn failure(&mut self) -> Failure {
        let target = &self.hook.target;
        let sources = self.scope.sources;
        let causes = Causes::of(vec![json!(target)], sources, self.scope.view).await;
        let mut details = self.scope.connection().masker().first_few(&causes.complaints);
        details.extend(causes.log_tail(sources).await);
        Failure::stop(Fate::Void, Reason::Failed.because(format!("{target}: the hook failed")).with(details))
    }

    fn doubt(&self) -> Stop {
        let step = &self.scope.retry.step;
        let name = order_name(&self.hook.target);
        self.scope.ledger().offer(step.clone(), std::slice::from_ref(&name));
        let cause =
            format!("{}: this hook may have run, but it is gone and left no sign of how it ended", self.hook.target);
        let advice = format!("if it has done its work, say so with `pawl accept {step} {name} --reason …`");
        Reason::InDoubt.because(cause).with(vec![advice]).until_retried(step)
    }
}

impl Effect for HookRun<'_, '_, '_> {
    type Intent = ObjectIntent;
    type Observed = Standing;
    const LEAVES_EVIDENCE: bool = false;

    fn target(&self) -> &Address {
        &self.hook.target
    }

    async fn observe(&mut self, in_doubt: Option<&ObjectIntent>) -> Result<Standing> {
        self.is_in_doubt = in_doubt.is_some();
        let standing = Standing::of(await_end(self.scope, &self.hook.target).await?.as_ref());
        let is_waived = || is_accepted(self.scope, &order_name(&self.hook.target), "the hook counts as done");
        Ok(if self.is_in_doubt && standing == Standing::Absent && is_waived() { Standing::Succeeded } else { standing })
    }

    async fn intend(&mut self, _: &Standing) -> Result<Option<ObjectIntent>> {
        Ok(Some(started(self.hook)))
    }

    fn decide(&self, intent: &ObjectIntent, standing: &Standing, in_doubt: bool) -> Decision<ObjectIntent> {
        match standing {
            Standing::Succeeded if in_doubt => Decision::Done(intent.clone()),
            Standing::Absent if in_doubt => Decision::Doubt(self.doubt()),
            _ => Decision::Send,
        }
    }

    /// An earlier object of the same name goes before the checkpoint, so that any that is found afterwards is this run's.
    async fn prepare(&mut self, intent: ObjectIntent, standing: &Standing) -> Result<Answer<ObjectIntent>> {
        let Hook { target, deleted, .. } = self.hook;
        if self.is_in_doubt {
            return Ok(Err(self.failure().await));
        }
        if deleted.beforehand || (deleted.on_failure && *standing == Standing::Failed) {
            self.side.remove(self.scope, target).await?;
        } else if *standing != Standing::Absent {
            let cause = format!("{target}: it exists already, and the hook's delete policy does not remove it");
            return Ok(Err(Failure::stop(Fate::Refused, Reason::Failed.because(cause))));
        }
        Ok(Ok(Some(intent)))
    }

    async fn send(&mut self, permit: Permit, intent: &ObjectIntent, _: &Standing) -> Result<Answer<ObjectIntent>> {
        let Hook { target, object, .. } = self.hook;
        let created = permit.send(&self.scope.connection().cluster, target, &Request::Create(object.clone())).await;
        let created = match created {
            Ok(created) => created,
            Err(error) => {
                let next = match error.may_pass() {
                    true => Next::Retry { trouble: error.to_string(), at_least: error.retry_after },
                    false => Next::Stop(Reason::Failed.because(format!("{target}: {error}"))),
                };
                return Ok(Err(Failure { fate: if error.refused() { Fate::Refused } else { Fate::Unknown }, next }));
            }
        };
        let name = created["metadata"]["name"].as_str().unwrap_or_default().into();
        let ended = await_end(self.scope, &Address { name, ..target.clone() }).await?;
        Ok(match Standing::of(ended.as_ref()) {
            Standing::Succeeded => Ok(Some(intent.clone())),
            Standing::Failed => Err(self.failure().await),
            Standing::Absent | Standing::AtWork => Err(Failure::stop(Fate::Partial, self.doubt())),
        })
    }

    async fn preview(&mut self, _: ObjectIntent, _: &Standing) -> Result<Vec<Planned>> {
        unreachable!("a plan lists hooks with the rest of what Helm does")
    }

    fn describe(&self, _: &ObjectIntent, _: &Standing) -> Description {
        Description { verb: Verb::Run, fields: Vec::new(), diff: String::new() }
    }
}
