# A cluster of one node, which runs one VM.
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
        singleNode: node-1
    - {apiVersion: provisioning.cattle.io/v1, kind: Cluster, metadata: {namespace: fleet-local, name: local}, spec: {kubernetesVersion: v1.35.2+rke2r1}}
    - {apiVersion: v1, kind: Node, metadata: {name: node-1}, status: {capacity: {cpu: "8"}, nodeInfo: {kubeletVersion: v1.35.2+rke2r1}}}
    - {apiVersion: fleet.cattle.io/v1alpha1, kind: Bundle, metadata: {namespace: fleet-local, name: mcc-harvester}, status: {conditions: [{type: Ready, status: "True"}]}}
    - {apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {namespace: default, name: web}, spec: {runStrategy: RerunOnFailure}}
    - apiVersion: kubevirt.io/v1
      kind: VirtualMachineInstance
      metadata: {namespace: default, name: web, labels: {kubevirt.io/nodeName: node-1}, ownerReferences: [{kind: VirtualMachine}]}
      status: {phase: Running}

cases:
  - name: every VM is listed, stopped and waited for, and then Rancher is asked for the new RKE2
    expect:
      changes:
        list-vms: create configmaps harvester-system/hvst-upgrade-a-restore-vm
        stop-vms/halt: [default/web, "+ annotations:", no other node runs VMs, "- runStrategy: RerunOnFailure", "+ runStrategy: Halted"]
        request-rke2:
          - change clusters.provisioning.cattle.io fleet-local/local
          - "- kubernetesVersion: v1.35.2+rke2r1"
          - "+ kubernetesVersion: v1.36.1+rke2r1"
          - "+ rkeConfig: {}"
      waits:
        vms-gone: [pending, VM default/web is still Running here]
        bundles-ready: holds
        rke2-upgraded: [pending, "the kubelet is v1.35.2+rke2r1, not v1.36.1+rke2r1"]
        before-reboot/vms-gone: [pending, VM default/web is still Running here]

  - name: a Bundle that Fleet is still deploying is waited for
    given:
      patches: {bundles.fleet.cattle.io fleet-local/mcc-harvester: {status: {conditions: [{type: Ready, status: "False"}]}}}
    expect: {waits: {bundles-ready: [pending, Bundle fleet-local/mcc-harvester is not ready]}}

  - name: once RKE2 has been asked for, a new pod does not restart the agent that installs it
    given:
      patches: {clusters.provisioning.cattle.io fleet-local/local: &asked {spec: {kubernetesVersion: v1.36.1+rke2r1, rkeConfig: {}}}}
    expect:
      changes: {release-agent: skipped, request-rke2: []}
      waits: {bundles-ready: skipped}

  - name: after the reboot, a new pod leaves the VMs that were started again
    given:
      sources: {osRelease: PRETTY_NAME="Harvester v1.9.0"}
      patches:
        clusters.provisioning.cattle.io fleet-local/local: *asked
        nodes node-1: {status: {nodeInfo: {kubeletVersion: v1.36.1+rke2r1}}}
    expect:
      changes: {stop-vms/halt: not reached, arm-reboot: skipped}
      waits: {vms-gone: holds, rke2-upgraded: holds, before-reboot/vms-gone: holds}
