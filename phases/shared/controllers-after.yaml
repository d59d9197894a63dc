about: Compares every workload of the cluster with what controllers-before.yaml noted.

steps:
  - id: controllers-available
    about: An upgrade replaces more controllers than the other steps know by name
    when: $controllersBefore != null
    limit: ${ $inputs | .watchLimit // "30m" }
    read:
      ailing: {jq: "[ailing_controllers($controllersBefore; $controllers)]"}
    wait:
      until:
        available: |
          none($ailing[] | {message: "\(controller_text) \(.trouble)", object: "\(.kind)/\(.namespace)/\(.name)"})
      suspects: $ailing[] | controller_source

  - id: controllers-removed
    when: $controllersBefore != null
    check:
      severity: note
      findings: |
        departed_controllers($controllersBefore; $controllers)
        | "\(controller_text) is gone" + (.successors | if . == [] then "" else "; new is \(map(controller_text) | join(", "))" end)
