phase: preflight
about: Read the inputs, and look for what would hang the upgrade or do harm.
preflight: true

read:
  otherRuns: {jq: $journals | map(select(.name != $run.journal and .committed))}

steps:
  - id: repository-up
    when: $inputs.repository == null
    wait:
      target: {resource: deployments.apps, namespace: harvester-system, name: '${ "upgrade-repo-\($inputs.upgrade)" }'}
      until: {rolled-out: rolled_out}

  - id: read-source
    read:
      harvesterVersion: {resource: settings.harvesterhci.io, name: server-version}
      runningRancher: {resource: settings.management.cattle.io, name: server-version}
    capture:
      from: |
        [$upgrade.status.previousVersion, ($harvesterVersion | setting)] | map(filled)
        | first // error("neither the Upgrade nor Setting server-version tells Harvester's version; is this a Harvester cluster?")
      upgradeUid: $upgrade.metadata.uid
      rancherBefore: $runningRancher | setting
      fromLine: $from | harvester_line($rancherBefore)

  - id: read-release
    read:
      file: {file: harvester-release.yaml, repository: "${ $repository }", input: repository}
    capture:
      release: $file | complete_release($repository)
      rancherVersion: $release.rancher
      toLine: $release.harvester | harvester_line($rancherVersion)
      # What an unfinished attempt at the same target had captured.
      earlier: |
        $otherRuns | map(select(.state != "finished" and .captured.release.harvester == $release.harvester))
        | max_by(.renewed) | {state} + (.captured | {oldestLine, originalMethods, fleetAddress})
      # After a failed attempt, a new Upgrade may take the target for its source. The nodes are upgraded last, so they still know.
      oldestLine: "[$fromLine, $earlier.oldestLine, $nodes[].line] | map(values) | min"
      leaving17: $oldestLine <= [1, 7]
      entering19: $oldestLine < [1, 9] and $toLine >= [1, 9]

  - id: read-share
    about: A file that is missing must show now, and not after Rancher's upgrade
    capture:
      addonVersions: |
        [merged_addons[].name, "kubeovn-operator"] | map({(.): shipped($shippedAddons; .).spec.version}) | add
      cdiManifestCount: $cdiManifests | length

  - include: builtin:shared/rancher-checks.yaml
  - include: 11-checks.yaml
  - include: builtin:shared/controllers-before.yaml
  - include: 12-prerequisites.yaml
  - include: 13-migration-hooks.yaml
  - include: 14-node-stage-checks.yaml
