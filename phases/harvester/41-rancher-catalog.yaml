steps:
  - id: internal-services-after
    when: $bump and $entering19
    edit: {target: internalServices, jq: allow_internal_services, ifAbsent: create, ifRewritten: replan}

  - id: catalog-recreated
    when: $bump
    wait: {target: rancherCharts, until: {downloaded: downloaded}}
    repair:
      - {after: "${ $inputs.repairAfter }", when: .clause == "exists", run: [restart-rancher]}

  - id: refresh-catalog
    about: An old pod may have filled it, and Rancher installs its dependencies when it changes
    when: $bump
    edit: {target: rancherCharts, jq: refresh($now)}

  - id: catalog-refreshed
    when: $bump
    wait: {target: rancherCharts, until: {downloaded: downloaded}}

repairs:
  - id: restart-rancher
    about: Only a pod that becomes leader creates the catalogs
    edit: {target: rancher, jq: restart($now)}

  - id: refresh-catalog-again
    edit: {target: rancherCharts, jq: refresh($now), ifAbsent: skip}
