steps:
  - id: decide
    capture:
      bump: |
        [rancher_lags($rancherRelease; $rancher; $serverVersion; $rancherVersion)] != [] or ($inputs | .valuesFile) != null
      backupSpec: if $bump then backup_spec($inputs; $backupOperators; $resourceSets) else null end

  - id: choose-stale-records
    about: Only these lose their finalizer. One that gets stuck later still stops the bump
    when: $inputs.removeStaleFinalizers
    capture:
      chosen: |
        $armed | map(select(.namesake or .stuck) | {name: "\(.cluster).\(.record)", cluster, record, uid})

  # --- These block.

  - id: supported-path
    check:
      findings: |
        ($from | line) as $old | ($rancherVersion | line) as $new
        | if $old < [2, 8] then "the running Rancher \($from) is older than v2.8"
          elif $from | compare_version($rancherVersion) > 0 then "\($from) to \($rancherVersion) is a downgrade"
          else select($new > [$old[0], $old[1] + 1]) | "\($from) to \($rancherVersion) skips a minor version"
          end
      remedy: upgrade one minor version at a time; the way back is to restore a backup

  - id: reused-node-names
    about: Before 2.12, a starting Rancher finishes a stuck record by deleting whichever node has its name now
    check:
      findings: $armed | map(select(.namesake)) | record_findings($from; $rancherVersion; $chosen)

  - id: stuck-node-records
    about: The same, where no live node of that name can be seen from here. That does not prove that there is none
    check:
      findings: $armed | map(select(.namesake | not)) | record_findings($from; $rancherVersion; $chosen)

  - id: agent-tls
    about: In strict mode an agent trusts only the CA that Rancher publishes, and every agent restarts in an upgrade
    read:
      tlsMode: {resource: settings.management.cattle.io, name: agent-tls-mode}
      ca: {resource: settings.management.cattle.io, name: cacerts}
      valuesFile: &valuesFile {manifests: '${ $inputs | .valuesFile // "/dev/null" }'}
    check:
      findings: |
        select($ca | setting | trim == "")
        | first(($rancherRelease | last_deployed.values // {} | with_values($valuesFile).agentTLSMode | select(filled)
                 | {mode: ., where: "the Helm value agentTLSMode"}),
                {mode: ($tlsMode | setting), where: "Setting agent-tls-mode"})
        | select(.mode == "strict") | "\(.where) is strict, and Setting cacerts is empty"
      remedy: give Rancher its CA (privateCA=true and Secret tls-ca), or set the mode to system-store

  - id: pinned-image
    about: The values are kept, so a pin in them would keep the old Rancher running
    read:
      valuesFile: *valuesFile
    check:
      findings: |
        $rancherRelease | last_deployed.values // {} | with_values($valuesFile)
        | ( (.rancherImage, .image.repository) | strings | select(contains("@"))
            | {message: "the values pin the image \(.) by digest", remedy: "name it by tag in the values"} ),
          ( stale_pins($rancherVersion) as $path | getpath($path)
            | { message: "the value \($path | join(".")) is \(.), and will be moved to \($rancherVersion)",
                severity: (if . == $from then "note" else "warn" end) } )

  - id: backup-possible
    when: $bump
    check:
      findings: |
        if $backupOperators == [] then
          {severity: "warn", message: "there is no way back: the rancher-backup operator is not installed", remedy: "install it, or take a snapshot of etcd first"}
        elif $backupSpec == null then
          {severity: "warn", message: "there is no way back: the rancher-backup operator has no storage location", remedy: "give it one, or set the input backupS3"}
        elif $backupSpec.resourceSetName | is_in($resourceSets) | not then
          {message: "ResourceSet \($backupSpec.resourceSetName) does not exist", remedy: "set the input backupResourceSet to one of \($resourceSets | tojson)"}
        else
          select($backupSpec.encryptionConfigSecretName == null)
          | {severity: "note", message: "the backup will not be encrypted", remedy: "it may hold Secrets; see the input backupEncryptionSecret"}
        end

  # --- These warn.

  - id: downstream-ready
    check:
      severity: warn
      findings: |
        ($clusters[] | select(.trouble) | "\(cluster_text) is already unhealthy: \(.trouble)"),
        ($machines[] | select(.trouble) | "\(machine_text) is already unhealthy: \(.trouble)")
      remedy: the watch will not hold these against the upgrade, so it does not guard them either

  - id: fleet-workspaces
    about: Clusters whose workspace was empty or unknown have been deleted by Rancher
    read:
      workspaces: {resource: fleetworkspaces.management.cattle.io, keep: ref}
    check:
      severity: warn
      findings: |
        ($workspaces | INDEX(.)) as $exists
        | $clusters[]
        | if .workspace == "" then "\(cluster_text) has no spec.fleetWorkspaceName"
          else select($exists[.workspace] | not) | "\(cluster_text) is in the Fleet workspace \(.workspace), which does not exist"
          end
      remedy: create the workspace, or name the one that holds the cluster, before the upgrade

  - id: missing-node-deletion
    check:
      severity: warn
      findings: |
        $provisioned[] | select(.deletesAfter | filled) | "cluster \(.key) deletes a Machine once its Node has been missing for \(.deletesAfter)"
      remedy: ${ "a lost Node would become a lost Machine; remove the annotation \(deletion_annotation) for the upgrade" }

  - id: no-unfinished-run
    check:
      severity: warn
      findings: |
        $journals[]
        | select(.identity.pipeline == "rancher" and .identity.subject != $chart.version and .committed and .state == "unfinished")
        | select(is_live($now) | not) | "the upgrade to \(.identity.subject) did not finish, and this run will not see what was lost in it"
      remedy: see `pawl status`; resume it with its own chart, or end it with `pawl abort`
