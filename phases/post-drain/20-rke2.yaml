phase: rke2
about: Rancher has drained the node, and is upgrading its RKE2.

steps:
  - include: builtin:node/kubelet-config.yaml
  - include: builtin:node/fetch-os.yaml
  - include: builtin:node/new-rke2.yaml

  - id: untaint
    about: The node stays cordoned until Rancher has seen it come back
    edit:
      target: node
      jq: |
        [.spec.taints[]? | select(.key != "kubevirt.io/drain")] as $others
        | if $others == [] then drop(.spec.taints) else .spec.taints = $others end
      ifRewritten: replan
