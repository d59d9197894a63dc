# Three nodes and a healthy volume. It is node-1's turn.
given:
  inputs: {upgrade: hvst-upgrade-a, node: node-1}
  sources:
    osRelease: PRETTY_NAME="Harvester v1.8.1"
    agentDropIns: {}
  objects:
    - apiVersion: harvesterhci.io/v1beta1
      kind: Upgrade
      metadata: {namespace: harvester-system, name: hvst-upgrade-a, uid: a, creationTimestamp: "2025-12-31T20:00:00Z"}
      status:
        repoInfo: "release: {harvester: v1.9.0, os: Harvester v1.9.0, kubernetes: v1.36.1+rke2r1, rancher: v2.15.0}"
    - &node {apiVersion: v1, kind: Node, metadata: {name: node-1, labels: &managed {harvesterhci.io/managed: "true"}}}
    - {<<: *node, metadata: {name: node-2, labels: *managed}}
    - {<<: *node, metadata: {name: node-3, labels: *managed}}
    - apiVersion: longhorn.io/v1beta2
      kind: Volume
      metadata: {namespace: longhorn-system, name: pvc-1}
      spec: {numberOfReplicas: 3}
      status: {state: attached, robustness: healthy, kubernetesStatus: {namespace: default, pvcName: db-root}}
    - apiVersion: longhorn.io/v1beta2
      kind: Engine
      metadata: {namespace: longhorn-system, name: pvc-1-e-0, labels: {longhornvolume: pvc-1}}
      status: {currentState: running, replicaModeMap: {pvc-1-r-a: RW, pvc-1-r-b: RW, pvc-1-r-c: RW}}

cases:
  - name: healthy volumes let the node go
    expect: {waits: {volumes-healthy: holds}}

  - name: a volume that cannot be rebuilt is named, with its claim and Longhorn's reason
    given:
      patches: &degraded
        volumes.longhorn.io longhorn-system/pvc-1:
          status: {robustness: degraded, conditions: [{type: Scheduled, status: "False", reason: ReplicaSchedulingFailure}]}
        engines.longhorn.io longhorn-system/pvc-1-e-0: {status: {replicaModeMap: {pvc-1-r-c: null}}}
    expect:
      waits:
        volumes-healthy:
          - pending
          - "volume pvc-1 (PVC default/db-root) is degraded, with 2 of 3 replicas; Scheduled=False: ReplicaSchedulingFailure"

  - name: with two storage nodes and a witness, two replicas are enough
    given:
      patches: {<<: *degraded, nodes node-3: {metadata: {labels: {node-role.harvesterhci.io/witness: "true"}}}}
    expect: {waits: {volumes-healthy: holds}}

  - name: a volume that was detached during the wait is not waited for
    given:
      patches:
        volumes.longhorn.io longhorn-system/pvc-1: {status: {state: detached, robustness: unknown}}
        engines.longhorn.io longhorn-system/pvc-1-e-0: {status: {currentState: stopped, replicaModeMap: null}}
    expect: {waits: {volumes-healthy: holds}}

  - name: engines that cannot be listed are not taken for healthy
    given: {unserved: [engines.longhorn.io]}
    expect: {waits: {volumes-healthy: [pending, engines.longhorn.io]}}
