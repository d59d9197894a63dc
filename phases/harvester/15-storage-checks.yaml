read:
  volumes: {resource: volumes.longhorn.io, namespace: longhorn-system, optional: true, keep: volume_outline}
  addressPools:
    resource: ippools.whereabouts.cni.cncf.io
    namespace: kube-system
    optional: true
    keep: "{name: .metadata.name, allocated: (.spec.allocations | length)}"
  rwxNetwork: {resource: settings.harvesterhci.io, name: rwx-network}

steps:
  - id: volumes-healthy
    about: Each node waits for this before its drain
    read:
      engines: {resource: engines.longhorn.io, namespace: longhorn-system, optional: true, keep: running_engine_outline}
      replicas: {resource: replicas.longhorn.io, namespace: longhorn-system, optional: true, keep: .spec.volumeName}
    check:
      findings: |
        select($placements | length > 1)
        | fragile_volumes($placements; $engines; $volumes),
          (($replicas | group_by(.) | map({name: (.[0] // ""), count: length}) | by_name) as $found
           | $volumes[] | ($found[.name].count // 0) as $count | select(.state == "detached" and $count < .wanted)
           | {message: "detached \(volume_text) has \($count) of \(.wanted) replicas", object: .name, severity: "warn"})
      remedy: let it rebuild, add space, or lower its number of replicas
      grace: 5m

  - id: single-replica
    about: Longhorn does not let a node be drained while it has a volume's last replica in use
    check:
      findings: |
        select($placements | length > 1) | $volumes[] | select(.wanted == 1)
        | { message: "\(.state) \(volume_text) has one replica", object: .name,
            severity: (if .state == "detached" then "warn" else "block" end) }
      remedy: add a replica, or stop what uses it

  - id: no-stale-attachments
    check:
      severity: warn
      findings: $volumes[] | select(.state == "attached" and (.used | not)) | "\(volume_text) is attached, and no running pod uses it"
      remedy: detach it, or it will block the drain

  - id: backing-image-copies
    read:
      backingImages:
        resource: backingimages.longhorn.io
        namespace: longhorn-system
        optional: true
        keep: "{name: .metadata.name, copies: .spec.minNumberOfCopies}"
    check:
      severity: warn
      findings: |
        ([3, ($placements | map(select(.witness | not)) | length)] | min) as $wanted
        | $backingImages[] | select(.copies != null and .copies < $wanted)
        | "backing image \(.name) asks for \(.copies) copies, fewer than \($wanted)"
      remedy: raise its spec.minNumberOfCopies

  - id: storage-addresses
    about: Longhorn starts its new managers beside the old ones
    read:
      storageNetwork: {resource: settings.harvesterhci.io, name: storage-network}
      oldSharing: {resource: settings.longhorn.io, namespace: longhorn-system, name: storage-network-for-rwx-volume-enabled, optional: true}
      instanceManagers: {resource: instancemanagers.longhorn.io, namespace: longhorn-system, optional: true, keep: ref}
      imageManagers: {resource: backingimagemanagers.longhorn.io, namespace: longhorn-system, optional: true, keep: ref}
    check:
      findings: |
        ($rwxNetwork | json_setting["share-storage-network"] == true) as $shared | $storageNetwork | json_setting
        | if has_ipv4_range then
            # If an earlier attempt has deployed the target's chart, the new managers exist already.
            (if $upgrade | repeats_its_source then 0 else $instanceManagers + $imageManagers | length end) as $managers
            # The repository's volume has its address once the Upgrade exists.
            | ($managers + if $upgrade == null and ($shared or $oldSharing.value == "true") then 1 else 0 end) as $needed
            | free_addresses($addressPools) as $free | select($needed > 0 and $free < $needed)
            | "the storage network \(.range) has \($free) free addresses, and the upgrade needs \($needed)"
          else select($shared and .range == null)
            | {message: "Setting rwx-network shares the storage network, and there is none", remedy: "set one, or stop sharing it"}
          end
      remedy: widen the range in Setting storage-network, or shorten its exclude

  - id: rwx-addresses
    when: $upgrade == null
    check:
      severity: warn
      findings: |
        $rwxNetwork | json_setting | select(.["share-storage-network"] != true) | .network | objects
        | select(has_ipv4_range and free_addresses($addressPools) < 1)
        | "the RWX network \(.range) has no free address for the upgrade's repository"
      remedy: widen the range in Setting rwx-network, or shorten its exclude

  - id: volume-size
    read:
      claims:
        resource: persistentvolumeclaims
        keep: |
          {name: ref, image: (.metadata.annotations["harvesterhci.io/imageId"] | values), size: (.spec.resources.requests.storage | quantity)}
      vmImages: {resource: virtualmachineimages.harvesterhci.io, optional: true, keep: "{name: ref, size: .status.virtualSize}"}
    check:
      severity: warn
      findings: |
        ($vmImages | by_name) as $image | $claims[] | ($image[.image].size // 0 | . / 1073741824 | ceil) as $gib
        | select(.size < $gib * 1073741824) | "PVC \(.name) is smaller than the \($gib) GiB of its image \(.image)"
      remedy: expand the PVC
