phase: capi-settle
about: Let Cluster API and Fleet come to rest before any chart is deployed.

read:
  fleetCluster: {resource: clusters.fleet.cattle.io, namespace: fleet-local, name: local}
  localCluster: {resource: clusters.provisioning.cattle.io, namespace: fleet-local, name: local}

steps:
  - id: capi-settled
    wait:
      target: capiCluster
      until: {settled: capi_settled}
      stableFor: ${ if $bump then $inputs.settle else "0s" end }

  # Harvester's controller may do the same at the same moment, and write the document in another form.
  - id: restore-fleet-address
    edit:
      target: fleetConfig
      jq: .data.config |= within_yaml(. + $fleetAddress)
      ifRewritten: replan

  - id: redeploy-agent
    about: Now, so that it does not happen in the middle of a chart
    when: $bump
    edit: &redeploy
      target: fleetCluster
      jq: put(.spec.redeployAgentGeneration; (.status.agentDeployedGeneration // 0) + 1)

  - id: agent-redeployed
    when: $bump
    read:
      agentPods: {resource: pods, namespace: cattle-fleet-local-system, labels: app=fleet-agent, keep: created}
      controllerPods: {resource: pods, namespace: cattle-fleet-system, labels: app=fleet-controller, keep: created}
    wait:
      target: fleetCluster
      until:
        redeployed: .status.agentDeployedGeneration == .spec.redeployAgentGeneration
        configured: .status.agentConfigChanged != true
        checked-in: expect(.status.agent.lastSeen != null; "the new agent has not reported yet")
        rolled-out: $fleetAgent | rolled_out
        newer: expect(($agentPods | max) >= ($controllerPods | max); "the agent's pod is older than fleet-controller's")
    repair:
      - {after: "${ $inputs.repairAfter }", when: .clause == "newer", run: [redeploy-agent-again]}

  - id: fleet-cluster-ready
    when: $bump
    limit: 60s
    onFailure: warn
    wait:
      target: fleetCluster
      until: {ready: condition("Ready").status == "True"}

  - id: label-local-cluster
    edit:
      target: localCluster
      jq: put(.metadata.labels["provisioning.cattle.io/management-cluster-name"]; "local")

  - id: set-local-workspace
    edit:
      target: localCluster
      status: true
      jq: put(.status.fleetWorkspaceName; "fleet-local")
      ifRewritten: replan

  - id: internal-services-kept
    when: $entering19
    edit: {target: internalServices, jq: allow_internal_services, ifAbsent: create, ifRewritten: replan}

repairs:
  - id: redeploy-agent-again
    edit: *redeploy
