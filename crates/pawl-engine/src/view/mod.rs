//! What one step sees of the cluster: listed when first asked for, and watched once the step has to wait.

mod for_jq;
mod intake;
mod memo;
mod pace;
mod shape;

use std::collections::BTreeMap;
use std::task::Poll;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::LocalBoxStream;
use pawl_phases::jq::Data;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use self::for_jq::ForJq;
use self::intake::Intake;
pub(crate) use self::memo::KeepMemo;
pub(crate) use self::pace::{Pace, TICK};
pub(crate) use self::shape::{Shape, kept_text};
use crate::cluster::{Address, ApiError, ClusterFiles, Selection, Update, reference};
use crate::connection::Connection;
use crate::retry::{Pauses, RetryPolicy};
use crate::stop::{Reason, Result};

/// How often to ask again for a kind that is not served. There is nothing to watch for that.
const REDISCOVER: Duration = Duration::from_secs(3);

/// Objects by `NAMESPACE/NAME`.
pub(crate) type Objects = BTreeMap<String, Value>;

struct Entry<'a> {
    shape: Shape<'a>,
    /// `None` if the kind is not served, or if a read that may fail did.
    objects: Option<Objects>,
    /// Their list, until one changes.
    data: Option<ForJq>,
    watch: Option<LocalBoxStream<'a, std::result::Result<Update, ApiError>>>,
    /// When to forget it, so that it is listed again.
    expires: Option<Instant>,
}

pub(crate) struct View<'a> {
    connection: &'a Connection,
    entries: BTreeMap<(Selection, &'a str), Entry<'a>>,
    pauses: Pauses,
    /// Rises whenever a watch is lost, since something may then have come and gone unseen.
    pub(crate) gaps: u64,
}

impl<'a> View<'a> {
    pub(crate) fn new(connection: &'a Connection) -> Self {
        Self { connection, entries: BTreeMap::new(), pauses: Pauses::default(), gaps: 0 }
    }

    /// Makes every later read a fresh one.
    pub(crate) fn forget(&mut self) {
        self.entries.clear();
    }

    /// What has been read.
    pub(crate) fn selections(&self) -> impl Iterator<Item = &Selection> {
        self.entries.keys().map(|(selection, _)| selection)
    }

    /// Takes in an object as a write has just left it, so that a wait for it needs no list.
    pub(crate) async fn remember(&mut self, address: &Address, stored: Value) {
        let Some(listing) = self.connection.cluster.as_listed(address, &stored).await else { return };
        let (objects, watch) =
            (Some([(reference(&stored), stored)].into()), Some(self.connection.cluster.watch(listing)));
        let entry = Entry { shape: Shape::Whole, objects, data: None, watch, expires: None };
        self.entries.insert((address.selection(), entry.shape.name()), entry);
    }

    /// `None` means that the kind is not served.
    pub(crate) async fn list(
        &mut self,
        selection: &Selection,
        shape: Shape<'a>,
        retry: &RetryPolicy<'_>,
    ) -> Result<Option<&Objects>> {
        let key = (selection.clone(), shape.name());
        self.connection.overlay.ensure_settled(selection)?;
        if !self.entries.contains_key(&key) {
            let connection = self.connection;
            let entry = retry.request(selection, async || Self::fetch(connection, selection, shape).await).await??;
            self.entries.insert(key.clone(), entry);
        }
        Ok(self.entries[&key].objects.as_ref())
    }

    /// What [`Self::list`] last gave, as a list for an expression.
    pub(crate) fn as_data(&mut self, selection: &Selection, shape: Shape<'a>) -> Result<Data> {
        let key = (selection.clone(), shape.name());
        if let Some(known) = &self.entries[&key].data {
            return Ok(known.list.clone());
        }
        let files = self.connection.cluster.files();
        let taken: usize = self.entries.values().filter_map(|entry| Some(entry.data.as_ref()?.bytes)).sum();
        let room = files.map_or(usize::MAX, ClusterFiles::room_for_lists).saturating_sub(taken);
        let entry = self.entries.get_mut(&key).expect("the caller has listed it");
        // Files never change, so their list is made only once, and its texts can make room for it.
        let uses_up = files.is_some() && matches!(shape, Shape::Compact);
        if uses_up && entry.watch.is_some() {
            entry.watch = Some(futures::stream::pending().boxed_local());
        }
        let objects = entry.objects.iter_mut().flat_map(Objects::values_mut).collect();
        let Some(made) = ForJq::of(objects, shape, self.connection.masker(), room, uses_up) else {
            self.entries.remove(&key);
            let advice = "give its source a `keep` that takes only the fields that are needed";
            return Err(Reason::BadInput.because(format!("the list of {selection} does not fit in 1 GiB: {advice}")));
        };
        Ok(entry.data.insert(made).list.clone())
    }

    pub(crate) async fn object(&mut self, address: &Address, retry: &RetryPolicy<'_>) -> Result<Option<Value>> {
        let objects = self.list(&address.selection(), Shape::Whole, retry).await?;
        Ok(objects.and_then(|objects| objects.values().next().cloned()))
    }

    /// Like [`Self::list`], for what is only nice to know: one attempt, and nothing if that fails.
    pub(crate) async fn glance(&mut self, selection: &Selection, shape: Shape<'a>) -> Option<&Objects> {
        // Under a key of its own, so that a failure here is never taken for "not served" by a clause.
        let key = (selection.clone(), shape.name());
        let key = if self.entries.contains_key(&key) { key } else { (key.0, "glance") };
        if !self.entries.contains_key(&key) {
            let mut entry = match Self::fetch(self.connection, selection, shape).await {
                Ok(Ok(entry)) => entry,
                _ => Entry { shape, objects: None, data: None, watch: None, expires: None },
            };
            entry.expires = entry.objects.is_none().then(|| Instant::now() + REDISCOVER * 20);
            self.entries.insert(key.clone(), entry);
        }
        self.entries[&key].objects.as_ref()
    }

    async fn fetch(
        connection: &'a Connection,
        selection: &Selection,
        shape: Shape<'a>,
    ) -> std::result::Result<Result<Entry<'a>>, ApiError> {
        let mut intake = Intake::new(connection, selection, shape);
        let listing = connection.cluster.list(selection, |listed| intake.take(listed)).await?;
        Ok(intake.finish().map(|objects| Entry {
            shape,
            objects: listing.is_some().then_some(objects),
            data: None,
            expires: listing.is_none().then(|| Instant::now() + REDISCOVER),
            watch: listing.map(|listing| connection.cluster.watch(listing)),
        }))
    }

    /// Whether every watch is still in order, so that what the view shows is current.
    pub(crate) fn is_current(&self) -> bool {
        self.entries.values().all(|entry| entry.watch.is_some() || entry.objects.is_none())
    }

    /// Ends when something that was read may have changed. It is safe to drop at any point.
    pub(crate) async fn changed(&mut self) {
        let expiry = self.entries.values().filter_map(|entry| entry.expires).min();
        tokio::select! {
            biased;
            () = std::future::poll_fn(|context| self.poll_watches(context)) => {}
            () = sleep_until(expiry.unwrap_or_else(Instant::now)), if expiry.is_some() => {}
        }
        let now = Instant::now();
        let lost = self.entries.extract_if(.., |_, entry| entry.expires.is_some_and(|at| at <= now));
        self.gaps += lost.filter(|(_, entry)| entry.objects.is_some()).count() as u64;
    }

    /// Takes in the updates that are ready.
    fn poll_watches(&mut self, context: &mut std::task::Context) -> Poll<()> {
        let mut news = Poll::Pending;
        for ((selection, _), entry) in &mut self.entries {
            while let (Some(watch), Some(objects)) = (&mut entry.watch, &mut entry.objects)
                && let Poll::Ready(update) = watch.poll_next_unpin(context)
            {
                let pause = match update {
                    Some(Ok(Update::Put(object))) => {
                        self.pauses = Pauses::default();
                        match entry.shape.put(objects, selection, object, self.connection.masker()) {
                            Ok(false) => continue,
                            Ok(true) => None,
                            // An object that cannot be shaped fails the list that follows, with its message.
                            Err(_) => Some(Duration::ZERO),
                        }
                    }
                    Some(Ok(Update::Gone(object))) => objects.remove(&reference(&object)).and(None),
                    Some(Err(error)) => Some(self.pauses.next().max(error.retry_after)),
                    None => Some(self.pauses.next()),
                };
                (news, entry.data) = (Poll::Ready(()), None);
                if let Some(pause) = pause {
                    self.gaps += 1;
                    (entry.watch, entry.expires) = (None, Some(Instant::now() + pause));
                }
            }
        }
        news
    }
}
