name: single-node-upgrade
about: Stops the VMs of a cluster's only node, upgrades its RKE2 and its OS, and arms its reboot.

inputs:
  upgrade:
    about: The name of the Upgrade object.
    env: HARVESTER_UPGRADE_NAME
    required: true
  node:
    about: The name of this node.
    env: HARVESTER_UPGRADE_NODE_NAME
    required: true
  host:
    about: Where the node's root is mounted.
    env: HOST_DIR
    default: /host
    mayChange: true
  repository:
    about: The unpacked ISO, as a URL or a folder. Without it, the Upgrade's repository in the cluster.
    env: HARVESTER_UPGRADE_REPO_URL
    mayChange: true
  pod:
    about: The name of this pod. The node reboots once it has succeeded.
    env: HARVESTER_UPGRADE_POD_NAME
    required: true
    preview: this-pod
    mayChange: true
  elemental:
    about: The program that installs the OS image.
    env: HARVESTER_UPGRADE_ELEMENTAL
    default: /usr/local/bin/elemental
    mayChange: true

host: host
libraries:
  - builtin:shared/rancher.jq
  - builtin:harvester/releases.jq
  - builtin:harvester/harvester.jq
  - builtin:node/upgrade.jq
  - builtin:node/host.jq
  - builtin:node/workloads.jq

read:
  upgrade: {resource: upgrades.harvesterhci.io, namespace: harvester-system, name: "${ $inputs.upgrade }"}
  osRelease: {hostFile: /etc/os-release}

journal:
  namespace: harvester-system
  subject: ${ "\($inputs.upgrade)-\($inputs.node)" }
  instance: $upgrade.metadata.uid
  # Until the node has rebooted, a new pod must arm the reboot for itself. Every step is safe to go through again.
  doneWhile: ($osRelease | pretty_name) == $release.os

guard:
  upgrade-goes-on: $upgrade | upgrade_goes_on($inputs.upgrade)

advice: '"you may delete this pod, six times at most, but never its Job: Harvester does not make that again"'

permissions:
  - resources: ["*.*"]
    verbs: ["*"]
    why: Harvester runs this in a privileged pod, as cluster-admin.

phases:
  - builtin:node/10-target.yaml
  - 20-rke2.yaml
  - builtin:node/30-os.yaml
  - 35-last-vms.yaml
  - builtin:node/40-reboot.yaml
