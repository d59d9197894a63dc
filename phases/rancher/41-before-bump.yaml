about: The last looks before Rancher is changed.

steps:
  # It is no part of the backup phase, which must not seem to have done something when it took no backup.
  - id: backup-exists
    when: $bump
    check:
      findings: |
        select($backupFile == null)
        | if $inputs.requireBackup then
            { message: "there is no backup, and one is required",
              remedy: "end this run with `pawl abort`, mend the backup, and start again with --new" }
          else {severity: "warn", message: "there is no backup of Rancher from before this upgrade"}
          end

  - id: values-file-given
    when: $valuesFileAtStart != null
    check:
      findings: select($inputs.valuesFile == null) | "this run began with the values in \($valuesFileAtStart), and now has none"
      remedy: resume it with the input valuesFile
