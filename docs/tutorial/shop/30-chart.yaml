phase: chart
steps:
  - id: upgrade
    helm:
      release: shop
      namespace: default
      chart: {reference: "${ $inputs.chart }"}
      values: .tag = $inputs.version

  - id: rolled-out
    limit: 10m
    wait:
      target: {resource: deployments.apps, namespace: default, name: shop}
      until: {rolled-out: rolled_out}
