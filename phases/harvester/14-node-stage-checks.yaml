about: What would hang the upgrade of the nodes. A kind that the cluster does not serve is no finding.

read:
  placements: {resource: nodes, keep: placement_outline}
  pods: {resource: pods, fields: "status.phase!=Succeeded,status.phase!=Failed", keep: pod_outline}
  upgradeConfig: {resource: settings.harvesterhci.io, name: upgrade-config}

steps:
  - id: nodes-schedulable
    about: Rancher itself cordons the node whose turn it is
    check:
      findings: |
        $placements[] | select(.cordoned and ($upgrade.status.nodeStatuses[.name].state | is_being_upgraded | not))
        | {message: "node \(.name) is cordoned", object: .name}
      remedy: end its maintenance mode, or uncordon it

  - id: machines-paired
    about: Rancher upgrades only the nodes that it has a Machine for, and Harvester waits for all
    read:
      paired: {resource: machines.cluster.x-k8s.io, namespace: fleet-local, keep: "{name: .metadata.name, node: .status.nodeRef.name}"}
      members: {resource: nodes, keep: member_outline}
    check:
      findings: |
        # A Machine that lacks a node may be this node's, and `machines-running` names it.
        (select([$paired[].node] - [$members[].name] == []) | $members[] | select(.managed) | pairing_trouble($paired)),
        ($members[] | select(.managed | not)
         | { message: "node \(.name) lacks the label harvesterhci.io/managed=true, so the upgrade's Plans pass it over",
             object: .name, remedy: "put the label back",
             # Harvester refuses to create an Upgrade then, so with one that exists someone has chosen this.
             severity: (if $upgrade == null then "block" else "warn" end) })
      remedy: remove the node, and let it join again
      grace: 5m

  - id: kubeconfig-labelled
    read:
      labelled:
        resource: secrets
        namespace: fleet-local
        fields: metadata.name=local-kubeconfig
        keep: '{ok: (.metadata.labels["cluster.x-k8s.io/cluster-name"] == "local")}'
        keepIsPublic: true
    check:
      findings: $labelled[] | select(.ok | not) | "Secret fleet-local/local-kubeconfig lacks the label by which Cluster API finds it"
      remedy: kubectl -n fleet-local label --overwrite secret local-kubeconfig cluster.x-k8s.io/cluster-name=local

  - id: api-certificates
    about: An address that does not answer is passed over
    read:
      addresses:
        resource: endpointslices.discovery.k8s.io
        namespace: default
        labels: kubernetes.io/service-name=kubernetes
        keep: '[.ports[0].port as $port | .endpoints[]?.addresses[] | if contains(":") then "[\(.)]" end | "\(.):\($port)"]'
      served: {certificates: "${ $addresses | add // [] }"}
    check:
      findings: '$served | with_entries(.key |= "the API server at \(.)") | expiring($now)'
      remedy: ${ rotation_advice }

  - id: witness-sound
    read:
      witnesses:
        resource: nodes
        labels: node-role.harvesterhci.io/witness=true
        keep: '{name: ref, tainted: any(.spec.taints[]?; .key == "node-role.kubernetes.io/etcd" and .effect == "NoExecute")}'
    check:
      severity: warn
      findings: |
        ($witnesses | select(length > 1) | {message: "\(map(.name) | join(", ")) are all witnesses", remedy: "keep one"}),
        ($witnesses[] | select(.tainted | not) | "witness \(.name) lacks the taint node-role.kubernetes.io/etcd=true:NoExecute")
      remedy: put the taint back

  - id: free-space
    about: Above its threshold, the kubelet deletes the preloaded images. Once an Upgrade exists, the preload has measured this
    read:
      summaries: {kubelets: stats/summary, keep: .node.fs}
      thresholds: {kubelets: configz, keep: .kubeletconfig.imageGCHighThresholdPercent}
    when: $upgrade == null
    check:
      severity: warn
      findings: |
        $summaries | to_entries[] | .key as $node | ($thresholds[$node] // 85) as $percent | .value
        | if .capacityBytes == null then
            {message: "the kubelet of \($node) does not tell its free space", severity: "note", remedy: "the preload measures it"}
          else .usedBytes + 13 * 1073741824 - .capacityBytes * $percent / 100 | select(. > 0)
            | "13 GiB of new images would fill the disk of \($node) above \($percent)%: \(mib) MiB are missing"
          end
      remedy: remove unused images and files from its /usr/local

  - id: no-other-upgrade
    read:
      upgrades: {resource: upgrades.harvesterhci.io, namespace: harvester-system, keep: "{name: .metadata.name, labels: .metadata.labels}"}
      upgradePlans:
        resource: upgradeplans.management.harvesterhci.io
        optional: true
        keep: select(holds("Progressing")) | ref
    check:
      findings: |
        ($upgradePlans[] | "UpgradePlan \(.) is in progress"),
        ($upgrades[] | (.labels["harvesterhci.io/upgradeState"] | is_in(["Succeeded", "Failed"]) | not) as $running
         | if $upgrade == null then
             select($running or .labels["harvesterhci.io/upgradeCleanup"] == "Pending")
             | { message: "Upgrade \(.name) has not ended, so Harvester would refuse another", severity: "note",
                 remedy: "to check for that one, give --set upgrade=\(.name)" }
           else select($running and .name != $inputs.upgrade) | {message: "Upgrade \(.name) is in progress too", severity: "warn"}
           end)
      remedy: let it finish, or delete it

  - id: pause-map
    check:
      severity: warn
      findings: |
        $upgrade.metadata.annotations["harvesterhci.io/node-upgrade-pause-map"] | values | (try fromjson catch null)
        | if isobject then
            to_entries[] | select((.key | is_in([$nodes[].name])) and (.value | is_in(["pause", "unpause"])) | not)
            | "the Upgrade's node-upgrade-pause-map has \(.key): \(.value), so Harvester refuses every change to the Upgrade"
          else "the Upgrade's node-upgrade-pause-map is not a JSON map"
          end
      remedy: map only nodes that exist, to pause or unpause

  - id: addons-settled
    check:
      severity: warn
      findings: |
        $addons[] | (.status.status // "") as $status
        | (if .spec.enabled then ["AddonDeploySuccessful"] else ["AddonDisabled", ""] end) as $settled
        | select($status | is_in($settled) | not)
        | "add-on \(ref) is \(($status | filled) // "enabled, and has never been deployed")"
      remedy: mend it, or disable it; Harvester refuses a new Upgrade until then

  - id: bundles-settled
    about: The Bundles of ManagedCharts have a check of their own
    read:
      unready:
        resource: bundles.fleet.cattle.io
        optional: true
        keep: |
          select(.spec.helm and (.metadata.name | startswith("mcc-") | not))
          | select(.status.summary | (.ready // 0) < (.desiredReady // 0)) | ref
    check:
      severity: warn
      findings: $unready[] | "Bundle \(.) is not ready"
      suspects: $unready[] | as_source("bundles.fleet.cattle.io")
      remedy: mend what its status names

  - id: pods-ready
    check:
      severity: warn
      findings: $pods[].unready | values | "pod \(.) is not ready"
      remedy: mend it or delete it, since its disruption budget may block a drain

  - include: 15-storage-checks.yaml
  - include: 16-vm-checks.yaml
