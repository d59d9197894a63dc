//! Repairs: steps that a stuck wait may run, a bounded number of times, with the journal keeping count.

use std::time::Duration;

use pawl_phases::jq::Data;
use serde_json::json;

use crate::Event;
use crate::journal::{Repaired, belongs_to};
use crate::step::{Task, Turn};
use crate::stop::Result;
use crate::view::View;

impl Task<'_, '_> {
    /// Finishes a repair that a kill cut short. Its first step may have removed the sign that called for it.
    pub(super) async fn resume_repairs(&mut self) -> Result<()> {
        let begun: Vec<String> = {
            let journal = self.run.ledger.read();
            journal
                .repairs
                .iter()
                .filter(|(key, r)| !r.finished && r.step == self.key && belongs_to(key, &self.key))
                .map(|(key, _)| key.clone())
                .collect()
        };
        for key in begun {
            self.carry_out(&key).await?;
        }
        Ok(())
    }

    /// Runs the first repair that is due, and tells whether there was one.
    pub(super) async fn repair(&mut self, clause: &str, stuck_for: Duration) -> Result<bool> {
        for (index, repair) in self.step.repair.iter().enumerate() {
            let mut rounds =
                (1..=repair.times.unwrap_or(1)).map(|round| self.operation(&format!("repair-{}.{round}", index + 1)));
            let Some(key) = rounds.find(|key| !self.run.ledger.read().repairs.contains_key(key)) else { continue };
            if self.scope.duration(Some(&repair.after)).await?.is_some_and(|after| stuck_for < after) {
                continue;
            }
            if let Some(when) = &repair.when
                && !self.scope.bind(when).await?.truth(&Data::from(&json!({"clause": clause})))?
            {
                continue;
            }
            let run = repair.run.iter().map(|id| id.to_string()).collect();
            self.run
                .ledger
                .edit()
                .repairs
                .insert(key.clone(), Repaired { step: self.key.clone(), run, finished: false });
            self.carry_out(&key).await?;
            return Ok(true);
        }
        Ok(false)
    }

    async fn carry_out(&mut self, key: &str) -> Result<()> {
        let run = self.run;
        let ids = run.ledger.read().repairs[key].run.clone();
        run.link.emit(Event::Repair { step: self.key.clone(), run: ids.clone() });
        for step in ids.iter().filter_map(|id| run.pipeline.step(id)) {
            Box::pin(run.step(step, Turn::Repair(key, self.scope.item.as_ref()), &mut View::new(run.link))).await?;
        }
        run.ledger.edit().repairs[key].finished = true;
        self.scope.view.forget();
        Ok(())
    }
}
