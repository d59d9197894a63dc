name: rancher
about: Upgrades a Rancher management server, and watches that its downstream clusters come to no harm.

inputs:
  chart:
    about: The new Rancher chart, as a file or any reference that Helm accepts.
    env: RANCHER_CHART
    required: true
    mayChange: true
  chartVersion:
    about: The version to take from a repository. Without it, the latest.
    env: RANCHER_CHART_VERSION
    mayChange: true
  release:
    about: The name of Rancher's Helm release in cattle-system.
    env: RANCHER_RELEASE
    default: rancher
  valuesFile:
    about: A file of Helm values, to lay over the deployed ones.
    env: RANCHER_VALUES_FILE
    mayChange: true
  settle:
    about: How long downstream clusters must stay healthy afterwards.
    env: RANCHER_SETTLE
    type: duration
    default: 2m
    mayChange: true
  watchLimit:
    about: How long after the watch begins a cluster, Machine or workload that is unhealthy counts as stalled.
    env: RANCHER_WATCH_LIMIT
    type: duration
    default: 30m
    mayChange: true
  repairAfter:
    about: How long Fleet or the webhook may stay at an old version before Rancher's chart catalog is refreshed.
    env: RANCHER_REPAIR_AFTER
    type: duration
    default: 3m
    mayChange: true
  removalSeconds:
    about: How long an ordinary removal of a node record may take. One that has been deleting for longer is stuck.
    env: RANCHER_REMOVAL_SECONDS
    type: integer
    default: 180
    mayChange: true
  removeStaleFinalizers:
    about: Lets pawl remove the node controller's finalizer from the stuck node records that the pre-checks find.
    env: RANCHER_REMOVE_STALE_FINALIZERS
    type: boolean
    default: false
  requireBackup:
    about: Refuses to upgrade without a backup.
    env: RANCHER_REQUIRE_BACKUP
    type: boolean
    default: false
  backupResourceSet:
    about: The ResourceSet to back up. Without it, rancher-resource-set-full, or else rancher-resource-set.
    env: RANCHER_BACKUP_RESOURCE_SET
  backupS3:
    about: The Backup's storageLocation.s3, as YAML or JSON. Without it, the operator's default location.
    env: RANCHER_BACKUP_S3
  backupEncryptionSecret:
    about: The Secret, in the backup operator's namespace, that holds the encryption configuration.
    env: RANCHER_BACKUP_ENCRYPTION_SECRET

libraries: [builtin:shared/rancher.jq, builtin:shared/controllers.jq, release.jq, records.jq, backup.jq, downstream.jq]

read:
  chart:
    chart: &chart {reference: "${ $inputs.chart }", version: "${ $inputs.chartVersion }"}
  rancherVersion: {jq: $chart | rancher_chart.appVersion}
  releases:
    jq: '[{name: $inputs.release, namespace: "cattle-system"}] + dependencies'
  givenValues: {manifests: '${ $inputs.valuesFile // "/dev/null" }'}
  rehearsal:
    rehearse:
      release: ${ $inputs.release }
      namespace: cattle-system
      chart: *chart
      values: with_values($givenValues) | move_pins($rancherVersion)
  journals: {resource: configmaps, labels: pawl/journal, keep: journal_outline}
  clusters: {resource: clusters.management.cattle.io, keep: cluster_outline}
  # A server with its provisioning features off serves none of these three.
  provisioned: {resource: clusters.provisioning.cattle.io, optional: true, keep: provisioned_outline}
  machines: {resource: machines.cluster.x-k8s.io, optional: true, keep: machine_outline}
  pools: {resource: machinedeployments.cluster.x-k8s.io, optional: true, keep: pool_outline}

journal:
  namespace: cattle-system
  subject: ${ $chart | rancher_chart.version }
  doneWhile: |
    ($rancherRelease | last | .status == "deployed" and [.revision, .deployedAt] == $leftAt)
    and ($givenValues == [] or ($givenValues | tojson | sha256) == $valuesDigest)

publicValues:
  - agentTLSMode
  - antiAffinity
  - auditLog.level
  - features
  - hostname
  - image
  - ingress.ingressClassName
  - ingress.tls.source
  - nameOverride
  - priorityClassName
  - privateCA
  - rancherImage
  - rancherImagePullPolicy
  - rancherImageTag
  - replicas
  - resources
  - systemDefaultRegistry
  - tls
  - useBundledSystemChart

permissions:
  - resources: ["*.*"]
    verbs: ["*"]
    why: This is cluster-admin. Rancher's chart binds cluster-admin, which Helm can do only with the same rights.

versions:
  Rancher: {before: "${ $from }", after: "${ $rancherVersion }"}

advice: select($inventory) | way_back($backupFile)

phases:
  - 10-preflight.yaml
  - 20-inventory.yaml
  - 30-backup.yaml
  - 40-bump.yaml
  - 50-dependencies.yaml
  - 60-watch.yaml
