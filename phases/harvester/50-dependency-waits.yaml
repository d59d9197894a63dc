phase: dependency-waits
about: Wait until Rancher has upgraded Fleet and its webhook.

read:
  fleetCrd: {release: fleet-crd, namespace: cattle-fleet-system}
  fleet: {release: fleet, namespace: cattle-fleet-system}
  webhook: {release: rancher-webhook, namespace: cattle-system}
  anyPending: {jq: "any($fleetCrd, $fleet, $webhook; last | pending)"}
  abandoned:
    jq: '[$fleetCrd, $fleet, $webhook] | map(select(is_abandoned($now)) | last | {name: .release, namespace})'
  fleetController: {resource: deployments.apps, namespace: cattle-fleet-system, name: fleet-controller}
  fleetAgent: {resource: deployments.apps, namespace: cattle-fleet-local-system, name: fleet-agent}

steps:
  - id: dependencies-deployed
    read:
      helmOperations:
        resource: pods
        namespace: cattle-system
        fields: status.phase=Running
        # A pod's proxy can outlive its Helm by an hour.
        keep: |
          select(any(.status.containerStatuses[]?; .name == "helm" and .state.terminated) | not)
          | .metadata.name | select(startswith("helm-operation"))
    wait:
      until:
        deployed: |
          $release.rancherDependencies as $wanted
          | none(({"fleet-crd": $fleetCrd, fleet: $fleet, "rancher-webhook": $webhook} | to_entries[]) as {$key, $value}
                 | $value | deployed_as($wanted[$key]; $bumpTime) | strings | "\($key): \(.)")
      suspects: |
        if $anyPending then
          {resource: "deployments.apps", namespace: "cattle-fleet-system", name: "fleet-controller"},
          {resource: "deployments.apps", namespace: "cattle-system", name: "rancher-webhook"}
        else
          {resource: "clusterrepos.catalog.cattle.io", name: "rancher-charts"},
          {resource: "deployments.apps", namespace: "cattle-system", labels: "app.kubernetes.io/managed-by=Helm"},
          {resource: "pods", namespace: "cattle-system", fields: "status.phase=Pending"}
        end
    repair:
      - after: 2s
        when: $abandoned != [] and $helmOperations == []
        run: [unlock-dependency, refresh-catalog-again]
      # With no attempt in sight, Rancher may not see the new charts.
      - after: ${ $inputs.repairAfter }
        when: $helmOperations == [] and ($anyPending | not)
        run: [refresh-catalog-again]
        times: 2

  - id: dependencies-rolled-out
    read:
      rancherWebhook: {resource: deployments.apps, namespace: cattle-system, name: rancher-webhook}
    wait:
      until:
        fleet-controller: $fleetController | rolled_out
        rancher-webhook: $rancherWebhook | rolled_out
        # Fleet deletes its agent and makes a new one, so the old one being fine says nothing.
        fleet-agent: $fleetAgent | rolled_out
        fleet-agent-image: ($fleetAgent | container_image | image_tag) == ($fleetController | container_image | image_tag)
      suspects: |
        .clause as $clause | $fleetController, $rancherWebhook, $fleetAgent | .metadata // empty
        | select(.name as $name | $clause | startswith($name)) | {resource: "deployments.apps", namespace, name}
    # The old agent is the one that installs the new one. If it cannot, fleet-controller must.
    repair:
      - {after: "${ $inputs.repairAfter }", when: .clause == "fleet-agent-image", run: [redeploy-agent-again]}

  - id: aggregation-secret
    apply:
      objects: {apiVersion: v1, kind: Secret, metadata: {namespace: cattle-system, name: stv-aggregation}}
      ifPresent: keep

repairs:
  - id: unlock-dependency
    about: Rancher carries values over only from a deployed revision, so this rolls back rather than marks failed
    forEach: ${ $abandoned }
    helmRollback: {release: "${ $item.name }", namespace: "${ $item.namespace }", binary: "${ $helm }"}
