phase: managed-charts
about: Deploy Harvester's charts, CRDs first.

read:
  clusterRepo: {resource: deployments.apps, namespace: cattle-system, name: harvester-cluster-repo}
  harvesterCharts: {resource: clusterrepos.catalog.cattle.io, name: harvester-charts}

steps:
  - id: upgrade-chart-server
    edit:
      target: clusterRepo
      jq: |
        (.spec.template.spec.containers[] | select(.name == "httpd") | .image)
        = "rancher/harvester-cluster-repo:\($release.os | ltrimstr("Harvester "))"

  - id: chart-server-rolled-out
    wait: {target: clusterRepo, until: {rolled-out: rolled_out}}

  - id: refresh-charts
    edit: &refresh {target: harvesterCharts, jq: refresh($now)}

  - id: charts-refreshed
    wait: {target: harvesterCharts, until: {downloaded: downloaded}}
    # After a failed download Rancher backs off for up to 20 minutes, unless the generation changes.
    repair:
      - {after: "${ $inputs.refreshAfter }", run: [refresh-charts-again], times: 3}

  - id: ingress-class
    read:
      classes: {resource: ingressclasses.networking.k8s.io}
    edit:
      target: {resource: ingresses.networking.k8s.io, namespace: cattle-system, name: rancher-expose}
      ifAbsent: skip
      jq: |
        put_default(.spec.ingressClassName;
          $classes | map(select(is_default("ingressclass"))) | min_by(created).metadata.name // "nginx")

  - id: cdi-manifests
    apply: {objects: "${ $cdiManifests }"}

  - id: deploy-crds
    forEach: [{name: harvester-crd, version: "${ $release.harvesterChart }"}]
    managedChart: &deploy
      namespace: fleet-local
      name: ${ $item.name }
      version: ${ $item.version }
      jq: stamp($inputs.upgrade; $item.version; $now)
    repair: &unstick
      - {after: "${ $inputs.refreshAfter }", when: .clause == "defined", run: [refresh-charts-again], times: 3}
      - {after: "${ $inputs.repairAfter }", when: needs_helm_run, run: [force-helm-run]}

  - id: migration-still-off
    limit: 1m
    wait:
      until:
        chart: ($harvesterChart.spec.values | update_methods) == []
        kubevirt: ($kubevirt.spec.workloadUpdateStrategy.workloadUpdateMethods // []) == []

  - id: deploy-harvester
    recheck: [migration-still-off]
    read:
      storageClasses: {resource: storageclasses.storage.k8s.io}
      settings: {resource: settings.longhorn.io, namespace: longhorn-system, keep: "{key: .metadata.name, value}"}
      longhorn: {jq: $settings | from_entries}
    managedChart:
      namespace: fleet-local
      name: harvester
      version: ${ $release.harvesterChart }
      jq: |
        stamp($inputs.upgrade; $release.harvesterChart; $now)
        | if any($storageClasses[]; ref != "harvester-longhorn" and is_default("storageclass")) then
            put(.spec.values.storageClass.defaultStorageClass; false)
          end
        | if $longhorn["node-drain-policy"] == "block-if-contains-last-replica" then
            put_default(longhorn_settings.nodeDrainPolicy; "allow-if-replica-is-stopped")
          end
        | if $longhorn["detach-manually-attached-volumes-when-cordoned"] == "false" then
            put_default(longhorn_settings.detachManuallyAttachedVolumesWhenCordoned; true)
          end
        | if longhorn_settings.concurrentAutomaticEngineUpgradePerNodeLimit != null then
            longhorn_settings.concurrentAutomaticEngineUpgradePerNodeLimit |= tostring
          end
    repair: *unstick

  - id: kubevirt-upgraded
    wait:
      target: kubevirt
      until:
        version: .status.observedKubeVirtVersion == $release.kubevirt
        deployed: .status.phase == "Deployed"

  - id: sync-registry
    about: The annotation makes Harvester copy its registry setting to Rancher
    when: ($localCluster.spec.rkeConfig.registries | length) == 0
    edit:
      target: {resource: settings.harvesterhci.io, name: containerd-registry}
      jq: put(.metadata.annotations["harvesterhci.io/upgrade-patched"]; $release.harvester)

  - id: longhorn-upgraded
    read:
      images: {jq: $harvesterRelease | last_deployed | computed_values.longhorn.image.longhorn}
      storageNodes: {resource: nodes.longhorn.io, namespace: longhorn-system, keep: .metadata.name}
      managers:
        resource: instancemanagers.longhorn.io
        namespace: longhorn-system
        keep: |
          select(.spec.type == "aio")
          | {node: .spec.nodeID, engine: (.spec.dataEngine // "v1"), image: .spec.image, state: .status.currentState}
      v2Engine: {resource: settings.harvesterhci.io, name: longhorn-v2-data-engine-enabled}
    wait:
      target: {resource: daemonsets.apps, namespace: longhorn-system, name: longhorn-manager}
      until:
        image: container_image | expect(is_image($images.manager); "expected \($images.manager | image_text), observed \(.)")
        rolled-out: rolled_out
        instance-managers: |
          none(select($nodes | map(select(.witness | not)) | length > 1)
               | ("v1", ($v2Engine | select(setting == "true") | "v2")) as $engine
               | lacking_manager($storageNodes; $nodes; $managers; $engine; $images.instanceManager))
      suspects: |
        select(.clause == "instance-managers")
        | {resource: "pods", namespace: "longhorn-system", labels: "longhorn.io/component=instance-manager"}

  - id: deploy-addon-crds
    forEach:
      - {name: rancher-monitoring-crd, version: "${ $release.monitoringChart }"}
      - {name: rancher-logging-crd, version: "${ $release.loggingChart }"}
    managedChart: *deploy
    repair: *unstick

  - id: source-manifests
    read:
      manifests: {manifests: '${ "\($inputs.share)/extra_manifests/\($from)" }', optional: true, input: share}
    apply: {objects: "${ $manifests }"}

repairs:
  - id: refresh-charts-again
    edit: *refresh
