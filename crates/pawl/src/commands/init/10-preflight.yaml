# yaml-language-server: $schema=schema.json
phase: preflight
preflight: true
steps:
  - id: healthy
    check:
      findings: '$app | rolled_out | strings | "Deployment default/app is not rolled out: \(.)"'
      remedy: mend it first, so that a failure afterwards is the upgrade's own
