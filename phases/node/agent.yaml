steps:
  - id: release-agent
    about: The manifests stage told Rancher's agent to install RKE2 without restarting it
    # A missing drop-in does not prove the restart. But on one node, a restart after the request would cut the installation short.
    when: $agentDropIns != {} or $upgrade.status.singleNode == null or $cluster.spec.kubernetesVersion != $release.kubernetes
    steps:
      - id: remove-drop-in
        exec: {command: [chroot, "${ $inputs.host }", rm, -rf, "${ agent_drop_in }"], rerunIsSafe: true}
      - id: reload
        exec: {command: [chroot, "${ $inputs.host }", systemctl, daemon-reload], rerunIsSafe: true}
      - id: restart
        exec: {command: [chroot, "${ $inputs.host }", systemctl, restart, rancher-system-agent.service], rerunIsSafe: true}
