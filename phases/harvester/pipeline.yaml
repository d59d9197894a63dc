name: harvester
about: Upgrades Rancher, Harvester's charts and its add-ons, in place of upgrade_manifests.sh.

inputs:
  upgrade:
    about: The name of the Upgrade object.
    env: HARVESTER_UPGRADE_NAME
    required: true
    preview: hvst-upgrade-xxxxx
  repository:
    about: The unpacked ISO, as a URL or a folder. Without it, the Upgrade's repository in the cluster.
    env: HARVESTER_UPGRADE_REPO_URL
    mayChange: true
  share:
    about: The folder that holds addons/, extra_manifests/ and migrations/.
    env: HARVESTER_UPGRADE_SHARE_DIR
    default: /usr/local/share
    mayChange: true
  settle:
    about: How long the Cluster API cluster must stay unchanged, before and after Rancher's upgrade.
    env: HARVESTER_UPGRADE_SETTLE
    type: duration
    default: 30s
    mayChange: true
  planImage:
    about: The image that runs on each node. It needs only chroot.
    env: HARVESTER_UPGRADE_PLAN_IMAGE
    default: registry.suse.com/bci/bci-base:16.0
    mayChange: true
  repairAfter:
    about: How long a wait must be stuck before a repair is tried.
    env: HARVESTER_UPGRADE_REPAIR_AFTER
    type: duration
    default: 5m
    mayChange: true
  refreshAfter:
    about: How long Harvester's chart catalog may fail to download, or lack a chart, before it is refreshed again.
    env: HARVESTER_UPGRADE_REFRESH_AFTER
    type: duration
    default: 30s
    mayChange: true

libraries:
  - builtin:shared/rancher.jq
  - builtin:shared/controllers.jq
  - releases.jq
  - harvester.jq
  - builtin:node/upgrade.jq
  - builtin:node/workloads.jq
  - readiness.jq

read:
  upgrade: {resource: upgrades.harvesterhci.io, namespace: harvester-system, name: "${ $inputs.upgrade }"}
  journals: {resource: configmaps, labels: pawl/journal, keep: journal_outline}
  nodes: {resource: nodes, keep: node_outline}
  charts: {resource: managedcharts.management.cattle.io, namespace: fleet-local}
  harvesterChart: {resource: managedcharts.management.cattle.io, namespace: fleet-local, name: harvester}
  harvesterRelease: {release: harvester, namespace: harvester-system}
  kubevirt: {resource: kubevirts.kubevirt.io, namespace: harvester-system, name: kubevirt}
  capiCluster: {resource: clusters.cluster.x-k8s.io, namespace: fleet-local, name: local}
  addons: {resource: addons.harvesterhci.io}
  shippedAddons: {manifests: '${ "\($inputs.share)/addons" }', input: share}
  cdiManifests: {manifests: '${ "\($inputs.share)/extra_manifests/cdi" }', input: share}
  repository:
    jq: $inputs.repository // "http://upgrade-repo-\($inputs.upgrade).harvester-system/harvester-iso"
  releases:
    jq: '[{name: "rancher", namespace: "cattle-system"}] + four_charts'

journal:
  namespace: harvester-system
  subject: ${ $inputs.upgrade }
  instance: $upgrade.metadata.uid

# When an Upgrade fails or goes, Harvester unpauses the charts and turns live migration back on. Going on after that
# could migrate every VM.
guard:
  upgrade-exists: expect($upgrade != null; "Upgrade harvester-system/\($inputs.upgrade) does not exist")
  upgrade-stays: $upgrade | expect(deleting | not; "Upgrade \(ref) is being deleted")
  upgrade-has-not-failed: $upgrade | expect(has_failed | not; "Upgrade \(ref) has failed; create a new one")

skipChecks: |
  $upgrade.metadata.annotations
  | [(.["pawl/skip-checks"] // "" | splits("[,\\s]+") | select(. != "")),
     (select(.["harvesterhci.io/skip-version-check"] | is_true) | "supported-path")]

publicValues:
  # Rancher
  - agentTLSMode
  - antiAffinity
  - features
  - image
  - nameOverride
  - rancherImage
  - rancherImagePullPolicy
  - rancherImageTag
  - replicas
  - systemDefaultRegistry
  - tls
  # Harvester
  - kubevirt.spec
  - longhorn.defaultSettings
  - longhorn.image
  # Add-ons and Traefik
  - additionalArguments
  - eventTailer.workloadOverrides.containers.image
  - fullnameOverride
  - kube-state-metrics.metricLabelsAllowlist
  - logs.access.enabled
  - service.spec.type

permissions:
  - resources: ["*.*"]
    verbs: ["*"]
    why: >-
      This is cluster-admin. Rancher's chart binds cluster-admin, which Helm can do only with the same rights,
      and the Plan runs privileged pods on every node.

versions:
  Harvester: {before: "${ $from }", after: "${ $release.harvester }"}
  Rancher: {before: "${ $rancherBefore }", after: "${ $rancherVersion }"}

phases:
  - 10-preflight.yaml
  - 20-image-prep.yaml
  - 30-quiesce.yaml
  - 40-rancher-bump.yaml
  - 50-dependency-waits.yaml
  - 60-capi-settle.yaml
  - 70-managed-charts.yaml
  - 80-addons.yaml
  - 90-finish.yaml
