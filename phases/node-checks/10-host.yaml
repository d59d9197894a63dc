phase: host
preflight: true

steps:
  - include: builtin:node/active-boot.yaml
  - include: builtin:node/kernel-arguments.yaml

  - id: state-partition
    about: elemental needs room for the new system twice, and reports success even if it runs out
    read:
      disk: {hostDisk: "${ state_partition }"}
    check:
      findings: |
        4400 as $needed | $disk
        | if . == null then
            { message: "the host has no \(state_partition), so its OS cannot be upgraded", severity: "warn",
              remedy: "is the node's root mounted at the input `host`?" }
          else
            (.free | mib | select(. < $needed)
             | "\($needed - .) MiB are missing in \(state_partition), which has \(.) MiB free"),
            (select(.size < 15000000 * 1024)
             | {message: "the state partition has \(.size | mib) MiB, and a new installation has 15 GiB", severity: "warn"})
          end
      remedy: >-
        remount it read-write and run `fallocate --dig-holes` on its cOS/passive.img; if that is not enough,
        install the node again

  - id: grubenv-room
    read:
      grubenv: {hostFile: /oem/grubenv}
    check:
      findings: |
        try ($grubenv | with_kernel_arguments(missing_arguments($interfaces; $installation | has_external_storage)) | empty)
        catch .

  - id: host-certificates
    about: With an expired one, Rancher's probes never pass after the drain, and the Upgrade cannot be deleted
    read:
      server: {hostFiles: /var/lib/rancher/rke2/server/tls/*.crt}
      components: {hostFiles: /var/lib/rancher/rke2/server/tls/*/*.crt}
      agent: {hostFiles: /var/lib/rancher/rke2/agent/*.crt}
    check:
      findings: |
        $server + $components + $agent | with_entries(select(.key | contains("/temporary-certs/") | not))
        | (to_entries[] | select(.value | try (expiries == []) catch true)
           | {message: "\(.key) holds no certificate that can be read", severity: "warn"}),
          (map_values(try expiries catch []) | expiring($now))
      remedy: ${ rotation_advice }
