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
        nodes[Heading]: [noted, "  NODE    STATE             KUBELET         OS                HOOK"]
        nodes[node-1]: [noted, "  node-1  Succeeded         v1.36.1+rke2r1  Harvester v1.9.0"]
        nodes[node-2]: [noted, "  node-2  Images preloaded  v1.35.2+rke2r1  Harvester v1.8.1"]
        states: passed
        jobs: passed
        drain: passed
        next-node: passed
        reboot: passed

  - name: without nodes there is no table
    given: {sources: {nodes: []}}
    expect: {checks: {"nodes[Title]": passed, "nodes[Heading]": passed}}

  - name: an Upgrade that does not exist is an error
    given: {inputs: {upgrade: hvst-upgrade-b}}
    expect: {error: there is no Upgrade hvst-upgrade-b}

  - name: a damaged description of the release is named
    given: {patches: {upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: {status: {repoInfo: "["}}}}
    expect: {error: status.repoInfo is damaged}

  - name: a node of the Upgrade that is gone has a row, and a node that has failed says why
    given:
      patches:
        upgrades.harvesterhci.io harvester-system/hvst-upgrade-a:
          status: {nodeStatuses: {node-2: {state: Failed, message: too many retries}, node-10: {state: Waiting Reboot}}}
    expect:
      checks:
        nodes[node-10]: [noted, "* node-10  Waiting Reboot  ?"]
        states: [warned, "node-2 is Failed: too many retries", "the Upgrade lists node-10, but there is no such Node"]
        reboot: passed

  # --- The Jobs.

  - name: a node whose Job runs has the turn, and is no finding
    given:
      objects:
        - &job
          apiVersion: batch/v1
          kind: Job
          metadata:
            namespace: harvester-system
            name: first
            labels: {harvesterhci.io/upgrade: hvst-upgrade-a, harvesterhci.io/node: node-2, harvesterhci.io/upgradeJobType: pre-drain}
      patches: {upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: {status: {nodeStatuses: {node-2: {state: Pre-draining}}}}}
    expect: {checks: {"nodes[node-2]": [noted, "* node-2"], jobs: passed}}

  - name: a single node keeps its state while its Job runs, and has the turn all the same
    given: {objects: [*job]}
    expect: {checks: {"nodes[node-2]": [noted, "* node-2  Images preloaded"]}}

  - name: a Job that was deleted is missed
    given:
      objects: [*job]
      patches: {upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: {status: {nodeStatuses: {node-2: {state: Post-draining}}}}}
    expect: {checks: {jobs: [warned, "node-2 is Post-draining, but its post-drain Job is gone"]}}

  - name: a hook that gets no Job names the Jobs that are in its way
    given:
      objects: [{<<: *job, metadata: {namespace: harvester-system, name: stray, labels: {harvesterhci.io/upgrade: hvst-upgrade-a}}}]
      patches: {secrets fleet-local/custom-2-machine-plan: {metadata: {annotations: {rke.cattle.io/pre-drain: "{}"}}}}
    expect:
      checks:
        nodes[node-2]: [noted, "* node-2  Images preloaded  v1.35.2+rke2r1  Harvester v1.8.1  pre: asked"]
        jobs: [warned, "Harvester has not made it; Job stray has not succeeded"]

  # --- The drain.

  - name: a drain that Longhorn blocks names the budget and the engines that hold it
    given:
      objects:
        - &engine
          apiVersion: longhorn.io/v1beta2
          kind: Engine
          metadata: {namespace: longhorn-system, name: pvc-1-e-0}
          status: {currentState: stopped}
        - &manager
          apiVersion: longhorn.io/v1beta2
          kind: InstanceManager
          metadata: {namespace: longhorn-system, name: instance-manager-b}
          spec: {nodeID: node-2}
          status: {instanceEngines: {pvc-1-e-0: {status: {state: running}}}}
        - {<<: *manager, metadata: {namespace: longhorn-system, name: instance-manager-a}, spec: {nodeID: node-1}}
        - &budget {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: longhorn-system, name: instance-manager-b}}
        - {<<: *budget, metadata: {namespace: longhorn-system, name: instance-manager-a}}
      patches: &blocked
        upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: &drained {status: {nodeStatuses: {node-2: {state: Pre-drained}}}}
        secrets fleet-local/custom-2-machine-plan:
          metadata:
            annotations:
              rke.cattle.io/pre-drain: "{}"
              harvesterhci.io/pre-hook: "{}"
              rke.cattle.io/drain-error: 'error when evicting pods/"instance-manager-b" -n "longhorn-system": global timeout reached'
    expect:
      checks:
        nodes[node-2]: [noted, "pre: answered"]
        drain:
          - warned
          - "the drain of node-2 failed: error when evicting"
          - "instance-manager-b, which lists engine pvc-1-e-0 (stopped); remedy: once every volume is healthy: kubectl"

  - name: a budget that guards a running engine is not offered for deletion
    given: {objects: [{<<: *engine, status: {currentState: running}}, *manager, *budget], patches: *blocked}
    expect: {checks: {drain: [warned, the drain of node-2 failed, "(running); remedy: a volume is still attached"]}}

  - name: a budget is not blamed for a drain that fails at another pod
    given:
      objects: [*engine, *manager, *budget]
      patches:
        <<: *blocked
        secrets fleet-local/custom-2-machine-plan: {metadata: {annotations: {rke.cattle.io/drain-error: 'error when evicting pods/"shop"'}}}
    expect: {checks: {drain: [warned, the drain of node-2 failed]}}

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

  - name: probes that do not pass after the reboot are shown too, with their age
    given:
      now: "2026-01-01T03:00:00Z"
      patches:
        machines.cluster.x-k8s.io fleet-local/custom-1:
          status: {conditions: [{type: Reconciled, status: Unknown, message: "waiting for probes: etcd", lastTransitionTime: "2026-01-01T00:00:00Z"}]}
    expect: {checks: {drain: [warned, "the Machine of node-1 says Reconciled=Unknown: waiting for probes: etcd (for 180 min)"]}}

  - name: what a Machine says during an ordinary drain is only noted
    given:
      patches:
        upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: *drained
        machines.cluster.x-k8s.io fleet-local/custom-2: {status: {conditions: [{type: Reconciled, status: Unknown, message: draining node}]}}
    expect: {checks: {drain: [noted, draining node]}}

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
    expect: {checks: {next-node: [warned, "node-1 has succeeded, but Harvester has not finished", node-2 has no Machine]}}

  - name: a post-drain hook that was never answered, or with another value, is named
    given:
      patches:
        secrets fleet-local/custom-1-machine-plan:
          metadata: {annotations: {rke.cattle.io/post-drain: "{}", harvesterhci.io/post-hook: stale}}
    expect:
      checks:
        next-node:
          - warned
          - hvst-upgrade-a --type merge -p '{"status":{"nodeStatuses":{"node-1":{"state":"Waiting Reboot"}}}}'

  - name: a hook that was answered is no finding, though the pending image is still there
    given:
      patches:
        nodes node-1: *pending
        secrets fleet-local/custom-1-machine-plan: {metadata: {annotations: {rke.cattle.io/post-drain: "{}", harvesterhci.io/post-hook: "{}"}}}
    expect: {checks: {next-node: passed}}

  - name: once the Upgrade has ended, no node is expected to start
    given:
      patches:
        upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: {status: {conditions: [{type: Completed, status: "True"}]}}
        machines.cluster.x-k8s.io fleet-local/custom-2: null
    expect: {checks: {next-node: passed}}

  - name: a node that is not in the Upgrade needs no Machine yet
    given: {objects: [{apiVersion: v1, kind: Node, metadata: {name: joining}}]}
    expect: {checks: {"nodes[joining]": [noted, not in the Upgrade], next-node: passed}}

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

  - name: a fallback is not hidden by a node's other troubles
    given:
      objects: *journals
      patches: {<<: *waiting, nodes node-2: {status: {conditions: [], nodeInfo: {bootID: second}}}}
    expect: {checks: {reboot: [warned, node-2 lacks the annotation, node-2 is down, it fell back]}}

  - name: a boot ID that is not reported is no reboot
    given:
      objects: *journals
      patches: {<<: *waiting, nodes node-2: {<<: *pending, status: {nodeInfo: {bootID: ""}}}}
    expect: {checks: {reboot: [warned, pawl cannot tell whether it has rebooted]}}

  - name: a node that is not ready is down
    given:
      objects: *journals
      patches: {<<: *waiting, nodes node-2: {<<: *pending, status: {conditions: [{type: Ready, status: Unknown}]}}}
    expect: {checks: {reboot: [warned, node-2 is down]}}

  - name: without a journal, nothing is guessed about the reboot
    given: {patches: *waiting}
    expect: {checks: {reboot: [warned, pawl cannot tell whether it has rebooted]}}

  - name: a node that is back on the new OS is no finding
    given:
      patches: {<<: *waiting, nodes node-2: {<<: *pending, status: &upgraded {nodeInfo: {osImage: Harvester v1.9.0, bootID: second}}}}
    expect: {checks: {reboot: passed}}

  - name: without the annotation, Harvester will not notice even a good reboot
    given: {patches: {<<: *waiting, nodes node-2: {status: *upgraded}}}
    expect: {checks: {reboot: [warned, node-2 lacks the annotation harvesterhci.io/pendingOSImage]}}

  - name: nor will it with another image in the annotation
    given:
      patches: {<<: *waiting, nodes node-2: {metadata: {annotations: {harvesterhci.io/pendingOSImage: other}}, status: *upgraded}}
    expect: {checks: {reboot: [warned, node-2 has other in the annotation]}}
