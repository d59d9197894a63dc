//! Nodes on which pods come and go: the real kube-controller-manager and kube-scheduler, and a stand-in for the kubelets.
//!
//! No container runs. A pod becomes ready as soon as it is scheduled, and goes as soon as it is deleted. The pod of a Job
//! ends as its [`Script`] says.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::Api;
use crate::api::kinds::{NODE, POD};
use crate::control_plane::launch;
use crate::object::{Object, condition, now};
use crate::process::{Process, scratch};
use crate::tasks::{Tasks, reply};
use crate::tools::Tool;

const CLIENT_FLAGS: &[&str] = &["--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"];
const CONTROLLERS: [&str; 6] = ["daemonset", "deployment", "disruption", "garbagecollector", "job", "replicaset"];
/// How often the kubelets look at their pods.
const PERIOD: Duration = Duration::from_millis(100);

/// What the container of a Job's pod does.
#[derive(Clone, Default)]
pub struct Script {
    pub log: Vec<String>,
    /// `None` keeps it running.
    pub exit_code: Option<i32>,
    /// What it writes to its termination log.
    pub message: Option<String>,
}

type Scripts = Box<dyn Fn(&Value) -> Script + Send>;

struct Kubelets {
    scripts: Scripts,
    /// Each line with its time, by the pod's key.
    logs: HashMap<String, Vec<String>>,
    /// The names of the Jobs' pods, as they started.
    started: Vec<String>,
}

/// Drop it before its sandbox, whose API server goes on to another test.
pub struct Nodes {
    kubelets: Arc<Mutex<Kubelets>>,
    tasks: Tasks,
    _controllers: [Process; 2],
    _folder: TempDir,
}

impl Nodes {
    /// Adds `node-1` and so on to a bare cluster. Every Job succeeds, until [`Self::script`] says otherwise.
    pub async fn start(api: &Api, count: usize) -> Result<Self> {
        let succeed = |_: &Value| Script { log: vec!["done".into()], exit_code: Some(0), message: None };
        let kubelets = Kubelets { scripts: Box::new(succeed), logs: HashMap::new(), started: Vec::new() };
        let (kubelets, tasks, folder) = (Arc::new(Mutex::new(kubelets)), Tasks::default(), scratch()?);
        api.endpoint().write_kubeconfig(&folder.path().join("kubeconfig"))?;
        let manager = [format!("--controllers={}", CONTROLLERS.join(",")), "--flex-volume-plugin-dir=plugins".into()];
        let controllers = [
            launch(Tool::KubeControllerManager, folder.path(), CLIENT_FLAGS, &manager).await?,
            launch(Tool::KubeScheduler, folder.path(), CLIENT_FLAGS, &[]).await?,
        ];
        let nodes = Self { kubelets: kubelets.clone(), tasks, _controllers: controllers, _folder: folder };

        let port = nodes.serve_logs().await?;
        for name in (1..=count).map(|number| format!("node-{number}")) {
            let room = json!({"cpu": "8", "memory": "32Gi", "pods": "110"});
            let status = json!({
                "conditions": [condition("Ready", true)], "capacity": room, "allocatable": room,
                "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
            });
            api.create(
                NODE,
                &name,
                json!({"metadata": {"labels": {"kubernetes.io/hostname": name}}, "status": status}),
            )
            .await?;
        }
        let api = api.clone();
        nodes.tasks.spawn(async move {
            loop {
                for pod in api.list(POD).await.unwrap_or_default() {
                    // A write that loses a race is made again in the next round.
                    tend(&api, &kubelets, &pod).await.ok();
                }
                tokio::time::sleep(PERIOD).await;
            }
        });
        Ok(nodes)
    }

    /// Says what each pod of a Job does from now on. One that is running is asked again, and its log may grow.
    pub fn script(&self, scripts: impl Fn(&Value) -> Script + Send + 'static) {
        self.kubelets.lock().unwrap().scripts = Box::new(scripts);
    }

    /// The names of the Jobs' pods that have started, in order.
    pub fn started(&self) -> Vec<String> {
        self.kubelets.lock().unwrap().started.clone()
    }

    /// Answers the API server's `/containerLogs/NAMESPACE/POD/CONTAINER`, always with the whole log and its times.
    async fn serve_logs(&self) -> Result<u16> {
        let identity = crate::tls::loopback_identity()?;
        let tls = crate::tls::acceptor(&identity)?;
        let kubelets = self.kubelets.clone();
        let handler = move |request: http::Request<_>| {
            let key = request.uri().path().split('/').skip(2).take(2).collect::<Vec<_>>().join("/");
            let log = kubelets.lock().unwrap().logs.get(&key).map(|lines| lines.concat());
            std::future::ready(Ok(reply(200, "text/plain", log.unwrap_or_default())))
        };
        Ok(self.tasks.serve(Some(tls), handler).await?.port())
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        self.tasks.stop();
    }
}

impl Kubelets {
    /// Runs a Job's pod a little further.
    fn run(&mut self, pod: &Value) -> Script {
        let script = (self.scripts)(pod);
        if !self.logs.contains_key(&pod.key()) {
            self.started.push(pod.name().into());
        }
        let log = self.logs.entry(pod.key()).or_default();
        log.extend(script.log.iter().skip(log.len()).map(|line| format!("{} {line}\n", jiff::Timestamp::now())));
        script
    }
}

async fn tend(api: &Api, kubelets: &Mutex<Kubelets>, pod: &Value) -> Result<()> {
    let phase = pod.text("/status/phase");
    if pod["metadata"]["deletionTimestamp"].is_string() {
        return api.delete(POD, &pod.key()).await;
    }
    if pod.text("/spec/nodeName").is_empty() || ["Succeeded", "Failed"].contains(&phase) {
        return Ok(());
    }
    let script =
        if pod.text("/spec/restartPolicy") == "Always" { Script::default() } else { kubelets.lock().unwrap().run(pod) };
    let (phase, state) = match script.exit_code {
        None if phase == "Running" => return Ok(()),
        None => ("Running", json!({"running": {"startedAt": now()}})),
        Some(code) => {
            let (phase, reason) = if code == 0 { ("Succeeded", "Completed") } else { ("Failed", "Error") };
            (
                phase,
                json!({"terminated": {"exitCode": code, "reason": reason, "message": script.message, "finishedAt": now()}}),
            )
        }
    };
    let ready = script.exit_code.is_none();
    let container = json!({
        "name": pod.text("/spec/containers/0/name"), "image": pod.text("/spec/containers/0/image"), "imageID": "",
        "ready": ready, "restartCount": 0, "state": state,
    });
    let conditions = [condition("PodScheduled", true), condition("Ready", ready)];
    let status = json!({"phase": phase, "qosClass": pod["status"]["qosClass"], "containerStatuses": [container], "conditions": conditions});
    api.report(POD, pod, status).await
}
