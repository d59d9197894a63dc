# A sound management node. The sources stand in for its files and its disk.
given:
  now: 2027-06-01T00:00:00Z
  sources:
    modes: {/run/cos/active_mode: "1"}
    # 15 GiB, of which 10 are free.
    disk: {size: 15744311296, free: 10737418240}
    grubenv: null
    installation: "os: {hostname: node-1}"
    addresses: {/sys/class/net/eno1/address: "02:00:00:00:00:0a\n"}
    bondedAddresses: {}
    server: {}
    agent: {}
    components:
      # It expires at 2027-12-29T03:06:57Z.
      /var/lib/rancher/rke2/server/tls/kube-scheduler/kube-scheduler.crt: &certificate |
        -----BEGIN CERTIFICATE-----
        MIIBRjCB+aADAgECAhRjY1OS1NlK0T9rajKv9ZbQZbfLEzAFBgMrZXAwGTEXMBUG
        A1UEAwwOa3ViZS1zY2hlZHVsZXIwHhcNMjYxMjI5MDMwNjU3WhcNMjcxMjI5MDMw
        NjU3WjAZMRcwFQYDVQQDDA5rdWJlLXNjaGVkdWxlcjAqMAUGAytlcAMhAMCJlrE0
        pqQlb/DFciSHci6A+bN6aMBDbBG33Gny8bcRo1MwUTAdBgNVHQ4EFgQUVGpZ546F
        CsbCKBaCWgigXx9BLpcwHwYDVR0jBBgwFoAUVGpZ546FCsbCKBaCWgigXx9BLpcw
        DwYDVR0TAQH/BAUwAwEB/zAFBgMrZXADQQAdKN/x4agxDhnBP9kqfx65wcy7zacv
        d8b31fS73BE1bXV+gWQqglFMeBQ6ze5Dx/0n/7ZW/2ELhbXClaT49zoB
        -----END CERTIFICATE-----

cases:
  - name: a sound host passes
    expect:
      checks: {active-boot: passed, state-partition: passed, grubenv-room: passed, host-certificates: passed}

  - name: a node that runs its fallback image blocks
    given: {sources: {modes: {/run/cos/passive_mode: "1"}}}
    expect: {checks: {active-boot: [blocked, "the node runs its fallback image: /run/cos/passive_mode exists"]}}

  - name: so does one that runs its recovery system
    given: {sources: {modes: {/run/cos/recovery_mode: "1"}}}
    expect: {checks: {active-boot: [blocked, "the node runs its recovery system: /run/cos/recovery_mode exists"]}}

  - name: a state partition of 8 GiB that holds two images blocks, and says how much is missing
    given: {sources: {disk: {size: 8350298112, free: 3984588800}}}
    expect: {checks: {state-partition: [blocked, 600 MiB are missing, a new installation has 15 GiB]}}

  - name: a small state partition with enough room is a warning
    given: {sources: {disk: {size: 8350298112, free: 4718592000}}}
    expect: {checks: {state-partition: [warned, the state partition has 7964 MiB]}}

  - name: a host without a state partition is a warning
    given: {sources: {disk: null}}
    expect: {checks: {state-partition: [warned, the host has no /run/initramfs/cos-state]}}

  - name: a grubenv without room for the names of the interfaces blocks
    # A real block has 1,024 bytes, most of them the padding.
    given: {sources: {grubenv: "# GRUB Environment Block\nthird_party_kernel_args=multipath=off\n##########"}}
    expect: {checks: {grubenv-room: [blocked, "20 bytes are missing for ifname=eno1:02:00:00:00:00:0a"]}}

  - name: a full grubenv that has every argument already passes
    given: {sources: {grubenv: "# GRUB Environment Block\nthird_party_kernel_args=multipath=off ifname=eno1:02:00:00:00:00:0a\n"}}
    expect: {checks: {grubenv-room: passed}}

  - name: a damaged grubenv blocks
    given: {sources: {grubenv: "third_party_kernel_args=quiet\n"}}
    expect: {checks: {grubenv-room: [blocked, /oem/grubenv is damaged]}}

  - name: an expired certificate of the scheduler blocks
    given: {now: 2028-01-01T00:00:00Z}
    expect: {checks: {host-certificates: [blocked, kube-scheduler.crt expired at 2027-12-29T03:06:57Z]}}

  - name: a certificate that cannot be read, or that expires within ten days, is a warning
    given:
      now: 2027-12-25T00:00:00Z
      sources: {agent: {/var/lib/rancher/rke2/agent/client-kubelet.crt: ""}}
    expect:
      checks:
        host-certificates: [warned, client-kubelet.crt holds no certificate that can be read, kube-scheduler.crt expires at 2027-12-29T03:06:57Z]

  - name: the certificates that RKE2 used only for its first start may have expired
    given:
      now: 2028-01-01T00:00:00Z
      sources: {components: {/var/lib/rancher/rke2/server/tls/temporary-certs/apiserver.crt: *certificate}}
    expect: {checks: {host-certificates: passed}}

  - name: the Upgrade's annotation overrides a check
    given:
      inputs: {upgrade: hvst-upgrade-a}
      sources: {modes: {/run/cos/recovery_mode: "1"}}
      objects:
        - apiVersion: harvesterhci.io/v1beta1
          kind: Upgrade
          metadata: {namespace: harvester-system, name: hvst-upgrade-a, annotations: {pawl/skip-node-checks: "grubenv-room, active-boot"}}
    expect: {checks: {active-boot: [overridden, skipChecks, skipped], state-partition: passed}}
