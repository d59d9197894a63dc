phase: rancher-bump
about: Upgrade the Helm release of Rancher.

read:
  fleetConfig: {resource: configmaps, namespace: cattle-fleet-system, name: fleet-controller}
  rancherCharts: {resource: clusterrepos.catalog.cattle.io, name: rancher-charts}

steps:
  - id: decide-bump
    capture:
      bump: "[rancher_lags($rancherRelease; $rancher; $serverVersion; $rancherVersion)] != []"
      newLeader: $bump and ($rancher | container_image | image_tag) != $rancherVersion
      bumpTime: $now

  - id: capi-settled-before
    when: $bump
    wait: {target: capiCluster, until: {settled: capi_settled}, stableFor: "${ $inputs.settle }"}

  - id: note-fleet-address
    about: Fleet's upgrade empties these, and refilling them late would restart its agent in the middle of a chart
    capture:
      fleetAddress: |
        $earlier.fleetAddress + ($fleetConfig.data.config // "" | fromyaml | {apiServerURL, apiServerCA} | map_values(filled))

  - id: still-quiet
    when: $bump
    limit: 1m
    wait:
      until:
        paused: |
          none(four_charts[].name | select(. as $name | $charts | named($name).spec.paused | not)
               | "ManagedChart fleet-local/\(.) is not paused")
        no-live-migration: ($charts | named("harvester").spec.values | update_methods) == []

  - id: drop-catalogs
    about: The new leader recreates them on its own branch
    when: $newLeader
    forEach: [rancher-charts, rancher-rke2-charts, rancher-partner-charts]
    delete:
      target: {resource: clusterrepos.catalog.cattle.io, name: "${ $item }"}

  - id: drop-default-branch
    when: $newLeader
    delete:
      target: {resource: settings.management.cattle.io, name: chart-default-branch}

  - id: drop-capi-webhooks
    about: Their Service goes when Turtles takes Cluster API over. Other operators use the same names
    when: $leaving17
    forEach: [mutating, validating]
    delete:
      target:
        resource: ${ "\($item)webhookconfigurations.admissionregistration.k8s.io" }
        name: ${ "\($item)-webhook-configuration" }
      if: all(.webhooks[]?.clientConfig.service; [.namespace, .name] == ["cattle-provisioning-capi-system", "capi-webhook-service"])

  - id: internal-services-before
    when: $bump and $entering19
    edit: {target: internalServices, jq: allow_internal_services, ifAbsent: create, ifRewritten: replan}

  - id: upgrade-rancher
    when: $bump
    recheck: [hold-rke2, still-quiet]
    helm:
      release: rancher
      namespace: cattle-system
      chart: {reference: "${ $rancherChart }", binary: "${ $helm }"}
      values: rancher_values($rancherVersion; $nodes)
    unsettles: [serverVersion, rancherCharts, fleetConfig]

  - include: builtin:shared/rancher-rollout.yaml
  - include: 41-rancher-catalog.yaml
