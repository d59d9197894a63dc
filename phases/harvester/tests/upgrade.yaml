# A sound cluster of v1.8.1, about to become v1.9.0. Each case changes what it is about.
given:
  inputs: {upgrade: hvst-upgrade-a, repository: /iso}
  server: https://10.0.0.1:6443
  sources:
    file:
      harvester: v1.9.0
      harvesterChart: 1.9.0
      os: Harvester v1.9.0
      kubernetes: v1.36.1+rke2r1
      rancher: v2.15.0
      monitoringChart: 110.0.0
      loggingChart: 110.0.0
      loggingChartHarvesterEventRouter: rancher/harvester-eventrouter:v1.9.0
      kubevirt: 1.8.0
      rancherDependencies:
        fleet: &fleet {chart: 110.0.0+up0.16.0, app: 0.16.0}
        fleet-crd: *fleet
        rancher-webhook: {chart: 110.0.0+up0.11.0, app: 0.11.0}
    shippedAddons:
      - {metadata: {name: vm-import-controller}, spec: {version: 1.9.0}}
      - {metadata: {name: pcidevices-controller}, spec: {version: 1.9.0}}
      - {metadata: {name: harvester-seeder}, spec: {version: 1.9.0, valuesContent: "{image: {tag: v1.9.0}, fullnameOverride: seeder}"}}
      - {metadata: {name: nvidia-driver-toolkit}, spec: {version: 1.9.0}}
      - {metadata: {name: descheduler}, spec: {version: 0.35.0}}
      - {metadata: {name: kubeovn-operator}, spec: {version: 1.16.0}}
    cdiManifests: []
    hooks: [README.md]
    # Both what the caller may not do, and what the bundle lacks.
    missing: []
    installer: /installer
    rehearsal: null
  releases:
    cattle-system/rancher: [{version: 2.14.2, appVersion: v2.14.2}]
    cattle-fleet-system/fleet: [{version: 109.0.0+up0.15.0}]
    harvester-system/harvester: [{version: 1.8.1}]
  objects:
    - {apiVersion: harvesterhci.io/v1beta1, kind: Upgrade, metadata: {namespace: harvester-system, name: hvst-upgrade-a, uid: a}, status: {previousVersion: v1.8.1}}
    - {apiVersion: management.cattle.io/v3, kind: Setting, metadata: {name: server-version}, value: v2.14.2}
    - {apiVersion: management.cattle.io/v3, kind: Cluster, metadata: {name: local}}
    - apiVersion: v1
      kind: Node
      metadata: {name: node-1, labels: {harvesterhci.io/managed: "true"}, annotations: {cluster.x-k8s.io/machine: custom-1}}
      status: {conditions: [{type: Ready, status: "True"}], nodeInfo: {osImage: Harvester v1.8.1}}
    - {apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {namespace: fleet-local, name: custom-1}, status: {phase: Running, nodeRef: {name: node-1}}}
    - {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: &local {namespace: fleet-local, name: local}, status: {phase: Provisioned}}
    - {apiVersion: fleet.cattle.io/v1alpha1, kind: Cluster, metadata: *local}
    - {apiVersion: provisioning.cattle.io/v1, kind: Cluster, metadata: *local}
    - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: cattle-fleet-system, name: fleet-controller}}
    - {apiVersion: kubevirt.io/v1, kind: KubeVirt, metadata: {namespace: harvester-system, name: kubevirt}}
    - {apiVersion: catalog.cattle.io/v1, kind: ClusterRepo, metadata: {name: harvester-charts}}
    - &chart {apiVersion: management.cattle.io/v3, kind: ManagedChart, metadata: {namespace: fleet-local, name: harvester}, spec: {version: 1.8.1}}
    - {<<: *chart, metadata: {namespace: fleet-local, name: harvester-crd}}
    - {<<: *chart, metadata: {namespace: fleet-local, name: rancher-monitoring-crd}}
    - {<<: *chart, metadata: {namespace: fleet-local, name: rancher-logging-crd}}
    - &running
      apiVersion: apps/v1
      kind: Deployment
      metadata: {namespace: cattle-system, name: rancher}
      spec: {replicas: 1, template: {spec: {containers: [{image: "rancher/rancher:v2.14.2"}]}}}
      status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}
    - {<<: *running, metadata: {namespace: cattle-system, name: harvester-cluster-repo}}
    - {<<: *running, metadata: {namespace: cattle-system, name: system-upgrade-controller}}
    - {<<: *running, metadata: {namespace: cattle-fleet-system, name: fleet-controller}}
    - {<<: *running, metadata: {namespace: cattle-fleet-local-system, name: fleet-agent}}
    - apiVersion: harvesterhci.io/v1beta1
      kind: Addon
      metadata: {namespace: harvester-system, name: harvester-seeder}
      spec: {version: 1.8.1, valuesContent: "fullnameOverride: seeder\nimage:\n  tag: v1.8.1\n"}

cases:
  - name: a sound cluster passes every check
    expect:
      checks:
        direct-kubeconfig: passed
        permissions: passed
        no-other-run: passed
        release-unlocked[rancher]: passed
        rancher-consistent: passed
        supported-path: passed
        nodes-ready: passed
        machines-running: passed
        capi-provisioned: passed
        dependency-installable[fleet]: passed
        charts-healthy: passed
        no-leftovers: passed
        kubevirt-unowned: passed
        webhooks-served: passed
        addon-values: passed
        longhorn-values: passed
        rancher-features: passed
        controllers-ready: passed
        chart-server: passed
        controllers-running: passed
        objects-present: passed
        migration-hooks: passed
        bundle-images: passed
        no-rke1-leftovers: passed
        chart-renders: passed

  # --- The path.

  - name: a source below v1.7 is refused
    given: {patches: {upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: {status: {previousVersion: v1.6.1}}}}
    expect: {checks: {supported-path: [blocked, the source v1.6.1 is older than v1.7]}}

  - name: a minor version cannot be skipped
    given: {patches: {upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: {status: {previousVersion: v1.7.1}}}}
    expect: {checks: {supported-path: [blocked, v1.7.1 to v1.9.0 is not a supported path]}}

  - name: a downgrade is refused
    given: {patches: {upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: {status: {previousVersion: v1.9.1}}}}
    expect: {checks: {supported-path: [blocked, v1.9.1 to v1.9.0 is a downgrade]}}

  - name: a development build belongs to the line of its Rancher
    given: {patches: {upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: {status: {previousVersion: aff907f8}}}}
    expect: {checks: {supported-path: passed}}

  # --- What blocks.

  - name: a kubeconfig that goes through Rancher is refused
    given: {server: https://rancher.example.com/k8s/clusters/local}
    expect: {checks: {direct-kubeconfig: [blocked, goes through Rancher]}}

  - name: a run that is being held blocks another
    given:
      objects:
        - &journal
          apiVersion: v1
          kind: ConfigMap
          metadata: {namespace: harvester-system, name: pawl-other, labels: {pawl/journal: harvester}}
          data:
            journal.json: >-
              {"identity": {"pipeline": "harvester", "subject": "hvst-upgrade-b"}, "state": "unfinished", "committed": true,
              "holder": {"name": "pod-b", "takeoverSeconds": 15}, "renewed": "2026-01-01T00:00:00Z"}
    expect: {checks: {no-other-run: [blocked, harvester for hvst-upgrade-b is being run by pod-b], no-leftovers: passed}}

  - name: one that was abandoned is only a leftover, as is its Plan
    given:
      now: 2026-01-02T00:00:00Z
      objects:
        - *journal
        - {apiVersion: upgrade.cattle.io/v1, kind: Plan, metadata: {namespace: cattle-system, name: b-skip-restart-rancher-system-agent}}
    expect:
      checks:
        no-other-run: passed
        no-leftovers: [warned, "for hvst-upgrade-b, did not finish", Plan cattle-system/b-skip-restart]

  - name: a pending release blocks
    given: {releases: {harvester-system/harvester: [{version: 1.8.0}, {version: 1.8.1, status: pending-upgrade}]}}
    expect: {checks: {"release-unlocked[harvester]": [blocked, revision 2 is pending-upgrade]}}

  - name: a node that is not ready blocks
    given: {patches: {nodes node-1: {status: {conditions: [{type: Ready, status: Unknown, message: the kubelet is silent}]}}}}
    expect: {checks: {nodes-ready: [blocked, "node node-1 is not Ready (Ready=Unknown: the kubelet is silent)"]}}

  - name: a Machine whose node has gone blocks
    given: {patches: {machines.cluster.x-k8s.io fleet-local/custom-1: {status: {nodeRef: {name: gone}}}}}
    expect: {checks: {machines-running: [blocked, Machine fleet-local/custom-1 has no Node]}}

  - name: a paused cluster blocks
    given: {patches: {clusters.cluster.x-k8s.io fleet-local/local: {spec: {paused: true}}}}
    expect: {checks: {capi-provisioned: [blocked, it is paused]}}

  - name: without Cluster API its checks do not apply
    given: {unserved: [clusters.cluster.x-k8s.io, machines.cluster.x-k8s.io]}
    expect: {checks: {capi-provisioned: notApplicable, machines-running: notApplicable}}

  - name: a Fleet that Rancher would take for new enough blocks
    given: {releases: {cattle-fleet-system/fleet: [{version: 110.0.0+up0.16.0-rc.1}]}}
    expect: {checks: {"dependency-installable[fleet]": [blocked, Rancher will never install 110.0.0+up0.16.0]}}

  - name: a missing chart server blocks
    given: {patches: {deployments.apps cattle-system/harvester-cluster-repo: null}}
    expect: {checks: {chart-server: [blocked, "which serves Harvester's charts, does not exist"]}}

  - name: a controller without pods blocks
    given: {patches: {deployments.apps cattle-fleet-local-system/fleet-agent: {status: {availableReplicas: 0}}}}
    expect:
      checks:
        controllers-running: [blocked, "fleet-agent, which deploys the charts, is not running"]
        controllers-ready: [warned, fleet-agent is already unavailable]

  - name: a missing ManagedChart blocks
    given: {patches: {managedcharts.management.cattle.io fleet-local/harvester-crd: null}}
    expect: {checks: {objects-present: [blocked, ManagedChart fleet-local/harvester-crd does not exist]}}

  - name: a migration hook for this source blocks
    given: {sources: {hooks: [upgrade_manifests/v1.8.1/pre-hook.sh, upgrade_manifests/v1.1.2/pre-hook.sh]}}
    expect: {checks: {migration-hooks: [blocked, v1.8.1/pre-hook.sh]}}

  - name: a missing image blocks if the run waits for it, while a missing permission is only noted outside a run
    given: {sources: {missing: [{image: "rancher/fleet:v0.16.0", blocking: true}]}}
    expect: {checks: {bundle-images: [blocked, "the bundle lacks rancher/fleet:v0.16.0"], permissions: [noted, the caller lacks]}}

  - name: what is left of RKE1 blocks
    given: {objects: [{apiVersion: management.cattle.io/v3, kind: NodeTemplate, metadata: {namespace: a, name: old}}]}
    expect: {checks: {no-rke1-leftovers: [blocked, node template a/old belongs to RKE1]}}

  - name: a chart that Helm cannot render blocks
    given: {sources: {rehearsal: the chart requires another kubeVersion}}
    expect: {checks: {chart-renders: [blocked, another kubeVersion]}}

  # --- What warns.

  - name: a Rancher whose versions disagree is a warning
    given: {patches: {settings.management.cattle.io server-version: {value: v2.14.0}}}
    expect: {checks: {rancher-consistent: [warned, server-version v2.14.0]}}

  - name: a paused chart and a string "null" in its values are warnings
    given:
      patches:
        managedcharts.management.cattle.io fleet-local/harvester:
          spec: {paused: true, values: {longhorn: {defaultSettings: {taintToleration: "null"}}}}
    expect:
      checks:
        charts-healthy: [warned, fleet-local/harvester is already paused]
        longhorn-values: [warned, longhorn.defaultSettings.taintToleration]

  - name: another owner of KubeVirt's update methods is a warning
    given:
      patches:
        kubevirts.kubevirt.io harvester-system/kubevirt:
          metadata:
            managedFields:
              - {manager: kubectl-patch, fieldsV1: {"f:spec": {"f:workloadUpdateStrategy": {"f:workloadUpdateMethods": {}}}}}
    expect: {checks: {kubevirt-unowned: [warned, kubectl-patch owns]}}

  - name: a webhook without endpoints is a warning
    given:
      objects:
        - apiVersion: admissionregistration.k8s.io/v1
          kind: ValidatingWebhookConfiguration
          metadata: {name: guard}
          webhooks: [{clientConfig: {service: {namespace: a, name: guard}}}]
    expect: {checks: {webhooks-served: [warned, "Service a/guard, which has no ready endpoint"]}}

  - name: a feature that the new Rancher lacks is a warning
    given: {releases: {cattle-system/rancher: [{version: 2.14.2, appVersion: v2.14.2, values: {features: rke1-ui=true}}]}}
    expect: {checks: {rancher-features: [warned, "`rke1-ui=true` will be dropped"]}}

  # --- Edits.

  - name: an add-on keeps the operator's value, and takes the shipped version and image
    given:
      patches:
        addons.harvesterhci.io harvester-system/harvester-seeder:
          spec: {valuesContent: "fullnameOverride: ours\nimage:\n  tag: v1.8.1\n"}
    expect:
      checks: {addon-values: [warned, harvester-seeder keeps its own fullnameOverride]}
      changes:
        upgrade-addons[harvester-seeder]:
          - change addons.harvesterhci.io harvester-system/harvester-seeder
          - "- tag: v1.8.1"
          - "- version: 1.8.1"
          - "+ tag: v1.9.0"
          - "+ version: 1.9.0"

  - name: charts are paused, and live migration is turned off through the chart's values
    given:
      patches:
        managedcharts.management.cattle.io fleet-local/harvester:
          spec: {values: {kubevirt: {spec: {workloadUpdateStrategy: {workloadUpdateMethods: [LiveMigrate]}}}}}
    expect:
      changes:
        pause-charts[harvester-crd]: [change managedcharts.management.cattle.io fleet-local/harvester-crd, "+ paused: true"]
        save-live-migration: [change upgrades.harvesterhci.io, "+ annotations:", LiveMigrate]
        stop-live-migration:
          [change managedcharts, "- workloadUpdateMethods:", "- LiveMigrate", "+ workloadUpdateMethods: []"]
        protect-multus: create helmchartconfigs.helm.cattle.io kube-system/rke2-multus
        keep-overcommit: skipped
