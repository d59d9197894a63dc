# Whether the storage networks have addresses left. The storage network gives out 10.0.0.4 to 10.0.0.6, and Longhorn's two
# managers hold two of these. No ISO is given, so the checks that need one are unknown.
given:
  sources: {summaries: {}, thresholds: {}, served: {}}
  objects:
    - &setting {apiVersion: harvesterhci.io/v1beta1, kind: Setting, metadata: {name: server-version}, value: v1.8.1}
    - {<<: *setting, metadata: {name: storage-network}, value: '{"vlan": 100, "range": "10.0.0.0/29", "exclude": ["10.0.0.0/30"]}'}
    - {<<: *setting, metadata: {name: rwx-network}, value: '{"share-storage-network": false, "network": {"vlan": 101, "range": "10.1.0.0/30"}}'}
    - &pool
      apiVersion: whereabouts.cni.cncf.io/v1alpha1
      kind: IPPool
      metadata: {namespace: kube-system, name: 10.0.0.0-29}
      spec: {allocations: {"4": {podref: longhorn-system/instance-manager-a}, "5": {podref: longhorn-system/backing-image-manager-a}}}
    - <<: *pool
      metadata: {namespace: kube-system, name: 10.1.0.0-30}
      spec: {allocations: {"1": {podref: longhorn-system/share-manager-a}, "2": {podref: longhorn-system/share-manager-b}}}
    - {apiVersion: longhorn.io/v1beta2, kind: InstanceManager, metadata: {namespace: longhorn-system, name: instance-manager-a}}
    - {apiVersion: longhorn.io/v1beta2, kind: BackingImageManager, metadata: {namespace: longhorn-system, name: backing-image-manager-a}}

cases:
  - name: a storage network without an address for each new manager blocks, and a full RWX network is a warning
    expect:
      checks:
        storage-addresses: [blocked, "10.0.0.0/29 has 1 free addresses, and the upgrade needs 2"]
        rwx-addresses: [warned, the RWX network 10.1.0.0/30 has no free address]

  - name: just enough addresses pass
    given:
      patches:
        settings.harvesterhci.io storage-network: &two-free {value: '{"vlan": 100, "range": "10.0.0.0/29", "exclude": ["10.0.0.0/31", "10.0.0.2/32"]}'}
        ippools.whereabouts.cni.cncf.io kube-system/10.1.0.0-30: {spec: {allocations: {"2": null}}}
    expect: {checks: {storage-addresses: passed, rwx-addresses: passed}}

  - name: where RWX volumes share the storage network, the repository needs one more
    given:
      patches: &shared
        settings.harvesterhci.io storage-network: *two-free
        settings.harvesterhci.io rwx-network: {value: '{"share-storage-network": true}'}
    expect: {checks: {storage-addresses: [blocked, "has 2 free addresses, and the upgrade needs 3"], rwx-addresses: passed}}

  - name: once the Upgrade exists, the repository has its address
    given:
      inputs: {upgrade: hvst-upgrade-a}
      objects:
        - &upgrade
          apiVersion: harvesterhci.io/v1beta1
          kind: Upgrade
          metadata: {namespace: harvester-system, name: hvst-upgrade-a, uid: a}
          status: {previousVersion: v1.8.1, repoInfo: "release: {harvester: v1.9.0}"}
      patches: *shared
    expect: {checks: {storage-addresses: passed, rwx-addresses: skipped}}

  - name: after an attempt that has deployed the target's chart, no new managers come
    given:
      inputs: {upgrade: hvst-upgrade-a}
      objects: [{<<: *upgrade, status: {previousVersion: v1.9.0, repoInfo: "release: {harvester: v1.9.0}"}}]
    expect: {checks: {storage-addresses: passed}}

  - name: sharing a storage network that is not set blocks
    given:
      patches: {<<: *shared, settings.harvesterhci.io storage-network: {value: ""}}
    expect: {checks: {storage-addresses: [blocked, "shares the storage network, and there is none"]}}

  - name: a kind that is not served is no finding
    given:
      unserved: [ippools.whereabouts.cni.cncf.io, instancemanagers.longhorn.io, backingimagemanagers.longhorn.io, settings.longhorn.io]
    expect: {checks: {storage-addresses: passed, rwx-addresses: passed}}
