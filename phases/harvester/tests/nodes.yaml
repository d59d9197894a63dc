# Whether the nodes can be upgraded: two sound nodes and a witness, before any Upgrade exists.
# No ISO is given, so the checks that need one are unknown.
given:
  sources:
    # What the kubelets and the API server answer.
    summaries: {node-1: &disk {usedBytes: 53687091200, capacityBytes: 161061273600}, node-2: *disk, witness: *disk}
    thresholds: {node-1: 85, node-2: 85, witness: 85}
    served: {"10.0.0.1:6443": ["2026-11-01T00:00:00Z", "2035-01-01T00:00:00Z"]}
  objects:
    - {apiVersion: harvesterhci.io/v1beta1, kind: Setting, metadata: {name: server-version}, value: v1.8.1}
    - &node
      apiVersion: v1
      kind: Node
      metadata: {name: node-1, labels: &managed {harvesterhci.io/managed: "true"}, annotations: {cluster.x-k8s.io/machine: custom-1}}
      status: {conditions: [{type: Ready, status: "True"}]}
    - {<<: *node, metadata: {name: node-2, labels: *managed, annotations: {cluster.x-k8s.io/machine: custom-2}}}
    - <<: *node
      metadata:
        name: witness
        labels: {<<: *managed, node-role.harvesterhci.io/witness: "true"}
        annotations: {cluster.x-k8s.io/machine: custom-3}
      spec: {taints: [{key: node-role.kubernetes.io/etcd, value: "true", effect: NoExecute}]}
    - &machine
      apiVersion: cluster.x-k8s.io/v1beta2
      kind: Machine
      metadata: {namespace: fleet-local, name: custom-1}
      status: {phase: Running, nodeRef: {name: node-1}}
    - {<<: *machine, metadata: {namespace: fleet-local, name: custom-2}, status: {phase: Running, nodeRef: {name: node-2}}}
    - {<<: *machine, metadata: {namespace: fleet-local, name: custom-3}, status: {phase: Running, nodeRef: {name: witness}}}
    - apiVersion: v1
      kind: Secret
      metadata: {namespace: fleet-local, name: local-kubeconfig, labels: {cluster.x-k8s.io/cluster-name: local}}

cases:
  - name: sound nodes pass
    expect:
      checks:
        nodes-schedulable: passed
        machines-paired: passed
        kubeconfig-labelled: passed
        api-certificates: passed
        witness-sound: passed
        free-space: passed

  - name: a cordoned node, one without a Machine, an unlabelled kubeconfig and an expired certificate block
    given:
      sources: {served: {"10.0.0.1:6443": ["2025-12-31T00:00:00Z", "2035-01-01T00:00:00Z"]}}
      patches:
        nodes node-1: {spec: {unschedulable: true}}
        machines.cluster.x-k8s.io fleet-local/custom-2: null
        secrets fleet-local/local-kubeconfig: {metadata: {labels: null}}
    expect:
      checks:
        nodes-schedulable: [blocked, node node-1 is cordoned]
        machines-paired: [blocked, node node-2 has no Machine]
        kubeconfig-labelled: [blocked, Secret fleet-local/local-kubeconfig lacks the label]
        api-certificates: [blocked, "the API server at 10.0.0.1:6443 expired at 2025-12-31T00:00:00Z"]

  - name: a node must be managed, have only one Machine, and name it
    given:
      objects: [{<<: *machine, metadata: {namespace: fleet-local, name: custom-old}}]
      patches:
        nodes node-2: {metadata: {annotations: null}}
        nodes witness: {metadata: {labels: {harvesterhci.io/managed: null}}}
    expect:
      checks:
        machines-paired:
          - blocked
          - "node node-1 has several Machines: custom-1, custom-old"
          - node node-2 names no Machine in its annotation cluster.x-k8s.io/machine, and its Machine is custom-2
          - node witness lacks the label harvesterhci.io/managed=true

  - name: a second witness, a certificate that expires soon and a disk above its kubelet's own threshold are warnings
    given:
      sources:
        served: {"10.0.0.1:6443": ["2026-01-08T00:00:00Z"]}
        summaries: {node-1: &full {usedBytes: 80530636800, capacityBytes: 107374182400}, node-2: *full, witness: null}
        thresholds: {node-1: 85, node-2: 90, witness: null}
      patches:
        nodes node-2: {metadata: {labels: {node-role.harvesterhci.io/witness: "true"}}}
    expect:
      checks:
        witness-sound: [warned, "node-2, witness are all witnesses", witness node-2 lacks the taint]
        api-certificates: [warned, "expires at 2026-01-08T00:00:00Z"]
        free-space: [warned, "disk of node-1 above 85%: 3072 MiB are missing", the kubelet of witness does not tell]

  - name: once the Upgrade exists, neither its preloaded images nor the node that Rancher has cordoned for it are findings
    given:
      inputs: {upgrade: hvst-upgrade-a}
      sources: {summaries: {node-1: *full}}
      objects:
        - apiVersion: harvesterhci.io/v1beta1
          kind: Upgrade
          metadata: {namespace: harvester-system, name: hvst-upgrade-a, uid: a}
          status: {nodeStatuses: {node-1: {state: Pre-draining}, node-2: {state: Images preloaded}}}
      patches:
        nodes node-1: {spec: {unschedulable: true}}
    expect:
      checks:
        free-space: skipped
        nodes-schedulable: passed
