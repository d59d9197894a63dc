//! VMs and volumes.

use anyhow::Result;
use pawl_sandbox::kinds::*;
use pawl_sandbox::{Fault, LOCAL, Object};
use serde_json::{Value, json};

use super::host::AGENT_DROP_IN;
use super::{Stage, THIS_NODE, ends_with, on_a_node};

impl Stage {
    async fn add_vm(&self, name: &str, spec: Value, phase: &str) -> Result<()> {
        let (api, key) = (&self.sandbox.api, format!("default/{name}"));
        let vm = api.create(VM, &key, json!({"spec": {"runStrategy": "RerunOnFailure"}})).await?;
        let owner =
            json!({"apiVersion": VM.api_version(), "kind": VM.kind, "name": name, "uid": vm["metadata"]["uid"]});
        let metadata = json!({"labels": {"kubevirt.io/nodeName": THIS_NODE}, "ownerReferences": [owner]});
        api.create(VMI, &key, json!({"metadata": metadata, "spec": spec})).await?;
        api.patch_status(VMI, &key, json!({"phase": phase})).await.map(drop)
    }

    /// Waits until a VM is told to stop, and stops it.
    async fn shut_down(&self, name: &str) -> Result<()> {
        let (api, key) = (&self.sandbox.api, format!("default/{name}"));
        api.until(VM, &key, |vm| vm["spec"]["runStrategy"] == "Halted").await?;
        api.delete(VMI, &key).await
    }

    async fn restore_list(&self) -> Result<String> {
        let key = format!("{}-restore-vm", self.sandbox.world.seed.upgrade_key());
        Ok(self.sandbox.api.get(CONFIG_MAP, &key).await?.text(&format!("/data/{THIS_NODE}")).into())
    }

    fn stopped(&self) -> Vec<String> {
        let changes = self.sandbox.proxy.changes().into_iter();
        changes.filter(|change| change.resource == VM.resource()).map(|change| change.key).collect()
    }
}

#[test]
fn pre_drain_waits_for_volumes_and_stops_only_the_vms_that_it_may() -> Result<()> {
    on_a_node(3, async |stage| {
        let (api, volume) = (&stage.sandbox.api, "longhorn-system/data");
        api.create(VOLUME, volume, json!({"spec": {"numberOfReplicas": 3}})).await?;
        api.patch_status(VOLUME, volume, json!({"robustness": "degraded"})).await?;
        api.create(ENGINE, volume, json!({"spec": {"volumeName": "data"}})).await?;
        api.patch_status(ENGINE, volume, json!({"currentState": "running"})).await?;
        stage.add_vm("gpu", json!({"domain": {"devices": {"hostDevices": [{"name": "gpu"}]}}}), "Running").await?;
        stage.add_vm("web", json!({}), "Running").await?;
        stage.add_vm("off", json!({"nodeSelector": {"a": "b"}}), "Failed").await?;

        let root = stage.host.root.to_string_lossy();
        let plan = ["plan", "pre-drain", "--set", &format!("node={THIS_NODE}"), "--set", &format!("host={root}")];
        let plan = ends_with(0, &stage.sandbox.pawl(plan).spawn().await?).await?.stdout;
        let plan = plan.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(plan.contains("it has a host device") && plan.contains("+ingress-controller: traefik"), "{plan}");
        assert!(stage.host.path(AGENT_DROP_IN).exists() && stage.host.read("/calls")?.is_empty());

        let pod = stage.pod("pre-drain", "only").spawn().await?;
        pod.wait_for_output("volume data is degraded").await?;
        assert!(!stage.host.path(AGENT_DROP_IN).exists());
        api.patch_status(VOLUME, volume, json!({"robustness": "healthy"})).await?;
        pod.wait_for_output("it would stay off").await?;
        assert_eq!(stage.stopped(), [""; 0]);

        api.upsert(HARVESTER_SETTING, "upgrade-config", json!({"value": r#"{"restoreVM": true}"#})).await?;
        stage.shut_down("gpu").await?;
        let migration = "default/kubevirt-evacuation-1";
        api.create(MIGRATION, migration, json!({"spec": {"vmiName": "web"}})).await?;
        api.patch_status(MIGRATION, migration, json!({"phase": "Failed"})).await?;
        pod.wait_for_output("is Failed. Stopping the VM").await?;
        assert_eq!(stage.stopped(), ["default/gpu"]);

        let opt_in = json!({"metadata": {"annotations": {"pawl/stop-unmigrated-vms": "true"}}});
        api.patch(UPGRADE, &stage.sandbox.world.seed.upgrade_key(), opt_in).await?;
        stage.shut_down("web").await?;
        ends_with(0, &pod).await?;
        assert_eq!(stage.stopped(), ["default/gpu", "default/web"]);
        assert_eq!(stage.restore_list().await?, "default/gpu,default/web");
        assert!(api.get(NODE, THIS_NODE).await?["spec"]["taints"].to_string().contains("kubevirt.io/drain"));
        Ok(())
    })
}

#[test]
fn the_only_node_keeps_its_list_across_a_kill_and_stops_a_vm_that_starts_late() -> Result<()> {
    on_a_node(1, async |stage| {
        let (api, seed) = (&stage.sandbox.api, &stage.sandbox.world.seed);
        api.patch(UPGRADE, &seed.upgrade_key(), json!({"status": {"singleNode": THIS_NODE}})).await?;
        for name in ["a", "b"] {
            stage.add_vm(name, json!({}), "Running").await?;
        }
        stage.sandbox.proxy.inject(Fault::KillAfter.on(|request| request.writes(VM, "default/a")));
        ends_with(137, &stage.pod("single-node-upgrade", "first").spawn().await?).await?;
        assert_eq!(stage.restore_list().await?, "default/a,default/b");
        stage.shut_down("a").await?;

        let pod = stage.pod("single-node-upgrade", "second").spawn().await?;
        stage.shut_down("b").await?;
        api.until(PROVISIONING_CLUSTER, LOCAL, |cluster| cluster["spec"]["kubernetesVersion"] == *seed.to.kubernetes)
            .await?;
        pod.wait_for_output("the kubelet is").await?;
        assert_eq!(stage.host.calls("elemental")?, 0);
        stage.add_vm("late", json!({}), "Running").await?;
        stage.upgrade_rke2().await?;
        stage.shut_down("late").await?;
        ends_with(0, &pod).await?;

        assert_eq!(stage.stopped(), ["default/a", "default/b", "default/late"]);
        assert_eq!(stage.restore_list().await?, "default/a,default/b,default/late");
        assert_eq!(stage.host.calls("systemctl restart rancher-system-agent")?, 1);
        assert_eq!(stage.host.calls("systemctl restart upgrade-reboot")?, 1);
        Ok(())
    })
}
