phase: finish
about: Sweep, and verify the outcome.

steps:
  - id: traefik-config
    about: v1.9 moves to Traefik, whose default timeouts would cut off image uploads
    when: $entering19
    read:
      values:
        jq: |
          { additionalArguments: ["--entryPoints.websecure.transport.respondingTimeouts.\("read", "write")Timeout=30m"],
            logs: {access: {enabled: "true"}},
            service: {spec: {type: "LoadBalancer"}} }
    apply:
      ifPresent: keep
      objects:
        apiVersion: helm.cattle.io/v1
        kind: HelmChartConfig
        metadata: {namespace: kube-system, name: rke2-traefik}
        spec: {valuesContent: "${ $values | toyaml }"}

  - id: bundles-ready
    limit: 90s
    onFailure: warn
    wait:
      target: {resource: bundles.fleet.cattle.io, keep: "{status: (.status | {summary, conditions})}"}
      until: {ready: .status.summary.ready == .status.summary.desiredReady}

  - id: sweep-plan
    about: A create that was delayed on its way could have brought it back
    delete:
      target: {resource: plans.upgrade.cattle.io, namespace: cattle-system, name: "${ $planName }"}

  - id: verify
    check:
      grace: 5m
      findings: |
        rancher_lags($rancherRelease; $rancher; $serverVersion; $rancherVersion),
        (( {harvester: $release.harvesterChart, "harvester-crd": $release.harvesterChart,
            "rancher-monitoring-crd": $release.monitoringChart, "rancher-logging-crd": $release.loggingChart}
           | to_entries[]) as {$key, $value}
         | $charts | named($key).spec
         | (select(.version != $value) | "ManagedChart fleet-local/\($key) is at \(.version), not \($value)"),
           (select(.paused) | "ManagedChart fleet-local/\($key) is still paused"))

  - include: builtin:shared/controllers-after.yaml

  - id: webhook-answers
    about: Harvester writes this object next, and may fail the Upgrade if Rancher's webhook is down then
    probe: {target: localCluster}
