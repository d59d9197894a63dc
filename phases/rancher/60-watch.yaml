phase: watch
about: Everything that was healthy must be healthy again, and stay so.

read:
  # For the reports at the end, which a server without Cluster API gets too.
  machinesAtEnd:
    {resource: machines.cluster.x-k8s.io, optional: true, keep: machine_outline, changesSince: $inventory.machines}

steps:
  - id: downstream-healthy
    when: $inventory.machines != []
    limit: ${ $inputs.watchLimit }
    # Only what differs from the inventory is judged, so one change costs little on a server with thousands of Machines.
    read:
      # Not optional here: while Cluster API changes hands it may not be served, and its Machines are not gone for that.
      changedMachines: {resource: machines.cluster.x-k8s.io, keep: machine_outline, changesSince: $inventory.machines}
      changedClusters: {resource: clusters.management.cattle.io, keep: cluster_outline, changesSince: $inventory.clusters}
      changedPools:
        {resource: machinedeployments.cluster.x-k8s.io, optional: true, keep: pool_outline, changesSince: $inventory.pools}
    wait:
      fail: |
        lost_clusters({clusters: $changedClusters.was}; $changedClusters.is),
        retemplated_pools($inventory + {pools: $changedPools.was}; $changedPools.is),
        ( $changedMachines | select(any(paired(.was; .is); fate or .is.failed))
          | lost_machines($inventory + {machines: .was}; .is; $pools; $provisioned) )
      until:
        # Rancher writes the conditions that are watched, so without it they would only look healthy.
        rancher-running: &running rancher_running($rancher; $serverVersion; $rancherVersion)
        healthy-again: |
          none(($changedMachines | ailing(.was; .is; machine_text)), ($changedClusters | ailing(.was; .is; cluster_text)))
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
        ( $machinesAtEnd | departures($inventory + {machines: .was}; .is; $pools; $provisioned)
          | select(.trouble == null and .scaled) | "\(machine_text) left: \(.scaled)" ),
        moved_clusters($inventory; $clusters)

  - id: unhealthy-before
    check:
      severity: note
      findings: |
        (paired($inventory.clusters; $clusters) | select(.was.trouble) | since_then(cluster_text)),
        (paired_through($inventory.machines | map(select(.trouble)); $machinesAtEnd) | since_then(machine_text))

  - include: builtin:shared/controllers-after.yaml
