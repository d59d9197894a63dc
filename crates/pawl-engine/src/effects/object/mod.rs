//! A patch, a create or a delete of one object.
//!
//! The change is computed from the live object, and becomes an [`ObjectIntent`]: the object's UID and, for each touched
//! path, its value before and after. Defaults, quantities, `stringData` and mutating webhooks make the server store
//! something else than it was sent, so a dry run shows what that will be before the intent is journalled.

mod change;
mod eviction;
mod intent;
mod job;
#[cfg(test)]
mod properties;
mod workload;

use serde_json::Value;

use self::change::Slot;
pub(crate) use self::eviction::{Eviction, EvictionOptions};
pub(super) use self::intent::ObjectIntent;
use self::intent::{Kind, Standing};
pub(crate) use self::job::JobRun;
use super::protocol::{Answer, Decision, Description, Effect, Failure, Fate, Intent, Next, Planned};
use super::restart::restarts_pods;
use crate::cluster::{Address, ApiError};
use crate::event::{Tried, Verb};
use crate::journal::{Ledger, Permit, StepPath};
use crate::retry::RetryPolicy;
use crate::secret::MASK;
use crate::stop::{Reason, Result, Stop};

/// Takes the live object and gives the wanted one; `None` is an absent object.
type Transform<'w> = Box<dyn Fn(Option<&Value>) -> Result<Option<Value>> + 'w>;

pub(crate) struct ObjectWrite<'w> {
    target: Address,
    transform: Transform<'w>,
    retry: RetryPolicy<'w>,
    /// It goes through the status subresource.
    pub(crate) status: bool,
    /// Computing the change again is harmless, so doubt need not stop the run.
    pub(crate) repeatable: bool,
    /// Whatever it changes is secret.
    pub(crate) sensitive: bool,
    /// The server's reply, if the write was sent and answered.
    pub(crate) reply: Option<Value>,
}

pub(crate) struct Observed {
    /// As the server holds it.
    real: Option<Value>,
    /// As a plan has left it. In a run, the same.
    seen: Option<Value>,
    /// The intent in doubt as the server has stored it, if a dry run shows that the object holds its result.
    recognised: Option<ObjectIntent>,
    /// The intent in doubt may have made a Job or a pod, which is absent now.
    may_have_run: bool,
}

impl Intent for ObjectIntent {
    fn is_confidential(&self) -> bool {
        self.holds_secrets()
    }

    fn as_object_change(&self) -> Option<&ObjectIntent> {
        Some(self)
    }
}

/// The undo of a finished write, and whether it is secret.
pub(super) fn undo_in(ledger: &Ledger, key: &StepPath) -> Result<(ObjectIntent, bool)> {
    let journal = ledger.read();
    let found = journal.writes.get(key).and_then(|written| Some((written.undo.as_ref()?, written.secret)));
    let (undo, secret) = found.ok_or_else(|| Reason::Unfit.because(format!("the journal has no undo for {key}")))?;
    Ok((ledger.typed(key, undo)?, secret))
}

impl<'w> ObjectWrite<'w> {
    pub(crate) fn new(
        target: Address,
        retry: RetryPolicy<'w>,
        transform: impl Fn(Option<&Value>) -> Result<Option<Value>> + 'w,
    ) -> Self {
        Self {
            target,
            transform: Box::new(transform),
            retry,
            status: false,
            repeatable: false,
            sensitive: false,
            reply: None,
        }
    }

    /// A third value may be the write's own, where the server did not store what its dry run had shown. Another dry run
    /// tells what the server makes of the same change now.
    async fn as_stored_in(&self, intent: &ObjectIntent, live: &Value) -> Result<Option<ObjectIntent>> {
        let (cluster, request) = (&self.retry.connection.cluster, intent.patch(live, false));
        let dry_run = async || match cluster.dry_run(&intent.target, &request).await {
            Err(error) if !error.may_pass() => Ok(None),
            other => other.map(Some),
        };
        let Some(stored) = self.retry.request(&intent.target, dry_run).await? else { return Ok(None) };
        let mut altered = intent.clone();
        altered.note_stored_values(&stored);
        let is_made =
            altered.changes.iter().any(|change| change.moves()) && altered.standing(Some(live)) == Standing::After;
        Ok(is_made.then_some(altered))
    }

    fn failure(&self, error: &ApiError, fate: Fate) -> Failure {
        let next = match error.to_string() {
            trouble if error.outdated(&self.target.name) => Next::Conflict(trouble),
            trouble if error.may_pass() => Next::Retry { trouble, at_least: error.retry_after },
            trouble => Next::Stop(Reason::Failed.because(format!("{}: {trouble}", self.target))),
        };
        Failure { fate, next }
    }

    fn doubt(&self, intent: &ObjectIntent, live: Option<&Value>) -> Stop {
        let masker = self.retry.connection.masker();
        let show = |slot: &Slot| match slot {
            Slot::Absent => "absent".to_owned(),
            Slot::Value(value) if self.sensitive || intent.is_confidential() || masker.holds_a_copy(value) => {
                MASK.to_owned()
            }
            Slot::Value(value) => value.to_string(),
        };
        let is_replaced =
            matches!(&intent.kind, Kind::Patch { uid, .. } if live.is_none_or(|live| live["metadata"]["uid"] != *uid));
        let mut details: Vec<String> =
            is_replaced.then(|| "the object has been deleted or replaced".into()).into_iter().collect();
        for change in intent.changes.iter().filter(|change| change.moves()) {
            let now = Slot::at(live.unwrap_or(&Value::Null), &change.path);
            let [before, after, now] = [&change.before, change.expected(), &now].map(show);
            details.push(format!("{}: before {before}, intended {after}, now {now}", change.field()));
        }
        let cause = format!(
            "{}: a write may or may not have been stored, and someone else has changed it since",
            intent.target
        );
        Reason::InDoubt.because(cause).with(masker.first_few(&details))
    }

    fn diff(&self, before: Option<&Value>, after: Option<&Value>) -> String {
        self.retry.connection.masker().diff(&self.target.resource, before, after, self.sensitive)
    }

    async fn try_on_server(&self, intent: &ObjectIntent, real: Option<&Value>) -> Result<(Tried, Option<Value>)> {
        if (intent.verb() == Verb::Create) == real.is_some() {
            return Ok((Tried::NotTried("it builds on an earlier step".into()), None));
        }
        Ok(match self.retry.dry_run(&self.target, &intent.request(real, false)).await? {
            Ok(stored) => (Tried::Accepted, Some(stored)),
            Err(error) if error.not_permitted() => (Tried::NotTried("the caller may not write it".into()), None),
            // A webhook that is down is worth showing, not worth waiting for.
            Err(error) if error.is(404) || error.dry_run_unsupported() || error.may_pass() => {
                (Tried::NotTried(error.to_string()), None)
            }
            Err(error) => (Tried::Refused(error.to_string()), None),
        })
    }
}

impl Effect for ObjectWrite<'_> {
    type Intent = ObjectIntent;
    type Observed = Observed;

    fn target(&self) -> &Address {
        &self.target
    }

    async fn observe(&mut self, in_doubt: Option<&ObjectIntent>) -> Result<Observed> {
        let (connection, target) = (self.retry.connection, in_doubt.map_or(&self.target, |intent| &intent.target));
        connection.overlay.ensure_settled(&target.selection())?;
        let mut real = self.retry.get(target).await?;
        let mut may_have_run = false;
        if let Some(intent) = in_doubt.filter(|_| real.is_none())
            && workload::may_have_run(self, intent).await?
        {
            // A create that was on its way may have arrived meanwhile.
            real = self.retry.get(target).await?;
            may_have_run = real.is_none();
        }
        let (seen, mut recognised) = (connection.overlay.seen(target, real.as_ref()), None);
        seen.iter().for_each(|object| connection.masker().learn_object(object));
        if let Some(intent) = in_doubt {
            intent.result(seen.as_ref()).iter().for_each(|object| connection.masker().learn_object(object));
            if let Some(live) = real.as_ref().filter(|live| intent.standing(Some(live)) == Standing::Neither) {
                recognised = self.as_stored_in(intent, live).await?;
            }
        }
        Ok(Observed { real, seen, recognised, may_have_run })
    }

    async fn intend(&mut self, observed: &Observed) -> Result<Option<ObjectIntent>> {
        let (masker, wanted) = (self.retry.connection.masker(), (self.transform)(observed.seen.as_ref())?);
        wanted.iter().for_each(|object| masker.learn_object(object));
        Ok(ObjectIntent::between(&self.target, observed.seen.as_ref(), wanted, self.status))
    }

    fn decide(&self, intent: &ObjectIntent, observed: &Observed, in_doubt: bool) -> Decision<ObjectIntent> {
        let live = observed.seen.as_ref();
        match (intent.standing(live), &observed.recognised) {
            (Standing::After, _) => Decision::Done(intent.clone().made(live)),
            (Standing::Before, _) if observed.may_have_run => Decision::Doubt(workload::doubt(intent)),
            (Standing::Before, _) => Decision::Send,
            (Standing::Neither, Some(altered)) => Decision::Done(altered.clone().made(live)),
            (Standing::Neither | Standing::Foreign, _) if in_doubt && !self.repeatable => {
                Decision::Doubt(self.doubt(intent, live))
            }
            (Standing::Neither | Standing::Foreign, _) => Decision::Replan,
        }
    }

    async fn prepare(&mut self, mut intent: ObjectIntent, observed: &Observed) -> Result<Answer<ObjectIntent>> {
        workload::note_absence(self, &mut intent).await?;
        let (connection, live) = (self.retry.connection, observed.real.as_ref());
        if self.sensitive {
            intent.sides()[1]
                .iter()
                .filter(|_| intent.verb() == Verb::Change)
                .for_each(|it| connection.masker().learn_private(it));
        }
        if intent.verb() == Verb::Delete {
            return Ok(Ok(Some(intent)));
        }
        Ok(match connection.cluster.dry_run(&intent.target, &intent.request(live, true)).await {
            Ok(stored) => Ok(intent.stored_as(live, &stored)),
            Err(error) if error.dry_run_unsupported() => Ok(Some(intent)),
            Err(error) => Err(self.failure(&error, Fate::Refused)),
        })
    }

    async fn send(
        &mut self,
        permit: Permit,
        intent: &ObjectIntent,
        observed: &Observed,
    ) -> Result<Answer<ObjectIntent>> {
        let live = observed.real.as_ref();
        Ok(match permit.send(&self.retry.connection.cluster, &intent.target, &intent.request(live, true)).await {
            Ok(stored) => {
                let stored = self.reply.insert(stored);
                Ok(intent.clone().stored_as(live, stored).map(|made| made.made(Some(stored))))
            }
            Err(error) => Err(self.failure(&error, if error.refused() { Fate::Refused } else { Fate::Unknown })),
        })
    }

    async fn preview(&mut self, intent: ObjectIntent, Observed { real, seen, .. }: &Observed) -> Result<Vec<Planned>> {
        let (tried, stored) = self.try_on_server(&intent, real.as_ref()).await?;
        // The server's object lacks what the plan has pretended, so only an untouched one can be compared with it.
        let as_stored = match stored.filter(|_| real == seen) {
            Some(stored) => intent.stored_as(real.as_ref(), &stored),
            None => Some(intent),
        };
        let Some(intent) = as_stored else { return Ok(Vec::new()) };
        let after = intent.result(seen.as_ref());
        let diff = self.diff(seen.as_ref(), after.as_ref());
        let restarts = restarts_pods(&self.target, seen.as_ref(), after.as_ref());
        self.retry.connection.overlay.put(&self.target, after, real.is_none());
        Ok(vec![Planned { verb: intent.verb(), object: self.target.to_string(), diff, tried, restarts }])
    }

    fn describe(&self, intent: &ObjectIntent, observed: &Observed) -> Description {
        let [before, after] = intent.sides();
        let deleted = observed.seen.as_ref().filter(|_| intent.verb() == Verb::Delete && self.reply.is_some());
        Description {
            verb: intent.verb(),
            fields: intent.fields(),
            diff: self.diff(before.as_ref().or(deleted), after.as_ref()),
        }
    }
}
