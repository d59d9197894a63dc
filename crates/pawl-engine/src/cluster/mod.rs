//! Every request to the API server. Each is made once, with a deadline: retrying is the caller's decision.
//!
//! Lists and watches are plain requests too. kube's `watcher` puts no deadline on a list and drops `Retry-After`.

mod address;
mod complaint;
mod discovery;
mod error;
mod files;
mod json;
mod listed;
mod overlay;
mod read;
mod recording;

use std::cell::{Cell, RefCell};
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{HeaderValue, Method, Response};
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value;
use tokio::time::{Instant, timeout};

pub(crate) use self::address::{Address, Selection, reference};
pub use self::complaint::about_kubeconfig;
pub(crate) use self::discovery::{Served, split};
pub(crate) use self::error::ApiError;
pub use self::files::ClusterFiles;
pub(crate) use self::files::{Contents, StandIns};
pub(crate) use self::json::{laid_over, merge_patch, same};
pub(crate) use self::listed::{Fingerprint, Listed};
pub(crate) use self::overlay::Overlay;
pub(crate) use self::read::Update;

/// Longer than the 30 s that an admission webhook may take.
const DEADLINE: Duration = Duration::from_secs(40);
/// For how long after a broken connection the API server must say that it is ready.
const RESTART: Duration = Duration::from_secs(60);
/// In bytes.
const LONGEST_LOG: usize = 64 << 10;
pub(crate) const LONGEST_LOG_PAGE: usize = 1 << 20;
/// Under this name the API server records the fields that pawl has set.
pub(crate) const FIELD_MANAGER: &str = "pawl";

/// A request that changes one object.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Request {
    Create(Value),
    Replace(Value),
    JsonPatch {
        operations: Vec<Value>,
        status: bool,
    },
    MergePatch(Value),
    /// A server-side apply under the name of another field manager. Only ever a dry run.
    Apply {
        body: Value,
        manager: &'static str,
        force: bool,
    },
    Delete {
        preconditions: Value,
    },
    /// With these `DeleteOptions`. An eviction respects disruption budgets, and a delete does not.
    RemovePod {
        options: Value,
        evict: bool,
    },
}

enum Backend {
    Server(kube::Client),
    Files(Box<ClusterFiles>),
}

pub(crate) struct Cluster {
    backend: Backend,
    /// What the server has answered, while a snapshot is being taken.
    recording: RefCell<Option<Contents>>,
    pub(crate) url: String,
    discovered: RefCell<discovery::Documents>,
    broken_at: Cell<Option<Instant>>,
}

impl Cluster {
    pub(crate) fn new(mut config: kube::Config) -> anyhow::Result<Self> {
        // kube would silently repeat a write after a 503, and one that had landed would then look like a conflict.
        config.default_retry = false;
        config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("pawl/", env!("CARGO_PKG_VERSION")))));
        let url = config.cluster_url.to_string();
        let client = kube::Client::try_from(config).map_err(|error| {
            let cause = complaint::about_plugin(&error).unwrap_or_else(|| error.to_string());
            anyhow::anyhow!("cannot set up the connection to the cluster: {cause}")
        })?;
        Ok(Self::with_client(client, url))
    }

    pub(crate) fn with_client(client: kube::Client, url: String) -> Self {
        Self::of(Backend::Server(client), url)
    }

    pub(crate) fn of_files(files: ClusterFiles) -> Self {
        let url = files.server();
        Self::of(Backend::Files(files.into()), url)
    }

    fn of(backend: Backend, url: String) -> Self {
        Self { backend, recording: RefCell::default(), url, discovered: RefCell::default(), broken_at: Cell::default() }
    }

    /// The files that stand for the cluster, if it is not a real one. Nothing may then use the network.
    pub(crate) fn files(&self) -> Option<&ClusterFiles> {
        if let Backend::Files(files) = &self.backend { Some(files) } else { None }
    }

    /// `None` unless the cluster is that of a test.
    pub(crate) fn stand_ins(&self) -> Option<&StandIns> {
        self.files()?.stand_ins.as_ref()
    }

    /// Changes the cluster. Only the journal's `Permit` calls this, once the intent has been stored.
    pub(crate) async fn send_unjournalled(&self, target: &Address, request: &Request) -> Result<Value, ApiError> {
        self.write(target, request, false).await
    }

    /// Asks what a write would store, and stores nothing.
    pub(crate) async fn dry_run(&self, target: &Address, request: &Request) -> Result<Value, ApiError> {
        self.write(target, request, true).await
    }

    /// Writes one of pawl's own records: a journal, its Secret or an Event.
    pub(crate) async fn record(&self, target: &Address, request: &Request) -> Result<Value, ApiError> {
        assert!(target.name.starts_with("pawl"), "{target} needs a permit");
        self.write(target, request, false).await
    }

    /// Whether the caller may do what these `ResourceAttributes` describe.
    pub(crate) async fn may(&self, attributes: Value) -> Result<bool, ApiError> {
        if let Some(files) = self.files() {
            return files.may(&attributes);
        }
        let review = serde_json::json!({"spec": {"resourceAttributes": attributes}});
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let allowed =
            self.call(Method::POST, path, Some(("application/json", review))).await?["status"]["allowed"] == true;
        self.note_answer(|contents| _ = contents.reviews.insert(attributes.to_string(), allowed));
        Ok(allowed)
    }

    /// The caller's name, as the API server knows it.
    pub(crate) async fn who_am_i(&self) -> Result<String, ApiError> {
        let (path, review) = ("/apis/authentication.k8s.io/v1/selfsubjectreviews", serde_json::json!({}));
        let answer = self.call(Method::POST, path, Some(("application/json", review))).await?;
        Ok(answer["status"]["userInfo"]["username"].as_str().unwrap_or_default().into())
    }

    /// The last lines of the log of one container of a pod.
    pub(crate) async fn log_tail(&self, pod: &Address, container: &str, lines: usize) -> Result<String, ApiError> {
        self.log(pod, container, &format!("tailLines={lines}&limitBytes={LONGEST_LOG}")).await
    }

    /// A page of that log, from the second in which `time` lies. Each line begins with its own time.
    pub(crate) async fn log_since(
        &self,
        pod: &Address,
        container: &str,
        time: Option<jiff::Timestamp>,
    ) -> Result<String, ApiError> {
        let since = time.map(|time| format!("&sinceTime={}", time.strftime("%FT%TZ"))).unwrap_or_default();
        self.log(pod, container, &format!("timestamps=true&limitBytes={LONGEST_LOG_PAGE}{since}")).await
    }

    async fn log(&self, pod: &Address, container: &str, query: &str) -> Result<String, ApiError> {
        let names = [pod.namespace.as_deref().unwrap_or_default(), &pod.name, container];
        let [namespace, name, container] = names.map(address::encode);

        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/log?container={container}&{query}");
        Ok(String::from_utf8_lossy(&self.bytes(Method::GET, &path, None).await?).into())
    }

    /// What a node's kubelet answers, through the API server.
    pub(crate) async fn ask_kubelet(&self, node: &str, path: &str) -> Result<Value, ApiError> {
        let path: Vec<_> = path.split('/').map(address::encode).collect();
        self.fetch(&format!("/api/v1/nodes/{}/proxy/{}", address::encode(node), path.join("/"))).await
    }

    async fn write(&self, target: &Address, request: &Request, dry_run: bool) -> Result<Value, ApiError> {
        let served = self.served(&target.resource, target.version.as_deref()).await?;
        let served = served.ok_or_else(|| ApiError::answered(404, b"this kind is not served", Duration::ZERO))?;
        let collection = served.path(target.namespace.as_deref());
        let object = format!("{collection}/{}", address::encode(&target.name));
        let (method, path, content_type, body) = match request.clone() {
            Request::Create(body) => (Method::POST, collection, "application/json", body),
            Request::Replace(body) => (Method::PUT, object, "application/json", body),
            Request::MergePatch(body) => (Method::PATCH, object, "application/merge-patch+json", body),
            Request::Apply { body, .. } => (Method::PATCH, object, "application/apply-patch+yaml", body),
            Request::JsonPatch { operations, status } => {
                let path = if status { object + "/status" } else { object };
                (Method::PATCH, path, "application/json-patch+json", operations.into())
            }
            Request::RemovePod { mut options, evict } => {
                options["dryRun"] = serde_json::json!(dry_run.then_some(["All"]));
                let eviction = serde_json::json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": target.name}, "deleteOptions": options});
                match evict {
                    true => (Method::POST, object + "/eviction", "application/json", eviction),
                    false => (Method::DELETE, object, "application/json", options),
                }
            }
            // A delete that has a body takes its options from the body alone.
            Request::Delete { preconditions } => {
                let dry_run = dry_run.then_some(["All"]);
                let options = serde_json::json!({"preconditions": preconditions, "propagationPolicy": "Background", "dryRun": dry_run});
                (Method::DELETE, object, "application/json", options)
            }
        };
        let manager = if let Request::Apply { manager, .. } = request { manager } else { FIELD_MANAGER };
        let dry_run = if dry_run { "&dryRun=All" } else { "" };
        let force = if matches!(request, Request::Apply { force: true, .. }) { "&force=true" } else { "" };
        let path = format!("{path}?fieldManager={manager}&fieldValidation=Strict{dry_run}{force}");
        self.call(method, &path, Some((content_type, body))).await.inspect_err(|error| self.note(error))
    }

    /// Forgets discovery when an error shows it to be out of date.
    fn note(&self, error: &ApiError) {
        if error.unserved() {
            self.discovered.borrow_mut().clear();
        }
    }

    async fn fetch(&self, path: &str) -> Result<Value, ApiError> {
        self.call(Method::GET, path, None).await
    }

    async fn call(&self, method: Method, path: &str, body: Option<(&str, Value)>) -> Result<Value, ApiError> {
        serde_json::from_slice(&self.bytes(method, path, body).await?).map_err(ApiError::unanswered)
    }

    async fn bytes(&self, method: Method, path: &str, body: Option<(&str, Value)>) -> Result<Vec<u8>, ApiError> {
        let reply = async {
            self.await_readiness().await?;
            let body = self.open(method, path, body).await?.into_body().collect().await;
            Ok(body.map_err(ApiError::unanswered)?.to_bytes().into())
        };
        timeout(DEADLINE, reply).await.map_err(ApiError::unanswered)?
    }

    /// An API server that has just restarted answers before it knows its CRDs and its RBAC. Its 404 and 403 would
    /// be taken at their word, so after a broken connection nothing is asked until it says that it is ready.
    async fn await_readiness(&self) -> Result<(), ApiError> {
        if self.broken_at.get().is_some_and(|at| at.elapsed() < RESTART) {
            match self.open(Method::GET, "/readyz", None).await {
                Err(error) if error.code.is_none() => return Err(error),
                Err(error) if !error.is(404) => {
                    return Err(ApiError::answered(503, b"not ready yet", error.retry_after));
                }
                _ => self.broken_at.set(None),
            }
        }
        Ok(())
    }

    /// Sends a request, and gives the reply if it is not an error.
    #[expect(clippy::disallowed_methods, reason = "the one place from which requests leave")]
    async fn open(&self, method: Method, path: &str, body: Option<(&str, Value)>) -> Result<Response<Body>, ApiError> {
        let Backend::Server(client) = &self.backend else {
            return Err(ApiError::unknown("the cluster is read from files"));
        };
        // Without the object's name or the query, which a pipeline may have made out of a secret.
        tracing::debug!(
            "{method} {}",
            path.split('?').next().and_then(|path| path.rsplit_once('/')).unwrap_or_default().0
        );
        let accept = if path == discovery::GROUPS { discovery::AGGREGATED } else { "application/json" };
        let request = http::Request::builder().method(method).uri(path).header(ACCEPT, accept);
        let request = match body {
            Some((content_type, body)) => {
                request.header(CONTENT_TYPE, content_type).body(body.to_string().into_bytes().into())
            }
            None => request.body(Body::empty()),
        };
        let reply = client.send(request.map_err(ApiError::unanswered)?).await.map_err(|error| {
            self.broken_at.set(Some(Instant::now()));
            let cause = complaint::about_plugin(&error);
            let cause = cause.unwrap_or_else(|| anyhow::Error::from(error).root_cause().to_string());
            ApiError::unanswered(anyhow::anyhow!("{}: {cause}", self.url))
        })?;
        if reply.status().is_success() {
            return Ok(reply);
        }
        let seconds = reply.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let code = reply.status().as_u16();
        let body = reply.into_body().collect().await.map(|body| body.to_bytes()).unwrap_or_default();
        Err(ApiError::answered(code, &body, Duration::from_secs(seconds.unwrap_or(0))))
    }
}
