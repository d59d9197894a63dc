//! Generated drains and deletes, each made by pawl and by the real kubectl on twins. Both must come to the same verdict,
//! and leave the same objects. No controller and no kubelet runs, so nothing but the two programs changes them.
//!
//! `PAWL_KUBECTL_SEEDS` sets how many cases of each kind are tried.

use std::fs;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt, stream};
use pawl_sandbox::kinds::{CONFIG_MAP, DAEMON_SET, DISRUPTION_BUDGET, NAMESPACE, NODE, POD, SERVICE};
use pawl_sandbox::{Api, Kind, Object, Outcome, Sandbox, Seed, Tool, pawl_binary};
use serde_json::{Value, json};

/// For how many seconds either program waits for an object that will never go. A busy machine can make one of them
/// give up too early, so a difference counts only if it is still there at the second try.
const LIMITS: [u32; 2] = [2, 20];
const AT_ONCE: usize = 8;
const HOLD: &str = "example.com/hold";

/// One try at one case.
#[derive(Clone, Copy)]
struct Try {
    seed: u64,
    limit: u32,
}

impl Try {
    /// The names of pawl's twin and of kubectl's.
    fn twins(self) -> [String; 2] {
        ["pawl", "kubectl"].map(|program| format!("{program}-{}-{}", self.seed, self.limit))
    }

    /// Runs a pipeline of one step.
    async fn pawl(self, sandbox: &Sandbox, kind: &str, fields: Value) -> Result<Outcome> {
        let [twin, _] = self.twins();
        let folder = sandbox.folder.path().join(&twin);
        fs::create_dir(&folder)?;
        let journal = json!({"namespace": "kube-public", "subject": twin});
        let pipeline = json!({"name": twin, "journal": journal, "phases": ["a.yaml"]});
        fs::write(folder.join("pipeline.yaml"), pipeline.to_string())?;
        let step = json!({"id": "a", "limit": format!("{}s", self.limit), kind: fields});
        fs::write(folder.join("a.yaml"), json!({"phase": "a", "steps": [step]}).to_string())?;
        sandbox.pawl(["run", &folder.display().to_string()]).run().await
    }

    /// pawl's limit is for each wait, and kubectl's for all of its work.
    async fn kubectl(self, sandbox: &Sandbox, words: &[String]) -> Result<Outcome> {
        kubectl(sandbox, &[words, &[format!("--timeout={}s", 2 * self.limit)]].concat()).await
    }
}

async fn for_each_seed(usual: u64, case: impl AsyncFn(Try) -> Result<()>) -> Result<()> {
    // Neither may still be on its way when a case has begun to wait for it.
    pawl_binary()?;
    Tool::Kubectl.path().await?;
    let count = std::env::var("PAWL_KUBECTL_SEEDS").map_or(Ok(usual), |count| count.parse())?;
    let twice = async |seed| match case(Try { seed, limit: LIMITS[0] }).await {
        Err(_) => case(Try { seed, limit: LIMITS[1] }).await.with_context(|| format!("seed {seed}")),
        agreed => agreed,
    };
    stream::iter(0..count).map(twice).buffer_unordered(AT_ONCE).try_collect().await
}

async fn kubectl(sandbox: &Sandbox, words: &[String]) -> Result<Outcome> {
    sandbox.pawl(words).program(Tool::Kubectl.path().await?).run().await
}

/// What is left of each object in a namespace.
async fn remains(api: &Api, kind: Kind, namespace: &str) -> Result<Vec<Value>> {
    let list = api.read(&format!("/api/v1/namespaces/{namespace}/{}", kind.plural)).await?;
    let state = |object: &Value| {
        let metadata = &object["metadata"];
        json!([object.name(), metadata["deletionGracePeriodSeconds"], metadata["finalizers"]])
    };
    Ok(list.items("/items").iter().map(state).collect())
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Owner {
    None,
    ReplicaSet,
    /// It refers to a ReplicaSet that is not its controller.
    NoController,
    DaemonSet,
    DeletedDaemonSet,
    ForeignDaemonSet,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Life {
    Running,
    Finished,
    /// Deleted with a long grace period.
    Ending,
    /// Deleted with none, and kept by a finalizer.
    Overdue,
}

#[derive(Debug)]
struct Pod {
    owner: Owner,
    life: Life,
    is_mirror: bool,
    has_empty_dir: bool,
    is_selected: bool,
    is_under_budget: bool,
    is_on_the_node: bool,
}

#[derive(Debug)]
struct Drain {
    pods: Vec<Pod>,
    /// Each as pawl's field, its value, and kubectl's flag.
    options: Vec<(&'static str, Value, &'static str)>,
}

fn one_in(random: &mut Rng, count: u8) -> bool {
    random.u8(..count) == 0
}

impl Drain {
    fn generate(random: &mut Rng) -> Self {
        let owners = [Owner::None, Owner::ReplicaSet, Owner::NoController];
        let owners = [owners, [Owner::DaemonSet, Owner::DeletedDaemonSet, Owner::ForeignDaemonSet]].concat();
        let lives = [Life::Running, Life::Running, Life::Running, Life::Finished, Life::Ending, Life::Overdue];
        let count = random.usize(1..4);
        let mut pod = || Pod {
            owner: *random.choice(&owners).unwrap(),
            life: random.choice(lives).unwrap(),
            is_mirror: one_in(random, 8),
            has_empty_dir: one_in(random, 4),
            is_selected: !one_in(random, 4),
            is_under_budget: one_in(random, 8),
            is_on_the_node: !one_in(random, 10),
        };
        let pods = (0..count).map(|_| pod()).collect();
        // Each with its chance in four.
        let offered = [
            (3, ("ignoreDaemonSets", json!(true), "--ignore-daemonsets")),
            (2, ("deleteEmptyDirData", json!(true), "--delete-emptydir-data")),
            (2, ("force", json!(true), "--force")),
            (1, ("podSelector", json!("selected=true"), "--pod-selector=selected=true")),
            (1, ("disableEviction", json!(true), "--disable-eviction")),
            (2, ("gracePeriod", json!("0s"), "--grace-period=0")),
            (3, ("skipWaitForDeleteTimeout", json!("1s"), "--skip-wait-for-delete-timeout=1")),
        ];
        let options = offered.into_iter().filter(|(chance, _)| random.u8(..4) < *chance).map(|(_, option)| option);
        Self { pods, options: options.collect() }
    }

    /// Makes a node and a namespace of this name.
    async fn stage(&self, sandbox: &Sandbox, twin: &str) -> Result<()> {
        let api = &sandbox.api;
        api.create(NAMESPACE, twin, json!({})).await?;
        api.create(NODE, twin, json!({})).await?;
        let containers = json!([{"name": "a", "image": "a"}]);
        let template = json!({"metadata": {"labels": {"a": "a"}}, "spec": {"containers": containers}});
        let daemon_set = json!({"spec": {"selector": {"matchLabels": {"a": "a"}}, "template": template}});
        api.create(DAEMON_SET, &format!("{twin}/present"), daemon_set).await?;
        let budget = json!({"spec": {"maxUnavailable": 0, "selector": {"matchLabels": {"budget": "true"}}}});
        api.create(DISRUPTION_BUDGET, &format!("{twin}/budget"), budget).await?;
        let status = json!({"observedGeneration": 1, "disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1});
        api.patch_status(DISRUPTION_BUDGET, &format!("{twin}/budget"), status).await?;
        for (index, pod) in self.pods.iter().enumerate() {
            pod.stage(sandbox, twin, &format!("pod-{index}")).await?;
        }
        Ok(())
    }
}

impl Pod {
    async fn stage(&self, sandbox: &Sandbox, twin: &str, name: &str) -> Result<()> {
        let api = &sandbox.api;
        let key = &format!("{twin}/{name}");
        let owner = |version, kind, name, is_controller| json!([{"apiVersion": version, "kind": kind, "name": name, "uid": "1", "controller": is_controller}]);
        let owners = match self.owner {
            Owner::None => json!([]),
            Owner::ReplicaSet => owner("apps/v1", "ReplicaSet", "a", true),
            Owner::NoController => owner("apps/v1", "ReplicaSet", "a", false),
            Owner::DaemonSet => owner("apps/v1", "DaemonSet", "present", true),
            Owner::DeletedDaemonSet => owner("apps/v1", "DaemonSet", "absent", true),
            Owner::ForeignDaemonSet => owner("example.com/v1", "DaemonSet", "present", true),
        };
        let metadata = json!({
            "ownerReferences": owners,
            "labels": {"selected": self.is_selected.to_string(), "budget": self.is_under_budget.to_string()},
            "annotations": self.is_mirror.then(|| json!({"kubernetes.io/config.mirror": "a"})),
            "finalizers": (self.life == Life::Overdue).then_some([HOLD]),
        });
        let spec = json!({
            "nodeName": if self.is_on_the_node { twin } else { "another" },
            "containers": [{"name": "a", "image": "a"}],
            "volumes": self.has_empty_dir.then(|| json!([{"name": "a", "emptyDir": {}}])),
            "terminationGracePeriodSeconds": if self.life == Life::Ending { 3600 } else { 0 },
        });
        api.create(POD, key, json!({"metadata": metadata, "spec": spec})).await?;
        let phase = if self.life == Life::Finished { "Succeeded" } else { "Running" };
        api.patch_status(POD, key, json!({"phase": phase, "conditions": [{"type": "Ready", "status": "True"}]}))
            .await?;
        match self.life {
            Life::Overdue => api.delete(POD, key).await?,
            Life::Ending => {
                let words = ["delete", "pod", name, "--wait=false", "--namespace", twin].map(String::from);
                assert_eq!(kubectl(sandbox, &words).await?.code, 0);
            }
            Life::Running | Life::Finished => {}
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_drain_comes_to_the_verdict_of_kubectl_and_leaves_the_same_pods() -> Result<()> {
    let sandbox = Sandbox::start(Seed::bare()).await?;
    let api = &sandbox.api;
    for_each_seed(40, async |attempt| {
        let drain = Drain::generate(&mut Rng::with_seed(attempt.seed));
        let [ours, theirs] = attempt.twins();
        drain.stage(&sandbox, &ours).await?;
        drain.stage(&sandbox, &theirs).await?;
        if drain.pods.iter().any(|pod| pod.life == Life::Overdue) {
            // Until they are overdue by whole seconds, which is how kubectl counts.
            tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        }
        let mut fields = json!({"node": ours});
        let mut words = vec!["drain".into(), theirs.clone()];
        for (field, value, flag) in &drain.options {
            fields[field] = value.clone();
            words.push(flag.to_string());
        }
        let (by_pawl, by_kubectl) =
            tokio::try_join!(attempt.pawl(&sandbox, "drain", fields), attempt.kubectl(&sandbox, &words))?;

        let story = format!("{drain:#?}\npawl: {by_pawl}\nkubectl: {by_kubectl}");
        ensure!(by_pawl.code == by_kubectl.code, "the verdicts differ: {story}");
        let left = [remains(api, POD, &ours).await?, remains(api, POD, &theirs).await?];
        ensure!(left[0] == left[1], "they leave {left:?}: {story}");
        // Unlike kubectl, pawl does not cordon a node that it refuses to drain.
        let is_refused = by_kubectl.stderr.contains("cannot delete");
        let is_cordoned = api.get(NODE, &ours).await?["spec"]["unschedulable"] == true;
        ensure!(is_cordoned != is_refused, "the cordon is wrong: {story}");
        Ok(())
    })
    .await
}

#[derive(Debug)]
struct Delete {
    resource: &'static str,
    exists: bool,
    finalizers: Vec<&'static str>,
    is_deleted_already: bool,
    /// Whoever holds it lets go as soon as it is deleted.
    is_let_go: bool,
}

impl Delete {
    fn generate(random: &mut Rng) -> Self {
        // `orphan` is left from an earlier delete, and one in the background takes it away.
        let finalizers = [HOLD, "orphan", "foregroundDeletion"];
        let finalizers =
            random.choice([&finalizers[..0], &finalizers[..1], &finalizers[..2], &finalizers[2..]]).unwrap();
        Self {
            resource: random.choice(["configmaps", "services", "pods"]).unwrap(),
            exists: !one_in(random, 8),
            finalizers: finalizers.into(),
            is_deleted_already: finalizers == [HOLD] && random.bool(),
            is_let_go: random.bool(),
        }
    }

    fn kind(&self) -> Kind {
        [CONFIG_MAP, SERVICE, POD].into_iter().find(|kind| kind.plural == self.resource).unwrap()
    }

    async fn stage(&self, api: &Api, twin: &str) -> Result<()> {
        api.create(NAMESPACE, twin, json!({})).await?;
        let mut object = match self.resource {
            "services" => json!({"spec": {"clusterIP": "None"}}),
            "pods" => json!({"spec": {"containers": [{"name": "a", "image": "a"}]}}),
            _ => json!({}),
        };
        api.create(self.kind(), &format!("{twin}/bystander"), object.clone()).await?;
        object["metadata"] = json!({"finalizers": self.finalizers});
        if self.exists {
            api.create(self.kind(), &format!("{twin}/a"), object).await?;
        }
        if self.exists && self.is_deleted_already {
            api.delete(self.kind(), &format!("{twin}/a")).await?;
        }
        Ok(())
    }

    /// Plays the controller behind [`HOLD`].
    async fn let_go(&self, api: &Api, twin: &str) -> Result<()> {
        if self.exists && self.is_let_go && self.finalizers.contains(&HOLD) {
            let key = format!("{twin}/a");
            api.until(self.kind(), &key, |object| object["metadata"]["deletionTimestamp"].is_string()).await?;
            api.patch(self.kind(), &key, json!({"metadata": {"finalizers": null}})).await?;
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_delete_comes_to_the_verdict_of_kubectl_and_leaves_the_same_objects() -> Result<()> {
    let sandbox = Sandbox::start(Seed::bare()).await?;
    let api = &sandbox.api;
    for_each_seed(16, async |attempt| {
        let delete = Delete::generate(&mut Rng::with_seed(attempt.seed));
        let [ours, theirs] = attempt.twins();
        delete.stage(api, &ours).await?;
        delete.stage(api, &theirs).await?;
        let fields = json!({"target": {"resource": delete.resource, "namespace": ours, "name": "a"}});
        let words = ["delete", delete.resource, "a", "--ignore-not-found", "--namespace", &theirs].map(String::from);
        let (by_pawl, by_kubectl, (), ()) = tokio::try_join!(
            attempt.pawl(&sandbox, "delete", fields),
            attempt.kubectl(&sandbox, &words),
            delete.let_go(api, &ours),
            delete.let_go(api, &theirs),
        )?;

        let story = format!("{delete:#?}\npawl: {by_pawl}\nkubectl: {by_kubectl}");
        ensure!(by_pawl.code == by_kubectl.code, "the verdicts differ: {story}");
        let left = [remains(api, delete.kind(), &ours).await?, remains(api, delete.kind(), &theirs).await?];
        ensure!(left[0] == left[1], "they leave {left:?}: {story}");
        Ok(())
    })
    .await
}
