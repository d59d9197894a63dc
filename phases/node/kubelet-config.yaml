about: A file that the node has already stays as it is, since an operator may have changed it.

steps:
  - id: max-pods
    hostFile:
      path: ${ rke2_config("99-max-pods") }
      jq: 'unless_present({"kubelet-arg": ["max-pods=200"]} | toyaml)'

  - id: reserve-cpu
    about: The static CPU manager needs a reservation
    hostFile:
      path: ${ rke2_config("99-z00-harvester-reserved-resources") }
      jq: |
        ($node.status.capacity.cpu // error("Node \($inputs.node) does not tell how many CPUs it has")) as $cpus
        | unless_present({"kubelet-arg+": ($cpus | tonumber | reserved_cpu)} | toyaml)

  - id: nonroot-devices
    about: CDI's importer needs Longhorn's block devices
    hostFile:
      path: ${ rke2_config("91-harvester-cdi") }
      jq: 'unless_present({"nonroot-devices": true} | toyaml)'

  - id: forget-cpu-policy
    about: A boot brings back the CPU manager's first state, with which a kubelet of another policy does not start
    hostFile:
      path: /oem/91_cleanup_kubelet.yaml
      jq: |
        {name: "Cleanup Kubelet", stages: {initramfs: [{commands: ["rm -f /var/lib/kubelet/cpu_manager_state"]}]}} | toyaml
