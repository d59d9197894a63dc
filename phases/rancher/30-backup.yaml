phase: backup
about: Have the rancher-backup operator take a backup.

read:
  backupName: {jq: '"pawl-\($from | ascii_downcase | gsub("[^a-z0-9]+"; "-"))-\($run.id)"'}
  backup: {resource: backups.resources.cattle.io, name: "${ $backupName }"}

steps:
  - id: create-backup
    when: $backupSpec != null
    apply:
      objects:
        apiVersion: resources.cattle.io/v1
        kind: Backup
        metadata: {name: "${ $backupName }"}
        spec: ${ $backupSpec }
      ifPresent: keep
    unsettles: [backup]

  - id: backup-taken
    when: $backupSpec != null
    wait:
      target: backup
      until: {stored: backup_stored}
      suspects: '$backupOperators[] | {resource: "deployments.apps", namespace, name}'

  - id: note-backup
    when: $backupSpec != null
    capture:
      backupFile: $backup | if backup_stored == true then "\(.status.filename) on \(.status.storageLocation) (Backup \(ref))" else null end

  - id: way-back
    when: $backupSpec != null
    check:
      findings: '{message: way_back($backupFile), severity: (if $backupFile then "note" else "warn" end)}'
