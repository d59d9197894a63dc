phase: preflight
about: Look for what would hang the upgrade or cost a downstream node.
preflight: true

read:
  records: {resource: nodes.management.cattle.io, keep: record_outline}
  ignoredNode: {resource: settings.management.cattle.io, name: ignore-node-name}
  armed: {jq: armed_records($records; $clusters; $provisioned; $machines; $ignoredNode; $now; $inputs.removalSeconds)}
  backupOperators: {resource: deployments.apps, labels: resources.cattle.io/operator=backup-restore, keep: operator_outline}
  resourceSets: {resource: resourcesets.resources.cattle.io, optional: true, keep: ref}

steps:
  - id: read-source
    read:
      installed: {release: "${ $inputs.release }", namespace: cattle-system}
      running: {resource: settings.management.cattle.io, name: server-version}
    capture:
      from: running_version($inputs.release; $installed; $running)

  - include: builtin:shared/rancher-checks.yaml
  - include: 11-checks.yaml
  - include: 12-values.yaml
  - include: builtin:shared/controllers-before.yaml
  - include: 13-prerequisites.yaml
  - include: builtin:shared/rancher-chart-checks.yaml
