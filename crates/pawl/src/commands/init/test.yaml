given:
  inputs: {image: "app:2"}
  objects:
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {namespace: default, name: app, generation: 1}
      spec:
        replicas: 2
        template: {spec: {containers: [{name: app, image: "app:1"}]}}
      status: {observedGeneration: 1, replicas: 2, updatedReplicas: 2, availableReplicas: 2}

cases:
  - name: a healthy Deployment gets the new image
    expect:
      checks: {healthy: passed}
      changes:
        set-image: [change deployments.apps default/app, "- image: app:1", "+ image: app:2"]

  - name: one that is short of pods is refused
    given:
      patches:
        deployments.apps default/app: {status: {availableReplicas: 1}}
    expect:
      checks: {healthy: [blocked, 1 of 2 pods are available]}
      waits: {rolled-out: [pending, 1 of 2 pods are available]}
