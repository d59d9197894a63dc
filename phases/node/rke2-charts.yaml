about: What RKE2 reads at its coming restart.

steps:
  - id: remove-canal-config
    hostFile: {path: /var/lib/rancher/rke2/server/manifests/rke2-canal-config.yaml, remove: true}

  - id: disable-snapshot-charts
    about: Harvester ships its own
    hostFile:
      path: ${ rke2_config("40-disable-charts") }
      jq: |
        {disable: ["rke2-snapshot-controller", "rke2-snapshot-controller-crd", "rke2-snapshot-validation-webhook"]} | toyaml

  - id: choose-traefik
    when: $toLine >= [1, 9]
    hostFile:
      path: ${ rke2_config("99-traefik") }
      jq: 'unless_present({"ingress-controller": "traefik"} | toyaml)'
