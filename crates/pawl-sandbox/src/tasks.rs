//! Background work that ends with its owner: tasks, loopback HTTP servers and bounded polling.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, bail};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

/// How long the sandbox waits for anything. It only turns a hang into a failure, so it is generous.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) type Body = UnsyncBoxBody<Bytes, io::Error>;

pub(crate) fn reply(code: u16, content_type: &str, body: impl Into<Bytes>) -> Response<Body> {
    let body = Full::new(body.into()).map_err(io::Error::other).boxed_unsync();
    let response = Response::builder().status(code).header(http::header::CONTENT_TYPE, content_type);
    response.body(body).expect("a valid status code and content type")
}

/// Polls `probe` until it gives a value. Fails after two minutes, naming `what` was awaited.
pub async fn eventually<T, F>(what: &str, mut probe: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<Option<T>>>,
{
    let deadline = Instant::now() + PATIENCE;
    loop {
        match probe().await? {
            Some(value) => return Ok(value),
            None if Instant::now() > deadline => bail!("gave up waiting for {what}"),
            None => sleep(Duration::from_millis(20)).await,
        }
    }
}

/// A group of tasks that are stopped together.
#[derive(Clone, Default)]
pub(crate) struct Tasks(CancellationToken);

impl Tasks {
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<Option<T>> {
        tokio::spawn(self.0.clone().run_until_cancelled_owned(task))
    }

    pub(crate) fn stop(&self) {
        self.0.cancel();
    }

    /// Serves HTTP on a free loopback port. An error from `handler` closes the connection with no reply.
    pub(crate) async fn serve<H, F>(&self, tls: Option<TlsAcceptor>, handler: H) -> Result<SocketAddr>
    where
        H: Fn(Request<Incoming>) -> F + Clone + Send + 'static,
        F: Future<Output = Result<Response<Body>>> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (address, tasks) = (listener.local_addr()?, self.clone());
        self.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (tls, service) = (tls.clone(), hyper::service::service_fn(handler.clone()));
                tasks.spawn(async move {
                    stream.set_nodelay(true)?;
                    let http = hyper::server::conn::http1::Builder::new();
                    match tls {
                        Some(tls) => http.serve_connection(TokioIo::new(tls.accept(stream).await?), service).await?,
                        None => http.serve_connection(TokioIo::new(stream), service).await?,
                    }
                    anyhow::Ok(())
                });
            }
        });
        Ok(address)
    }
}
