about: Stops the VMs that cannot move, each once, after it has been listed for Harvester to start again.

read:
  nodes: {resource: nodes, keep: placement_outline}
  instances:
    resource: virtualmachineinstances.kubevirt.io
    labels: ${ "kubevirt.io/nodeName=\($inputs.node)" }
    keep: guest_outline
  evacuations: {resource: virtualmachineinstancemigrations.kubevirt.io, keep: evacuation_outline}
  upgradeConfig: {resource: settings.harvesterhci.io, name: upgrade-config}
  restoreList: {resource: configmaps, namespace: harvester-system, name: '${ "\($inputs.upgrade)-restore-vm" }'}
  # Once the only node is upgraded, the VMs that run there have been started again on purpose.
  guests:
    jq: |
      if $upgrade.status.singleNode != null and $running == $release.os
         and $node.status.nodeInfo.kubeletVersion == ($release.kubernetes | kubelet_version)
      then [] else $instances end
  pinned:
    jq: '[$guests[] | select(.owned) | {name, restorable, why: why_pinned($nodes)}]'
  # Those whose newest migration has failed, if an operator has asked for them to be stopped.
  stranded:
    jq: |
      [ select(any($upgrade.metadata.annotations["pawl/stop-unmigrated-vms"],
                   ($upgradeConfig | json_setting.shutdownVMOnMigrationFailure); is_true))
        | $guests[] | select(.owned and (newest_evacuation($evacuations) | failed_to_leave($inputs.node; $upgrade)))
        | select(.name | is_in([$pinned[].name]) | not) | {name, restorable, why: "its migration has failed"} ]

steps:
  - id: vms-to-stop
    transient: true
    check:
      severity: note
      findings: |
        ($upgrade.status.singleNode == null and ($upgradeConfig | json_setting.restoreVM != true)) as $unasked
        | ($pinned[] | {message: "VM \(.name) will be stopped: \(.why)", object: .name} + if $unasked then
             { severity: "block",
               remedy: "it would stay off. Stop it yourself, set restoreVM in Setting upgrade-config, or accept that" }
           else {} end),
          ($stranded[] | "VM \(.name) will be stopped: \(.why)")

  - id: list-vms
    about: Harvester starts these again, if restoreVM is set
    edit:
      target: restoreList
      jq: with_restored($inputs.node; $pinned + $stranded; $upgrade)
      ifAbsent: create
      ifRewritten: replan

  - id: stop-vms
    forEach: ${ $pinned + $stranded }
    as: guest
    steps:
      - id: list
        about: It may have started since the list was made
        edit:
          target: restoreList
          jq: with_restored($inputs.node; [$guest]; $upgrade)
          ifAbsent: create
          ifRewritten: replan
      - id: halt
        about: Harvester keeps the run strategy in an annotation, and puts it back at the next start
        edit:
          target:
            resource: virtualmachines.kubevirt.io
            namespace: ${ $guest.name | split("/")[0] }
            name: ${ $guest.name | split("/")[1] }
          jq: |
            if .spec.running != null then .spec.running = false else .spec.runStrategy = "Halted" end
            | put(.metadata.annotations["pawl/last-stop"]; "for Upgrade \($inputs.upgrade): \($guest.why)")
          ifAbsent: skip
