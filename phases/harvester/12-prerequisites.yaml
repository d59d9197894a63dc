about: What later phases will need, and could only wait for in vain.

steps:
  - id: chart-server
    about: Every chart comes from this Deployment, through this ClusterRepo
    read:
      server: {jq: '$allDeployments | by_controller["Deployment cattle-system/harvester-cluster-repo"]'}
      catalog: {resource: clusterrepos.catalog.cattle.io, name: harvester-charts}
    check:
      findings: |
        (($catalog | if . then catalog_trouble else "it does not exist" end) // null) as $trouble
        | if $server == null then
            { message: "Deployment cattle-system/harvester-cluster-repo, which serves Harvester's charts, does not exist",
              remedy: "create it again, with a container httpd that runs rancher/harvester-cluster-repo:\($from)" }
          elif $server.available == 0 then
            {message: ($server | "\(controller_text) serves no charts: \(pods_text)"), remedy: "get it running"}
          elif $trouble then
            {message: "ClusterRepo harvester-charts gives no charts: \($trouble)", remedy: catalog_remedy("harvester-charts")}
          else
            # The deployed chart is needed once more, to turn live migration off.
            select($harvesterRelease | last | .status == "deployed" and (.values | stops_migration) | not)
            | $charts | named("harvester") | condition("Defined") | select(.status == "False")
            | { message: "Rancher cannot get the chart of ManagedChart fleet-local/harvester: \(condition_text)",
                remedy: "make Deployment cattle-system/harvester-cluster-repo serve that version" }
          end
      suspects: $server // empty | controller_source
      grace: 5m

  - id: controllers-running
    about: The run waits for each of these to act
    read:
      needed:
        jq: |
          ($allDeployments | by_controller) as $found
          | [ {namespace: "cattle-system", name: ($rancher.metadata.name // "rancher"), role: "turns ManagedCharts into Bundles"},
              {namespace: "cattle-fleet-system", name: "fleet-controller", role: "hands the Bundles to its agent"},
              {namespace: "cattle-fleet-local-system", name: "fleet-agent", role: "deploys the charts"},
              {namespace: "cattle-system", name: "system-upgrade-controller", role: "runs the Plan", mayBeElsewhere: true}
            | .kind = "Deployment" | . + $found[controller_text] ]
          | map(select((.available // 0) == 0))
    check:
      findings: |
        $needed[] | "\(controller_text), which \(.role)" as $what
        | if .available then {message: "\($what), is not running: \(pods_text)", remedy: "get it running"}
          elif .mayBeElsewhere then
            {severity: "warn", message: "\($what), does not exist", remedy: "install it, unless it runs under another name"}
          else {message: "\($what), does not exist", remedy: "deploy it again"}
          end
      suspects: $needed[] | controller_source
      grace: 5m

  - id: objects-present
    about: The run changes each of these, or waits for it
    read:
      fleetSettings: {resource: configmaps, namespace: cattle-fleet-system, name: fleet-controller}
      fleetLocal: {resource: clusters.fleet.cattle.io, namespace: fleet-local, name: local}
      provisionedLocal: {resource: clusters.provisioning.cattle.io, namespace: fleet-local, name: local}
    check:
      findings: |
        ( (four_charts[].name as $name | ["ManagedChart fleet-local/\($name)", ($charts | named($name))]),
          ["KubeVirt harvester-system/kubevirt", $kubevirt],
          ["ConfigMap cattle-fleet-system/fleet-controller", $fleetSettings],
          ["clusters.fleet.cattle.io fleet-local/local", $fleetLocal],
          ["clusters.provisioning.cattle.io fleet-local/local", $provisionedLocal]
        ) as [$what, $object]
        | if $object == null then "\($what) does not exist" else select($object | deleting) | "\($what) is being deleted" end
      remedy: restore it; every Harvester cluster has one
