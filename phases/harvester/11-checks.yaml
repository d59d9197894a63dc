steps:
  # --- These block.

  - id: supported-path
    check:
      findings: |
        $release.harvester as $to
        | if $toLine | is_in(supported_targets) | not then
            "the target \($to) is of \($toLine | line_text), which this pawl does not support"
          elif $fromLine < oldest_source then "the source \($from) is older than \(oldest_source | line_text)"
          elif $fromLine | is_in([$toLine, [$toLine[0], $toLine[1] - 1]]) | not then "\($from) to \($to) is not a supported path"
          # The controller of v1.8.0 turns live migration back on in KubeVirt, and not in the chart's values. The chart
          # then stays modified, and Harvester refuses every later Upgrade.
          elif $to | version and (version.pre != "head") and $toLine == line and compare_version("v1.8.1") < 0 then
            { message: "the target \($to) is below v1.8.1, and would leave a cluster that cannot be upgraded again",
              remedy: "upgrade to v1.8.1 or later instead" }
          elif any($from, $to; is_development) then empty
          else select($from | compare_version($to) > 0) | "\($from) to \($to) is a downgrade"
          end
      remedy: upgrade one minor version at a time

  - id: nodes-ready
    about: The Plan must run on every node
    check:
      findings: |
        $nodes[] | select(.managed and .trouble) | {message: "node \(.name) is not Ready (\(.trouble))", object: .name}
      suspects: '$nodes[] | select(.managed and .trouble) | {resource: "nodes", name}'
      remedy: bring the node back, or remove it from the cluster
      grace: 5m

  - id: machines-running
    about: A Machine without a node keeps the cluster from settling
    read:
      machines:
        resource: machines.cluster.x-k8s.io
        namespace: fleet-local
        keep: "{name: ref, phase: .status.phase, node: .status.nodeRef.name}"
    check:
      findings: |
        ($nodes | map({(.name): true}) | add) as $exists
        | $machines[]
        | {object: .name}
        + if .phase != "Running" then
            { message: "Machine \(.name) is \(.phase // "without a phase"), not Running",
              remedy: (if .phase == "Deleting" then "let its removal finish"
                       else "let its node finish joining, or delete the Machine if it never will" end) }
          else select($exists[.node // ""] | not) | {message: "Machine \(.name) has no Node"}
          end
      suspects: |
        $machines[] | select(.phase != "Running") | .name | split("/") as [$namespace, $name]
        | {resource: "machines.cluster.x-k8s.io", $namespace, $name}
      remedy: repair the node, or delete the Machine if its node has left for good
      grace: 5m

  - id: capi-provisioned
    check:
      findings: |
        $capiCluster | capi_trouble | "clusters.cluster.x-k8s.io fleet-local/local: \(.)"
      suspects: |
        {resource: "clusters.cluster.x-k8s.io", namespace: "fleet-local", name: "local"},
        {resource: "deployments.apps", labels: "cluster.x-k8s.io/provider=cluster-api"}
      remedy: |
        ${ $capiCluster
           | if . == null then "Rancher creates it from clusters.provisioning.cattle.io fleet-local/local; see that object and Rancher's log"
             elif .spec.paused == true or .metadata.annotations["cluster.x-k8s.io/paused"] != null then
               "a restore or a certificate rotation may own a pause; let it finish before you unpause the cluster"
             else "let provisioning finish, or mend what holds it up: its control plane, a Machine, or Cluster API's controller"
             end }
      grace: 5m

  - id: dependency-installable
    about: Rancher takes Fleet's version as a minimum, and ignores what follows the +. It pins its webhook exactly
    forEach: ${ dependencies }
    read:
      history: {release: "${ $item.name }", namespace: "${ $item.namespace }"}
    check:
      findings: |
        $release.rancherDependencies[$item.name].chart as $wanted
        | select($item.name != "rancher-webhook") | $history | last_deployed // empty | .version
        | select(. != $wanted and version and ($wanted | version) and compare_version($wanted) >= 0)
        | "\($item.name) is deployed at \(.), so Rancher will never install \($wanted)"
      remedy: install that version of the chart by hand, or use a bundle with a higher one

  # --- These warn.

  - id: charts-healthy
    check:
      severity: warn
      findings: |
        $charts[] | ref as $name
        | (select(.spec.paused) | "ManagedChart \($name) is already paused"),
          (condition("Defined", "Ready") | select(.status == "False") | "ManagedChart \($name) is not ready (\(condition_text))")
      suspects: |
        $charts[] | select(condition("Ready").status == "False")
        | .metadata | {resource: "managedcharts.management.cattle.io", namespace, name}
      remedy: the run unpauses the charts that it deploys, and waits until they are ready

  - id: no-leftovers
    read:
      plans: {resource: plans.upgrade.cattle.io, namespace: cattle-system, keep: ref}
    check:
      severity: warn
      findings: |
        ($otherRuns[] | select((.state | is_in(["unfinished", "aborting"])) and (is_live($now) | not))
         | { message: "an earlier run, for \(.identity.subject), did not finish",
             remedy: "see `pawl status`; once this run has finished, delete its ConfigMap and Secret \(.name)" }),
        ($plans[] | select(endswith(plan_suffix)) | {message: "Plan \(.) is left from an earlier run", remedy: "delete it"})

  - id: kubevirt-unowned
    about: Fleet's server-side apply fails, and reports nothing, if someone else owns a field that it sets
    check:
      severity: warn
      findings: |
        $kubevirt.metadata.managedFields[]?
        | select(.fieldsV1["f:spec"]["f:workloadUpdateStrategy"]["f:workloadUpdateMethods"])
        | select(.manager // "" | test("^(fleet|helm)"; "i") | not)
        | "\(.manager) owns spec.workloadUpdateStrategy.workloadUpdateMethods of kubevirt harvester-system/kubevirt"
      remedy: remove that manager's entry from the object's metadata.managedFields

  - id: webhooks-served
    read:
      mutating: {resource: mutatingwebhookconfigurations.admissionregistration.k8s.io, keep: webhook_services}
      validating: {resource: validatingwebhookconfigurations.admissionregistration.k8s.io, keep: webhook_services}
      backends:
        resource: endpointslices.discovery.k8s.io
        keep: |
          select(any(.endpoints[]?; .conditions.ready != false))
          | .metadata | "\(.namespace)/\(.labels["kubernetes.io/service-name"])"
    check:
      severity: warn
      findings: |
        ($mutating + $validating)[] | .name as $name | (.services - $backends)[]
        | "webhook configuration \($name) points at Service \(.), which has no ready endpoint"
      remedy: writes that it covers fail until it is back; the run waits for it

  - id: addon-values
    about: The operator's values stay, even where the new release ships others
    check:
      severity: warn
      findings: |
        merged_addons[].name as $name
        | $addons | named($name) // empty | (try addon_values catch null)
        | if isobject then
            overridden_paths(shipped($shippedAddons; $name) | addon_values) | select(. != "image.tag")
            | {message: "add-on \($name) keeps its own \(.) over the shipped one"}
              + if . == "driverLocation" then {severity: "note", remedy: "none; the shipped one is a placeholder"} else {} end
          else {message: "add-on \($name) will not be upgraded: its valuesContent is not a YAML map", remedy: "correct it"}
          end
      remedy: remove a value from the add-on's valuesContent to get the shipped one

  - id: longhorn-values
    check:
      severity: warn
      findings: |
        $charts | named("harvester") | longhorn_settings // {} | to_entries[] | select(.value == "null")
        | "longhorn.defaultSettings.\(.key) of ManagedChart fleet-local/harvester is the string \"null\""
      remedy: an earlier upgrade wrote it by mistake; remove the key to get the chart's default

  - id: rancher-features
    check:
      severity: warn
      findings: |
        ($rancherVersion | line) as $target
        | $rancherRelease | last_deployed.values // {} | feature_entries
        | select(is_overruled($target) or is_sound($target) | not)
        | "Rancher's feature entry `\(.)` will be dropped: \($rancherVersion) does not know it, and would discard the whole list"
