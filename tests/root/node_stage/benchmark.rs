//! What a node's Jobs cost in a cluster with many VMs, and how that depends on the size of the OS image.

use std::fs::OpenOptions;
use std::io::Write;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use pawl_sandbox::Usage;
use pawl_sandbox::kinds::{ENGINE, VM, VMI, VOLUME};
use serde_json::json;

use super::{Stage, ends_with, on_a_node};
use crate::fixture::noise;

const VMS: usize = 2000;

#[test]
#[ignore = "a benchmark"]
fn jobs_of_a_node_with_an_image_of_600_mib() -> Result<()> {
    jobs_of_a_node(600)
}

#[test]
#[ignore = "a benchmark"]
fn jobs_of_a_node_with_an_image_of_2400_mib() -> Result<()> {
    jobs_of_a_node(2400)
}

fn jobs_of_a_node(image_mib: usize) -> Result<()> {
    on_a_node(3, async |stage| {
        stream::iter(0..VMS)
            .map(|number| add_vm_elsewhere(stage, number))
            .buffer_unordered(16)
            .try_collect::<()>()
            .await?;
        // A squashfs ignores what follows its end.
        let mut image =
            OpenOptions::new().append(true).open(stage.sandbox.repository.folder.join("rootfs.squashfs"))?;
        let padding = noise(0, 1 << 20);
        (0..image_mib).try_for_each(|_| image.write_all(&padding))?;

        println!("{VMS} VMs and volumes, and an image of {image_mib} MiB. Targets: under 1 s and 40 MiB");
        measure(stage, "pre-drain").await?;
        stage.upgrade_rke2().await?;
        measure(stage, "post-drain").await
    })
}

async fn measure(stage: &Stage, mode: &str) -> Result<()> {
    let pod = stage.pod(mode, mode).spawn().await?;
    let Usage { own_cpu, peak_kib, .. } = Usage::until_end(&pod).await;
    ends_with(0, &pod).await?;
    println!("{mode:<10}  {:.2} s of CPU  {} MiB", own_cpu.as_secs_f64(), peak_kib.div_ceil(1024));
    Ok(())
}

/// A running VM on another node, with a healthy volume.
async fn add_vm_elsewhere(stage: &Stage, number: usize) -> Result<()> {
    let (api, node) = (&stage.sandbox.api, format!("node-{}", 1 + number % 2));
    let (vm, volume) = (format!("default/vm-{number}"), format!("longhorn-system/pvc-{number}"));
    api.create(VM, &vm, json!({"spec": {"runStrategy": "RerunOnFailure"}})).await?;
    api.create(VMI, &vm, json!({"metadata": {"labels": {"kubevirt.io/nodeName": node}}, "spec": {}})).await?;
    api.patch_status(VMI, &vm, json!({"phase": "Running", "nodeName": node})).await?;
    api.create(VOLUME, &volume, json!({"spec": {"numberOfReplicas": 3}})).await?;
    api.patch_status(VOLUME, &volume, json!({"robustness": "healthy", "state": "attached"})).await?;
    api.create(ENGINE, &volume, json!({"spec": {"volumeName": format!("pvc-{number}"), "nodeID": node}})).await?;
    api.patch_status(ENGINE, &volume, json!({"currentState": "running"})).await.map(drop)
}
