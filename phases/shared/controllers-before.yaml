about: Notes every workload of the cluster, for controllers-after.yaml. Both need the library controllers.jq.

read:
  allDeployments: {resource: deployments.apps, keep: controller_outline("Deployment")}
  allDaemonSets: {resource: daemonsets.apps, keep: controller_outline("DaemonSet")}
  allStatefulSets: {resource: statefulsets.apps, keep: controller_outline("StatefulSet")}
  controllers: {jq: $allDeployments + $allDaemonSets + $allStatefulSets}
  idleControllers: {jq: $controllers | map(select(is_of_platform and .wanted > 0 and .available == 0))}

steps:
  - id: note-controllers
    capture:
      controllersBefore: $controllers

  - id: controllers-ready
    check:
      severity: warn
      findings: '$idleControllers[] | "\(controller_text) is already unavailable: \(pods_text)"'
      suspects: $idleControllers[] | controller_source
      remedy: the run will not hold these against the upgrade, so it does not guard them either
