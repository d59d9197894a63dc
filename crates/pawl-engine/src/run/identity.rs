//! Which run this is, and whether its journal and its world still fit it.

use std::convert::Infallible;

use pawl_phases::jq::Data;
use serde_json::Value;
use tokio::time::Instant;

use super::Run;
use crate::journal::{Guard, Holder, Identity, Journal, Ledger, Record, State, StepState};
use crate::retry::Patience;
use crate::scope::Scope;
use crate::stop::Result;
use crate::view::{Objects, Shape, View};
use crate::wait::failing_clause;
use crate::{Reason, Stop};

impl<'a> Run<'a> {
    /// `None` if the run's subject does not exist.
    pub(crate) async fn identify(&'a self) -> Result<Option<Identity>> {
        let (definition, mut view) = (&self.pipeline.definition, View::new(self.link));
        let mut scope = Scope::new(self, &mut view, "journal", None);
        let subject = scope.text(&definition.journal.subject).await?;
        let instance = match &definition.journal.instance {
            Some(expr) => scope.value(expr).await?,
            None => "".into(),
        };
        if scope.tainted {
            return Err(Reason::BadInput
                .because("a run's subject and instance are stored in the open, and may not come from a secret"));
        }
        let instance = (!instance.is_null()).then(|| Data::from(&instance).to_string());
        Ok(instance.map(|instance| Identity { pipeline: definition.name.to_string(), subject, instance }))
    }

    /// Why there can be no run when its subject does not exist: a wrong name, unless a run on it had begun.
    pub(super) async fn subject_missing(&'a self) -> Result<Infallible> {
        let (definition, mut view) = (&self.pipeline.definition, View::new(self.link));
        let mut scope = Scope::new(self, &mut view, "journal", None);
        let subject = scope.text(&definition.journal.subject).await?;
        let cause =
            self.broken_guard(&mut scope).await?.map_or_else(|| format!("{subject} does not exist"), |stop| stop.cause);
        let records =
            scope.view.list(&Record::every(Some(&definition.journal.namespace)), Shape::Whole, &scope.patience).await?;
        let mut journals =
            records.into_iter().flat_map(Objects::values).filter_map(|record| Record(record.clone()).journal().ok());
        let begun = journals.any(|journal| {
            journal.identity.pipeline == *definition.name
                && journal.identity.subject == subject
                && journal.state != State::Finished
        });
        Err(if begun { Reason::Halted } else { Reason::BadInput }.because(cause))
    }

    pub(crate) async fn is_done(&'a self, journal: &Journal) -> Result<bool> {
        let Some(expr) =
            self.pipeline.definition.journal.done_while.as_ref().filter(|_| journal.state == State::Finished)
        else {
            return Ok(journal.state == State::Finished);
        };
        // The expression sees what the finished run captured.
        let ledger = Ledger::default();
        *ledger.edit() = journal.clone();
        let address = journal.identity.address(&self.pipeline.definition.journal.namespace);
        ledger.unseal(&address, &Patience::new(self.link, "journal", self.default_limit())).await?;
        let finished = Run {
            charts: self.charts.clone(),
            ..Run::new(self.link, self.pipeline, self.inputs, self.options, &ledger, self.mode)
        };
        let mut view = View::new(self.link);
        Scope::new(&finished, &mut view, "doneWhile", None).bind(expr).await?.truth(&Data::default())
    }

    /// A resume accepts changes to pending steps, and refuses changes to the one in flight.
    pub(crate) fn ensure_fits(&self, record: &Record, journal: &Journal) -> Result<()> {
        let ledger = Ledger::default();
        *ledger.edit() = journal.clone();
        ledger.obey(&record.orders()?);
        let journal = ledger.read();
        for (key, step) in journal
            .steps
            .iter()
            .filter(|(_, step)| step.state == StepState::Running && journal.state == State::Unfinished)
        {
            if step
                .digest
                .as_ref()
                .is_some_and(|digest| self.pipeline.step(&step.id).is_none_or(|now| now.digest() != *digest))
            {
                return Err(record.unfit("the step in flight has been changed or removed since it began").in_step(key));
            }
        }
        Ok(())
    }

    async fn broken_guard(&'a self, scope: &mut Scope<'a, '_>) -> Result<Option<Stop>> {
        scope.refresh();
        let failing = failing_clause(scope, &self.pipeline.definition.guard, &Value::Null).await?;
        Ok(failing.map(|diagnosis| Reason::Halted.because(format!("the run cannot go on: {diagnosis}"))))
    }

    /// Watches what must stay true, and ends when it no longer is. While a watch is down, no write is permitted.
    pub(super) async fn guard(&'a self, holder: &Holder<'_>) -> Result<Infallible> {
        let mut view = View::new(self.link);
        let mut scope = Scope::new(self, &mut view, "guard", None);
        let (mut asked, mut read) = (holder.guard.subscribe(), Instant::now());
        loop {
            if let Some(stop) = self.broken_guard(&mut scope).await? {
                return Err(stop);
            }
            let (gaps, current) = (scope.view.gaps, scope.view.is_current());
            holder.guard.send_replace(if current { Guard::Held(read) } else { Guard::Unsure });
            let wanted = tokio::select! {
                () = scope.view.changed() => false,
                _ = asked.wait_for(|guard| *guard == Guard::Unsure), if current => true,
            };
            if wanted {
                // In a view of its own, so that the watches stay open.
                read = Instant::now();
                if let Some(stop) =
                    self.broken_guard(&mut Scope::new(self, &mut View::new(self.link), "guard", None)).await?
                {
                    return Err(stop);
                }
            } else if scope.view.gaps != gaps {
                holder.guard.send_replace(Guard::Unsure);
            }
        }
    }
}
