phase: last-vms
about: A VM may have been started since the others were stopped.

steps:
  - id: before-reboot
    transient: true
    include: builtin:node/vms-gone.yaml
