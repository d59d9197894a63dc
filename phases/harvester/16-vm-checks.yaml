steps:
  - id: no-stale-hotplug
    about: Such a VM fails to migrate. Where only one node runs VMs, none migrates
    read:
      definitions:
        resource: virtualmachines.kubevirt.io
        optional: true
        keep: "{name: ref, pending: (.status.volumeRequests // [] | length > 0), volumes: [.spec.template.spec.volumes[]?.name]}"
      plugged:
        resource: virtualmachineinstances.kubevirt.io
        optional: true
        keep: |
          select(.status.phase == "Running")
          | {name: ref, volumes: [.spec.volumes[]? | select(.persistentVolumeClaim.hotpluggable or .dataVolume.hotpluggable).name]}
          | select(.volumes != [])
    check:
      findings: |
        select($placements | map(select(.witness | not)) | length > 1)
        | ($definitions[] | select(.pending)
           | {message: "VM \(.name) has a request for a volume that was never carried out", object: .name}),
          (($definitions | by_name) as $vm | $plugged[] | .name as $name | (.volumes - ($vm[$name] // .).volumes)[]
           | {message: "VM \($name) runs with the hot-plugged volume \(.), which its definition lacks", object: $name})
      remedy: stop and start the VM; or remove the volume, or add it to the VM
      grace: 5m

  - id: vms-migratable
    read:
      guests: {resource: virtualmachineinstances.kubevirt.io, optional: true, keep: guest_outline}
    check:
      severity: warn
      findings: |
        select($placements | map(select(.witness | not)) | length > 1)
        | ($upgradeConfig | json_setting.restoreVM == true) as $restored
        | $guests[] | select(.node) | [why_pinned($placements)] as [$why]
        | if $why == null then select(.unmigratable) | "VM \(.name) cannot migrate, and its node will wait for it: \(.unmigratable)"
          elif .owned == false then "VM \(.name) cannot move, and its node will wait for it, since no VirtualMachine owns it: \($why)"
          elif $restored and .restorable == false then "VM \(.name) is paused, so it will be stopped and stay off: \($why)"
          elif $restored then {message: "VM \(.name) will be stopped, and started again: \($why)", severity: "note", remedy: "none"}
          else {message: "VM \(.name) cannot move: \($why)", remedy: "stop it, or set restoreVM in Setting upgrade-config"}
          end
      remedy: stop it before the upgrade

  - id: room-for-vms
    read:
      hosts:
        resource: nodes
        labels: node-role.harvesterhci.io/witness!=true
        keep: "{name: ref, memory: (.status.allocatable.memory // 0 | quantity)}"
    check:
      severity: warn
      findings: crowded($hosts; $pods)
      remedy: stop some VMs, or the node will wait for them

  - id: no-backup-running
    about: Its hold on a volume can block a migration
    read:
      backups:
        resource: virtualmachinebackups.harvesterhci.io
        optional: true
        keep: select(.status.error == null and .status.readyToUse != true) | ref
    check:
      severity: warn
      findings: $backups[] | "VM backup \(.) is in progress"
      remedy: let it finish, or delete it

  - id: schedules-suspended
    read:
      schedules: {resource: schedulevmbackups.harvesterhci.io, optional: true, keep: select(.status.suspended != true) | ref}
    check:
      severity: warn
      findings: $schedules[] | "backup schedule \(.) is not suspended"
      remedy: suspend it until the upgrade has ended
