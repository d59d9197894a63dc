//! What one step sees of the cluster: listed when first asked for, and watched once the step has to wait.

use std::collections::BTreeMap;
use std::task::Poll;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::LocalBoxStream;
use pawl_phases::jq::Data;
use pawl_phases::model::Expr;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use crate::cluster::{Address, ApiError, Listing, Selection, Update};
use crate::helm::Revision;
use crate::mask::Masker;
use crate::retry::{Patience, Pauses};
use crate::stop::Result;
use crate::{Link, Reason};

/// How often to ask again for a kind that is not served. There is nothing to watch for that.
const REDISCOVER: Duration = Duration::from_secs(3);

/// Objects by `NAMESPACE/NAME`.
pub(crate) type Objects = BTreeMap<String, Value>;

/// What is kept of each object.
#[derive(Clone, Copy)]
pub(crate) enum Shape<'a> {
    Whole,
    Keep(&'a Expr),
    Labels,
    /// A Helm release's Secret, decoded to a [`Revision`].
    Revision,
}

struct Entry<'a> {
    shape: Shape<'a>,
    /// `None` if the kind is not served, or if a read that may fail did.
    objects: Option<Objects>,
    watch: Option<LocalBoxStream<'a, std::result::Result<Update, ApiError>>>,
    /// When to forget it, so that it is listed again.
    expires: Option<Instant>,
}

pub(crate) struct View<'a> {
    link: &'a Link,
    entries: BTreeMap<(Selection, &'a str), Entry<'a>>,
    pauses: Pauses,
    /// Rises whenever a watch is lost, since something may then have come and gone unseen.
    pub(crate) gaps: u64,
}

impl<'a> View<'a> {
    pub(crate) fn new(link: &'a Link) -> Self {
        Self { link, entries: BTreeMap::new(), pauses: Pauses::default(), gaps: 0 }
    }

    /// Makes every later read a fresh one.
    pub(crate) fn forget(&mut self) {
        self.entries.clear();
    }

    /// Takes in an object as a write has just left it, so that a wait for it needs no list.
    pub(crate) async fn remember(&mut self, address: &Address, stored: Value) {
        let Some(listing) = self.link.cluster.as_listed(address, &stored).await else { return };
        let (objects, watch) = (Some([(reference(&stored), stored)].into()), Some(self.link.cluster.watch(listing)));
        let entry = Entry { shape: Shape::Whole, objects, watch, expires: None };
        self.entries.insert((address.selection(), entry.shape.name()), entry);
    }

    /// `None` means that the kind is not served.
    pub(crate) async fn list(
        &mut self,
        selection: &Selection,
        shape: Shape<'a>,
        patience: &Patience<'_>,
    ) -> Result<Option<&Objects>> {
        let key = (selection.clone(), shape.name());
        self.link.overlay.ensure_settled(selection)?;
        if !self.entries.contains_key(&key) {
            let link = self.link;
            let entry = patience.retry(selection, async || Self::fetch(link, selection, shape).await).await??;
            self.entries.insert(key.clone(), entry);
        }
        Ok(self.entries[&key].objects.as_ref())
    }

    pub(crate) async fn object(&mut self, address: &Address, patience: &Patience<'_>) -> Result<Option<Value>> {
        let objects = self.list(&address.selection(), Shape::Whole, patience).await?;
        Ok(objects.and_then(|objects| objects.values().next().cloned()))
    }

    /// Like [`Self::list`], for what is only nice to know: one attempt, and nothing if that fails.
    pub(crate) async fn glance(&mut self, selection: &Selection, shape: Shape<'a>) -> Option<&Objects> {
        // Under a key of its own, so that a failure here is never taken for "not served" by a clause.
        let key = (selection.clone(), shape.name());
        let key = if self.entries.contains_key(&key) { key } else { (key.0, "glance") };
        if !self.entries.contains_key(&key) {
            let mut entry = match Self::fetch(self.link, selection, shape).await {
                Ok(Ok(entry)) => entry,
                _ => Entry { shape, objects: None, watch: None, expires: None },
            };
            entry.expires = entry.objects.is_none().then(|| Instant::now() + REDISCOVER * 20);
            self.entries.insert(key.clone(), entry);
        }
        self.entries[&key].objects.as_ref()
    }

    async fn fetch(
        link: &'a Link,
        selection: &Selection,
        shape: Shape<'a>,
    ) -> std::result::Result<Result<Entry<'a>>, ApiError> {
        let mut objects = Ok(Objects::new());
        let mut take = |object| {
            if let Ok(kept) = &mut objects
                && let Err(stop) = shape.put(kept, selection, object, &link.masker)
            {
                objects = Err(stop);
            }
        };
        let listing: Option<Listing> =
            link.cluster.list(selection, |live| link.overlay.over(selection, live).map_or((), &mut take)).await?;
        link.overlay.created(selection).into_iter().for_each(take);
        Ok(objects.map(|objects| Entry {
            shape,
            objects: listing.is_some().then_some(objects),
            expires: listing.is_none().then(|| Instant::now() + REDISCOVER),
            watch: listing.map(|listing| link.cluster.watch(listing)),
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
                news = Poll::Ready(());
                let pause = match update {
                    Some(Ok(Update::Put(object))) => {
                        self.pauses = Pauses::default();
                        // An object that cannot be shaped fails the list that follows, with its message.
                        entry.shape.put(objects, selection, object, &self.link.masker).err().map(|_| Duration::ZERO)
                    }
                    Some(Ok(Update::Gone(object))) => objects.remove(&reference(&object)).and(None),
                    Some(Err(error)) => Some(self.pauses.next().max(error.retry_after)),
                    None => Some(self.pauses.next()),
                };
                if let Some(pause) = pause {
                    self.gaps += 1;
                    (entry.watch, entry.expires) = (None, Some(Instant::now() + pause));
                }
            }
        }
        news
    }
}

pub(crate) fn reference(object: &Value) -> String {
    let parts = ["namespace", "name"].map(|field| object["metadata"][field].as_str());
    parts.into_iter().flatten().collect::<Vec<_>>().join("/")
}

impl<'a> Shape<'a> {
    fn name(self) -> &'a str {
        match self {
            Self::Whole => "",
            Self::Keep(expr) => expr.text(),
            Self::Labels => "labels",
            Self::Revision => "revision",
        }
    }

    fn put(self, objects: &mut Objects, selection: &Selection, mut object: Value, masker: &Masker) -> Result<()> {
        let key = reference(&object);
        let failed =
            |error: &dyn std::fmt::Display| Reason::Failed.because(format!("{} {key}: {error}", selection.resource));
        if let (None, Some(metadata)) = (&selection.name, object["metadata"].as_object_mut()) {
            metadata.remove("managedFields");
        }
        let kept = match self {
            Self::Whole => Some(object),
            Self::Labels => Some(object["metadata"]["labels"].take()),
            Self::Revision => Some(serde_json::json!(Revision::decode(&object).map_err(|error| failed(&error))?)),
            Self::Keep(expr) => {
                // What is kept of a Secret no longer looks like one.
                if selection.resource == "secrets" {
                    masker.learn_secret(&object);
                }
                let outputs = expr.program().run(&Data::from(&object), Vec::new());
                outputs.and_then(|all| all.first().map(Data::json).transpose()).map_err(|error| failed(&error))?
            }
        };
        match kept {
            Some(kept) => objects.insert(key, kept),
            None => objects.remove(&key),
        };
        Ok(())
    }
}
