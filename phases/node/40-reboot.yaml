phase: reboot
about: Have the host reboot once this very pod has succeeded. Harvester itself reboots nothing.

steps:
  - id: arm-reboot
    transient: true
    when: $running != $release.os
    read:
      program: {jq: '"/tmp/pawl-\($upgrade.metadata.uid)"'}
      receipt: {hostFile: "${ os_receipt }"}
    steps:
      - id: image-verified
        check:
          findings: select($receipt | names_system($release.os) | not) | "no image of \($release.os) has been installed and verified"
          remedy: let the step swap-os run
      - id: program
        hostFile: {path: "${ $program }", copyOf: /proc/self/exe, executable: true}
      - id: unit
        about: It has the name of the script's unit, and so takes its place
        hostFile: {path: /run/systemd/system/upgrade-reboot.service, jq: $inputs.pod | reboot_unit($program)}
      - id: systemctl
        forEach: [daemon-reload, restart, is-active]
        exec:
          command: ${ ["chroot", $inputs.host, "systemctl", $item, (select($item != "daemon-reload") | "upgrade-reboot.service")] }
          rerunIsSafe: true
