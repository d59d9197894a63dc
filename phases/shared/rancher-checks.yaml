# Pre-checks for every pipeline that upgrades Rancher. It must define `$releases`, a list of {name, namespace}
# that begins with Rancher's own.
read:
  rancherRelease: {release: "${ $releases[0].name }", namespace: cattle-system}
  # The chart's name, the release's and `nameOverride` all go into this name, so an upgrade can change it.
  rancher:
    resource: deployments.apps
    namespace: cattle-system
    name: ${ ($rancherRelease | main_deployment) // ($releases[0].name | deployment_name) }
  serverVersion: {resource: settings.management.cattle.io, name: server-version}

steps:
  - id: direct-kubeconfig
    about: Helm must reach the cluster while Rancher restarts. Files, other than a snapshot, have no kubeconfig
    when: $run.server != ""
    check:
      findings: $run.server | select(contains("/k8s/clusters/")) | "the kubeconfig goes through Rancher (\(.))"
      remedy: use a kubeconfig that reaches the cluster's own API server

  - id: permissions
    read:
      missing: {missingPermissions: true}
    check:
      findings: |
        $missing[] | {message: "the caller lacks \(.)", severity: (if $run.preview then "note" else "block" end)}
      remedy: the run needs the RBAC that `pawl job` prints

  - id: no-other-run
    check:
      findings: |
        $journals[] | select(.name != $run.journal and is_live($now))
        | "\(.identity.pipeline) for \(.identity.subject) is being run by \(.holder.name)"
      remedy: let it finish, or end it with `pawl abort`
      grace: 5m

  - id: release-unlocked
    about: Helm refuses to upgrade a release whose last revision is pending
    forEach: ${ $releases }
    read:
      history: {release: "${ $item.name }", namespace: "${ $item.namespace }"}
    check:
      findings: $history | last | select(pending) | "\(revision_text), since \(.deployedAt)"
      suspects: "{release: $item.name, namespace: $item.namespace}"
      remedy: >-
        ${ "if nothing is working on it, see `helm history -n \($item.namespace) \($item.name)`. "
        + if $item == $releases[0] then "Do not roll Rancher back: delete the Secret of the pending revision"
        else "If both revisions have the same chart version, `helm rollback` unlocks it" end }
      grace: 5m

  - id: rancher-consistent
    about: An earlier upgrade of Rancher may have failed unnoticed
    check:
      severity: warn
      findings: |
        $rancherRelease | last // empty
        | (select(.status == "failed") | revision_text),
          ((first(.values.rancherImageTag, .values.image.tag, .appVersion | select(. != null and . != "")) | tostring | split("@")[0]) as $tag
           | [($rancher // empty | container_image | image_tag), ($serverVersion | setting)] as $found
           | select(any($found[]; . != $tag))
           | "Rancher's values say \($tag), its Deployment \($found[0]), and server-version \($found[-1])")
      remedy: the run upgrades Rancher in any case, and waits until all three agree
