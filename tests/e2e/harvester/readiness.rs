//! What would hang the upgrade of the nodes, and where that upgrade stands.

use anyhow::Result;
use pawl_sandbox::kinds::*;
use pawl_sandbox::{Kind, Seed};
use serde_json::json;

use super::cluster::*;
use super::report::{CHECK, Report};
use crate::harness::trial::assert_says;

const CLAIM: Kind = Kind { group: "", version: "v1", kind: "PersistentVolumeClaim", plural: "persistentvolumeclaims" };
const BACKING_IMAGE: Kind = Kind { kind: "BackingImage", plural: "backingimages", ..VOLUME };
const VM_IMAGE: Kind = Kind { kind: "VirtualMachineImage", plural: "virtualmachineimages", ..UPGRADE };
const VM_BACKUP: Kind = Kind { kind: "VirtualMachineBackup", plural: "virtualmachinebackups", ..UPGRADE };
const SCHEDULE: Kind = Kind { kind: "ScheduleVMBackup", plural: "schedulevmbackups", ..UPGRADE };

#[tokio::test]
async fn what_would_hang_a_node_blocks_and_what_only_might_warns() -> Result<()> {
    let cluster = Cluster::start(Seed::minor()).await?;
    let api = &cluster.api;
    cluster.serve(&[VM, VMI, VOLUME, ENGINE, BACKING_IMAGE, VM_IMAGE, VM_BACKUP, SCHEDULE]).await?;
    let on_node = json!({"labels": {"kubevirt.io/nodeName": "node-0"}});
    let plugged = json!({"name": "extra", "persistentVolumeClaim": {"hotpluggable": true}});
    for (kind, key, object, status) in [
        (VOLUME, "longhorn-system/lone", json!({"spec": {"numberOfReplicas": 1}}), json!({"state": "attached"})),
        (ENGINE, "longhorn-system/lone", json!({"spec": {"volumeName": "lone"}}), json!({"currentState": "running"})),
        (VM, "default/db", json!({}), json!({})),
        (
            VMI,
            "default/db",
            json!({"metadata": on_node, "spec": {"nodeSelector": {"a": "b"}, "volumes": [plugged]}}),
            json!({"phase": "Running"}),
        ),
        (BACKING_IMAGE, "longhorn-system/os", json!({"spec": {"minNumberOfCopies": 1}}), json!({})),
        (VM_IMAGE, "default/os", json!({}), json!({"virtualSize": (2_u64 << 30) + 1})),
        (VM_BACKUP, "default/nightly-1", json!({}), json!({"readyToUse": false})),
        (SCHEDULE, "default/nightly", json!({}), json!({})),
    ] {
        api.create(kind, key, object).await?;
        api.patch_status(kind, key, status).await?;
    }
    let claim = json!({
        "metadata": {"annotations": {"harvesterhci.io/imageId": "default/os"}},
        "spec": {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "2Gi"}}},
    });
    api.create(CLAIM, "default/root", claim).await?;
    api.upsert(SECRET, "fleet-local/local-kubeconfig", json!({})).await?;
    api.delete(cluster.world.capi().machine(), "fleet-local/custom-1").await?;
    api.patch(NODE, "node-1", json!({"spec": {"unschedulable": true}})).await?;
    let paused = json!({"harvesterhci.io/node-upgrade-pause-map": r#"{"gone": "pause"}"#});
    api.patch(UPGRADE, &cluster.world.seed.upgrade_key(), json!({"metadata": {"annotations": paused}})).await?;

    let report = Report::of(3, cluster.pod(CHECK)).await?;
    for (id, result, part) in [
        ("nodes-schedulable", "blocked", "node-1 is cordoned"),
        ("machines-paired", "blocked", "node-1 has no Machine"),
        ("kubeconfig-labelled", "blocked", "local-kubeconfig lacks the label"),
        ("volumes-healthy", "blocked", "volume lone is unknown, with 0 of 1 replicas"),
        ("single-replica", "blocked", "attached volume lone"),
        ("no-stale-hotplug", "blocked", "default/db runs with the hot-plugged volume extra"),
        ("no-stale-attachments", "warned", "volume lone is attached"),
        ("vms-migratable", "warned", "no VirtualMachine owns it: it has the node selector"),
        ("backing-image-copies", "warned", "asks for 1 copies, fewer than 3"),
        ("volume-size", "warned", "default/root is smaller than the 3 GiB"),
        ("no-backup-running", "warned", "default/nightly-1"),
        ("schedules-suspended", "warned", "default/nightly"),
        ("pause-map", "warned", "gone: pause"),
    ] {
        report.assert_check(id, result, &[part]);
    }
    assert_eq!(report.checks(&["blocked"]).len(), 6);
    Ok(())
}

#[tokio::test]
async fn a_stall_in_which_no_job_runs_is_explained() -> Result<()> {
    let cluster = Cluster::start(Seed { nodes: 4, ..Seed::minor() }).await?;
    let api = &cluster.api;
    let state = |state| json!({"state": state});
    let states = json!({
        "node-0": state("Succeeded"), "node-1": state("Pre-drained"),
        "node-2": state("Waiting Reboot"), "node-3": state("Waiting Reboot"),
    });
    api.patch(UPGRADE, &cluster.world.seed.upgrade_key(), json!({"status": {"nodeStatuses": states}})).await?;
    for (node, key, value) in [
        ("node-0", "harvesterhci.io/pendingOSImage", "new"),
        ("node-1", "cluster.x-k8s.io/machine", "custom-1"),
        ("node-3", "harvesterhci.io/pendingOSImage", "Harvester v1.9.0"),
    ] {
        api.patch(NODE, node, json!({"metadata": {"annotations": {key: value}}})).await?;
    }
    let notes = json!({"rke.cattle.io/pre-drain": "{}", "rke.cattle.io/drain-error": "cannot evict a pod"});
    let metadata = json!({"labels": {"rke.cattle.io/machine-name": "custom-1"}, "annotations": notes});
    api.create(SECRET, "fleet-local/plan", json!({"metadata": metadata, "type": "rke.cattle.io/machine-plan"})).await?;

    // A run that has noted the node's boot, and has got no further.
    api.patch_status(NODE, "node-3", json!({"nodeInfo": {"bootID": "first", "osImage": "old"}})).await?;
    let host = cluster.folder.path().join("host");
    std::fs::create_dir_all(host.join("etc"))?;
    std::fs::write(host.join("etc/os-release"), "PRETTY_NAME=old\n")?;
    let begin = ["run", "post-drain", "--until", "target", "--set", "node=node-3", "--set", "pod=a"];
    crate::harness::exits(0, cluster.pawl(begin).env("HOST_DIR", host)).await?;

    let status = async || Report::of(0, cluster.pawl(["check", "node-status", "--output=json"])).await;
    let report = status().await?;
    report.assert_check("nodes[node-1]", "noted", &["* node-1  Pre-drained", "pre: asked"]);
    report.assert_check("drain", "warned", &["node-1 failed: cannot evict a pod"]);
    report.assert_check("next-node", "warned", &["node-0 has succeeded, but"]);
    report.assert_check("reboot", "warned", &["node-2 lacks the annotation", "node-3 has not rebooted yet"]);
    api.patch_status(NODE, "node-3", json!({"nodeInfo": {"bootID": "second"}})).await?;
    status().await?.assert_check("reboot", "warned", &["it fell back"]);

    let shown = crate::harness::exits(0, cluster.pawl(["status"])).await?;
    assert_says(&shown.stdout, &["post-drain for", "NODE    STATE", "node-1  Pre-drained", "it fell back", "remedy: "]);
    // What cannot be explained does not cost the list of runs.
    let shown = cluster.pawl(["status"]).env("HARVESTER_UPGRADE_NAME", "gone");
    let shown = crate::harness::exits(0, shown).await?;
    assert_says(&shown.stdout, &["post-drain for", "cannot tell: ", "there is no Upgrade gone"]);
    Ok(())
}
