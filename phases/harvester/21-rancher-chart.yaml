# The files that the installer step has extracted, for the steps that run Helm.
read:
  helm: {jq: '"\($installer)/helm"'}
  rancherChart: {jq: '"\($installer)/\($rancherVersion | chart_file)"'}
  rehearsal:
    rehearse:
      release: rancher
      namespace: cattle-system
      chart: {reference: "${ $rancherChart }", binary: "${ $helm }"}
      values: rancher_values($rancherVersion; $nodes)
