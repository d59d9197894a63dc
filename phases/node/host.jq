# The host's files: where they are, and what they should hold.

def rke2_config($name): "/etc/rancher/rke2/config.yaml.d/\($name).yaml";
def agent_drop_in: "/run/systemd/system/rancher-system-agent.service.d";
def state_partition: "/run/initramfs/cos-state";
# This folder outlasts a reboot.
def work($name): "/usr/local/upgrade_tmp/\($name)";
def os_receipt: work("pawl-os-verified.json");
# Takes the receipt's text.
def names_system($system): (try (fromjson | .system) catch null) == $system;
# Takes the release. The download for one target is never taken for that of another.
def os_download: work("rootfs-\(.os | sha256[:12]).squashfs");

# Takes the text of os-release.
def pretty_name:
  first(. // "" | ltrimstr("\ufeff") | split("\n")[] | trim | capture("^PRETTY_NAME=[\"']?(?<name>[^\"']*)").name)
  // error("the host's /etc/os-release has no PRETTY_NAME; is the node's root mounted at HOST_DIR?");

# Takes a file's text. An empty file is what a writer that was killed leaves behind.
def unless_present(text): if (. // "" | trim) == "" then text end;

# The kubelet's version has no release candidate in it.
def kubelet_version: sub("-rc[0-9]*"; "");

# Takes a node's number of cores. The shares are those of Harvester's installer, for 200 pods.
def reserved_cpu:
  (460 + (if . > 1 then 10 else 0 end) + (if . > 2 then 10 else 0 end) + (([. - 4, 0] | max) * 5 / 2 | floor)) as $milli
  | ["system-reserved=cpu=\($milli * 4 / 5 | floor)m", "kube-reserved=cpu=\($milli * 6 / 5 | floor)m"];

# --- Kernel arguments.

# Takes the files `address` and `perm_hwaddr` by their paths. The members of a bond all show one address.
def interfaces:
  to_entries | map({name: (.key | split("/")[4]), permanent: (.key | endswith("perm_hwaddr")), address: (.value | trim)})
  | group_by(.name) | map(max_by(.permanent) | {name, address});

# Takes the text of harvester.config, which holds secrets.
def has_external_storage:
  (try (. // "" | fromyaml | .os.externalstorage.enabled)
   catch error("the host's /oem/harvester.config is damaged: make it a YAML map again, from which os.externalstorage can be read"))
  | is_true;

# Takes the arguments that are there, and gives those to add.
def missing_arguments($interfaces; $externalStorage):
  . as $present
  | [select(($externalStorage or contains("multipath")) | not) | "multipath=off"]
  | reduce $interfaces[] as {$name, $address} (.;
      if any(($present | ascii_downcase | splits(" +")), .[]; startswith("ifname=") and endswith(":\($address)")) then .
      else . + ["ifname=\($name):\($address)"]
      end);

# Takes the text of grubenv, or null. GRUB's block has a fixed size, with `#` after the last variable.
def with_kernel_arguments(additions):
  "# GRUB Environment Block\n" as $header | "third_party_kernel_args=" as $key
  | unless_present($header + "#" * (1024 - ($header | length))) | utf8bytelength as $size
  | if startswith($header) | not then
      error("the host's /oem/grubenv is damaged: its first line is not GRUB's, as after an editor has added a BOM or CRLF. "
            + "Move it aside, and set each of its variables again with `grub2-editenv /oem/grubenv set NAME=VALUE`")
    end
  | . as $block | split("\n")[:-1] as $lines
  | ([$lines[] | select(startswith($key)) | ltrimstr($key)] | last // "") as $present
  | ($present | additions) as $added
  | if $added == [] then $block
    elif $present | endswith("\\") then error("third_party_kernel_args in the host's /oem/grubenv has a line break; remove it")
    else
      [($lines[] | select(startswith($key) | not)), $key + ([$present | select(. != "")] + $added | join(" ")), ""] | join("\n")
      | ($size - utf8bytelength) as $room
      | if $room >= 0 then . + "#" * $room
        else error("the host's /oem/grubenv is full: \(-$room) bytes are missing for \($added | join(" ")). "
                   + "Remove variables with `grub2-editenv /oem/grubenv unset NAME`, or take virtual functions away")
        end
    end;

# --- Units and boot configurations.

# Takes a map from sections to their keys.
def unit_file: [to_entries[] | "[\(.key)]", (.value | to_entries[] | "\(.key)=\(.value)"), ""] | join("\n");

def boot_file($path): {$path, content: @base64, encoding: "base64", permissions: 420, owner: 0, group: 0};

# Unlike the distribution's own, it starts under `multipath=off`, which storage drivers of other vendors need.
def multipathd_unit:
  "systemd-udevd-kernel.socket modprobe@dm_multipath.service" as $needed
  | { Unit: {
        Description: "Device-Mapper Multipath Device Controller",
        DefaultDependencies: "no",
        Wants: $needed,
        After: "\($needed) multipathd.socket systemd-remount-fs.service",
        Before: "lvm2-activation-early.service local-fs-pre.target blk-availability.service shutdown.target initrd-cleanup.service",
        Conflicts: "shutdown.target initrd-cleanup.service",
        ConditionKernelCommandLine: "!nompath",
        ConditionVirtualization: "!container" },
      Service: {
        Type: "notify",
        NotifyAccess: "main",
        ExecStart: "/usr/sbin/multipathd -d -s",
        ExecReload: "/usr/sbin/multipathd reconfigure",
        TasksMax: "infinity",
        LimitRTPRIO: 10,
        CPUWeight: 1000 },
      Install: {WantedBy: "sysinit.target"} }
  | unit_file;

# Takes the pod's name. Stale static pods would keep the API server from starting after the reboot.
def reboot_unit($program):
  if test("^[a-z0-9][a-z0-9.-]*\\z") | not then error("\(tojson) is not the name of a pod") end
  | { Unit: {Description: "Reboot once the upgrade's pod has succeeded", StartLimitIntervalSec: 0},
      Service: {
        Type: "exec",
        ExecStart: ([ $program, "node after-success --namespace harvester-system --container apply --pod", .,
                      "--crictl /var/lib/rancher/rke2/bin/crictl --endpoint unix:///run/k3s/containerd/containerd.sock",
                      "--empty /var/lib/rancher/rke2/agent/pod-manifests -- reboot" ] | join(" ")),
        Restart: "on-failure",
        RestartSec: 10 } }
  | unit_file;
