//! The write protocol: a change is computed once, never compounded, and never replayed out of order.
//!
//! # Flow
//!
//! The change is computed from the live object, and becomes an [`Intent`]: the object's UID and, for each touched
//! path, its value before and after. From then on only the intent counts. Read the object, and:
//!
//! - if it holds the after values, the write is done;
//! - if it holds the before values, checkpoint the intent, then send a patch pinned to the version just read;
//! - otherwise plan again if no send can have landed, and stop for an operator if one may have.
//!
//! # Why a stalled process is harmless
//!
//! Each send follows a read and then a checkpoint, which is a compare-and-swap on the journal. A process that has
//! lost the journal fails its checkpoint, so the only request that it can still send is pinned to a version from
//! before the takeover. Its successor settles the same intent first, which moves the version on.
//!
//! # Caveats
//!
//! A create cannot be pinned, so a late one can bring back a temporary object: pipelines sweep those at the end.
//! If someone restores the before values while a send is in doubt, the write is made again.

mod change;
mod intent;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod simulation;

use serde_json::Value;

use self::change::Slot;
pub(crate) use self::change::same;
use self::intent::Decision;
pub(crate) use self::intent::{Intent, Kind, LAST_APPLIED, SERVER_METADATA, VALUES_FIELDS};
use crate::cluster::Address;
use crate::journal::Holder;
use crate::mask::{MASK, Masker};
use crate::retry::Patience;
use crate::stop::Result;
use crate::{Event, Reason, Stop};

/// One write, as a step describes it.
pub(crate) struct Write {
    /// Names it in the journal.
    pub(crate) key: String,
    pub(crate) target: Address,
    pub(crate) status: bool,
    /// Computing the change again is harmless, so doubt need not stop the run.
    pub(crate) repeatable: bool,
    pub(crate) restorable: bool,
    pub(crate) sensitive: bool,
}

/// Takes the live object and gives the wanted one; `None` is an absent object.
pub(crate) trait Wish: Fn(Option<&Value>) -> Result<Option<Value>> {}
impl<F: Fn(Option<&Value>) -> Result<Option<Value>>> Wish for F {}

impl Write {
    pub(crate) fn new(key: String, target: Address) -> Self {
        Self { key, target, status: false, repeatable: false, restorable: false, sensitive: false }
    }

    /// Gives the server's reply, if the write was sent and answered just now.
    pub(crate) async fn make(
        &self,
        holder: &Holder<'_>,
        patience: &Patience<'_>,
        wish: impl Wish,
    ) -> Result<Option<Value>> {
        let (cluster, ledger) = (&patience.link.cluster, holder.ledger);
        let mut pending: Option<Intent> = ledger.intent(&self.key)?;
        let mut in_doubt = pending.is_some();
        let mut retries = patience.begin(&self.target);
        let mut reply = None;
        let made = loop {
            let target = pending.as_ref().map_or(&self.target, |intent| &intent.target);
            let live = patience.get(target).await?;
            let live = live.as_ref();
            if pending.is_none() {
                pending = Intent::between(&self.target, live, wish(live)?, self.status);
            }
            let Some(intent) = pending.take() else { break None };
            match intent.decide(live, in_doubt) {
                Decision::Done => break Some(intent),
                Decision::Doubt if let Some(altered) = recognise(&intent, live, patience).await? => {
                    break Some(altered);
                }
                Decision::Doubt if !self.repeatable => {
                    ledger.leave_to_operator(&self.key);
                    return Err(self.doubt(&intent, live, &patience.link.masker));
                }
                Decision::Replan | Decision::Doubt => {
                    in_doubt = false;
                    ledger.forget_intent(&self.key);
                }
                Decision::Send(request) => {
                    let permit = holder.checkpoint(&self.key, &intent, self).await?;
                    let error = match cluster.send(permit, &intent.target, &request).await {
                        Ok(stored) => break intent.stored_as(reply.insert(stored)),
                        Err(error) => error,
                    };
                    in_doubt |= !error.refused();
                    if !in_doubt {
                        ledger.forget_intent(&self.key);
                    }
                    retries.after_write(&error, &self.target.name).await?;
                    pending = Some(intent);
                }
            }
        };
        ledger.finish_write(self, made.as_ref());
        let (step, object, found) = (patience.step.clone(), self.target.to_string(), reply.is_none());
        patience.link.emit(match made {
            Some(intent) => Event::Changed { step, object, verb: intent.verb(), fields: intent.fields(), found },
            None => Event::Unchanged { step, object },
        });
        Ok(reply)
    }

    fn doubt(&self, intent: &Intent, live: Option<&Value>, masker: &Masker) -> Stop {
        let show = |slot: &Slot| match slot {
            Slot::Absent => "absent".to_owned(),
            Slot::Value(_) if self.sensitive || intent.is_confidential() => MASK.to_owned(),
            Slot::Value(value) => value.to_string(),
        };
        let mut details: Vec<String> = (intent.changes.iter())
            .map(|change| {
                let now = Slot::at(live.unwrap_or(&Value::Null), &change.path);
                let [before, after, now] = [&change.before, change.expected(), &now].map(show);
                format!("{}: before {before}, intended {after}, now {now}", change.field())
            })
            .collect();
        if matches!(&intent.kind, Kind::Patch { uid, .. } if live.is_none_or(|live| live["metadata"]["uid"] != *uid)) {
            details.insert(0, "the object has been deleted or replaced".into());
        }
        let cause = format!(
            "{}: a write may or may not have been stored, and someone else has changed it since",
            intent.target
        );
        Reason::InDoubt.because(cause).with(masker.first_few(&details))
    }
}

/// Defaulting and mutating webhooks alter a write on its way in, so a third value may be the write's own. A dry run
/// of the same change shows what the server makes of it. If the object holds that, this gives the intent as stored.
async fn recognise(intent: &Intent, live: Option<&Value>, patience: &Patience<'_>) -> Result<Option<Intent>> {
    let Some(live) = live else { return Ok(None) };
    let request = intent.patch(live, false);
    let rehearse = async || match patience.link.cluster.rehearse(&intent.target, &request).await {
        Err(error) if !error.may_pass() => Ok(None),
        other => other.map(Some),
    };
    let stored = patience.retry(&intent.target, rehearse).await?;
    Ok(stored.and_then(|stored| intent.clone().stored_as(&stored)).filter(|altered| altered.is_done(Some(live))))
}
