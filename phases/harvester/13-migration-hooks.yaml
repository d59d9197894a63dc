about: >-
  Upstream's script runs the hooks under migrations/ that are named after the version it upgrades from. pawl runs none,
  since all that were reviewed are for versions older than it supports.

steps:
  - id: migration-hooks
    # A plan without the share folder must not take the hooks for absent.
    when: $shippedAddons != []
    read:
      hooks: {files: '${ "\($inputs.share)/migrations" }', optional: true, input: share}
    check:
      findings: $hooks[] | select(is_unported_hook($from)) | "the target has a migration hook that pawl does not know, migrations/\(.)"
      remedy: upgrade with upstream's script; or read the hook, do by hand what this cluster needs of it, and override this check
