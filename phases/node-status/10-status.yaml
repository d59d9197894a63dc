phase: nodes
preflight: true

read:
  upgrades: {resource: upgrades.harvesterhci.io, namespace: harvester-system}
  upgrade:
    jq: |
      $upgrades | map(select($inputs.upgrade == null or .metadata.name == $inputs.upgrade)) | max_by(.metadata.creationTimestamp)
      // error("there is no Upgrade \($inputs.upgrade // "in harvester-system")")
  release: {jq: '($upgrade.status.repoInfo // "" | fromyaml).release'}
  outlines: {resource: nodes, keep: node_outline}
  plans:
    resource: secrets
    namespace: fleet-local
    fields: type=rke.cattle.io/machine-plan
    keep: plan_outline
    keepIsPublic: true
  journals:
    resource: configmaps
    namespace: harvester-system
    labels: pawl/journal
    keep: 'journal_outline | {subject: .identity.subject, pipeline: .identity.pipeline, boot: .captured.bootId}'
  nodes:
    jq: |
      $outlines | map(.name as $name | .machine as $machine | . + {
        state: $upgrade.status.nodeStatuses[$name].state,
        plan: (first($plans[] | select(.machine == $machine)) // null),
        bootBefore: (first($journals[] | select(.subject == "\($upgrade.metadata.name)-\($name)" and .pipeline != "pre-drain").boot) // null)})

steps:
  - id: nodes
    forEach: ${ $nodes | table($upgrade.metadata.name) }
    check:
      severity: note
      findings: select($nodes != []) | $item.line

  - id: drain
    about: Between the two Jobs, Rancher drains the node and upgrades its RKE2
    read:
      managers:
        resource: instancemanagers.longhorn.io
        namespace: longhorn-system
        optional: true
        keep: "{name: .metadata.name, node: .spec.nodeID, engines: (.status.instanceEngines // {} | keys)}"
      budgets: {resource: poddisruptionbudgets.policy, namespace: longhorn-system, keep: .metadata.name}
      machines: {resource: machines.cluster.x-k8s.io, namespace: fleet-local, keep: "{name: .metadata.name, unmet: unmet_conditions}"}
      controlPlanes: {resource: rkecontrolplanes.rke.cattle.io, namespace: fleet-local, optional: true, keep: unmet_conditions}
    check:
      severity: warn
      findings: |
        $nodes[] | select(.state == "Pre-drained") as $node
        | if (.plan.drainError // "") != "" then
            "the drain of \(.name) failed: \(.plan.drainError)",
            ($managers[] | select(.node == $node.name and (.name | is_in($budgets)))
             | { message: "Longhorn keeps the budget of \(.name), whose engines are \(.engines | tojson)",
                 remedy: "once every volume is healthy: kubectl -n longhorn-system delete pdb \(.name)" })
          else
            (($machines[] | select(.name == $node.machine).unmet[] | "the Machine of \($node.name) says \(.)"),
             ($controlPlanes[][] | "the control plane says \(.)"))
            | {message: ., remedy: "if it waits for probes, see whether a certificate on \($node.name) has expired"}
          end

  - id: next-node
    read:
      paired: {resource: machines.cluster.x-k8s.io, namespace: fleet-local, keep: .status.nodeRef.name | values}
    check:
      severity: warn
      findings: |
        $nodes[]
        | if .state == "Succeeded" then
            select(.pendingOs or (.plan.hooks // [] | last == "post-drain"))
            | { message: "\(.name) has succeeded, but Harvester has not told Rancher, so no other node starts",
                remedy: "if that lasts, set its state in the Upgrade's status back to Waiting Reboot" }
          elif .name | is_in($paired) | not then
            {message: "\(.name) has no Machine, so Rancher never upgrades it", remedy: "remove the node, and let it join again"}
          else
            ($release.kubernetes // "" | sub("-rc[0-9]*"; "")) as $new
            | select(.state == "Images preloaded" and .kubelet == $new and $upgrade.status.singleNode == null)
            | select(any($nodes[]; .kubelet != $new) and (.plan.hooks // []) == [])
            | {message: "\(.name) has the new RKE2, although no hook has run for it", remedy: "see Rancher's log"}
          end

  - id: reboot
    check:
      severity: warn
      findings: $nodes[] | select(.state == "Waiting Reboot") | reboot_trouble($release)
