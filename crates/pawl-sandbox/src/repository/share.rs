//! What the upgrade image holds under `/usr/local/share`.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::write;
use crate::api::kinds::{ADDON, CRD};
use crate::object::split_key;
use crate::release::Release;

/// The key, version and values of each add-on that has a manifest.
pub(crate) fn shipped_addons(release: &Release) -> [(&'static str, &str, Value); 6] {
    let tagged = |name: &str| json!({"image": {"tag": release.os}, "fullnameOverride": name});
    let nvidia =
        json!({"image": {"tag": release.os}, "driverLocation": "HTTPENDPOINT/NVIDIA-Linux-x86_64-vgpu-kvm.run"});
    [
        ("harvester-system/vm-import-controller", &release.chart, tagged("harvester-vm-import-controller")),
        ("harvester-system/pcidevices-controller", &release.chart, tagged("harvester-pcidevices-controller")),
        ("harvester-system/harvester-seeder", &release.chart, tagged("harvester-seeder")),
        ("harvester-system/nvidia-driver-toolkit", &release.chart, nvidia),
        ("kube-system/descheduler", &release.chart, json!({"kind": "Deployment", "deschedulingInterval": "5m"})),
        (
            "kube-system/kubeovn-operator",
            &release.kubeovn,
            json!({"configurationSpec": {"networking": {"tunnelType": "vxlan"}}}),
        ),
    ]
}

pub(crate) fn addon(key: &str, version: &str, values: &Value, enabled: bool) -> Result<Value> {
    let (namespace, name) = split_key(key);
    let metadata = json!({"namespace": namespace, "name": name});
    let spec = json!({
        "repo": "http://harvester-cluster-repo.cattle-system.svc/charts", "chart": name, "version": version,
        "enabled": enabled, "valuesContent": serde_saphyr::to_string(values)?,
    });
    Ok(json!({"apiVersion": ADDON.api_version(), "kind": ADDON.kind, "metadata": metadata, "spec": spec}))
}

pub(super) fn write_share(folder: &Path, release: &Release) -> Result<()> {
    for (key, version, values) in shipped_addons(release) {
        let manifest = serde_saphyr::to_string(&addon(key, version, &values, false)?)?;
        write(&folder.join(format!("addons/{}.yaml", split_key(key).1)), manifest)?;
    }
    write(&folder.join("extra_manifests/cdi/cdi.kubevirt.io_cdis.yaml"), cdi_crd())
}

/// A CRD of about 344 KB, like the real one: too large for a `last-applied-configuration` annotation.
fn cdi_crd() -> String {
    let head = format!(
        "---
apiVersion: {}
kind: {}
metadata:
  name: cdis.cdi.kubevirt.io
spec:
  group: cdi.kubevirt.io
  scope: Cluster
  names: {{kind: CDI, listKind: CDIList, plural: cdis, singular: cdi}}
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
",
        CRD.api_version(),
        CRD.kind
    );
    let (indent, description) = (" ".repeat(14), "A setting of the importer. ".repeat(100));
    let field = |number| {
        format!("{indent}field{number}:\n{indent}  type: string\n{indent}  description: {}\n", description.trim())
    };
    head + &(0..124).map(field).collect::<String>()
}
