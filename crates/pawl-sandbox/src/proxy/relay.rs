//! The way of one request through the proxy.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use futures::stream;
use http::{HeaderMap, Method, Response, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::request::{Envelope, Metadata};
use super::{Client, Fault, Injection, Request, Shared};
use crate::tasks::{Body, reply};

const JSON: &str = "application/json";
/// The API server's own words. Helm passes on the text of an error, and not its code.
const TIMED_OUT: &str = "Timeout: request did not complete within requested timeout - context deadline exceeded";

pub(super) async fn handle(
    shared: Arc<Shared>,
    client: Arc<Client>,
    http: http::Request<Incoming>,
) -> Result<Response<Body>> {
    // A container's processes end with its first one, also those that left its process group.
    let has_ended = |process: &Weak<_>| process.upgrade().is_none_or(|p: Arc<crate::Process>| p.exit_code().is_some());
    ensure!(!client.process.get().is_some_and(has_ended), "the pod has ended");
    let (head, body) = http.into_parts();
    let request = Request::parse(&client.name, &head, body.collect().await?.to_bytes());
    let index = {
        let mut record = shared.record.lock().unwrap();
        record.push(request.clone());
        record.len() - 1
    };
    // A task of its own, because a request that was sent takes effect even if its sender hangs up.
    let tasks = shared.tasks.clone();
    tasks.spawn(Passage { shared, client, request, index }.run(head.headers)).await?.context("the proxy has stopped")?
}

struct Passage {
    shared: Arc<Shared>,
    client: Arc<Client>,
    request: Request,
    index: usize,
}

impl Passage {
    async fn run(mut self, headers: HeaderMap) -> Result<Response<Body>> {
        if let Some(response) = self.disturb().await? {
            return Ok(response);
        }
        if !self.request.is_write() {
            let upstream = self.forward(headers).await?;
            self.record(upstream.status().as_u16(), false);
            return self.stream(upstream);
        }
        let response = self.write(headers).await?;
        let replacement = if self.request.changed { self.disturb().await? } else { None };
        Ok(replacement.unwrap_or(response))
    }

    fn fault(&self) -> Option<(Fault, Injection)> {
        self.shared.rules.lock().unwrap().iter_mut().find_map(|rule| rule.strike(&self.request))
    }

    /// Plays the fault that is due, if any. It may answer in the API server's place, or close the connection.
    async fn disturb(&self) -> Result<Option<Response<Body>>> {
        let Some((fault, injection)) = self.fault() else { return Ok(None) };
        let refuse = |code, message: &str| reply(code, JSON, status(code, message).to_string());
        match fault {
            Fault::Status(code, message) => return Ok(Some(refuse(code, &message))),
            Fault::ReplaceReply(code) => return Ok(Some(refuse(code, TIMED_OUT))),
            Fault::Throttle(seconds) => {
                let mut response = refuse(429, "Too many requests, please try again later.");
                response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
                return Ok(Some(response));
            }
            Fault::ExpireWatch => return Ok(Some(reply(200, JSON, expired()))),
            Fault::Silence => return Ok(Some(Response::new(StreamBody::new(stream::pending()).boxed_unsync()))),
            Fault::Reset | Fault::LoseReply => bail!("the connection is to be closed"),
            Fault::KillBefore | Fault::KillAfter => {
                if let Some(process) = self.client.process.get().and_then(Weak::upgrade) {
                    process.signal_group(Signal::KILL);
                }
                bail!("the pod was killed")
            }
            Fault::Delay(time) => tokio::time::sleep(time).await,
            Fault::Hold | Fault::HoldReply => injection.lifted().await,
        }
        Ok(None)
    }

    async fn forward(&self, mut headers: HeaderMap) -> Result<reqwest::Response> {
        for name in [header::HOST, header::AUTHORIZATION, header::ACCEPT_ENCODING, header::TRANSFER_ENCODING] {
            headers.remove(name);
        }
        if let Some(user) = &self.client.user {
            headers.insert("impersonate-user", user.parse()?);
        }
        let upstream = self.shared.api.request(self.request.method.clone(), &self.request.uri);
        Ok(upstream.headers(headers).body(self.request.body.clone()).send().await?)
    }

    /// Forwards a write while nobody else in the sandbox writes, so that a new version can only be its doing.
    async fn write(&mut self, mut headers: HeaderMap) -> Result<Response<Body>> {
        let turn = self.shared.api.turn.clone();
        let _turn = turn.write().await;
        let before = if self.request.method == Method::POST { Metadata::default() } else { self.stored().await? };
        headers.insert(header::ACCEPT, JSON.parse()?);
        let upstream = self.forward(headers).await?;
        let (code, headers) = (upstream.status(), upstream.headers().clone());
        let body = upstream.bytes().await?;
        let changed = code.is_success()
            && match self.request.method {
                Method::POST => true,
                Method::DELETE => before.deletion_timestamp.is_none(),
                // The write that removes the last finalizer is answered with the old version of an object that is gone.
                _ if before.deletion_timestamp.is_some() => {
                    self.stored().await?.resource_version != before.resource_version
                }
                _ => Envelope::of(&body).metadata.resource_version != before.resource_version,
            };
        self.record(code.as_u16(), changed);
        let mut response = reply(code.as_u16(), JSON, body);
        *response.headers_mut() = headers;
        Ok(response)
    }

    async fn stored(&self) -> Result<Metadata> {
        let path = self.request.uri.split('?').next().unwrap_or_default();
        let only_metadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
        let response = self.shared.api.request(Method::GET, path).header(header::ACCEPT, only_metadata).send().await?;
        Ok(Envelope::of(&response.bytes().await?).metadata)
    }

    fn record(&mut self, status: u16, changed: bool) {
        (self.request.answered, self.request.status, self.request.changed) =
            (Some(Instant::now()), Some(status), changed);
        self.shared.record.lock().unwrap()[self.index] = self.request.clone();
    }

    /// Passes a reply on as it arrives. A watch can be expired between two events.
    fn stream(&self, upstream: reqwest::Response) -> Result<Response<Body>> {
        let (code, headers) = (upstream.status(), upstream.headers().clone());
        let expirable = self.request.is_watch && headers.get(header::CONTENT_TYPE).is_some_and(|value| value == JSON);
        let start = Some((upstream, self.shared.expiry.subscribe(), true));
        let frames = stream::unfold(start, move |state| async move {
            let (mut upstream, mut expiry, between_events) = state?;
            let chunk = tokio::select! {
                chunk = upstream.chunk() => chunk,
                _ = expiry.changed(), if expirable && between_events => return Some((Ok(Frame::data(expired())), None)),
            };
            Some(match chunk.transpose()? {
                Ok(chunk) => (Ok(Frame::data(chunk.clone())), Some((upstream, expiry, chunk.ends_with(b"\n")))),
                Err(error) => (Err(io::Error::other(error)), None),
            })
        });
        let mut response = Response::builder().status(code).body(StreamBody::new(frames).boxed_unsync())?;
        *response.headers_mut() = headers;
        Ok(response)
    }
}

fn status(code: u16, message: &str) -> Value {
    let reason = match code {
        400 => "BadRequest",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        422 => "Invalid",
        429 => "TooManyRequests",
        500 => "InternalError",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "",
    };
    json!({
        "apiVersion": "v1", "kind": "Status", "metadata": {},
        "status": "Failure", "code": code, "reason": reason, "message": message,
    })
}

fn expired() -> Bytes {
    format!("{}\n", json!({"type": "ERROR", "object": status(410, "too old resource version")})).into()
}
