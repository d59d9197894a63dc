given:
  inputs: {version: 1.1.0}
  charts:
    ../chart: {name: shop, version: 0.1.0}
  objects:
    - apiVersion: v1
      kind: Node
      metadata: {name: node-1}
      status: {conditions: [{type: Ready, status: "True"}]}
    - apiVersion: v1
      kind: Pod
      metadata: {namespace: default, name: shop-a, ownerReferences: [{kind: ReplicaSet, controller: true}]}
      spec: {nodeName: node-1}

cases:
  - name: a sound node is cordoned and emptied
    expect:
      checks: {nodes-ready: passed}
      changes:
        each-node/drain: [change nodes node-1, "+ spec:", "+ unschedulable: true", delete pods default/shop-a]

  - name: a node that is cordoned already blocks
    given:
      patches:
        nodes node-1: {spec: {unschedulable: true}}
    expect:
      checks: {nodes-ready: [blocked, node node-1 is cordoned]}
