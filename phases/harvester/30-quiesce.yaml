phase: quiesce
about: Keep the cluster still while Rancher and Fleet are replaced.

read:
  internalServices: {resource: settings.management.cattle.io, name: tls-internal-cn-allowed-services}
  planName: {jq: $inputs.upgrade | plan_name}

steps:
  - id: protect-multus
    about: A reinstall of multus would delete every VM network
    edit:
      target: {resource: helmchartconfigs.helm.cattle.io, namespace: kube-system, name: rke2-multus}
      jq: put(.spec.failurePolicy; "abort")
      ifAbsent: create

  - id: keep-overcommit
    about: The default changes in v1.8, and the cluster must keep the old one
    when: $leaving17
    edit:
      target: {resource: settings.harvesterhci.io, name: overcommit-config}
      jq: if setting != "" then .value = setting end
      ifAbsent: skip

  - id: pause-charts
    forEach: ${ four_charts | map(.name) }
    edit:
      target: {resource: managedcharts.management.cattle.io, namespace: fleet-local, name: "${ $item }"}
      jq: put(.spec.paused; true)
    onAbort: restore

  # The drop-in lies under /run, so a reboot removes it. The item changes with the nodes' boot ids, and the Rancher
  # upgrade rechecks this step: after a reboot the Plan runs again, under a new version.
  - id: hold-rke2
    about: The new Rancher must not restart RKE2 on the nodes
    forEach: ${ [$nodes | plan_version($upgradeUid)] }
    read:
      activePods:
        resource: jobs.batch
        namespace: cattle-system
        labels: ${ "upgrade.cattle.io/plan=\($planName)" }
        keep: .status.active // 0
    nodePlan:
      namespace: cattle-system
      name: ${ $planName }
      labels: {harvesterhci.io/upgrade: "${ $inputs.upgrade }"}
      spec:
        version: ${ $item }
        concurrency: 10
        nodeSelector: {matchLabels: {harvesterhci.io/managed: "true"}}
        serviceAccountName: system-upgrade-controller
        tolerations: [{operator: Exists}]
        upgrade:
          image: ${ $inputs.planImage }
          command: [chroot, /host, sh, -euxc]
          # upgrade_node.sh removes this folder later.
          args:
            - |
              folder=/run/systemd/system/rancher-system-agent.service.d
              mkdir -p $folder
              echo INSTALL_RKE2_SKIP_ENABLE=true > $folder/10-harvester-upgrade.env
              printf '[Service]\nEnvironmentFile=-%s\n' $folder/10-harvester-upgrade.env > $folder/override.conf
              systemctl daemon-reload
              systemctl restart rancher-system-agent.service
    repair:
      - {after: "${ $inputs.repairAfter }", when: "$activePods | all(. == 0)", run: [restart-upgrade-controller]}

  - id: note-live-migration
    capture:
      # An attempt that was cut short may have left its own [] behind.
      originalMethods: |
        $harvesterChart.spec.values | update_methods
        | if . == [] and $earlier.state == "unfinished" then $earlier.originalMethods // tojson else tojson end
      # Once the old chart has left the repository it cannot be deployed again, and need not be if Helm has the value.
      migrationIsOff: |
        ($harvesterRelease | last | .status == "deployed" and (.values | stops_migration))
        and ($harvesterChart | (.spec.values | stops_migration) or condition("Defined").status == "False")

  - id: save-live-migration
    about: Harvester restores this value when the Upgrade ends
    edit:
      target: upgrade
      jq: put_default(.metadata.annotations["harvesterhci.io/kubevirt-workload-update-methods"]; $originalMethods)

  # Through the chart's values only: a patch of KubeVirt itself would take the field from Fleet.
  - id: stop-live-migration
    about: Otherwise the new KubeVirt would migrate every VM at once
    edit:
      target: harvesterChart
      jq: put(.spec.values | update_methods; [])
    onAbort: restore

  - id: deploy-without-migration
    when: $migrationIsOff | not
    managedChart: {namespace: fleet-local, name: harvester}
    repair:
      - {after: "${ $inputs.repairAfter }", when: needs_helm_run, run: [force-helm-run]}

  - id: pause-harvester-again
    when: $migrationIsOff | not
    edit:
      target: harvesterChart
      jq: put(.spec.paused; true)
    onAbort: restore

  - id: allow-internal-services
    when: $entering19
    edit: {target: internalServices, jq: allow_internal_services, ifAbsent: create, ifRewritten: replan}

  - id: mark-administrated
    when: $entering19
    edit:
      target: {resource: clusters.management.cattle.io, name: local}
      jq: put(.metadata.annotations["provisioning.cattle.io/administrated"]; "true")

repairs:
  - id: restart-upgrade-controller
    edit:
      target: {resource: deployments.apps, namespace: cattle-system, name: system-upgrade-controller}
      jq: restart($now)
      ifAbsent: skip

  - id: force-helm-run
    about: Another timeout is another deployment to Fleet, so it runs Helm again
    edit:
      target: {resource: managedcharts.management.cattle.io, namespace: fleet-local, name: '${ $item.name // "harvester" }'}
      jq: .spec.timeoutSeconds += 1
