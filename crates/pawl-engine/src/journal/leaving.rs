//! Letting go of a journal.

use serde_json::{Value, json};

use super::secret::secret_of;
use super::{Holder, Record, State};
use crate::cluster::Request;
use crate::stop::Result;

impl Holder<'_> {
    /// Lets go, so that a successor can start at once.
    pub(crate) async fn release(&self) -> Result<()> {
        if self.known.lock().await.record.is_none() {
            return Ok(());
        }
        self.ledger.edit().holder = None;
        self.save().await?;
        let known = &mut *self.known.lock().await;
        let record = known.record.take();
        if let Some(record) = record.filter(|_| matches!(self.ledger.read().state, State::Finished | State::Aborted)) {
            // The run is over whether or not its spent intents leave the Secret.
            self.seal(&mut known.secret_keys, record.text(), true).await.ok();
        }
        Ok(())
    }

    /// Removes a journal that records no change, so that a refused run leaves nothing behind.
    pub(crate) async fn discard(&self) -> Result<()> {
        if self.known.lock().await.record.is_none() {
            return Ok(());
        }
        // A process that was stalled may no longer hold the journal, and its successor may have changed things.
        self.save().await?;
        let Some(Record(stored)) = self.known.lock().await.record.clone() else { return Ok(()) };
        let secret_uid = self.ledger.read().secret_uid.clone();
        let secret = secret_uid.map(|uid| (secret_of(&self.address), json!({"uid": uid})));
        let journal = (self.address.clone(), json!({"resourceVersion": stored["metadata"]["resourceVersion"]}));
        for (address, preconditions) in secret.into_iter().chain([journal]) {
            let request = Request::Delete { preconditions };
            let delete = async || match self.link.cluster.record(&address, &request).await {
                Err(error) if error.is(404) || error.is(409) => Ok(Value::Null),
                other => other,
            };
            self.patience.retry(&address, delete).await?;
        }
        Ok(())
    }
}
