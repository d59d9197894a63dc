//! Gets, paged lists and watches.

use std::time::Duration;

use futures::stream::{self, LocalBoxStream};
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};
use http::Method;
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::address::encode;
use super::listed::Page;
use super::{Address, ApiError, Cluster, DEADLINE, Listed, Selection, Served};

/// The server sends a bookmark about once a minute. A watch that is silent for longer may be dead, and is reopened.
const SILENCE: Duration = Duration::from_secs(70);
/// The server ends each watch after half an hour or more. One that ends as soon as this is reopened only after a pause.
const SHORT_LIFE: Duration = Duration::from_secs(15);

/// How long the server gets to replay what has happened to one object, which it has in memory.
const REPLAY: Duration = Duration::from_secs(2);

/// Where a list ended, and a watch can begin.
pub(crate) struct Listing {
    path: String,
    resource_version: String,
}

pub(crate) enum Update {
    Put(Value),
    Gone(Value),
}

fn list_path(served: &Served, selection: &Selection) -> String {
    format!("{}?{}", served.path(selection.namespace.as_deref()), selection.query().trim_start_matches('&'))
}

impl Cluster {
    /// `None` means that the server said so: the object, or its whole kind, does not exist.
    pub(crate) async fn get(&self, target: &Address) -> Result<Option<Value>, ApiError> {
        if let Some(files) = self.files() {
            return Ok(files.list(&target.selection())?.and_then(|mut found| found.pop()));
        }
        let Some(served) = self.served(&target.resource, target.version.as_deref()).await? else { return Ok(None) };
        if served.namespaced && target.namespace.is_none() {
            return Err(ApiError::answered(400, b"this resource needs a namespace", Duration::ZERO));
        }
        let path = format!("{}/{}", served.path(target.namespace.as_deref()), encode(&target.name));
        let found = match self.fetch(&path).await.inspect_err(|error| self.note(error)) {
            Err(error) if error.is(404) && !error.unserved() => None,
            other => Some(other?),
        };
        self.note_objects(&served, found.as_ref(), Some(&target.selection()));
        Ok(found)
    }

    /// Hands each object to `take`, a page at a time. `None` means that the kind is not served.
    pub(crate) async fn list(
        &self,
        selection: &Selection,
        mut take: impl FnMut(Listed) -> Result<(), ApiError>,
    ) -> Result<Option<Listing>, ApiError> {
        if let Some(files) = self.files() {
            let Some(objects) = files.list(selection)? else { return Ok(None) };
            objects.into_iter().map(Listed::Parsed).try_for_each(take)?;
            return Ok(Some(Listing { path: String::new(), resource_version: String::new() }));
        }
        let Some(served) = self.served(&selection.resource, None).await? else { return Ok(None) };
        let path = list_path(&served, selection);
        let mut next = String::new();
        loop {
            // Most lists fit in a small first page. A long one goes on in large pages, to spare requests.
            let limit = if next.is_empty() { 100 } else { 500 };
            let reply =
                self.bytes(Method::GET, &format!("{path}&limit={limit}&continue={}", encode(&next)), None).await;
            let reply = reply.inspect_err(|error| self.note(error))?;
            let page: Page = serde_json::from_slice(&reply).map_err(ApiError::unanswered)?;
            for text in page.items.unwrap_or_default() {
                if self.is_recording() {
                    self.note_objects(&served, Some(&Listed::Sent(text, &served).parse()?), None);
                }
                take(Listed::Sent(text, &served))?;
            }
            let text = |field: &str| page.metadata[field].as_str().unwrap_or_default().to_owned();
            next = text("continue");
            if next.is_empty() {
                self.note_objects(&served, None, Some(selection));
                return Ok(Some(Listing { path, resource_version: text("resourceVersion") }));
            }
        }
    }

    /// The reply to a write stands for a list of that one object. `None` if a list would give another version of it.
    pub(crate) async fn as_listed(&self, target: &Address, stored: &Value) -> Option<Listing> {
        let served = self.served(&target.resource, None).await.ok()??;
        let resource_version = stored["metadata"]["resourceVersion"].as_str()?.into();
        (stored["apiVersion"] == served.api_version)
            .then(|| Listing { path: list_path(&served, &target.selection()), resource_version })
    }

    /// The version at which the server has no such object. `None` if it has one.
    pub(crate) async fn absent_at(&self, target: &Address) -> Result<Option<String>, ApiError> {
        let listing = self.list_if_absent(target).await?;
        Ok(listing.map(|listing| listing.resource_version))
    }

    async fn list_if_absent(&self, target: &Address) -> Result<Option<Listing>, ApiError> {
        let mut is_absent = true;
        let note = |_: Listed| {
            is_absent = false;
            Ok(())
        };
        Ok(self.list(&target.selection(), note).await?.filter(|_| is_absent))
    }

    /// Whether the server vouches that an object has not existed since a version. It remembers only a few minutes, and
    /// nothing from before its start.
    pub(crate) async fn has_stayed_absent(&self, target: &Address, since: &str) -> Result<bool, ApiError> {
        // The list also brings the cache that serves watches up to date.
        let Some(Listing { path, .. }) = self.list_if_absent(target).await? else { return Ok(false) };
        let path = format!("{path}&watch=true&resourceVersion={}&timeoutSeconds={}", encode(since), REPLAY.as_secs());
        let started = Instant::now();
        match self.bytes(Method::GET, &path, None).await {
            Err(error) if error.is(410) => Ok(false),
            Err(error) => Err(error),
            // An event, or the word that the version is too old.
            Ok(events) if !events.trim_ascii().is_empty() => Ok(false),
            Ok(_) if started.elapsed() < REPLAY / 2 => Err(ApiError::unanswered(anyhow::anyhow!("the watch was cut"))),
            Ok(_) => Ok(true),
        }
    }

    /// What happens after a list. It makes no request until it is polled, and after an error it must be dropped.
    pub(crate) fn watch(&self, listing: Listing) -> LocalBoxStream<'_, Result<Update, ApiError>> {
        let next = move |(mut listing, mut open): (Listing, Option<(LocalBoxStream<'static, _>, Instant)>)| async move {
            loop {
                let (lines, opened) = match &mut open {
                    Some(open) => open,
                    None => open.insert((self.open_watch(&listing).await?, Instant::now())),
                };
                let line: Option<std::io::Result<String>> = timeout(SILENCE, lines.next()).await.unwrap_or(None);
                let Some(line) = line.transpose().map_err(ApiError::unanswered)? else {
                    if opened.elapsed() < SHORT_LIFE {
                        return Err(ApiError::unanswered(anyhow::anyhow!("the watch was cut")));
                    }
                    open = None;
                    continue;
                };
                let mut event: Value = serde_json::from_str(&line).map_err(ApiError::unanswered)?;
                let object = event["object"].take();
                listing.resource_version = object["metadata"]["resourceVersion"].as_str().unwrap_or_default().into();
                match event["type"].as_str() {
                    Some("ADDED" | "MODIFIED") => return Ok(Some((Update::Put(object), (listing, open)))),
                    Some("DELETED") => return Ok(Some((Update::Gone(object), (listing, open)))),
                    Some("BOOKMARK") => {}
                    _ => return Err(ApiError::answered(410, object.to_string().as_bytes(), Duration::ZERO)),
                }
            }
        };
        stream::try_unfold((listing, None), next).boxed_local()
    }

    async fn open_watch(
        &self,
        listing: &Listing,
    ) -> Result<LocalBoxStream<'static, std::io::Result<String>>, ApiError> {
        let Listing { path, resource_version } = listing;
        let path = format!("{path}&watch=true&allowWatchBookmarks=true&resourceVersion={resource_version}");
        let reply = timeout(DEADLINE, self.open(Method::GET, &path, None)).await.map_err(ApiError::unanswered)??;
        Ok(reply.into_body().into_data_stream().map_err(std::io::Error::other).into_async_read().lines().boxed_local())
    }
}
