# A sound server of v2.11.3 with one downstream cluster, about to become v2.12.1. Each case changes what it is about.
given:
  inputs: {chart: rancher.tgz, backupEncryptionSecret: keys}
  server: https://10.0.0.1:6443
  charts:
    rancher.tgz: {name: rancher, version: 2.12.1, appVersion: v2.12.1}
  sources: {rehearsal: null}
  releases:
    cattle-system/rancher: [{version: 2.11.3, appVersion: v2.11.3}]
  objects:
    - {apiVersion: management.cattle.io/v3, kind: Setting, metadata: {name: server-version}, value: v2.11.3}
    - {apiVersion: management.cattle.io/v3, kind: Setting, metadata: {name: agent-tls-mode}, default: strict}
    - {apiVersion: management.cattle.io/v3, kind: Setting, metadata: {name: cacerts}, value: a certificate}
    - {apiVersion: management.cattle.io/v3, kind: FleetWorkspace, metadata: {name: fleet-default}}
    - {apiVersion: catalog.cattle.io/v1, kind: ClusterRepo, metadata: {name: rancher-charts}}
    - {apiVersion: resources.cattle.io/v1, kind: ResourceSet, metadata: {name: rancher-resource-set-full}}
    - &running
      apiVersion: apps/v1
      kind: Deployment
      metadata: {namespace: cattle-system, name: rancher}
      spec: {replicas: 1, template: {spec: {containers: [{image: "rancher/rancher:v2.11.3"}]}}}
      status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}
    - <<: *running
      metadata: {namespace: cattle-resources-system, name: rancher-backup, labels: {resources.cattle.io/operator: backup-restore}}
      spec: {replicas: 1, template: {spec: {containers: [{image: "backup:1", env: [{name: DEFAULT_PERSISTENCE_ENABLED}]}]}}}
    - apiVersion: management.cattle.io/v3
      kind: Cluster
      metadata: {name: c-1}
      spec: {displayName: shop, fleetWorkspaceName: fleet-default}
      status: {conditions: [{type: Ready, status: "True"}]}
    - {apiVersion: provisioning.cattle.io/v1, kind: Cluster, metadata: {namespace: fleet-default, name: shop}, status: {clusterName: c-1}}
    - apiVersion: cluster.x-k8s.io/v1beta1
      kind: Machine
      metadata: {namespace: fleet-default, name: shop-a}
      spec: {clusterName: shop}
      status: {phase: Running, nodeRef: {name: host-a}}
    - {apiVersion: management.cattle.io/v3, kind: Node, metadata: {namespace: c-1, name: m-1, uid: m-1}, status: {nodeName: host-a}}

cases:
  - name: a sound server passes every check
    given: {inputs: {requireBackup: true}}
    expect:
      checks:
        direct-kubeconfig: passed
        permissions: passed
        no-other-run: passed
        release-unlocked[rancher]: passed
        rancher-consistent: passed
        supported-path: passed
        reused-node-names: passed
        stuck-node-records: passed
        agent-tls: passed
        pinned-image: passed
        backup-possible: passed
        downstream-ready: passed
        fleet-workspaces: passed
        missing-node-deletion: passed
        no-unfinished-run: passed
        rancher-features: passed
        controllers-ready: passed
        chart-catalog: passed
        backup-operator-running: passed
        backup-required: passed
        no-rke1-leftovers: passed
        chart-renders: passed

  # --- The chart.

  - name: a minor version cannot be skipped
    given: {charts: {rancher.tgz: {name: rancher, version: 2.13.0, appVersion: v2.13.0}}}
    expect: {checks: {supported-path: [blocked, skips a minor version]}}

  - name: a downgrade is refused
    given: {charts: {rancher.tgz: {name: rancher, version: 2.11.2, appVersion: v2.11.2}}}
    expect: {checks: {supported-path: [blocked, is a downgrade]}}

  - name: another chart than Rancher's is refused
    given: {charts: {rancher.tgz: {name: rancher-backup, version: 2.12.1}}}
    expect: {error: "rancher-backup, not Rancher's"}

  - name: a chart that Helm cannot render blocks
    given: {sources: {rehearsal: the chart requires another kubeVersion}}
    expect: {checks: {chart-renders: [blocked, another kubeVersion]}}

  - name: a disabled catalog blocks
    given: {patches: {clusterrepos.catalog.cattle.io rancher-charts: {spec: {enabled: false}}}}
    expect: {checks: {chart-catalog: [blocked, it is disabled]}}

  # --- Node records.

  - name: a stuck record whose name a live node has blocks
    given:
      patches: &stuck
        nodes.management.cattle.io c-1/m-1:
          metadata: {deletionTimestamp: "2025-06-01T00:00:00Z", finalizers: [other, controller.cattle.io/node-controller]}
    expect:
      checks:
        reused-node-names: [blocked, a starting Rancher would delete that node]
        stuck-node-records: passed

  - name: one with no sign of life blocks too
    given:
      patches: {<<: *stuck, machines.cluster.x-k8s.io fleet-default/shop-a: null}
    expect:
      checks:
        reused-node-names: passed
        stuck-node-records: [blocked, of which there is no sign of life]

  - name: on request it loses the node controller's finalizer, and no other
    given: {inputs: {removeStaleFinalizers: true}, patches: *stuck}
    expect:
      checks: {reused-node-names: [warned, pawl will remove its finalizer]}
      changes:
        remove-stale-finalizers: [change nodes.management.cattle.io c-1/m-1, "- controller.cattle.io/node-controller"]

  # --- The release and its values.

  - name: a pending revision blocks
    given: {releases: {cattle-system/rancher: [{version: 2.11.3, appVersion: v2.11.3}, {version: 2.11.3, appVersion: v2.11.3, status: pending-upgrade}]}}
    expect: {checks: {"release-unlocked[rancher]": [blocked, revision 2 is pending-upgrade], chart-renders: skipped}}

  - name: a pinned tag is moved, with a warning if it is not the one that runs
    given: {releases: {cattle-system/rancher: [{version: 2.11.3, appVersion: v2.11.3, values: {rancherImageTag: v2.11.1}}]}}
    expect:
      checks:
        pinned-image: [warned, will be moved to v2.12.1]
        rancher-consistent: [warned, "Rancher's values say v2.11.1, its Deployment v2.11.3"]
      changes:
        upgrade-rancher:
          [change helm cattle-system/rancher, "- rancherImageTag: v2.11.1", "- version: 2.11.3", "+ rancherImageTag: v2.12.1", "+ version: 2.12.1"]

  - name: a feature that the new Rancher has dropped blocks
    given: {releases: {cattle-system/rancher: [{version: 2.11.3, appVersion: v2.11.3, values: {features: imperative-api-extension=true}}]}}
    expect: {checks: {rancher-features: [blocked, no longer has the feature `imperative-api-extension`]}}

  - name: strict TLS without a CA blocks
    given: {patches: {settings.management.cattle.io cacerts: {value: ""}}}
    expect: {checks: {agent-tls: [blocked, Setting agent-tls-mode is strict]}}

  # --- The backup.

  - name: no backup operator is a warning, and blocks if a backup is required
    given: {inputs: {requireBackup: true}, patches: {deployments.apps cattle-resources-system/rancher-backup: null}}
    expect:
      checks:
        backup-possible: [warned, there is no way back]
        backup-required: [blocked, a backup is required]

  - name: a backup operator without pods blocks
    given: {patches: {deployments.apps cattle-resources-system/rancher-backup: {status: {availableReplicas: 0}}}}
    expect:
      checks:
        backup-operator-running: [blocked, cannot take the backup]
        controllers-ready: [warned, rancher-backup is already unavailable]

  # --- Downstream clusters.

  - name: a cluster that is unhealthy, in a workspace that is gone, is warned about
    given:
      patches:
        clusters.management.cattle.io c-1: {status: {conditions: [{type: Ready, status: "False", message: no agent}]}}
        fleetworkspaces.management.cattle.io fleet-default: null
    expect:
      checks:
        downstream-ready: [warned, "cluster shop (c-1) is already unhealthy: Ready=False: no agent"]
        fleet-workspaces: [warned, "fleet-default, which does not exist"]

  - name: a cluster that deletes the Machines of missing nodes is warned about
    given:
      patches:
        clusters.provisioning.cattle.io fleet-default/shop:
          metadata: {annotations: {rke.cattle.io/delete-missing-custom-machines-after: 5m}}
    expect: {checks: {missing-node-deletion: [warned, missing for 5m]}}

  - name: a cluster of RKE1 blocks
    given: {patches: {clusters.management.cattle.io c-1: {spec: {rancherKubernetesEngineConfig: {}}}}}
    expect: {checks: {no-rke1-leftovers: [blocked, cluster c-1 (shop) belongs to RKE1]}}

  # --- The caller, and other runs.

  - name: a kubeconfig that goes through Rancher blocks, and a missing permission is noted
    given: {server: https://rancher.example.com/k8s/clusters/local, sources: {missing: [patch on nodes]}}
    expect:
      checks:
        direct-kubeconfig: [blocked, goes through Rancher]
        permissions: [noted, the caller lacks patch on nodes]

  - name: a run that is being held blocks another
    given:
      objects: &journal
        - apiVersion: v1
          kind: ConfigMap
          metadata: {namespace: cattle-system, name: pawl-other, labels: {pawl/journal: rancher}}
          data:
            journal.json: >-
              {"identity": {"pipeline": "rancher", "subject": "2.11.3"}, "state": "unfinished", "committed": true,
              "holder": {"name": "pod-b", "takeoverSeconds": 15}, "renewed": "2026-01-01T00:00:00Z"}
    expect: {checks: {no-other-run: [blocked, is being run by pod-b], no-unfinished-run: passed}}

  - name: one that was abandoned is a warning
    given: {now: "2026-01-02T00:00:00Z", objects: *journal}
    expect: {checks: {no-other-run: passed, no-unfinished-run: [warned, the upgrade to 2.11.3 did not finish]}}
