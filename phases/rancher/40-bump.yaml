phase: bump
about: Upgrade the Helm release of Rancher.

steps:
  - include: 41-before-bump.yaml

  - id: remove-stale-finalizers
    about: The record then goes without its handler running, and Rancher makes a new one for a live node
    forEach: ${ $chosen // [] }
    edit:
      target: {resource: nodes.management.cattle.io, namespace: "${ $item.cluster }", name: "${ $item.record }"}
      jq: if .metadata.uid == $item.uid and is_held then .metadata.finalizers -= [node_finalizer] end
      ifAbsent: skip
      ifRewritten: replan

  - id: stale-finalizers-gone
    about: The pre-checks let these records pass only because they were to lose their finalizer
    when: $chosen != null
    check:
      findings: ($chosen | INDEX(.uid)) as $is_chosen | $armed | map(select($is_chosen[.uid])) | record_findings($from; $rancherVersion; null)

  - id: upgrade-rancher
    when: $bump
    recheck: [reused-node-names, stuck-node-records, stale-finalizers-gone]
    read:
      valuesFile: {manifests: '${ $inputs | .valuesFile // "/dev/null" }'}
    helm:
      release: ${ $inputs.release }
      namespace: cattle-system
      chart: {reference: "${ $inputs.chart }", version: "${ $inputs.chartVersion }"}
      values: with_values($valuesFile) | move_pins($rancherVersion)
    unsettles: [serverVersion]

  - id: note-revision
    capture:
      leftAt: $rancherRelease | last | [.revision, .deployedAt]

  - include: 42-after-bump.yaml
  - include: builtin:shared/rancher-rollout.yaml
