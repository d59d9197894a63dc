phase: addons
about: Upgrade the add-ons. One that fails or refuses the update is listed at the end, and fails nothing.

steps:
  - id: note-healthy-addons
    capture:
      healthyAddons: |
        (merged_addons | map(.name) + ["rancher-monitoring", "rancher-logging", "kubeovn-operator"]) as $upgraded
        | $addons | map(select(.spec.enabled and .status.status == "AddonDeploySuccessful") | .metadata | {name, namespace})
        | map(select(.name | is_in($upgraded)))

  - id: upgrade-addons
    forEach: ${ merged_addons }
    limit: 5m
    onFailure: warn
    edit:
      target: &addon {resource: addons.harvesterhci.io, namespace: "${ $item.namespace }", name: "${ $item.name }"}
      ifAbsent: create
      ifRewritten: replan
      jq: |
        shipped($shippedAddons; $item.name) as $shipped
        | as_shipped($shipped; .spec |= within_values(over_shipped($shipped | addon_values)))

  - id: upgrade-monitoring
    limit: 5m
    onFailure: warn
    edit:
      target: {resource: addons.harvesterhci.io, namespace: cattle-monitoring-system, name: rancher-monitoring}
      ifAbsent: skip
      ifRewritten: replan
      jq: |
        .spec.version = $release.monitoringChart
        | .spec |= within_values(
            put_default(.rancherMonitoring.enabled; false)
            | put_default(.["kube-state-metrics"].metricLabelsAllowlist; ["nodes=[*]"]))

  - id: upgrade-logging
    limit: 5m
    onFailure: warn
    edit:
      target: {resource: addons.harvesterhci.io, namespace: cattle-logging-system, name: rancher-logging}
      ifAbsent: skip
      ifRewritten: replan
      jq: |
        def router: .eventTailer.workloadOverrides.containers[0].image;
        .spec.version = $release.loggingChart
        | .spec |= within_values(if router != null then router = $release.loggingChartHarvesterEventRouter end)

  - id: deploy-kubeovn-crds
    limit: 60s
    onFailure: warn
    managedChart:
      namespace: fleet-local
      name: kubeovn-operator-crd
      version: ${ $addonVersions["kubeovn-operator"] }
      ifAbsent: create
      jq: |
        .metadata.name as $name
        | .spec += {chart: $name, releaseName: $name, defaultNamespace: "kube-system", repoName: "harvester-charts"}
        | put_default(.spec.targets; $harvesterChart.spec.targets)

  - id: upgrade-kubeovn
    limit: 5m
    onFailure: warn
    edit:
      target: {resource: addons.harvesterhci.io, namespace: kube-system, name: kubeovn-operator}
      ifAbsent: create
      ifRewritten: replan
      jq: as_shipped(shipped($shippedAddons; "kubeovn-operator"); .)

  # An add-on has no observedGeneration. Its status is news only once its HelmChart has the new spec.
  - id: addons-taken-up
    forEach: ${ $healthyAddons }
    limit: 5m
    onFailure: warn
    read:
      addon: *addon
    wait:
      target: {resource: helmcharts.helm.cattle.io, namespace: "${ $item.namespace }", name: "${ $item.name }"}
      until:
        version: .spec.version == $addon.spec.version
        values: |
          expect(.spec.valuesContent == $addon.spec.valuesContent or ($addon | addon_values) == {};
                 "it has other values than the add-on")

  - id: addons-deployed
    forEach: ${ $healthyAddons }
    limit: 5m
    onFailure: warn
    read:
      addon: *addon
    wait:
      target: addon
      until:
        idle: expect(holds("InProgress") | not; "an operation is in progress")
        deployed: .status.status == "AddonDeploySuccessful"
      fail: |
        $addon | select(holds("OperationFailed")) | "add-on \(ref) failed (\(condition("OperationFailed") | condition_text))"
