about: The values that the new Rancher will get.

steps:
  - id: note-values-file
    capture:
      valuesFileAtStart: $inputs.valuesFile

  - id: rancher-features
    about: Without its list of features, Rancher falls back to the default of every one
    check:
      findings: |
        ($rancherRelease | last_deployed.values // {} | del(.extraEnv)) as $old
        | feature_list($old; $old | with_values($givenValues); $rancher) | feature_findings($rancherVersion)
      remedy: give the list without that entry, as `features` or in `extraEnv`, in a file for the input valuesFile
