read:
  rehearsal:
    rehearse:
      release: rancher
      namespace: cattle-system
      chart: {reference: '${ "\($installer)/\($rancherVersion | chart_file)" }', binary: '${ "\($installer)/helm" }'}
      values: rancher_values($rancherVersion; $nodes)
steps: []
