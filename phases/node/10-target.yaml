phase: target
about: Read what the node is to become, and see that it may.

read:
  node: {resource: nodes, name: "${ $inputs.node }"}
  cluster: {resource: clusters.provisioning.cattle.io, namespace: fleet-local, name: local}
  running: {jq: $osRelease | pretty_name}
  agentDropIns: {hostFiles: '${ "\(agent_drop_in)/*" }'}
  repository:
    jq: $inputs.repository // "http://upgrade-repo-\($inputs.upgrade).harvester-system/harvester-iso"

steps:
  - id: read-release
    about: The Upgrade has it, so that no repository is needed
    capture:
      release: |
        $upgrade // error("there is no Upgrade harvester-system/\($inputs.upgrade)")
        | (.status.repoInfo // "" | fromyaml).release | {harvester, os, kubernetes, rancher}
        | if all(.harvester, .os, .kubernetes; isstring and . != "") then .
          else error("status.repoInfo of Upgrade \($inputs.upgrade) does not name the target's harvester, os and kubernetes")
          end
      toLine: $release.harvester | harvester_line($release.rancher)
      # By this, `pawl check node-status` tells a node that has not rebooted from one that fell back.
      bootId: $node.status.nodeInfo.bootID

  - id: supported-target
    check:
      findings: |
        (select($node == null) | {message: "Node \($inputs.node) does not exist", remedy: "correct the input `node`"}),
        ($toLine | select(is_in(supported_targets) | not)
         | "the target \($release.harvester) is of \(line_text), which this pawl does not support")
      remedy: use a pawl that knows the target

  - id: booted
    transient: true
    when: $running != $release.os
    include: active-boot.yaml
