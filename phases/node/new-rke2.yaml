steps:
  - id: rke2-upgraded
    wait:
      until:
        kubelet-version: |
          ($release.kubernetes | kubelet_version) as $wanted | $node.status.nodeInfo.kubeletVersion
          | expect(. == $wanted;
                   "the kubelet is \(.), not \($wanted); the cluster asks for \($cluster.spec.kubernetesVersion)"
                   + if $agentDropIns == {} then "" else "; \(agent_drop_in) still keeps RKE2 from restarting" end)
      suspects: |
        $node.metadata.annotations["cluster.x-k8s.io/machine"] | values
        | {resource: "machines.cluster.x-k8s.io", namespace: "fleet-local", name: .}

  - id: remove-archives
    about: RKE2 has imported them, and would do so again at every start
    forEach: ${ $archives // [] }
    hostFile: {path: '${ "/var/lib/rancher/rke2/agent/images/\($item)" }', remove: true}
