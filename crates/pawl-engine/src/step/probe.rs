//! The probe step: a dry run, which reaches an object's admission webhooks as a real write would.

use pawl_phases::model::Probe;
use serde_json::{Value, json};

use super::Task;
use crate::Event;
use crate::cluster::Request;
use crate::stop::Result;

impl<'a> Task<'a, '_> {
    pub(super) async fn probe(&mut self, probe: &'a Probe) -> Result<()> {
        let (link, target) = (self.run.link, self.scope.address(self.scope.source(&probe.target)).await?);
        if self.run.holder.is_none() {
            link.emit(Event::Awaits { step: self.key.clone(), what: format!("waits for the webhooks of {target}") });
            return Ok(());
        }
        let attempt = async || match link.cluster.rehearse(&target, &Request::MergePatch(json!({}))).await {
            // A no is an answer too.
            Err(error) if error.denied() => Ok(Value::Null),
            other => other,
        };
        self.scope.patience.retry(&target, attempt).await.map(drop)
    }
}
