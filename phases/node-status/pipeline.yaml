name: node-status
about: For `pawl status` and `pawl check`. Says where each node of a Harvester upgrade is, and explains the stalls in which no Job runs.

inputs:
  upgrade:
    about: The name of the Upgrade object. Without it, the latest.
    env: HARVESTER_UPGRADE_NAME

libraries: [status.jq]

journal: {namespace: harvester-system, subject: nodes}

phases: [10-status.yaml]
