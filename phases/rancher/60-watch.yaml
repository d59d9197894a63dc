phase: watch
about: Everything that was healthy must be healthy again, and stay so.

steps:
  - id: downstream-healthy
    when: $inventory.machines != []
    limit: ${ $inputs.watchLimit }
    read:
      # Not optional here: while Cluster API changes hands it may not be served, and its Machines are not gone for that.
      servedMachines: {resource: machines.cluster.x-k8s.io, keep: machine_outline}
    wait:
      fail: lost_clusters($inventory; $clusters), lost_machines($inventory; $servedMachines; $pools; $provisioned)
      until:
        # Rancher writes the conditions that are watched, so without it they would only look healthy.
        rancher-running: &running rancher_running($rancher; $serverVersion; $rancherVersion)
        healthy-again: none(ailing_machines($inventory; $servedMachines), ailing_clusters($inventory; $clusters))
      stableFor: ${ $inputs.settle }

  - id: clusters-healthy
    about: The same for a server with no Machines, which need not serve Cluster API at all
    when: $inventory.machines == []
    limit: ${ $inputs.watchLimit }
    wait:
      fail: lost_clusters($inventory; $clusters)
      until:
        rancher-running: *running
        healthy-again: none(ailing_clusters($inventory; $clusters))
      stableFor: ${ $inputs.settle }

  - id: downstream-changes
    check:
      severity: warn
      findings: |
        (departures($inventory; $machines; $pools; $provisioned) | select(.trouble == null and .scaled) | "\(machine_text) left: \(.scaled)"),
        moved_clusters($inventory; $clusters)

  - id: unhealthy-before
    check:
      severity: note
      findings: |
        (paired($inventory.clusters; $clusters) | select(.was.trouble) | since_then(cluster_text)),
        (paired($inventory.machines; $machines) | select(.was.trouble) | since_then(machine_text))

  - include: builtin:shared/controllers-after.yaml
