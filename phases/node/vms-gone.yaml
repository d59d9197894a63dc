about: Comes after stop-vms.yaml.

steps:
  - id: vms-gone
    transient: true
    recheck: [vms-to-stop, stop-vms]
    wait:
      until:
        no-vm-here: none($guests[] | lingering($evacuations))
      # The next attempt stops these, by its recheck.
      fail: |
        ($restoreList.data[$inputs.node] // "" | split(",")) as $listed
        | ($pinned + $stranded)[] | select(.restorable and (.name | is_in($listed) | not))
        | "VM \(.name) must be stopped too, and will be at the next attempt: \(.why)"
      suspects: |
        $guests[] | newest_evacuation($evacuations) // empty
        | (.name | as_source("virtualmachineinstancemigrations.kubevirt.io")),
          {resource: "pods", namespace: (.name | split("/")[0]), labels: "kubevirt.io/migrationJobUID=\(.uid)"}
