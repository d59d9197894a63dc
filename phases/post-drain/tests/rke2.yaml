# Rancher has drained node-1, and has upgraded its RKE2.
given:
  inputs: {upgrade: hvst-upgrade-a, node: node-1}
  sources:
    osRelease: PRETTY_NAME="Harvester v1.8.1"
    agentDropIns: {}
    receipt: null
    bundle: {images: {rke2: []}}
  objects:
    - apiVersion: harvesterhci.io/v1beta1
      kind: Upgrade
      metadata: {namespace: harvester-system, name: hvst-upgrade-a, uid: a, creationTimestamp: "2025-12-31T20:00:00Z"}
      status:
        repoInfo: "release: {harvester: v1.9.0, os: Harvester v1.9.0, kubernetes: v1.36.1+rke2r1, rancher: v2.15.0}"
    - {apiVersion: provisioning.cattle.io/v1, kind: Cluster, metadata: {namespace: fleet-local, name: local}, spec: {kubernetesVersion: v1.36.1+rke2r1}}
    - apiVersion: v1
      kind: Node
      metadata: {name: node-1}
      spec:
        unschedulable: true
        taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}, {key: kubevirt.io/drain, value: draining, effect: NoSchedule}]
      status: {capacity: {cpu: "8"}, nodeInfo: {kubeletVersion: v1.36.1+rke2r1}}

cases:
  - name: a node with the new kubelet loses KubeVirt's taint, and stays cordoned
    expect:
      waits: {rke2-upgraded: holds}
      changes:
        untaint: [change nodes node-1, "- effect: NoSchedule", "- key: kubevirt.io/drain", "- value: draining"]

  - name: an old kubelet is waited for, with both versions and the drop-in that may be the cause
    given:
      sources: {agentDropIns: {/run/systemd/system/rancher-system-agent.service.d/override.conf: ""}}
      patches: {nodes node-1: {status: {nodeInfo: {kubeletVersion: v1.35.2+rke2r1}}}}
    expect:
      waits:
        rke2-upgraded:
          - pending
          - >-
            the kubelet is v1.35.2+rke2r1, not v1.36.1+rke2r1; the cluster asks for v1.36.1+rke2r1;
            /run/systemd/system/rancher-system-agent.service.d still keeps RKE2 from restarting

  - name: a release candidate of RKE2 has the kubelet of its release
    given:
      patches:
        upgrades.harvesterhci.io harvester-system/hvst-upgrade-a:
          status: {repoInfo: "release: {harvester: v1.9.0, os: Harvester v1.9.0, kubernetes: v1.36.1-rc2+rke2r1}"}
    expect: {waits: {rke2-upgraded: holds}}

  - name: a node that runs the target is not rebooted again
    given: {sources: {osRelease: PRETTY_NAME="Harvester v1.9.0"}}
    expect: {changes: {fetch-os: skipped, arm-reboot: skipped}}

  - name: an Upgrade that does not name its target stops the run
    given: {patches: {upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: {status: {repoInfo: null}}}}
    expect: {error: does not name the target's harvester}
