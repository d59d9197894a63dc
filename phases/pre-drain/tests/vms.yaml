# Two nodes. It is node-1's turn, and it runs a VM that can migrate.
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
    - {apiVersion: v1, kind: Node, metadata: {name: node-1}, spec: {unschedulable: true}}
    - {apiVersion: v1, kind: Node, metadata: {name: node-2, labels: {rack: b}}}
    - &vm {apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {namespace: default, name: web}, spec: {runStrategy: RerunOnFailure}}
    - &instance
      apiVersion: kubevirt.io/v1
      kind: VirtualMachineInstance
      metadata: &web
        namespace: default
        name: web
        labels: {kubevirt.io/nodeName: node-1}
        ownerReferences: [{kind: VirtualMachine}]
      status: {phase: Running}

cases:
  - name: a VM that can migrate is not stopped, but waited for once the node is tainted
    expect:
      changes:
        stop-vms/halt: not reached
        taint: [change nodes node-1, "+ taints:", "+ effect: NoSchedule", "+ key: kubevirt.io/drain", "+ value: draining"]
      waits:
        vms-gone: [pending, VM default/web is still Running here]

  - name: a VM whose guest has shut itself down is neither stopped nor waited for
    given:
      patches: {virtualmachineinstances.kubevirt.io default/web: {spec: {nodeSelector: {rack: a}}, status: {phase: Succeeded}}}
    expect:
      changes: {stop-vms/halt: not reached}
      waits: {vms-gone: holds, budgets-gone: holds}

  - name: an Upgrade that does not exist is named as the cause
    given: {inputs: {upgrade: gone}}
    expect: {error: there is no Upgrade harvester-system/gone}

  # --- VMs that cannot move.

  - name: the plan names each VM to be stopped and why, and adds all but a paused one to the list
    given:
      objects:
        - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: harvester-system, name: hvst-upgrade-a-restore-vm, ownerReferences: [{kind: Upgrade}]}, data: {node-1: default/earlier}}
        - {<<: *vm, metadata: {namespace: default, name: gpu}}
        - {<<: *instance, metadata: {<<: *web, name: gpu}, spec: {domain: {devices: {hostDevices: [{name: gpu}]}}}}
        - {<<: *vm, metadata: {namespace: default, name: racked}, spec: {running: true}}
        - <<: *instance
          metadata: {<<: *web, name: racked}
          spec:
            affinity:
              nodeAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, values: [a]}]}]
          status: {phase: Running, conditions: [{type: Paused, status: "True"}]}
      patches:
        virtualmachineinstances.kubevirt.io default/web: {spec: {nodeSelector: {kubernetes.io/hostname: node-2}}}
    expect:
      changes:
        list-vms: [change configmaps, "- node-1: default/earlier", "+ node-1: default/earlier,default/gpu,default/web"]
        stop-vms[default/gpu]/halt:
          - change virtualmachines.kubevirt.io default/gpu
          - "+ annotations:"
          - "for Upgrade hvst-upgrade-a: it has a host device"
          - "- runStrategy: RerunOnFailure"
          - "+ runStrategy: Halted"
        stop-vms[default/racked]/halt:
          [default/racked, "+ annotations:", no other schedulable node matches its affinity, "- running: true", "+ running: false"]
        stop-vms[default/web]/halt:
          [default/web, "+ annotations:", which a failed migration may have left, "- runStrategy: RerunOnFailure", "+ runStrategy: Halted"]

  - name: an instance that no VirtualMachine owns is never stopped
    given:
      patches: {virtualmachineinstances.kubevirt.io default/web: {metadata: {ownerReferences: null}, spec: {nodeSelector: {rack: a}}}}
    expect:
      changes: {stop-vms/halt: not reached}
      waits: {vms-gone: [pending, "no VirtualMachine owns it, so pawl never stops it"]}

  # --- Migrations.

  - name: a VM whose migration has failed is waited for, with the reason
    given:
      objects:
        - &failed
          apiVersion: kubevirt.io/v1
          kind: VirtualMachineInstanceMigration
          metadata: &first
            namespace: default
            name: kubevirt-evacuation-a
            uid: first
            creationTimestamp: "2025-12-31T23:00:00Z"
            annotations: {kubevirt.io/evacuationMigration: node-1}
          spec: {vmiName: web}
          status: {phase: Failed, migrationState: {failureReason: "guest CPU doesn't match specification"}}
    expect:
      changes: {stop-vms/halt: not reached}
      waits:
        vms-gone: [pending, "is Failed (guest CPU doesn't match specification). Stopping the VM would let the upgrade go on"]

  - name: if the operator has asked for it, that VM is stopped
    given:
      objects: [*failed]
      patches: &opt-in
        upgrades.harvesterhci.io harvester-system/hvst-upgrade-a: {metadata: {annotations: {pawl/stop-unmigrated-vms: "true"}}}
    expect:
      changes:
        list-vms: create configmaps harvester-system/hvst-upgrade-a-restore-vm
        stop-vms/halt: [default/web, "+ annotations:", its migration has failed, "- runStrategy: RerunOnFailure", "+ runStrategy: Halted"]

  - name: a newer migration spares it, and the wait names that one
    given:
      objects:
        - *failed
        - <<: *failed
          metadata: {<<: *first, name: kubevirt-evacuation-b, uid: second, creationTimestamp: "2025-12-31T23:05:00Z"}
          status: {phase: Scheduling}
      patches: *opt-in
    expect:
      changes: {stop-vms/halt: not reached}
      waits: {vms-gone: [pending, "kubevirt-evacuation-b of 2025-12-31T23:05:00Z is Scheduling"]}

  - name: a migration that failed before this Upgrade does not have it stopped
    given:
      objects: [{<<: *failed, metadata: {<<: *first, creationTimestamp: "2025-11-01T00:00:00Z"}}]
      patches: *opt-in
    expect: {changes: {stop-vms/halt: not reached}}

  - name: a migration that failed on another node does not have it stopped
    given:
      objects: [&elsewhere {<<: *failed, metadata: {<<: *first, annotations: {kubevirt.io/evacuationMigration: node-2}}}]
      patches: *opt-in
    expect: {changes: {stop-vms/halt: not reached}}

  - name: the disruption budget of this node's evacuation is waited for
    given:
      objects:
        - *failed
        - &budget {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: default, name: kubevirt-migration-pdb-kubevirt-evacuation-a}}
    expect: {waits: {budgets-gone: [pending, kubevirt-migration-pdb-kubevirt-evacuation-a still exists]}}

  - name: the disruption budget of another node's evacuation is not waited for
    given: {objects: [*elsewhere, *budget]}
    expect: {waits: {budgets-gone: holds}}
