# The waits that follow `helm upgrade` of Rancher to `$rancherVersion`.
steps:
  - id: rancher-rolled-out
    wait:
      target: rancher
      until:
        image: (container_image | image_tag) == $rancherVersion
        rolled-out: rolled_out
        server-version: ($serverVersion | setting) == $rancherVersion
