phase: preflight
preflight: true
steps:
  - id: nodes-ready
    check:
      findings: |
        $nodes[]
        | (select(holds("Ready") | not) | "node \(ref) is not Ready"),
          (select(.spec.unschedulable) | "node \(ref) is cordoned")
      remedy: the shop needs the other nodes while one is drained
