# yaml-language-server: $schema=schema.json
phase: upgrade
steps:
  - id: set-image
    edit:
      target: app
      jq: .spec.template.spec.containers[0].image = $inputs.image
    onAbort: restore

  - id: rolled-out
    limit: 10m
    wait:
      target: app
      until: {rolled-out: rolled_out}
