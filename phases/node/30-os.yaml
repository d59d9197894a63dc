phase: os
about: Install the new OS image. What the next boot needs comes first, so that a loss of power finds it done.

steps:
  - include: kernel-arguments.yaml

  - id: kernel-arguments
    about: A newer driver may rename an interface, so the old kernel's names are pinned
    hostFile:
      path: /oem/grubenv
      jq: |
        with_kernel_arguments(
          missing_arguments(if $running == $release.os then [] else $interfaces end; $installation | has_external_storage))

  - id: grub-custom
    about: Some firmware searches for half an hour if this file is missing
    hostFile: {path: /oem/grubcustom, jq: . // ""}

  - id: multipath
    about: multipathd must leave Longhorn's devices alone
    hostFile:
      path: /oem/99_disable_lh_multipathd.yaml
      jq: |
        { name: "disable longhorn multipathing",
          stages: {initramfs: [
            {directories: [{path: "/etc/multipath/conf.d", permissions: 420, owner: 0, group: 0}]},
            {files: [
              ("blacklist {\n  device {\n    vendor \"IET\"\n    product \"VIRTUAL-DISK\"\n  }\n}\n"
               | boot_file("/etc/multipath/conf.d/99-longhorn.conf")),
              (multipathd_unit | boot_file("/etc/systemd/system/multipathd.service"))]}]} }
        | toyaml

  - id: sftp-server
    about: The new OS has it in another place
    hostFile:
      path: /etc/ssh/sshd_config.d/sftp.conf
      jq: if . then gsub("/usr/lib/ssh/sftp-server"; "/usr/libexec/ssh/sftp-server") end

  - id: swap-os
    transient: true
    osImage:
      system: ${ $release.os }
      source: ${ $release | os_download }
      state: ${ state_partition }
      receipt: ${ os_receipt }
      log: ${ work("elemental-upgrade.log") }
      elemental: ${ $inputs.elemental }
      configuration: {upgrade: {system: {size: 3072}}}

  - id: remove-download
    transient: true
    forEach: ${ $release | os_download | [., "\(.).partial"] }
    hostFile: {path: "${ $item }", remove: true}
