phase: dependencies
about: Wait until Rancher has upgraded Fleet and its webhook.

read:
  fleetCrd: {release: fleet-crd, namespace: cattle-fleet-system}
  fleet: {release: fleet, namespace: cattle-fleet-system}
  webhook: {release: rancher-webhook, namespace: cattle-system}
  fleetVersion: {resource: settings.management.cattle.io, name: fleet-version}
  fleetMinVersion: {resource: settings.management.cattle.io, name: fleet-min-version}
  webhookVersion: {resource: settings.management.cattle.io, name: rancher-webhook-version}
  asked:
    jq: "{fleet: named_version($fleetMinVersion, $fleetVersion), webhook: named_version($webhookVersion)}"
  # Before these releases, Rancher took versions that differ only after the + for the same.
  tellsBuildsApart:
    jq: $rancherVersion | version | [.major, .minor, .patch] | . >= [2, 11, 1] or (. >= [2, 10, 5] and . < [2, 11])
  fleetControllers: {resource: deployments.apps, namespace: cattle-fleet-system, keep: workload_outline("deployments.apps")}
  # The agent is a StatefulSet in some versions of Fleet.
  agentDeployments: {resource: deployments.apps, namespace: cattle-fleet-local-system, keep: workload_outline("deployments.apps")}
  agentSets: {resource: statefulsets.apps, namespace: cattle-fleet-local-system, keep: workload_outline("statefulsets.apps")}
  webhookDeployment: {resource: deployments.apps, namespace: cattle-system, name: rancher-webhook}

steps:
  - id: dependencies-ready
    wait:
      until:
        # Rancher takes its Fleet version as a minimum, and its webhook version as exact.
        # With the feature `fleet` off there is no such release, whatever the Setting says.
        fleet-deployed: none(($fleetCrd, $fleet) | select(. != []) | deployed_for($asked.fleet; . >= 0) | strings)
        webhook-deployed: |
          $webhook | deployed_for($asked.webhook; . == 0) as $same_version
          | if $same_version == true and $asked.webhook and $tellsBuildsApart then deployed_at($asked.webhook) else $same_version end
        fleet-rolled-out: |
          none($fleetControllers[], $agentDeployments[], $agentSets[] | select(.lag) | "\(.namespace)/\(.name): \(.lag)")
        webhook-rolled-out: $webhookDeployment | rolled_out
      # Where Rancher names no version, only stillness shows that it has no install left to begin.
      stableFor: ${ if $asked.webhook and ($asked.fleet or $fleet == []) then "0s" else $inputs.settle end }
      suspects: |
        (select(.clause | endswith("-deployed")) | {resource: "clusterrepos.catalog.cattle.io", name: "rancher-charts"}),
        ($fleetControllers[], $agentDeployments[], $agentSets[] | select(.lag) | {resource, namespace, name}),
        {resource: "deployments.apps", namespace: "cattle-system", name: "rancher-webhook"}
    repair:
      - {after: "${ $inputs.repairAfter }", when: '.clause | endswith("-deployed")', run: [refresh-catalog], times: 2}

repairs:
  - id: refresh-catalog
    about: Within a minor version the catalog keeps its branch, so its index may be an hour old and lack the new charts
    edit:
      target: {resource: clusterrepos.catalog.cattle.io, name: rancher-charts}
      jq: refresh($now)
      ifAbsent: skip
