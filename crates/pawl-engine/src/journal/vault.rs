//! The journal's Secrets: compressed JSON values under keys that the checkpoint refers to.
//!
//! A few small values share the Secret that has the journal's name. Any other has Secrets of its own, as many as it
//! needs, so the vault never fills up. A key is never used for another value, so a stalled process overwrites nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufReader, Write};

use base64::prelude::*;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Map, Value, json};

use super::config_map::{MANAGED_BY, delete};
use super::format::ArchivePart;
use super::{JournalMap, Ledger, Transition};
use crate::cluster::{Address, Request, Selection};
use crate::retry::RetryPolicy;
use crate::stop::{Reason, Result, Stop};
use crate::view::{Objects, Shape, View};

/// In bytes, compressed: all values in the shared Secret, and one piece of a value with Secrets of its own.
const SHARED: usize = 128 << 10;
const PIECE: usize = 768 << 10;

/// Its value is the journal's name.
const LABEL: &str = "pawl/vault";

pub(super) fn secret_of(journal: &Address) -> Address {
    Address { resource: "secrets".into(), ..journal.clone() }
}

pub(super) fn vanished(what: &Address) -> Stop {
    Reason::Unfit.because(format!("{what} has vanished, and with it the record of what this run has done"))
}

fn pack(json: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(json.as_bytes()).and_then(|()| encoder.finish()).expect("memory takes every write")
}

fn unpack(packed: &[u8]) -> Option<Value> {
    serde_json::from_reader(BufReader::new(GzDecoder::new(packed))).ok()
}

/// What this process knows the Secrets to hold.
#[derive(Default)]
pub(crate) struct Vault {
    /// The sizes of the values in the shared Secret.
    shared: BTreeMap<String, usize>,
    /// How many Secrets each of the other values has.
    pieces: BTreeMap<String, usize>,
}

impl Vault {
    pub(super) fn overflow_secrets(journal: &Address) -> Selection {
        Selection::all("secrets", journal.namespace.as_deref()).labelled(format!("{LABEL}={}", journal.name))
    }

    fn piece(journal: &Address, key: &str, index: usize) -> Address {
        Address { name: format!("{}-{key}-{index}", journal.name), ..secret_of(journal) }
    }

    /// Reads into the ledger the values that the journal in `map` refers to, and the archive. The stop is
    /// [`Reason::Lost`] if a holder has moved on since `map` was read, and has dropped a value that it no longer needs.
    pub(crate) async fn open(map: &JournalMap, ledger: &Ledger<'_>, retry: &RetryPolicy<'_>) -> Result<Self> {
        let opened = Self::read(&map.address(), ledger, retry).await;
        if opened.as_ref().is_err_and(|stop| stop.reason == Reason::Unfit)
            && retry.get(&map.address()).await?.is_some_and(|now| JournalMap(now).text() != map.text())
        {
            return Err(Reason::Lost.because("the journal changed while it was being read"));
        }
        opened
    }

    async fn read(journal: &Address, ledger: &Ledger<'_>, retry: &RetryPolicy<'_>) -> Result<Self> {
        let (mut vault, mut packed) = (Self::default(), BTreeMap::<String, Vec<u8>>::new());
        let decoded =
            |text: &Value| text.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok()).unwrap_or_default();
        let Some(uid) = ledger.read().secret_uid.clone() else { return Ok(vault) };
        let address = secret_of(journal);
        let Some(secret) = retry.get(&address).await?.filter(|secret| secret["metadata"]["uid"] == uid) else {
            ledger.apply(Transition::VaultBound { uid: None })?;
            return if ledger.read().committed { Err(vanished(&address)) } else { Ok(vault) };
        };
        packed.extend(secret["data"].as_object().into_iter().flatten().map(|(key, text)| (key.clone(), decoded(text))));
        vault.shared = packed.iter().map(|(key, bytes)| (key.clone(), bytes.len())).collect();

        let mut view = View::new(retry.connection);
        let secrets = view.list(&Self::overflow_secrets(journal), Shape::Whole, retry).await?;
        let mut pieces = BTreeMap::new();
        for (name, text) in
            secrets.into_iter().flat_map(Objects::values).filter_map(|it| it["data"].as_object()).flatten()
        {
            pieces.extend(
                name.split_once('.').and_then(|(key, index)| Some(((key, index.parse::<usize>().ok()?), text))),
            );
        }
        for ((key, index), text) in pieces {
            packed.entry(key.into()).or_default().extend(decoded(text));
            vault.pieces.insert(key.into(), index + 1);
        }

        let damaged = |key: &str| Reason::Unfit.because(format!("{address} lacks the value {key}, or it is damaged"));
        let value = |key: &str| packed.get(key).and_then(|bytes| unpack(bytes)).ok_or_else(|| damaged(key));
        let keys = ledger.read().vault_keys();
        let values = keys.into_iter().map(|key| Ok((key.clone(), value(&key)?))).collect::<Result<_>>()?;
        let (mut parts, mut next) = (Vec::new(), ledger.read().archive.clone());
        while let Some(key) = next.filter(|_| parts.len() <= packed.len()) {
            let part: ArchivePart = serde_json::from_value(value(&key)?).map_err(|_| damaged(&key))?;
            next = part.previous.clone();
            parts.push((key, part));
        }
        ledger.fill(values, parts.into_iter().rev());
        Ok(vault)
    }

    fn holds(&self, key: &str) -> bool {
        self.shared.contains_key(key) || self.pieces.contains_key(key)
    }

    /// Stores the values that the ledger refers to. While it writes to the shared Secret it also drops the keys that
    /// `is_spent` names.
    pub(super) async fn store(
        &mut self,
        map: &JournalMap,
        ledger: &Ledger<'_>,
        is_spent: impl Fn(&str) -> bool,
        retry: &RetryPolicy<'_>,
    ) -> Result<()> {
        // The ledger may gain values while this waits for the server.
        loop {
            let wanted = ledger.read().vault_keys();
            let new: Vec<_> =
                wanted.iter().filter(|key| !self.holds(key)).map(|key| (key, pack(&ledger.sealed(key)))).collect();
            // From the first intent on the shared Secret exists, if only to show that a missing ConfigMap has been lost.
            let lacks_secret = ledger.read().secret_uid.is_none() && (ledger.read().committed || !new.is_empty());
            if new.is_empty() && !lacks_secret {
                return Ok(());
            }
            let spent: BTreeSet<_> =
                self.shared.keys().filter(|key| !wanted.contains(*key) && is_spent(key)).cloned().collect();
            let kept: usize = self.shared.iter().filter(|(key, _)| !spent.contains(*key)).map(|(_, size)| size).sum();
            let (mut room, mut shared) = (SHARED.saturating_sub(kept), BTreeMap::new());
            for (key, packed) in new {
                if packed.len() <= room && !ledger.read().index.archive_keys.contains(key) {
                    room -= packed.len();
                    shared.insert(key.clone(), packed);
                } else {
                    self.store_in_pieces(map, key, &packed, retry).await?;
                }
            }
            if !shared.is_empty() || lacks_secret {
                self.update_shared(&map.address(), ledger, shared, &spent, retry).await?;
            }
        }
    }

    async fn store_in_pieces(
        &mut self,
        map: &JournalMap,
        key: &str,
        packed: &[u8],
        retry: &RetryPolicy<'_>,
    ) -> Result<()> {
        let journal = map.address();
        for (index, piece) in packed.chunks(PIECE).enumerate() {
            let address = Self::piece(&journal, key, index);
            let metadata = map.dependent(&address.name, json!({LABEL: journal.name}));
            let data = json!({format!("{key}.{index}"): BASE64_STANDARD.encode(piece)});
            let create =
                Request::Create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}));
            let attempt = async || match retry.connection.cluster.record(&address, &create).await {
                Err(error) if error.is(409) => Ok(()),
                other => other.map(drop),
            };
            retry.request(&address, attempt).await?;
        }
        self.pieces.insert(key.into(), packed.len().div_ceil(PIECE));
        Ok(())
    }

    async fn update_shared(
        &mut self,
        journal: &Address,
        ledger: &Ledger<'_>,
        new: BTreeMap<String, Vec<u8>>,
        spent: &BTreeSet<String>,
        retry: &RetryPolicy<'_>,
    ) -> Result<()> {
        let (address, cluster, uid) = (secret_of(journal), &retry.connection.cluster, ledger.read().secret_uid.clone());
        let mut data: Map<_, _> =
            new.iter().map(|(key, packed)| (key.clone(), BASE64_STANDARD.encode(packed).into())).collect();
        let metadata = json!({"name": address.name, "labels": {MANAGED_BY: "pawl"}});
        let create = Request::Create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}));
        data.extend(spent.iter().map(|key| (key.clone(), Value::Null)));
        let patch = Request::MergePatch(json!({"data": data}));
        let write = async || {
            if uid.is_none() {
                match cluster.record(&address, &create).await {
                    Err(error) if error.is(409) => {}
                    other => return other,
                }
            }
            cluster
                .record(&address, &patch)
                .await
                .or_else(|error| if error.is(404) { Ok(Value::Null) } else { Err(error) })
        };
        let found = retry.request(&address, write).await?["metadata"]["uid"].as_str().map(String::from);
        if found.is_none() || uid.is_some_and(|uid| Some(uid) != found) {
            return Err(vanished(&address));
        }
        self.shared.retain(|key, _| !spent.contains(key));
        self.shared.extend(new.into_iter().map(|(key, packed)| (key, packed.len())));
        ledger.apply(Transition::VaultBound { uid: found })
    }

    /// Forgets the values with Secrets of their own that `is_spent` names, and gives those Secrets.
    pub(super) fn take_spent_pieces(&mut self, journal: &Address, is_spent: impl Fn(&str) -> bool) -> Vec<Address> {
        let spent = self.pieces.extract_if(.., |key, _| is_spent(key));
        spent.flat_map(|(key, count)| (0..count).map(move |index| Self::piece(journal, &key, index))).collect()
    }

    /// Removes every value that the ledger no longer refers to. For a run that has ended.
    pub(super) async fn sweep(
        &mut self,
        journal: &Address,
        ledger: &Ledger<'_>,
        retry: &RetryPolicy<'_>,
    ) -> Result<()> {
        let wanted = ledger.read().vault_keys();
        let spent: BTreeSet<_> = self.shared.keys().filter(|key| !wanted.contains(*key)).cloned().collect();
        if !spent.is_empty() {
            self.update_shared(journal, ledger, BTreeMap::new(), &spent, retry).await?;
        }
        for piece in self.take_spent_pieces(journal, |key| !wanted.contains(key)) {
            delete(&piece, json!({}), retry).await?;
        }
        Ok(())
    }
}
