steps:
  - id: fetch-os
    transient: true
    read:
      receipt: {hostFile: "${ os_receipt }"}
    when: $running != $release.os and ($receipt | names_system($release.os) | not)
    hostFile: {path: "${ $release | os_download }", copyOf: '${ "\($repository)/rootfs.squashfs" }'}

  - id: read-archives
    about: The archives only take up room, so a repository that is away does not hold the node
    limit: 2m
    onFailure: warn
    read:
      bundle: {file: bundle/metadata.yaml, repository: "${ $repository }", input: repository}
    capture:
      archives: '[$bundle.images.rke2[]? | .list, .archive | strings | split("/")[-1] | select(. != "")]'
