name: shop
about: Upgrades an ordinary Helm application while its nightly job is suspended.

inputs:
  chart: {about: The chart's file or reference., required: true}
  replicas: {type: integer, default: 2}

read:
  chart: {chart: {reference: "${ $inputs.chart }"}}
  release: {release: shop, namespace: shop}
  nightly: {resource: cronjobs.batch, namespace: shop, name: nightly}

journal:
  namespace: shop
  subject: ${ $chart.version }

publicValues: [replicas]

permissions:
  - {namespace: shop, resources: [deployments.apps, cronjobs.batch, pods], verbs: ["*"]}

phases: [preflight.yaml, upgrade.yaml]
