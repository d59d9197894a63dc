steps:
  - id: active-boot
    about: An upgrade from the fallback would overwrite the only image that boots
    read:
      modes: {hostFiles: /run/cos/*_mode}
    check:
      findings: |
        $modes | keys[] | . as $mark
        | {passive_mode: "fallback image", recovery_mode: "recovery system"}[split("/") | last] | values
        | "the node runs its \(.): \($mark) exists"
      remedy: >-
        ${ "reboot into the first entry of the boot menu. If that fails, replace cOS/active.img in \(state_partition) "
        + "with a copy of passive.img, label it with `tune2fs -L COS_ACTIVE`, and reboot" }
