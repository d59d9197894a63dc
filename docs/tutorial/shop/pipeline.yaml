name: shop
about: Backs up, migrates the database, upgrades the chart, and patches each node.

inputs:
  version: {about: The tag of the shop's image., required: true}
  chart: {about: The chart's folder., default: ../chart}

read:
  nodes: {resource: nodes}

journal:
  namespace: default
  subject: ${ $inputs.version }

publicValues: [tag]
advice: select($backup) | "to go back, restore \($backup.message)"

phases: [10-preflight.yaml, 20-database.yaml, 30-chart.yaml, 40-nodes.yaml]
