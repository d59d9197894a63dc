# Whether the new Rancher chart accepts this cluster. The pipeline must define `$rancherVersion`, the target, and
# `$rehearsal`, a `rehearse` source for its upgrade.
steps:
  - id: no-rke1-leftovers
    about: From 2.12 on, the chart's pre-upgrade hook fails if anything of RKE1 is left
    when: ($rancherVersion | line) >= [2, 12]
    read:
      rke1Clusters:
        resource: clusters.management.cattle.io
        keep: select(.spec.rancherKubernetesEngineConfig) | "cluster \(ref) (\(.spec.displayName))"
      nodeTemplates: {resource: nodetemplates.management.cattle.io, optional: true, keep: '"node template \(ref)"'}
      clusterTemplates: {resource: clustertemplates.management.cattle.io, optional: true, keep: '"cluster template \(ref)"'}
    check:
      findings: ($rke1Clusters + $nodeTemplates + $clusterTemplates)[] | "\(.) belongs to RKE1"
      remedy: migrate or delete these first

  - id: chart-renders
    about: Helm checks the chart's kubeVersion, and renders it against the cluster
    when: $rancherRelease | last | pending | not
    check:
      findings: $rehearsal // empty
      remedy: mend that first, since the Helm step would stop for the same reason in the middle of the upgrade
