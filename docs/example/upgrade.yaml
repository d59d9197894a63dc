phase: upgrade
steps:
  - id: suspend
    edit: {target: nightly, jq: .spec.suspend = true}
    onAbort: restore

  - id: helm
    helm:
      release: shop
      namespace: shop
      chart: {reference: "${ $inputs.chart }"}
      values: .replicas = $inputs.replicas

  - id: rolled-out
    limit: 10m
    wait:
      target: {resource: deployments.apps, namespace: shop, name: shop}
      until: {rolled-out: rolled_out}

  - id: resume
    edit: {target: nightly, jq: .spec.suspend = false}
