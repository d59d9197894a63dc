//! The journal's Secret: compressed JSON values under keys that the ConfigMap refers to.

use std::collections::BTreeSet;

use base64::prelude::*;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Map, Value, json};

use super::format::Stored;
use super::{Holder, Ledger};
use crate::cluster::{Address, Request};
use crate::retry::Patience;
use crate::stop::Result;
use crate::{Reason, Stop};

/// A Secret holds 1 MiB. Captured values must leave room for the intents that come later.
const MAX_CAPTURED: usize = 768 << 10;

pub(super) fn secret_of(journal: &Address) -> Address {
    Address { resource: "secrets".into(), ..journal.clone() }
}

pub(super) fn vanished(what: &Address) -> Stop {
    Reason::Unfit.because(format!("{what} has vanished, and with it the record of what this run has done"))
}

fn pack(value: &Value) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    std::io::Write::write_all(&mut encoder, value.to_string().as_bytes())
        .and_then(|()| encoder.finish())
        .expect("memory takes every write")
}

impl Ledger {
    /// Reads the values that the journal refers to, and gives the keys that the Secret holds.
    pub(crate) async fn unseal(&self, journal: &Address, patience: &Patience<'_>) -> Result<BTreeSet<String>> {
        let Some(uid) = self.read().secret_uid.clone() else { return Ok(BTreeSet::new()) };
        let address = secret_of(journal);
        let secret = patience.get(&address).await?;
        let Some(secret) = secret.filter(|secret| secret["metadata"]["uid"] == uid) else {
            self.edit().secret_uid = None;
            return if self.read().committed { Err(vanished(&address)) } else { Ok(BTreeSet::new()) };
        };
        for key in self.read().sealed_keys() {
            let packed = secret["data"][key].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
            let value = packed
                .and_then(|bytes| serde_json::from_reader(std::io::BufReader::new(GzDecoder::new(&bytes[..]))).ok());
            let damaged = || Reason::Unfit.because(format!("{address} lacks the value {key}, or it is damaged"));
            self.sealed.borrow_mut().insert(key.clone(), value.ok_or_else(damaged)?);
        }
        for stored in self.read().captured.values() {
            if let Stored::Secret(key) = stored {
                patience.link.masker.learn(&self.sealed.borrow()[key]);
            }
        }
        Ok(secret["data"].as_object().into_iter().flat_map(Map::keys).cloned().collect())
    }

    /// Refuses a value that, with those captured before, would not fit.
    pub(crate) fn ensure_room(&self, name: &str, value: &Value) -> std::result::Result<(), String> {
        let sealed = self.sealed.borrow();
        let size: usize =
            self.read().sealed_keys().filter_map(|key| sealed.get(key)).chain([value]).map(|v| pack(v).len()).sum();
        if size > MAX_CAPTURED {
            let (size, limit) = (size >> 10, MAX_CAPTURED >> 10);
            let cause = format!(
                "${name} does not fit in the journal: {size} KiB when compressed, and the limit is {limit} KiB"
            );
            return Err(cause);
        }
        Ok(())
    }
}

impl Holder<'_> {
    /// Stores the values that the journal is about to refer to. In the same write it drops those that neither the
    /// journal in memory nor `stored`, the last one written, refers to: no holder can come to need those again.
    pub(super) async fn seal(&self, held: &mut BTreeSet<String>, stored: &str, prune: bool) -> Result<()> {
        let address = secret_of(&self.address);
        loop {
            let wanted: BTreeSet<String> = self.ledger.read().sealed_keys().cloned().collect();
            let uid = self.ledger.read().secret_uid.clone();
            let unused: Vec<String> = held.difference(&wanted).filter(|key| !stored.contains(*key)).cloned().collect();
            // From the first intent on the Secret exists, if only to show that a missing ConfigMap has been lost.
            let lacking = uid.is_none() && self.ledger.read().committed;
            if wanted.is_subset(held) && !lacking && (!prune || unused.is_empty()) {
                return Ok(());
            }
            let packed =
                |key: &String| (key.clone(), BASE64_STANDARD.encode(pack(&self.ledger.sealed.borrow()[key])).into());
            let new: Map<String, Value> = wanted.difference(held).map(packed).collect();
            let metadata = json!({"name": address.name, "labels": {"app.kubernetes.io/managed-by": "pawl"}});
            let create =
                Request::Create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": new}));
            let patch: Map<String, Value> =
                new.into_iter().chain(unused.iter().map(|key| (key.clone(), Value::Null))).collect();
            let patch = Request::MergePatch(json!({"data": patch}));
            let cluster = &self.link.cluster;
            let write = async || {
                if uid.is_none() {
                    match cluster.record(&address, &create).await {
                        Err(error) if error.is(409) => {}
                        other => return other.map(Some),
                    }
                }
                cluster
                    .record(&address, &patch)
                    .await
                    .map(Some)
                    .or_else(|error| if error.is(404) { Ok(None) } else { Err(error) })
            };
            let written = self.patience.retry(&address, write).await?;
            let found = written.and_then(|secret| secret["metadata"]["uid"].as_str().map(str::to_owned));
            let found =
                found.filter(|found| uid.as_ref().is_none_or(|uid| uid == found)).ok_or_else(|| vanished(&address))?;
            self.ledger.edit().secret_uid = Some(found);
            held.retain(|key| !unused.contains(key));
            held.extend(wanted);
        }
    }
}
