phase: preflight
about: Read the inputs, and look for what would hang the upgrade or do harm.
preflight: true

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
        [$upgrade.status.previousVersion, ($harvesterVersion | setting)] | map(select(. != null and . != ""))
        | first // error("neither the Upgrade nor Setting server-version tells Harvester's version; is this a Harvester cluster?")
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
        $journals | map(select(.name != $run.journal and .committed and .state != "finished" and .captured.release.harvester == $release.harvester))
        | max_by(.renewed) | {state, oldestLine: .captured.oldestLine, methods: .captured.originalMethods, fleet: .captured.fleetAddress}
      # After a failed attempt, a new Upgrade may take the target for its source. The nodes are upgraded last, so they still know.
      oldestLine: "[$fromLine, $earlier.oldestLine, $nodes[].line] | map(values) | min"
      entering19: $oldestLine < [1, 9] and $toLine >= [1, 9]

  - id: read-share
    capture:
      addonVersions: |
        [merged_addons[].name, "kubeovn-operator"] | map({(.): shipped($shippedAddons; .).spec.version}) | add
      cdiManifestCount: $cdiManifests | length
