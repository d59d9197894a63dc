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
  node:
    about: This node's name.
    env: SYSTEM_UPGRADE_NODE_NAME

host: host
libraries:
  - builtin:shared/rancher.jq
  - builtin:harvester/releases.jq
  - builtin:harvester/harvester.jq
  - builtin:node/upgrade.jq
  - builtin:node/host.jq

read:
  upgrade: {resource: upgrades.harvesterhci.io, namespace: harvester-system, name: "${ $inputs.upgrade }"}
  thresholds: {kubelets: configz, name: "${ $inputs.node }", keep: .kubeletconfig.imageGCHighThresholdPercent}
  # What `pawl images preload` takes from the cluster when it runs for an Upgrade.
  preload:
    jq: |
      $upgrade // error("there is no Upgrade harvester-system/\($inputs.upgrade)")
      | .metadata as {$name, $namespace, $annotations}
      | { source: "http://upgrade-repo-\($name).\($namespace)/harvester-iso",
          upgradeFrom: (if $annotations["harvesterhci.io/skip-version-check"] | is_true then null
                        else .status.previousVersion // ""
                        end),
          diskLimit: (if $annotations["harvesterhci.io/skipGarbageCollectionThresholdCheck"] | is_true then 100
                      else first($thresholds[]) // null
                      end) }

journal: {namespace: harvester-system, subject: host}

skipChecks: '[$upgrade.metadata.annotations["pawl/skip-node-checks"] // "" | splits("[,\\s]+") | select(. != "")]'

phases: [10-host.yaml]
