# Whether the volumes can do without a node: three nodes, and a VM's disk with a replica on each.
# No ISO is given, so the checks that need one are unknown.
given:
  sources: {summaries: {}, thresholds: {}, served: {}}
  objects:
    - {apiVersion: harvesterhci.io/v1beta1, kind: Setting, metadata: {name: server-version}, value: v1.8.1}
    - &node {apiVersion: v1, kind: Node, metadata: {name: node-1, labels: &managed {harvesterhci.io/managed: "true"}}}
    - {<<: *node, metadata: {name: node-2, labels: *managed}}
    - {<<: *node, metadata: {name: node-3, labels: *managed}}
    - &volume
      apiVersion: longhorn.io/v1beta2
      kind: Volume
      metadata: {namespace: longhorn-system, name: pvc-1}
      spec: {numberOfReplicas: 3}
      status:
        state: attached
        robustness: healthy
        kubernetesStatus:
          namespace: default
          pvcName: db-root
          # A migration leaves the pod that the VM came from.
          workloadsStatus: [{podName: virt-launcher-db-a, podStatus: Succeeded}, {podName: virt-launcher-db-b, podStatus: Running}]
    - apiVersion: longhorn.io/v1beta2
      kind: Engine
      metadata: {namespace: longhorn-system, name: pvc-1-e-0, labels: {longhornvolume: pvc-1}}
      spec: {volumeName: pvc-1}
      status: {currentState: running, replicaModeMap: {pvc-1-r-a: RW, pvc-1-r-b: RW, pvc-1-r-c: RW}}
    - <<: *volume
      metadata: {namespace: longhorn-system, name: pvc-2}
      spec: {numberOfReplicas: 2}
      status: {state: detached, robustness: unknown}
    - &replica {apiVersion: longhorn.io/v1beta2, kind: Replica, metadata: {namespace: longhorn-system, name: pvc-2-r-a}, spec: {volumeName: pvc-2}}
    - {<<: *replica, metadata: {namespace: longhorn-system, name: pvc-2-r-b}}
    - {apiVersion: longhorn.io/v1beta2, kind: BackingImage, metadata: {namespace: longhorn-system, name: vmi-leap}, spec: {minNumberOfCopies: 3}}
    - {apiVersion: harvesterhci.io/v1beta1, kind: VirtualMachineImage, metadata: {namespace: default, name: leap}, status: {virtualSize: 10200547328}}
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {namespace: default, name: db-root, annotations: {harvesterhci.io/imageId: default/leap}}
      spec: {resources: {requests: {storage: 10Gi}}}

cases:
  - name: sound volumes pass, attached or not
    expect:
      checks: &all-pass
        volumes-healthy: passed
        single-replica: passed
        no-stale-attachments: passed
        backing-image-copies: passed
        volume-size: passed

  - name: a degraded volume in use blocks, and a detached one that lacks a replica is a warning
    given:
      patches:
        volumes.longhorn.io longhorn-system/pvc-1: &degraded {status: {robustness: degraded}}
        engines.longhorn.io longhorn-system/pvc-1-e-0:
          status: {replicaModeMap: {pvc-1-r-c: WO}, rebuildStatus: {"tcp://10.52.2.9:10000": {isRebuilding: true, progress: 40}}}
        replicas.longhorn.io longhorn-system/pvc-2-r-b: null
    expect:
      checks:
        volumes-healthy:
          - blocked
          - volume pvc-1 (PVC default/db-root) is degraded, with 2 of 3 replicas; a rebuild is at 40%
          - detached volume pvc-2 has 1 of 2 replicas

  - name: beside a witness, two replicas of three and two copies of an image are enough
    given:
      patches:
        nodes node-3: {metadata: {labels: {node-role.harvesterhci.io/witness: "true"}}}
        volumes.longhorn.io longhorn-system/pvc-1: *degraded
        engines.longhorn.io longhorn-system/pvc-1-e-0: {status: {replicaModeMap: {pvc-1-r-c: null}}}
        backingimages.longhorn.io longhorn-system/vmi-leap: {spec: {minNumberOfCopies: 2}}
    expect: {checks: *all-pass}

  - name: a single replica blocks only while it is attached, and the rest are warnings
    given:
      patches:
        volumes.longhorn.io longhorn-system/pvc-1:
          spec: {numberOfReplicas: 1}
          status: {kubernetesStatus: {workloadsStatus: [{podName: virt-launcher-db-a, podStatus: Succeeded}]}}
        volumes.longhorn.io longhorn-system/pvc-2: {spec: {numberOfReplicas: 1}}
        backingimages.longhorn.io longhorn-system/vmi-leap: {spec: {minNumberOfCopies: 0}}
        persistentvolumeclaims default/db-root: {spec: {resources: {requests: {storage: 10G}}}}
    expect:
      checks:
        single-replica: [blocked, attached volume pvc-1 (PVC default/db-root) has one replica, detached volume pvc-2 has one replica]
        no-stale-attachments: [warned, "volume pvc-1 (PVC default/db-root) is attached, and no running pod uses it"]
        backing-image-copies: [warned, "vmi-leap asks for 0 copies, fewer than 3"]
        volume-size: [warned, PVC default/db-root is smaller than the 10 GiB of its image default/leap]

  - name: the only node is never drained, so its volumes need no second replica
    given:
      patches:
        nodes node-2: null
        nodes node-3: null
        volumes.longhorn.io longhorn-system/pvc-1: *degraded
        engines.longhorn.io longhorn-system/pvc-1-e-0: {status: {replicaModeMap: {pvc-1-r-b: null, pvc-1-r-c: null}}}
        volumes.longhorn.io longhorn-system/pvc-2: {spec: {numberOfReplicas: 1}}
    expect: {checks: *all-pass}

  - name: a kind that is not served is no finding
    given:
      unserved:
        - volumes.longhorn.io
        - engines.longhorn.io
        - replicas.longhorn.io
        - backingimages.longhorn.io
        - virtualmachineimages.harvesterhci.io
    expect: {checks: *all-pass}
