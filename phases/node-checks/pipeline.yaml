name: node-checks
about: The pre-checks that need a node's host. `do_upgrade_node.sh prepare` runs them before it loads any image.

inputs:
  upgrade:
    about: The name of the Upgrade object, whose annotation pawl/skip-node-checks overrides checks.
    env: HARVESTER_UPGRADE_NAME
  host:
    about: Where the node's root is mounted.
    env: HOST_DIR
    default: /host

host: host
libraries:
  - builtin:shared/rancher.jq
  - builtin:harvester/releases.jq
  - builtin:harvester/harvester.jq
  - builtin:node/upgrade.jq
  - builtin:node/host.jq

read:
  upgrade: {resource: upgrades.harvesterhci.io, namespace: harvester-system, name: "${ $inputs.upgrade }"}

journal: {namespace: harvester-system, subject: host}

skipChecks: '[$upgrade.metadata.annotations["pawl/skip-node-checks"] // "" | splits("[,\\s]+") | select(. != "")]'

phases: [10-host.yaml]
