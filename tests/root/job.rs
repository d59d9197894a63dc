//! The Dockerfile's images, as Jobs on a real kubelet with in-cluster credentials.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Result, ensure};
use pawl_sandbox::{
    Effect, Object, Release, Sandbox, Seed, StandIn, eventually,
    kinds::{ADDON, FLEET_CLUSTER, MANAGED_CHART, POD, PROVISIONING_CLUSTER},
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::{
    buildah::{overlay_image, small_image},
    cluster::{Cluster, NODE_NAME, load},
    dns,
    fixture::Server,
    isolation::{ADDRESS, isolated},
    node::{AGENT_IMAGES, images},
    program::{output, pawl},
    snapshot::Snapshot,
};

const RANCHER: &str = "cattle-system/rancher";

fn on_a_cluster(seed: Seed, test: impl AsyncFnOnce(&Cluster) -> Result<()>) -> Result<()> {
    isolated(|| Runtime::new()?.block_on(async { test(&Cluster::start(seed).await?).await }))
}

async fn load_overlay(sandbox: &Sandbox) -> Result<&'static str> {
    let image = overlay_image(&sandbox.repository.share, &sandbox.world.seed.to.helm.path().await?, "accept")?;
    load(image).map(|()| image)
}

fn printed(pipeline: &str, image: &str, inputs: &[(&str, &str)]) -> Result<Vec<Value>> {
    let mut job = pawl(&["job", pipeline, "--image", image]);
    job.args(inputs.iter().map(|(name, value)| format!("--set={name}={value}")));
    Ok(pawl_phases::yaml::documents(&output(&mut job)?)?)
}

/// Counters that rise with every stored change, so that one made twice shows even if it left the same content.
async fn counters(sandbox: &Sandbox) -> Result<BTreeMap<String, Value>> {
    let mut counters = BTreeMap::from([(RANCHER.into(), sandbox.api.helm_history(RANCHER).await?.len().into())]);
    for kind in [ADDON, FLEET_CLUSTER, MANAGED_CHART, PROVISIONING_CLUSTER] {
        let generation = |object: &Value| (kind.path(&object.key()), object["metadata"]["generation"].clone());
        counters.extend(sandbox.api.list(kind).await?.iter().map(generation));
    }
    Ok(counters)
}

/// The cluster is as one undisturbed run outside any container leaves it.
async fn assert_upgraded_once(sandbox: &Sandbox) -> Result<()> {
    let reference = Sandbox::start(Seed::minor()).await?;
    let outcome = reference.pawl(["run", "harvester"]).run().await?;
    ensure!(outcome.code == 0, "{outcome}");
    let mut found = Snapshot::take(sandbox).await?;
    found.0.retain(|name, _| !name.ends_with("/kube-root-ca.crt"));
    found.assert_same_as(&Snapshot::take(&reference).await?);
    assert_eq!(counters(sandbox).await?, counters(&reference).await?);
    let effects = sandbox.world.effects();
    assert_eq!([Effect::RancherStarted, Effect::AgentRedeployed].map(|effect| effects.count(&effect)), [1, 1]);
    assert_eq!(effects.harms, []);
    Ok(())
}

#[test]
fn the_printed_job_outlives_its_pod_and_stores_each_change_once() -> Result<()> {
    on_a_cluster(Seed::minor(), async |cluster| {
        let Sandbox { api, world, repository, .. } = &cluster.sandbox;
        let inputs = [("upgrade", &*world.seed.upgrade), ("repository", &repository.url), ("settle", "1s")];
        let objects = printed("harvester", load_overlay(&cluster.sandbox).await?, &inputs)?;
        // The first pod gets as far as the wait for Fleet's new chart.
        world.pause(StandIn::SystemCharts);
        let job = cluster.apply(objects).await?;
        let bumped = || async { Ok((world.effects().count(&Effect::RancherStarted) > 0).then_some(())) };
        if let Err(error) = eventually("the new Rancher", bumped).await {
            return cluster.completed(&job).await.and(Err(error));
        }
        let pods = api.select(POD, "", "batch.kubernetes.io/job-name").await?;
        let first: Vec<_> = pods.iter().filter(|pod| pod.text("/spec/nodeName") == NODE_NAME).collect();
        assert_eq!(first.len(), 1);
        api.delete(POD, &first[0].key()).await?;
        eventually("the pod's end", || async { Ok(api.find(POD, &first[0].key()).await?.is_none().then_some(())) })
            .await?;
        world.resume(StandIn::SystemCharts);

        let logs = cluster.completed(&job).await?;
        assert!(!logs.contains("forbidden"), "{logs}");
        assert_upgraded_once(&cluster.sandbox).await
    })
}

/// A Job as Harvester's controller or its Plan would create it, as an administrator with the node's root at `/host`.
fn upstream_job(sandbox: &Sandbox, image: &str, command: &[&str]) -> Vec<Value> {
    let name = command.join("-").replace(['_', '.'], "-");
    let env = [
        ("HARVESTER_UPGRADE_NAME", &*sandbox.world.seed.upgrade),
        ("HARVESTER_UPGRADE_SETTLE", "1s"),
        ("SYSTEM_UPGRADE_NODE_NAME", NODE_NAME),
    ];
    let container = json!({
        "name": "apply", "image": image, "command": command[..1], "args": command[1..],
        "env": env.map(|(name, value)| json!({"name": name, "value": value})),
        "volumeMounts": [{"name": "host", "mountPath": "/host"}],
    });
    let pod = json!({
        "restartPolicy": "Never", "containers": [container], "volumes": [{"name": "host", "hostPath": {"path": "/"}}],
        "dnsPolicy": "None",
        "dnsConfig": {
            "nameservers": [ADDRESS], "searches": ["harvester-system.svc.cluster.local", "svc.cluster.local"],
            "options": [{"name": "ndots", "value": "5"}],
        },
    });
    vec![
        json!({
            "kind": "ClusterRoleBinding", "metadata": {"name": "harvester"},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "namespace": "harvester-system", "name": "default"}],
        }),
        json!({
            "kind": "Job", "metadata": {"namespace": "harvester-system", "name": name},
            "spec": {"backoffLimit": 0, "template": {"spec": pod}},
        }),
    ]
}

#[test]
fn the_overlay_answers_harvesters_commands_and_leads_to_none_of_upstreams_scripts() -> Result<()> {
    on_a_cluster(Seed::minor(), async |cluster| {
        let (sandbox, image) = (&cluster.sandbox, load_overlay(&cluster.sandbox).await?);
        dns::serve(&format!("upgrade-repo-{}.harvester-system.svc.cluster.local", sandbox.world.seed.upgrade))?;
        Server::at(&format!("{ADDRESS}:80"), sandbox.repository.folder.with_file_name(""), &[]);
        let logs_of = async |command: &[&str]| -> Result<String> {
            let job = cluster.apply(upstream_job(sandbox, image, command)).await?;
            cluster.completed(&job).await
        };

        let logs = logs_of(&["do_upgrade_node.sh", "prepare"]).await?;
        assert!(!logs.contains("disk limit"), "{logs}");
        let to = &sandbox.world.seed.to;
        assert!(images()?.contains(&format!("docker.io/rancher/rancher:{}", to.rancher)), "{logs}");
        assert!(Path::new(AGENT_IMAGES).join(format!("rancherd-bootstrap-images-{}.tar.zst", to.harvester)).exists());

        logs_of(&["upgrade_manifests.sh"]).await?;
        assert_upgraded_once(sandbox).await?;

        let logs = logs_of(&["do_upgrade_node.sh", "pre-drain", "--help"]).await?;
        assert!(logs.contains("Start or resume a pipeline"), "{logs}");
        Ok(())
    })
}

#[test]
fn the_overlay_is_not_built_on_scripts_that_nobody_has_reviewed() -> Result<()> {
    on_a_cluster(Seed::minor(), async |cluster| {
        let Sandbox { world, repository, .. } = &cluster.sandbox;
        let built = overlay_image(&repository.share, &world.seed.to.helm.path().await?, "refuse");
        let complaint = built.err().map(|error| format!("{error:#}")).unwrap_or_default();
        assert!(complaint.contains("bin/upgrade_manifests.sh"), "{complaint}");
        Ok(())
    })
}

#[test]
fn the_small_image_upgrades_rancher_with_its_own_helm() -> Result<()> {
    on_a_cluster(Seed::rancher(Release::v1_8_1(), Release::v1_9_0()), async |cluster| {
        let Sandbox { api, world, repository, .. } = &cluster.sandbox;
        let image = small_image(&world.seed.to.helm.path().await?)?;
        load(image)?;
        let server = Server::start(repository.rancher_chart.with_file_name(""), &[]);
        let chart = format!("{}/{}", server.url, repository.rancher_chart.file_name().unwrap_or_default().display());
        let job = cluster.apply(printed("rancher", image, &[("chart", &chart), ("settle", "1s")])?).await?;
        let logs = cluster.completed(&job).await?;
        let history = api.helm_history(RANCHER).await?;
        let last = history.last().map(|revision| (revision.status(), revision.chart_version()));
        assert_eq!(last, Some(("deployed", world.seed.to.rancher.trim_start_matches('v'))), "{logs}");
        Ok(())
    })
}
