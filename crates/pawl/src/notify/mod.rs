//! `--notify`: tells a webhook when a run starts, is overdue, holds, needs approval or ends.

mod delivery;
mod notice;

use std::cell::RefCell;

use anyhow::Context as _;
use pawl_engine::{Event, Stop};
use url::Url;

use self::delivery::Delivery;
use self::notice::Notices;

pub(crate) const VARIABLE: &str = "PAWL_NOTIFY";

pub(crate) struct Notifier {
    notices: RefCell<Notices>,
    delivery: Delivery,
}

impl Notifier {
    /// The address is a secret, so no error or log line quotes any part of it.
    pub(crate) fn start(address: &str, pipeline: &str) -> anyhow::Result<Self> {
        let url = Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.with_context(|| format!("--notify ({VARIABLE}) must be an http or https URL"))?;
        Ok(Self { notices: RefCell::new(Notices::new(pipeline)), delivery: Delivery::start(url)? })
    }

    /// `context` is the kubeconfig's, if there is one.
    pub(crate) fn observe(&self, event: &Event, context: Option<&str>) {
        if let Some(notice) = self.notices.borrow_mut().about(event, context) {
            self.delivery.post(notice);
        }
    }

    /// Tells of the failure, if there was one, and gives what is under way a last moment to arrive.
    pub(crate) async fn finish(&self, failure: Option<&Stop>, context: Option<&str>) {
        if let Some(stop) = failure {
            self.delivery.post(self.notices.borrow().stopped(stop, context));
        }
        self.delivery.finish().await;
    }
}
