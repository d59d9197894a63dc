//! The way from one simulated process to the server.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Method, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use kube::client::Body;
use tokio::time::sleep;

use super::server::{Call, Server};

/// Several times the takeover time.
pub(super) const LONGEST_DELAY: Duration = Duration::from_secs(60);

pub(super) fn client(server: Server) -> kube::Client {
    let service = tower::service_fn(move |request: Request<Body>| {
        let server = server.clone();
        async move {
            let (head, body) = request.into_parts();
            let call = Call::new(head.method, &head.uri, &body.collect().await.map_err(io::Error::other)?.to_bytes());
            let (code, lines) = match call.is_watch() {
                true => (200, server.watch(call)),
                false => carry(&server, call).await.map(|(code, text)| (code, stream::iter([text]).boxed()))?,
            };
            let frames = lines.map(|line| Ok::<_, io::Error>(Frame::data(Bytes::from(line))));
            Response::builder().status(code).body(StreamBody::new(frames)).map_err(io::Error::other)
        }
    });
    kube::Client::new(service, "default")
}

async fn carry(server: &Server, call: Call) -> io::Result<(u16, String)> {
    let (latency, lost) =
        (|| sleep(Duration::from_millis(fastrand::u64(1..20))), || Err(io::ErrorKind::ConnectionReset.into()));
    latency().await;
    // Changes to the cluster are few, and are what the faults are for.
    let odds = if call.is_change() { 6 } else { 60 };
    let fault = if server.is_stormy() { fastrand::u8(..odds) } else { u8::MAX };
    match fault {
        0 => lost(),
        1 if call.method != Method::POST || server.world().delays_creates => {
            let (server, delay) = (server.clone(), LONGEST_DELAY.mul_f64(fastrand::f64().powi(3)));
            tokio::spawn(async move {
                sleep(delay).await;
                server.handle(&call);
            });
            lost()
        }
        _ => {
            let (code, reply) = server.handle(&call);
            latency().await;
            if fault == 2 { lost() } else { Ok((code, reply.to_string())) }
        }
    }
}
