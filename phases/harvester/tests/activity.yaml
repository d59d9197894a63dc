# What else is going on in the cluster: other upgrades, add-ons, Bundles, pods and backups.
# No ISO is given, so the checks that need one are unknown.
given:
  sources: {summaries: {}, thresholds: {}, served: {}}
  objects:
    - {apiVersion: harvesterhci.io/v1beta1, kind: Setting, metadata: {name: server-version}, value: v1.8.1}
    - {apiVersion: v1, kind: Node, metadata: {name: node-1}}
    - &upgrade
      apiVersion: harvesterhci.io/v1beta1
      kind: Upgrade
      metadata:
        namespace: harvester-system
        name: hvst-upgrade-old
        labels: {harvesterhci.io/upgradeState: Succeeded, harvesterhci.io/upgradeCleanup: Succeeded}
    - &addon
      apiVersion: harvesterhci.io/v1beta1
      kind: Addon
      metadata: {namespace: cattle-monitoring-system, name: rancher-monitoring}
      spec: {enabled: true}
      status: {status: AddonDeploySuccessful}
    - {<<: *addon, metadata: {namespace: kube-system, name: descheduler}, spec: {enabled: false}, status: {}}
    - apiVersion: fleet.cattle.io/v1alpha1
      kind: Bundle
      metadata: {namespace: fleet-local, name: shop}
      spec: {helm: {chart: shop}}
      status: {summary: {desiredReady: 1, ready: 1}}
    - &pod
      apiVersion: v1
      kind: Pod
      metadata: {namespace: default, name: web}
      spec: {nodeName: node-1, containers: [{name: web}]}
      status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
    - <<: *pod
      metadata: {namespace: cattle-system, name: helm-operation-x7k2p}
      status: {phase: Failed, conditions: [{type: Ready, status: "False", reason: PodFailed}]}
    - &backup
      apiVersion: harvesterhci.io/v1beta1
      kind: VirtualMachineBackup
      metadata: {namespace: default, name: monday}
      status: {readyToUse: true}
    - {<<: *backup, metadata: {namespace: default, name: sunday}, status: {readyToUse: false, error: {message: the target is away}}}
    - apiVersion: harvesterhci.io/v1beta1
      kind: ScheduleVMBackup
      metadata: {namespace: default, name: nightly}
      spec: {suspend: true}
      status: {suspended: true}

cases:
  - name: what has ended, well or badly, is no finding
    expect:
      checks:
        no-other-upgrade: passed
        pause-map: passed
        addons-settled: passed
        bundles-settled: passed
        pods-ready: passed
        no-backup-running: passed
        schedules-suspended: passed

  - name: what is unhealthy or still at work is a warning
    given:
      patches:
        upgrades.harvesterhci.io harvester-system/hvst-upgrade-old: {metadata: {labels: {harvesterhci.io/upgradeCleanup: Pending}}}
        addons.harvesterhci.io cattle-monitoring-system/rancher-monitoring: {status: {status: AddonUpdating}}
        addons.harvesterhci.io kube-system/descheduler: {spec: {enabled: true}}
        bundles.fleet.cattle.io fleet-local/shop: {status: {summary: {ready: 0, errApplied: 1}}}
        pods default/web: {status: {conditions: [{type: Ready, status: "False", reason: ContainersNotReady}]}}
        virtualmachinebackups.harvesterhci.io default/monday: {status: {readyToUse: false}}
        schedulevmbackups.harvesterhci.io default/nightly: {spec: {suspend: false}, status: {suspended: null}}
    expect:
      checks:
        no-other-upgrade: [noted, Upgrade hvst-upgrade-old has not ended]
        addons-settled: [warned, rancher-monitoring is AddonUpdating, "descheduler is enabled, and has never been deployed"]
        bundles-settled: [warned, Bundle fleet-local/shop is not ready]
        pods-ready: [warned, pod default/web is not ready]
        no-backup-running: [warned, VM backup default/monday is in progress]
        schedules-suspended: [warned, backup schedule default/nightly is not suspended]

  - name: the run's own Upgrade is not another one, and a kind that is not served is no finding
    given:
      inputs: {upgrade: hvst-upgrade-a}
      objects:
        - &own
          <<: *upgrade
          metadata:
            namespace: harvester-system
            name: hvst-upgrade-a
            uid: a
            labels: {harvesterhci.io/upgradeState: UpgradingSystemServices}
            annotations: {harvesterhci.io/node-upgrade-pause-map: '{"node-1": "pause"}'}
      unserved:
        - upgradeplans.management.harvesterhci.io
        - bundles.fleet.cattle.io
        - virtualmachinebackups.harvesterhci.io
        - schedulevmbackups.harvesterhci.io
    expect:
      checks:
        no-other-upgrade: passed
        pause-map: passed
        bundles-settled: passed
        no-backup-running: passed
        schedules-suspended: passed

  - name: an UpgradePlan in progress blocks, while a second Upgrade and a pause for a node that has left are warnings
    given:
      inputs: {upgrade: hvst-upgrade-a}
      objects:
        - *own
        - apiVersion: management.harvesterhci.io/v1beta1
          kind: UpgradePlan
          metadata: {name: to-v1-9}
          status: {conditions: [{type: Progressing, status: "True"}]}
      patches:
        nodes node-1: null
        upgrades.harvesterhci.io harvester-system/hvst-upgrade-old: {metadata: {labels: {harvesterhci.io/upgradeState: UpgradingNodes}}}
    expect:
      checks:
        no-other-upgrade: [blocked, UpgradePlan to-v1-9 is in progress, Upgrade hvst-upgrade-old is in progress too]
        pause-map: [warned, "has node-1: pause, so Harvester refuses every change"]
