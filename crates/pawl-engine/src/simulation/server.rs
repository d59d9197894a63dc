//! As much of an API server as the simulation needs: a few kinds in one namespace, with versions and UIDs.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use http::{Method, Uri};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::programs;
use crate::cluster::laid_over;

const CORE: &str = "/api/v1/";
const BATCH: &str = "/apis/batch/v1/";

pub(super) struct Call {
    pub(super) method: Method,
    path: String,
    resource: String,
    name: Option<String>,
    query: HashMap<String, String>,
    body: Value,
}

impl Call {
    pub(super) fn new(method: Method, uri: &Uri, body: &[u8]) -> Self {
        let in_group = uri.path().trim_start_matches(CORE).trim_start_matches(BATCH);
        let mut parts = in_group.trim_start_matches("namespaces/default/").split('/');
        let (resource, body) =
            (parts.next().unwrap().into(), serde_json::from_slice::<Value>(body).unwrap_or_default());
        let name = parts.next().or(body["metadata"]["name"].as_str()).map(Into::into);
        let pairs = uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
        let query =
            pairs.map(|(key, value)| (key.into(), percent_decode_str(value).decode_utf8_lossy().into())).collect();
        Self { method, path: uri.path().into(), resource, name, query, body }
    }

    pub(super) fn is_watch(&self) -> bool {
        self.query.contains_key("watch")
    }

    /// Whether it would store something other than pawl's own records.
    pub(super) fn is_change(&self) -> bool {
        let is_record = self.name.as_ref().is_none_or(|name| name.starts_with("pawl"));
        self.method != Method::GET && !self.query.contains_key("dryRun") && !is_record
    }

    fn selects(&self, resource: &str, object: &Value) -> bool {
        let terms = |selector: &str| self.query.get(selector).into_iter().flat_map(|terms| terms.split(','));
        let has_label = |term: &str| match term.split_once('=') {
            Some((key, value)) => object["metadata"]["labels"][key] == value,
            None => object["metadata"]["labels"][term].is_string(),
        };
        let has_name = |term: &str| term.strip_prefix("metadata.name=") == object["metadata"]["name"].as_str();
        resource == self.resource && terms("labelSelector").all(has_label) && terms("fieldSelector").all(has_name)
    }
}

#[derive(Default)]
pub(super) struct World {
    /// By resource and name.
    pub(super) objects: BTreeMap<(String, String), Value>,
    /// What watches send: the resource, the type and the object. Its length is the newest version.
    pub(super) log: Vec<(String, &'static str, Value)>,
    logged: watch::Sender<()>,
    /// Each change to the data of a ConfigMap that is not pawl's. A deletion is null.
    pub(super) changes: Vec<(String, Value)>,
    /// What every process has told its caller.
    pub(super) events: Vec<Value>,
    /// The program that worked last, and how often one has gone on working after another had.
    pub(super) last_worker: u64,
    pub(super) overlaps: usize,
    pub(super) has_hotfix: bool,
    pub(super) delays_creates: bool,
}

impl World {
    pub(super) fn data(&self, name: &str) -> Value {
        self.objects.get(&("configmaps".into(), name.into())).map_or(Value::Null, |object| object["data"].clone())
    }

    /// `None` deletes the object.
    pub(super) fn store(&mut self, resource: &str, name: &str, object: Option<Value>) -> Value {
        let (key, version) = ((resource.into(), name.into()), (self.log.len() + 1).to_string());
        let (old, kind) = (self.objects.remove(&key), if object.is_some() { "MODIFIED" } else { "DELETED" });
        let data = object.as_ref().map_or(Value::Null, |object| object["data"].clone());
        if resource == "configmaps" && !name.starts_with("pawl") && old.as_ref().is_none_or(|old| old["data"] != data) {
            self.changes.push((name.into(), data));
        }
        let uid = old.as_ref().map_or(json!(version), |old| old["metadata"]["uid"].clone());
        let metadata =
            json!({"metadata": {"name": name, "namespace": "default", "uid": uid, "resourceVersion": version}});
        let stored = laid_over(object.as_ref().or(old.as_ref()).unwrap(), &metadata);
        self.objects.extend(object.map(|_| (key, stored.clone())));
        self.log.push((resource.into(), kind, stored.clone()));
        self.logged.send_replace(());
        stored
    }

    /// Stores a ConfigMap as a controller would, which is no change of pawl's.
    pub(super) fn plant(&mut self, name: &str, data: Value) {
        let changes = self.changes.len();
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"labels": {}}, "data": data});
        self.store("configmaps", name, Some(object));
        self.changes.truncate(changes);
    }

    /// What a write would leave of an object, or the code with which it is refused.
    fn written(&self, call: &Call, live: Option<&Value>) -> Result<Option<Value>, u16> {
        let Call { method, body, .. } = call;
        let Some(live) = live else { return if method == Method::POST { Ok(Some(body.clone())) } else { Err(404) } };
        let mut wanted = live.clone();
        match *method {
            Method::POST => return Err(409),
            Method::DELETE => {
                let holds = |(field, value): (&String, &Value)| live["metadata"][field] == *value;
                return if body["preconditions"].as_object().unwrap().iter().all(holds) { Ok(None) } else { Err(409) };
            }
            Method::PUT => wanted = body.clone(),
            _ if body.is_array() => {
                let patch: json_patch::Patch = serde_json::from_value(body.clone()).unwrap();
                json_patch::patch(&mut wanted, &patch).map_err(|_| 409u16)?;
            }
            _ => wanted = laid_over(live, body),
        }
        if wanted["metadata"]["resourceVersion"] == live["metadata"]["resourceVersion"] {
            Ok(Some(wanted))
        } else {
            Err(409)
        }
    }

    fn answer(&mut self, call: &Call) -> Result<Value, u16> {
        let Some(name) = &call.name else {
            let items = self.objects.iter().filter(|((resource, _), object)| call.selects(resource, object));
            let items: Vec<_> = items.map(|(_, object)| object).collect();
            return Ok(json!({"items": items, "metadata": {"resourceVersion": self.log.len().to_string()}}));
        };
        let live = self.objects.get(&(call.resource.clone(), name.clone()));
        if call.method == Method::GET {
            return live.cloned().ok_or(404);
        }
        let wanted = self.written(call, live)?;
        if call.query.contains_key("dryRun") {
            return Ok(wanted.unwrap_or_default());
        }
        let stored = self.store(&call.resource, name, wanted);
        if name == "remade" {
            self.plant(name, json!({"by": "a controller"}));
        }
        Ok(stored)
    }
}

#[derive(Clone)]
pub(super) struct Server {
    world: Arc<Mutex<World>>,
    calm_from: Instant,
}

impl Server {
    pub(super) fn new(storm: Duration) -> Self {
        let mut world = World { delays_creates: true, ..World::default() };
        world.plant("app", json!({"count": "0"}));
        world.plant("database", json!({"migrations": "0"}));
        world.plant("remade", json!({"by": "a controller"}));
        programs::deploy(&mut world, json!({"replicas": 1}));
        Self { world: Arc::new(world.into()), calm_from: Instant::now() + storm }
    }

    pub(super) fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    /// The same server, for a client that has no faults.
    pub(super) fn calm(&self) -> Self {
        Self { calm_from: Instant::now(), ..self.clone() }
    }

    pub(super) fn is_stormy(&self) -> bool {
        Instant::now() < self.calm_from
    }

    pub(super) fn label(&self, name: &str, key: &str, value: &str) {
        let world = &mut *self.world();
        let labelled = laid_over(
            &world.objects[&("configmaps".into(), name.into())],
            &json!({"metadata": {"labels": {key: value}}}),
        );
        world.store("configmaps", name, Some(labelled));
    }

    pub(super) fn handle(&self, call: &Call) -> (u16, Value) {
        let served = |name, kind| json!({"name": name, "kind": kind, "namespaced": true});
        let answer = match &*call.path {
            "/api/v1" => Ok(
                json!({"resources": [served("configmaps", "ConfigMap"), served("secrets", "Secret"), served("pods", "Pod")]}),
            ),
            "/apis" => Ok(json!({"groups": [{"name": "batch", "versions": [{"groupVersion": "batch/v1"}]}]})),
            "/apis/batch/v1" => Ok(json!({"resources": [served("jobs", "Job")]})),
            path if !path.starts_with(CORE) && !path.starts_with(BATCH) => Ok(json!({})),
            _ => self.world().answer(call),
        };
        answer.map_or_else(
            |code| (code, json!({"message": "refused", "details": {"name": call.name}})),
            |reply| (200, reply),
        )
    }

    pub(super) fn watch(&self, call: Call) -> BoxStream<'static, String> {
        let (seen, logged) = (call.query["resourceVersion"].parse::<usize>().unwrap(), self.world().logged.subscribe());
        let next = |(server, call, mut seen, mut logged): (Self, Call, usize, watch::Receiver<()>)| async move {
            loop {
                let entry = server.world().log.get(seen).cloned();
                let Some((resource, kind, object)) = entry else {
                    logged.changed().await.ok()?;
                    continue;
                };
                seen += 1;
                if call.selects(&resource, &object) {
                    return Some((
                        format!("{}\n", json!({"type": kind, "object": object})),
                        (server, call, seen, logged),
                    ));
                }
            }
        };
        let timeout = Duration::from_secs(call.query.get("timeoutSeconds").map_or(1800, |text| text.parse().unwrap()));
        stream::unfold((self.clone(), call, seen, logged), next).take_until(sleep(timeout)).boxed()
    }
}
