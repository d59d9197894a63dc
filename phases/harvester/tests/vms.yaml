# Whether the VMs can leave their nodes: two nodes, and on the first a VM with a hot-plugged disk.
# No ISO is given, so the checks that need one are unknown.
given:
  sources: {summaries: {}, thresholds: {}, served: {}}
  objects:
    - &setting {apiVersion: harvesterhci.io/v1beta1, kind: Setting, metadata: {name: server-version}, value: v1.8.1}
    - {<<: *setting, metadata: {name: upgrade-config}, value: "", default: '{"restoreVM": false}'}
    - &node
      apiVersion: v1
      kind: Node
      metadata: {name: node-1, labels: {network.harvesterhci.io/mgmt: "true"}}
      status: {allocatable: {memory: 33554432Ki}}
    - {<<: *node, metadata: {name: node-2, labels: {network.harvesterhci.io/mgmt: "true"}}}
    - apiVersion: kubevirt.io/v1
      kind: VirtualMachine
      metadata: {namespace: default, name: db}
      spec:
        template:
          spec:
            volumes: &disks
              - &root {name: root, persistentVolumeClaim: {claimName: db-root}}
              - {name: extra, persistentVolumeClaim: {claimName: db-extra, hotpluggable: true}}
    - &instance
      apiVersion: kubevirt.io/v1
      kind: VirtualMachineInstance
      metadata: &db
        namespace: default
        name: db
        labels: {kubevirt.io/nodeName: node-1}
        ownerReferences: [{kind: VirtualMachine, name: db}]
      spec:
        volumes: *disks
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchExpressions: [{key: network.harvesterhci.io/mgmt, operator: In, values: ["true"]}]}]
      status: {phase: Running, conditions: [{type: LiveMigratable, status: "True"}]}
    # Its guest has shut itself down.
    - {<<: *instance, metadata: {<<: *db, name: finished}, spec: {nodeSelector: {rack: a}}, status: {phase: Succeeded}}
    - apiVersion: v1
      kind: Pod
      metadata: {namespace: default, name: virt-launcher-db-a, labels: {kubevirt.io: virt-launcher}}
      spec: {nodeName: node-1, containers: [{name: compute, resources: {requests: {memory: 16Gi}}}]}
      status: {phase: Running}

cases:
  - name: a VM that can move passes, and one that has finished does not count
    expect:
      checks: &all-pass {no-stale-hotplug: passed, vms-migratable: passed, room-for-vms: passed}

  - name: a stale hot-plug blocks, and a VM that no other node suits or has room for is a warning
    given:
      patches: &troubles
        virtualmachines.kubevirt.io default/db:
          spec: {template: {spec: {volumes: [*root]}}}
          status: {volumeRequests: [{removeVolumeOptions: {name: extra}}]}
        nodes node-2: {metadata: {labels: null}, status: {allocatable: {memory: 8Gi}}}
    expect:
      checks:
        no-stale-hotplug: [blocked, default/db has a request for a volume, default/db runs with the hot-plugged volume extra]
        vms-migratable: [warned, "VM default/db cannot move: no other schedulable node matches its affinity"]
        room-for-vms: [warned, "the VMs on node node-1 ask for 16384 MiB, and the other nodes have 8192 MiB left"]

  - name: on the only node no VM migrates, so none of that matters
    given: {patches: {<<: *troubles, nodes node-2: null}}
    expect: {checks: *all-pass}

  - name: restoreVM helps only a VM that pawl stops and that Harvester starts again
    given:
      objects:
        - {<<: *instance, metadata: {<<: *db, name: gpu}, spec: &gpu {domain: {devices: {hostDevices: [{name: gpu}]}}}}
        - {<<: *instance, metadata: {<<: *db, name: ownerless, ownerReferences: []}, spec: *gpu}
        - {<<: *instance, metadata: {<<: *db, name: paused}, spec: *gpu, status: {phase: Running, conditions: [{type: Paused, status: "True"}]}}
      patches:
        settings.harvesterhci.io upgrade-config: {value: '{"restoreVM": true}'}
        virtualmachineinstances.kubevirt.io default/db:
          status: {conditions: [{type: LiveMigratable, status: "False", reason: DisksNotLiveMigratable}]}
    expect:
      checks:
        vms-migratable:
          - warned
          - "VM default/db cannot migrate, and its node will wait for it: LiveMigratable=False: DisksNotLiveMigratable"
          - VM default/ownerless cannot move, and its node will wait for it
          - VM default/paused is paused, so it will be stopped and stay off
          - "VM default/gpu will be stopped, and started again: it has a host device"

  - name: a kind that is not served is no finding
    given: {unserved: [virtualmachines.kubevirt.io, virtualmachineinstances.kubevirt.io]}
    expect: {checks: *all-pass}
