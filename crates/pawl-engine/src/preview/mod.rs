//! `plan` and `check`: the same steps as a run, with no holder. Writes go to an overlay, and waits are only named.

mod diff;
mod overlay;

use pawl_phases::Pipeline;
use serde_json::Value;

pub(crate) use self::diff::diff;
pub(crate) use self::overlay::Overlay;
use crate::cluster::Address;
use crate::journal::{Journal, Ledger, Record};
use crate::retry::Patience;
use crate::run::{Inputs, Mode, Options, Run};
use crate::step::Task;
use crate::stop::Result;
use crate::write::{Intent, Kind, Wish, Write};
use crate::{Event, Link, Reason, State, Summary, Tried, Verb};

/// Shows what a run would do from where its journal stands, and stores nothing.
pub async fn plan(link: &Link, pipeline: &Pipeline, inputs: &Inputs, options: &Options) -> Result<()> {
    let ledger = Ledger::default();
    let run = Run::new(link, pipeline, inputs, options, &ledger, Mode::Plan);
    let planned = async {
        if let Some(record) = run.find_journal().await?.filter(|_| !options.new) {
            let journal = record.journal()?;
            if run.is_done(&journal).await? {
                link.emit(Event::Finished(Summary { already_done: true, ..journal.summary() }));
                return Ok(());
            }
            if journal.committed && journal.state != State::Finished {
                run.ensure_fits(&record, &journal)?;
                *ledger.edit() = journal;
                ledger.unseal(&record.address(), &Patience::new(link, "journal", run.default_limit())).await?;
            } else {
                // The orders of an earlier run do not bind the one that would start.
                let over = journal.state == State::Finished;
                ledger.edit().obeyed = if over { record.orders()?.len() } else { journal.first_order };
            }
            ledger.obey(&record.orders()?);
            if matches!(ledger.read().state, State::Aborting | State::Aborted) {
                return Err(crate::run::aborted());
            }
        }
        run.phases().await.map(drop)
    };
    planned.await.map_err(|stop| link.masked(stop))
}

/// Runs only the preflight phases, and gives no grace.
pub async fn check(link: &Link, pipeline: &Pipeline, inputs: &Inputs, options: &Options) -> Result<()> {
    let ledger = Ledger::default();
    Run::new(link, pipeline, inputs, options, &ledger, Mode::Check)
        .phases()
        .await
        .map(drop)
        .map_err(|stop| link.masked(stop))
}

impl<'a> Run<'a> {
    async fn find_journal(&'a self) -> Result<Option<Record>> {
        let Some(identity) =
            self.identify().await.or_else(|stop| if stop.reason == Reason::Unknown { Ok(None) } else { Err(stop) })?
        else {
            return Ok(None);
        };
        let address = identity.address(&self.pipeline.definition.journal.namespace);
        *self.ledger.edit() = Journal::new(identity);
        Ok(Patience::new(self.link, "journal", self.default_limit()).get(&address).await?.map(Record))
    }
}

impl Task<'_, '_> {
    pub(crate) async fn plan_write(&mut self, write: &Write, wish: impl Wish) -> Result<()> {
        let pending = self.run.ledger.intent(&write.key)?;
        let public = &self.run.pipeline.definition.public_values;
        match pretend(write, pending, &self.scope.patience, public, wish).await? {
            Some((verb, diff, tried)) => self.planned(verb, write.target.to_string(), diff, tried),
            None => self.run.link.emit(Event::Unchanged { step: self.key.clone(), object: write.target.to_string() }),
        }
        Ok(())
    }

    pub(crate) fn planned(&self, verb: Verb, object: String, diff: String, tried: Tried) {
        if let Tried::Refused(why) = &tried {
            self.run.refused_writes.borrow_mut().push(format!("{}: {object}: {why}", self.key));
        }
        self.run.link.emit(Event::Planned { step: self.key.clone(), verb, object, diff, tried });
    }
}

/// Makes a write in the overlay, and tries it on the server with `dryRun=All`. `None` if it changes nothing.
pub(crate) async fn pretend(
    write: &Write,
    pending: Option<Intent>,
    patience: &Patience<'_>,
    public: &[String],
    wish: impl Wish,
) -> Result<Option<(Verb, String, Tried)>> {
    let (link, target) = (patience.link, &write.target);
    let selection = target.selection();
    link.overlay.ensure_settled(&selection)?;
    let real = patience.get(target).await?;
    let before = real
        .clone()
        .and_then(|real| link.overlay.over(&selection, real))
        .or_else(|| link.overlay.created(&selection).pop());
    // A write that is in flight is never computed again, in a plan as in a run.
    let intent = match pending {
        Some(intent) if intent.is_done(before.as_ref()) => None,
        Some(intent) => Some(intent),
        None => Intent::between(target, before.as_ref(), wish(before.as_ref())?, write.status),
    };
    let Some(intent) = intent else { return Ok(None) };
    let (tried, stored) = try_on_server(target, &intent, real.as_ref(), patience).await?;
    let Some(intent) = (match stored {
        // The server's object lacks what the plan has pretended, so only an untouched one can be compared with it.
        Some(stored) if real == before => intent.stored_as(&stored),
        _ => Some(intent),
    }) else {
        return Ok(None);
    };
    let after = intent.result(before.as_ref());
    let diff = diff(target, before.as_ref(), after.as_ref(), public, write.sensitive);
    link.overlay.put(target, after, real.is_none());
    Ok(Some((intent.verb(), diff, tried)))
}

async fn try_on_server(
    target: &Address,
    intent: &Intent,
    real: Option<&Value>,
    patience: &Patience<'_>,
) -> Result<(Tried, Option<Value>)> {
    if matches!(intent.kind, Kind::Create { .. }) == real.is_some() {
        return Ok((Tried::NotTried("it builds on an earlier step".into()), None));
    }
    let request = intent.request(real.unwrap_or(&Value::Null), false);
    // A webhook that is down is worth showing, not worth waiting for.
    let attempt = async || match patience.link.cluster.rehearse(target, &request).await {
        Err(error) if error.may_pass() && (!error.refused() || error.is(429)) => Err(error),
        other => Ok(other),
    };
    Ok(match patience.retry(target, attempt).await? {
        Ok(stored) => (Tried::Accepted, Some(stored)),
        Err(error) if error.not_permitted() => (Tried::NotTried("the caller may not write it".into()), None),
        Err(error) if error.is(404) || error.dry_run_unsupported() || error.may_pass() => {
            (Tried::NotTried(error.to_string()), None)
        }
        Err(error) => (Tried::Refused(error.to_string()), None),
    })
}
