phase: evacuate
about: Rancher has cordoned the node, and drains it once this has succeeded.

steps:
  - id: fetch-os-early
    about: The drain may take the repository away. Above 85%, the kubelet would delete the preloaded images
    when: $running != $release.os
    limit: 1m
    onFailure: warn
    hostFile: {path: "${ $release | os_download }", copyOf: '${ "\($repository)/rootfs.squashfs" }', diskLimit: 85}

  - include: builtin:node/agent.yaml

  - id: volumes-healthy
    transient: true
    read:
      placements: {resource: nodes, keep: placement_outline}
      engines: {resource: engines.longhorn.io, namespace: longhorn-system, keep: running_engine_outline}
      volumes: {resource: volumes.longhorn.io, namespace: longhorn-system, keep: volume_outline}
    wait:
      until:
        replicas: none(fragile_volumes($placements; $engines; $volumes))

  - include: builtin:node/stop-vms.yaml

  - id: taint
    about: KubeVirt answers by migrating the other VMs
    onAbort: restore
    edit:
      target: node
      jq: |
        {key: "kubevirt.io/drain", value: "draining", effect: "NoSchedule"} as $taint | (.spec.taints // []) as $taints
        | if $taint | is_in($taints) then .
          else put(.spec.taints; [$taints[] | select(.key != $taint.key or .effect != $taint.effect)] + [$taint])
          end
      ifRewritten: replan

  - include: builtin:node/vms-gone.yaml

  - id: budgets-gone
    about: An evacuation's disruption budget would fail the drain
    transient: true
    read:
      budgets:
        resource: poddisruptionbudgets.policy
        keep: ref | select(contains("/kubevirt-migration-pdb-kubevirt-evacuation-"))
    wait:
      until:
        no-budget: |
          [$evacuations[] | select(.node != null and .node != $inputs.node).name] as $ofOtherNodes
          | none($budgets[] | select(sub("/kubevirt-migration-pdb-"; "/") | is_in($ofOtherNodes) | not)
                 | "PodDisruptionBudget \(.) still exists")

  - include: builtin:node/rke2-charts.yaml
