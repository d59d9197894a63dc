phase: nodes
steps:
  - id: each-node
    forEach: ${ $nodes | map(ref) }
    as: node
    steps:
      - id: drain
        limit: 15m
        drain: {node: "${ $node }", ignoreDaemonSets: true}
        onAbort: restore

      - id: patch
        job:
          namespace: default
          name: patch
          spec:
            backoffLimit: 0
            template:
              spec:
                nodeName: ${ $node }
                restartPolicy: Never
                containers: [{name: patch, image: "node-patcher:1"}]

      - id: uncordon
        edit:
          target: {resource: nodes, name: "${ $node }"}
          jq: del(.spec.unschedulable)
