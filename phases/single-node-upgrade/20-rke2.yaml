phase: rke2
about: The API server and the repository go away when RKE2 restarts, so whatever needs the repository comes first.

steps:
  - include: builtin:node/agent.yaml
  - include: builtin:node/fetch-os.yaml
  - include: builtin:node/rke2-charts.yaml
  - include: builtin:node/kubelet-config.yaml
  - include: builtin:node/stop-vms.yaml
  - include: builtin:node/vms-gone.yaml

  - id: bundles-ready
    about: A restart of RKE2 would cut Fleet's Helm short
    when: $cluster.spec.kubernetesVersion != $release.kubernetes
    limit: 3m
    onFailure: warn
    read:
      unready: {resource: bundles.fleet.cattle.io, optional: true, keep: 'select(condition("Ready").status == "False") | ref'}
    wait:
      until:
        ready: none($unready[] | "Bundle \(.) is not ready")

  - id: request-rke2
    edit:
      target: cluster
      jq: put(.spec.kubernetesVersion; $release.kubernetes) | put_default(.spec.rkeConfig; {})
      ifRewritten: replan

  - include: builtin:node/new-rke2.yaml
