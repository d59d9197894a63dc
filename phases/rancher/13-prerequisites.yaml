about: What later phases will need, and could only wait for in vain.

steps:
  - id: chart-catalog
    about: The new Rancher takes Fleet and its webhook from this catalog
    when: $bump
    read:
      catalog: {resource: clusterrepos.catalog.cattle.io, name: rancher-charts}
    check:
      findings: '$catalog | catalog_trouble | "ClusterRepo rancher-charts gives no charts: \(.)"'
      remedy: ${ catalog_remedy("rancher-charts") }
      grace: 5m

  - id: backup-operator-running
    when: $backupSpec != null
    read:
      operators:
        jq: $allDeployments | map(select({namespace, name} | is_in($backupOperators | map({namespace, name}))))
    check:
      findings: |
        select(all($operators[]; .available == 0)) | $operators[] | "\(controller_text) cannot take the backup: \(pods_text)"
      suspects: $operators[] | controller_source
      remedy: get the rancher-backup operator running
      grace: 5m

  - id: backup-required
    when: $bump and $inputs.requireBackup
    check:
      findings: select($backupSpec == null) | "a backup is required, and none can be taken; backup-possible says why"
      remedy: install the rancher-backup operator and give it a storage location, or leave the input requireBackup out
