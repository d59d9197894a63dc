# It comes before the backup, so that one that does not fit in the journal is refused before any change.
phase: inventory
about: Record each downstream cluster and Machine.

steps:
  - id: take-inventory
    capture:
      inventory: "{$clusters, $machines, $pools}"
