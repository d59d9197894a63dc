# An upgrade to v1.9.0 in which node-1 has succeeded, and node-2 is next.
given:
  objects:
    - apiVersion: harvesterhci.io/v1beta1
      kind: Upgrade
      metadata: {namespace: harvester-system, name: hvst-upgrade-a, creationTimestamp: "2025-12-31T20:00:00Z"}
      status:
        repoInfo: "release: {harvester: v1.9.0, os: Harvester v1.9.0, kubernetes: v1.36.1+rke2r1}"
        nodeStatuses: {node-1: {state: Succeeded}, node-2: {state: Images preloaded}}
    - apiVersion: harvesterhci.io/v1beta1
      kind: Upgrade
      metadata: {namespace: harvester-system, name: hvst-upgrade-old, creationTimestamp: "2025-06-01T00:00:00Z"}
    - apiVersion: v1
      kind: Node
      metadata: {name: node-1, annotations: {cluster.x-k8s.io/machine: custom-1}}
      status:
        conditions: &ready [{type: Ready, status: "True"}]
        nodeInfo: {kubeletVersion: v1.36.1+rke2r1, osImage: Harvester v1.9.0, bootID: second}
    - apiVersion: v1
      kind: Node
      metadata: {name: node-2, annotations: {cluster.x-k8s.io/machine: custom-2}}
      status: {conditions: *ready, nodeInfo: {kubeletVersion: v1.35.2+rke2r1, osImage: Harvester v1.8.1, bootID: first}}
    - &machine
      apiVersion: cluster.x-k8s.io/v1beta2
      kind: Machine
      metadata: {namespace: fleet-local, name: custom-1}
      status: {nodeRef: {name: node-1}}
    - {<<: *machine, metadata: {namespace: fleet-local, name: custom-2}, status: {nodeRef: {name: node-2}}}
    - &plan
      apiVersion: v1
      kind: Secret
      type: rke.cattle.io/machine-plan
      metadata: {namespace: fleet-local, name: custom-1-machine-plan, labels: {rke.cattle.io/machine-name: custom-1}}
    - {<<: *plan, metadata: {namespace: fleet-local, name: custom-2-machine-plan, labels: {rke.cattle.io/machine-name: custom-2}}}

cases:
  - name: the latest Upgrade has a row for each node, and no stall
    expect:
      checks:
        nodes[Title]: [noted, hvst-upgrade-a]
        nodes[Heading]: [noted, "NODE    STATE             KUBELET         OS                TURN, HOOKS"]
        nodes[node-1]: [noted, "node-1  Succeeded         v1.36.1+rke2r1  Harvester v1.9.0"]
        nodes[node-2]: [noted, "node-2  Images preloaded  v1.35.2+rke2r1  Harvester v1.8.1"]
        drain: passed
        next-node: passed
        reboot: passed

  - name: without nodes there is no table
    given: {sources: {nodes: []}}
    expect: {checks: {"nodes[Title]": passed, "nodes[Heading]": passed}}

  - name: an Upgrade that does not exist is an error
    given: {inputs: {upgrade: hvst-upgrade-b}}
    expect: {error: there is no Upgrade hvst-upgrade-b}

  # --- The drain.

  - name: a drain that Longhorn blocks names the budget and the engines that hold it
    given:
      objects:
        - &manager
          apiVersion: longhorn.io/v1beta2
          kind: InstanceManager
          metadata: {namespace: longhorn-system, name: instance-manager-b}
          spec: {nodeID: node-2}
          status: {instanceEngines: {pvc-1-e-0: {status: {state: running}}}}
        - {<<: *manager, metadata: {namespace: longhorn-system, name: instance-manager-a}, spec: {nodeID: node-1}}
        - &budget {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: longhorn-system, name: instance-manager-b}}
        - {<<: *budget, metadata: {namespace: longhorn-system, name: instance-manager-a}}
      patches:
        upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: &drained {status: {nodeStatuses: {node-2: {state: Pre-drained}}}}
        secrets fleet-local/custom-2-machine-plan:
          metadata:
            annotations:
              rke.cattle.io/pre-drain: "{}"
              harvesterhci.io/pre-hook: "{}"
              rke.cattle.io/drain-error: Cannot evict pod as it would violate the pod's disruption budget.
    expect:
      checks:
        nodes[node-2]: [noted, "its turn, pre-drain, pre-hook"]
        drain:
          - warned
          - "the drain of node-2 failed: Cannot evict pod"
          - Longhorn keeps the budget of instance-manager-b, whose engines are ["pvc-1-e-0"]

  - name: probes that never pass are shown from the Machine, with its older conditions, and from the control plane
    given:
      objects:
        - apiVersion: rke.cattle.io/v1
          kind: RKEControlPlane
          metadata: {namespace: fleet-local, name: local}
          status: {conditions: [{type: Ready, status: Unknown, reason: Waiting, message: configuring control plane node(s) custom-2}]}
      patches:
        upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: *drained
        machines.cluster.x-k8s.io fleet-local/custom-2:
          status:
            conditions: [{type: Paused, status: "False", reason: NotPaused, message: ""}]
            deprecated:
              v1beta1: {conditions: [{type: Reconciled, status: Unknown, message: "waiting for probes: kube-scheduler"}]}
    expect:
      checks:
        drain:
          - warned
          - "the Machine of node-2 says Reconciled=Unknown: waiting for probes: kube-scheduler"
          - "the control plane says Ready=Unknown: Waiting: configuring control plane node(s) custom-2"

  - name: a drain that is only under way is no finding, nor is a kind that is not served
    given:
      patches: {upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: *drained}
      unserved: [instancemanagers.longhorn.io, rkecontrolplanes.rke.cattle.io]
    expect: {checks: {drain: passed}}

  # --- The next node never starts.

  - name: a node that has succeeded but keeps its pending image, and a node without a Machine, are named
    given:
      patches:
        nodes node-1: &pending {metadata: {annotations: {harvesterhci.io/pendingOSImage: Harvester v1.9.0}}}
        machines.cluster.x-k8s.io fleet-local/custom-2: null
    expect: {checks: {next-node: [warned, "node-1 has succeeded, but Harvester has not told Rancher", node-2 has no Machine]}}

  - name: a post-drain hook that was never answered is named
    given:
      patches:
        secrets fleet-local/custom-1-machine-plan:
          metadata: {annotations: {rke.cattle.io/pre-drain: "{}", harvesterhci.io/pre-hook: "{}", rke.cattle.io/post-drain: "{}"}}
    expect: {checks: {next-node: [warned, "node-1 has succeeded, but Harvester has not told Rancher"]}}

  - name: a node that got the new RKE2 without its hooks is named
    given:
      patches: {upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: {status: {nodeStatuses: {node-1: {state: Images preloaded}}}}}
    expect: {checks: {next-node: [warned, "node-1 has the new RKE2, although no hook has run for it"]}}

  - name: an upgrade that keeps RKE2's version is not taken for that
    given: {patches: {nodes node-2: {status: {nodeInfo: {kubeletVersion: v1.36.1+rke2r1}}}}}
    expect: {checks: {next-node: passed}}

  # --- The reboot.

  - name: a node with the boot ID that post-drain noted has not rebooted
    given:
      objects: &journals
        - apiVersion: v1
          kind: ConfigMap
          metadata: {namespace: harvester-system, name: pawl-post-drain-node-2, labels: {pawl/journal: post-drain}}
          data:
            journal.json: >-
              {"identity": {"pipeline": "post-drain", "subject": "hvst-upgrade-a-node-2"}, "state": "finished",
              "captured": {"bootId": {"plain": "first"}}}
      patches: &waiting
        upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: {status: {nodeStatuses: {node-2: {state: Waiting Reboot}}}}
        nodes node-2: *pending
    expect: {checks: {reboot: [warned, node-2 has not rebooted yet]}}

  - name: a node with a new boot ID and the old OS has fallen back
    given:
      objects: *journals
      patches: {<<: *waiting, nodes node-2: {<<: *pending, status: {nodeInfo: {bootID: second}}}}
    expect: {checks: {reboot: [warned, "node-2 has rebooted and still runs Harvester v1.8.1: the new image did not boot"]}}

  - name: a node that is not ready is down
    given:
      objects: *journals
      patches: {<<: *waiting, nodes node-2: {<<: *pending, status: {conditions: [{type: Ready, status: Unknown}]}}}
    expect: {checks: {reboot: [warned, node-2 is down]}}

  - name: without a journal, nothing is guessed about the reboot
    given: {patches: *waiting}
    expect: {checks: {reboot: [warned, "node-2 still runs Harvester v1.8.1, and pawl did not upgrade it"]}}

  - name: a node that is back on the new OS is no finding
    given:
      patches: {<<: *waiting, nodes node-2: {<<: *pending, status: &upgraded {nodeInfo: {osImage: Harvester v1.9.0, bootID: second}}}}
    expect: {checks: {reboot: passed}}

  - name: without the annotation, Harvester will not notice even a good reboot
    given: {patches: {<<: *waiting, nodes node-2: {status: *upgraded}}}
    expect: {checks: {reboot: [warned, node-2 lacks the annotation harvesterhci.io/pendingOSImage]}}
