//! Posts notices beside the run, which never waits for them and never fails for them.

use std::cell::RefCell;
use std::time::Duration;

use pawl_images::network;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, StatusCode};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tracing::warn;
use url::Url;

const BACKLOG: usize = 64;
const REQUEST_DEADLINE: Duration = Duration::from_secs(10);
/// Before the second and the third attempt.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];
/// How long a notice waits for the one before it. Order is worth that much, and no more.
const TURN: Duration = Duration::from_millis(300);
/// How long a process whose run has ended stays for its last notices.
const LAST_WAIT: Duration = Duration::from_secs(2);

pub(super) struct Delivery(RefCell<Option<(mpsc::Sender<Value>, JoinHandle<()>)>>);

impl Delivery {
    pub(super) fn start(url: Url) -> anyhow::Result<Self> {
        // A redirect would turn the POST into a GET, and name the secret address as its referrer.
        let client = network::client_for(&url)?.redirect(reqwest::redirect::Policy::none()).timeout(REQUEST_DEADLINE);
        let (sender, notices) = mpsc::channel(BACKLOG);
        let task = tokio::spawn(deliver_all(client.build(), url, notices));
        Ok(Self(RefCell::new(Some((sender, task)))))
    }

    pub(super) fn post(&self, notice: Value) {
        if self.0.borrow().as_ref().is_some_and(|(sender, _)| sender.try_send(notice).is_err()) {
            warn!("a notification was not sent");
        }
    }

    pub(super) async fn finish(&self) {
        let Some((sender, task)) = self.0.take() else { return };
        drop(sender);
        if timeout(LAST_WAIT, task).await.is_err() {
            warn!("a notification may not have arrived: the receiver has not accepted it");
        }
    }
}

async fn deliver_all(client: reqwest::Result<Client>, url: Url, mut notices: mpsc::Receiver<Value>) {
    let client = match client {
        Ok(client) => client,
        Err(error) => return warn!("no notification can be sent: {}", network::cause_of(error)),
    };
    let mut under_way = JoinSet::new();
    while let Some(notice) = notices.recv().await {
        under_way.spawn(deliver(client.clone(), url.clone(), notice));
        timeout(TURN, async { while under_way.join_next().await.is_some() {} }).await.ok();
    }
    under_way.join_all().await;
}

async fn deliver(client: Client, url: Url, notice: Value) {
    let mut pauses = PAUSES.into_iter();
    loop {
        let request = client.post(url.clone()).header(CONTENT_TYPE, "application/json").body(notice.to_string());
        let (cause, may_pass) = match request.send().await.map(|response| response.status()) {
            Ok(status) if status.is_success() => return,
            Ok(status) => {
                (format!("HTTP {status}"), status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS)
            }
            Err(error) => (network::cause_of(error), true),
        };
        match pauses.next().filter(|_| may_pass) {
            Some(pause) => sleep(pause).await,
            None => return warn!("a notification was not delivered: {cause}"),
        }
    }
}
