//! The few calls of containerd's gRPC API that pawl makes. They are the same in containerd 1.x and 2.x.
//!
//! The messages have only the fields that pawl uses, under the numbers of `content.proto` and `leases.proto`.

use std::{collections::HashMap, path::Path};

use bytes::Bytes;
use futures::Stream;
use tonic::{
    Request, Response, Status, Streaming,
    client::Grpc,
    codegen::http::uri::PathAndQuery,
    metadata::AsciiMetadataValue,
    transport::{Channel, Endpoint},
};
use tonic_prost::ProstCodec;

use super::ctr::NAMESPACE;

const CREATE_LEASE: &str = "/containerd.services.leases.v1.Leases/Create";
const DELETE_LEASE: &str = "/containerd.services.leases.v1.Leases/Delete";
const WRITE: &str = "/containerd.services.content.v1.Content/Write";
/// The label that gives a lease's end, in RFC 3339.
const EXPIRY: &str = "containerd.io/gc.expire";

#[derive(Clone, Copy, Debug, prost::Enumeration)]
pub(super) enum Action {
    /// Opens the blob, or fails with `AlreadyExists`.
    Stat = 0,
    /// At offset 0, this first drops whatever an earlier writer left.
    Write = 1,
    /// Fails with `FailedPrecondition` unless the bytes have the expected digest.
    Commit = 2,
}

#[derive(prost::Message)]
pub(super) struct WriteRequest {
    #[prost(enumeration = "Action", tag = "1")]
    pub(super) action: i32,
    /// The name of the blob for as long as it is unfinished.
    #[prost(string, tag = "2")]
    pub(super) reference: String,
    #[prost(uint64, tag = "3")]
    pub(super) total: u64,
    #[prost(string, tag = "4")]
    pub(super) expected: String,
    #[prost(uint64, tag = "5")]
    pub(super) offset: u64,
    #[prost(bytes = "bytes", tag = "6")]
    pub(super) data: Bytes,
}

#[derive(prost::Message)]
struct CreateLease {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(map = "string, string", tag = "3")]
    labels: HashMap<String, String>,
}

#[derive(prost::Message)]
struct DeleteLease {
    #[prost(string, tag = "1")]
    id: String,
}

/// A connection whose writes all belong to one lease. containerd keeps what a lease holds, though no image names it.
#[derive(Clone)]
pub(super) struct Client {
    channel: Channel,
    lease: String,
}

impl Client {
    /// Connects at the first call.
    pub(super) fn new(socket: &Path, lease: String) -> Result<Self, tonic::transport::Error> {
        Ok(Self { channel: Endpoint::from_shared(format!("unix:{}", socket.display()))?.connect_lazy(), lease })
    }

    pub(super) async fn create_lease(&self, expiry: jiff::Timestamp) -> Result<(), Status> {
        let labels = [(EXPIRY.into(), expiry.strftime("%FT%TZ").to_string())].into();
        self.call(CREATE_LEASE, CreateLease { id: self.lease.clone(), labels }).await
    }

    pub(super) async fn delete_lease(&self) -> Result<(), Status> {
        self.call(DELETE_LEASE, DeleteLease { id: self.lease.clone() }).await
    }

    /// Writes one blob. containerd answers each request, and ends the answers after the commit.
    pub(super) async fn write(
        &self,
        requests: impl Stream<Item = WriteRequest> + Send + 'static,
    ) -> Result<Streaming<()>, Status> {
        let (request, path) = (self.request(requests), PathAndQuery::from_static(WRITE));
        Ok(self.ready().await?.streaming(request, path, ProstCodec::default()).await?.into_inner())
    }

    async fn call(&self, path: &'static str, message: impl prost::Message + 'static) -> Result<(), Status> {
        let (request, path) = (self.request(message), PathAndQuery::from_static(path));
        self.ready().await?.unary(request, path, ProstCodec::default()).await.map(Response::into_inner)
    }

    async fn ready(&self) -> Result<Grpc<Channel>, Status> {
        let mut grpc = Grpc::new(self.channel.clone());
        grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
        Ok(grpc)
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        let lease = self.lease.parse().expect("a lease's name is ASCII");
        request.metadata_mut().insert("containerd-namespace", AsciiMetadataValue::from_static(NAMESPACE));
        request.metadata_mut().insert("containerd-lease", lease);
        request
    }
}
