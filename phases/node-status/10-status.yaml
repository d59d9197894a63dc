phase: nodes
preflight: true

read:
  upgrades: {resource: upgrades.harvesterhci.io, namespace: harvester-system}
  upgrade:
    jq: |
      $upgrades | map(select($inputs.upgrade == null or .metadata.name == $inputs.upgrade)) | max_by(.metadata.creationTimestamp)
      // error("there is no Upgrade \($inputs.upgrade // "in harvester-system")")
  release:
    jq: try ($upgrade.status.repoInfo // "" | fromyaml).release catch error("the Upgrade's status.repoInfo is damaged")
  hasEnded: {jq: '$upgrade | condition("Completed").status | is_in(["True", "False"])'}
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
  allJobs: {resource: jobs.batch, namespace: harvester-system, labels: harvesterhci.io/upgrade, keep: job_outline}
  jobs: {jq: '$allJobs | map(select(.upgrade == $upgrade.metadata.name))'}
  nodes:
    jq: |
      ($upgrade.status.nodeStatuses // {}) as $statuses
      | $outlines + (($statuses | keys) - [$outlines[].name] | map({name: ., exists: false}))
      | in_order | map(.name as $name | .machine as $machine | . + ($statuses[$name] | {state, message}) + {
        plan: (first($plans[] | select($machine != null and .machine == $machine)) // null),
        jobs: ($jobs | map(select(.node == $name))),
        bootBefore: (first($journals[] | select(.subject == "\($upgrade.metadata.name)-\($name)" and .pipeline != "pre-drain").boot) // null)})
  # Those of which something more is to be expected.
  upgrading: {jq: '$nodes | map(select(.state != null and .exists and ($hasEnded | not)))'}

steps:
  - id: nodes
    forEach: ${ $nodes | table($upgrade.metadata.name) }
    check:
      severity: note
      findings: select($nodes != []) | $item.line

  - id: states
    check:
      severity: warn
      findings: |
        $nodes[]
        | (select((.message // "") != "") | "\(.name) is \(.state): \(.message)"),
          (select(.exists or $hasEnded | not) | "the Upgrade lists \(.name), but there is no such Node")

  - id: jobs
    about: Harvester makes a node's Job once, when Rancher asks for it and every earlier Job has succeeded
    check:
      severity: warn
      findings: |
        $upgrading[] | . as $node
        | ({"Pre-draining": "pre-drain", "Post-draining": "post-drain"}[.state] | values
           | select(is_in([$node.jobs[].mode]) | not)
           | "\($node.name) is \($node.state), but its \(.) Job is gone, and Harvester does not make it again"),
          (select([.state, .plan.hook] | is_in([["Images preloaded", "pre: asked"], ["Pre-drained", "post: asked"]]))
           | [$jobs[] | select(.succeeded | not) | "; Job \(.name) has not succeeded"] as $obstacles
           | { message: "Rancher has asked for the next Job of \(.name), and Harvester has not made it\($obstacles | join(""))",
               remedy: "if that lasts, see Harvester's log" })

  - id: drain
    about: Between the two Jobs, Rancher drains the node and upgrades its RKE2
    read:
      managers:
        resource: instancemanagers.longhorn.io
        namespace: longhorn-system
        optional: true
        keep: "{name: .metadata.name, node: .spec.nodeID, engines: (.status.instanceEngines // {} | keys)}"
      engines:
        resource: engines.longhorn.io
        namespace: longhorn-system
        optional: true
        keep: "{key: .metadata.name, value: .status.currentState}"
      budgets: {resource: poddisruptionbudgets.policy, namespace: longhorn-system, keep: .metadata.name}
      machines: {resource: machines.cluster.x-k8s.io, namespace: fleet-local, keep: "{name: .metadata.name, unmet: unmet_conditions}"}
      controlPlanes: {resource: rkecontrolplanes.rke.cattle.io, namespace: fleet-local, optional: true, keep: unmet_conditions}
    check:
      severity: warn
      findings: |
        $upgrading[] | . as $node | (.state == "Pre-drained") as $isDraining
        | (select($isDraining) | .plan.drainError // "" | select(. != "") | . as $error
           | "the drain of \($node.name) failed: \($error)",
             ($managers[] | .name as $name | select(.node == $node.name and ($error | contains($name)) and ($name | is_in($budgets)))
              | budget_trouble($engines | from_entries))),
          # Probes that never pass hold up the next node too, so they are shown whatever the node's state.
          (($machines[] | select(.name == $node.machine).unmet[] | .text |= "the Machine of \($node.name) says \(.)"),
           (select($isDraining) | $controlPlanes[][] | .text |= "the control plane says \(.)")
           | (.text + (.since | lasting($now))) as $message
           | if .text | contains("waiting for probes") then
               {$message, remedy: "if that lasts, see whether a certificate on \($node.name) has expired"}
             else select($isDraining) | {$message, severity: "note"}
             end)

  - id: next-node
    read:
      paired: {resource: machines.cluster.x-k8s.io, namespace: fleet-local, keep: .status.nodeRef.name | values}
    check:
      severity: warn
      findings: |
        $upgrading[]
        | if .state == "Succeeded" then
            select(.plan.hook == "post: asked" or (.pendingOs and .plan.hook != "post: answered"))
            | { message: "\(.name) has succeeded, but Harvester has not finished with it, so no other node may start",
                remedy: "if that lasts, have Harvester look at it again: \(set_state($upgrade; "Waiting Reboot"))" }
          elif .name | is_in($paired) | not then
            { message: "\(.name) has no Machine, so Rancher never upgrades it",
              remedy: "see `kubectl -n fleet-local get machines`. If its Machine is lost, remove the node and let it join again" }
          else
            ($release.kubernetes // "" | sub("-rc[0-9]*"; "")) as $new
            | select(.state == "Images preloaded" and .kubelet == $new and $upgrade.status.singleNode == null)
            | select(any($upgrading[]; .kubelet != $new) and .plan.hook == null)
            | {message: "\(.name) has the new RKE2, although no hook has run for it", remedy: "see Rancher's log"}
          end

  - id: reboot
    check:
      severity: warn
      findings: |
        $upgrading[] | select(.state == "Waiting Reboot")
        | annotation_trouble($release), (select(.os != $release.os) | reboot_trouble($now))
