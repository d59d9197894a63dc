phase: image-prep
about: Make sure that the bundle is whole, and take Helm and Rancher's chart out of it.
preflight: true

steps:
  - id: bundle-images
    read:
      missing:
        missingImages: {repository: "${ $repository }", release: "${ $release }", also: ["${ $inputs.planImage }"]}
    check:
      findings: |
        $missing[]
        | { message: ("the bundle lacks \(.image)" + if .nearest then "; the nearest that it holds is \(.nearest)" else "" end),
            severity: (if .blocking then "block" else "warn" end) }
      remedy: use a complete ISO; `pawl images verify` checks one

  - id: installer
    extract:
      repository: ${ $repository }
      image: ${ "rancher/system-agent-installer-rancher:\($rancherVersion)" }
      files: [helm, "${ $rancherVersion | chart_file }"]
      into: installer

  - include: 21-rancher-chart.yaml
  - include: builtin:shared/rancher-chart-checks.yaml
