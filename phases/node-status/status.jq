# --- What is kept of each object.

def node_outline:
  { name: .metadata.name, exists: true, machine: .metadata.annotations["cluster.x-k8s.io/machine"],
    ready: holds("Ready"), readySince: condition("Ready").lastTransitionTime,
    pendingOs: .metadata.annotations["harvesterhci.io/pendingOSImage"] }
  + (.status.nodeInfo | {kubelet: .kubeletVersion, os: .osImage, boot: .bootID} | map_values(if . == "" then null end));

# Of a plan Secret, without its data. Rancher asks for each hook with an annotation, and Harvester answers by copying
# its value to another. Rancher removes all four once the node is back, and `drain-error` once a drain succeeds.
def plan_outline:
  (.metadata.annotations // {}) as $notes
  | def hook($name):
      $notes["rke.cattle.io/\($name)-drain"] | select(. != null and . != "")
      | if . == $notes["harvesterhci.io/\($name)-hook"] then "\($name): answered" else "\($name): asked" end;
    { machine: .metadata.labels["rke.cattle.io/machine-name"], drainError: ($notes["rke.cattle.io/drain-error"] // ""),
      hook: (hook("post") // hook("pre") // null) };

def job_outline:
  .metadata.labels as $labels
  | { name: .metadata.name, upgrade: $labels["harvesterhci.io/upgrade"], node: $labels["harvesterhci.io/node"],
      mode: $labels["harvesterhci.io/upgradeJobType"], succeeded: ((.status.succeeded // 0) > 0) };

# Cluster API v1beta2 keeps its older conditions apart.
def unmet_conditions:
  [ .status.conditions[]?, .status.deprecated.v1beta1.conditions[]?
    | select(.status != "True" and (.message // "") != "")
    | {text: condition_text, since: (.lastTransitionTime // .lastUpdateTime)} ]
  | unique_by(.text);

# --- The table.

# So that node-2 comes before node-10.
def in_order: sort_by(.name | [sub("[0-9]+$"; ""), length, .]);

def has_turn:
  (.state | is_in(["Pre-draining", "Pre-drained", "Post-draining", "Waiting Reboot"]))
  or (.state != "Succeeded" and (.plan.hook != null or any(.jobs[]; .succeeded | not)));

def cells:
  [(if has_turn then "* " else "  " end) + .name, .state // "not in the Upgrade", .kubelet // "?", .os // "?", .plan.hook // ""];

# Takes the nodes, and gives `{name, line}` for the title, the heading and each row. No node has a capital in its name.
def table($upgrade):
  [{name: "Heading", cells: ["  NODE", "STATE", "KUBELET", "OS", "HOOK"]}, (.[] | {name, cells: cells})]
  | [range(4) as $column | map(.cells[$column] | length) | max] as $widths
  | [{name: "Title", line: "the nodes of Upgrade \($upgrade); * marks whose turn it is"}]
    + map(.cells as $cells | { name,
        line: ([range(4) | $cells[.] + " " * ($widths[.] - ($cells[.] | length) + 2)] + [$cells[4]] | add | sub(" +$"; "")) });

# --- The stalls.

# Takes a time, or null. Most of what is found here is ordinary for a few minutes, so the reader needs its age.
def lasting($now): (try " (for \(age($now) / 60 | floor) min)") // "";

# The command that sets a node's state in the Upgrade.
def set_state($upgrade; $state):
  {status: {nodeStatuses: {(.name): {$state}}}}
  | "kubectl -n harvester-system patch upgrades.harvesterhci.io \($upgrade.metadata.name) --type merge -p \(tojson | @sh)";

# Takes an instance manager that a drain cannot evict. `$engines` has each Engine's state, by its name.
def budget_trouble($engines):
  [.engines[] | {name: ., state: ($engines[.] // "gone")}] as $listed
  | { message: "Longhorn keeps the budget of \(.name), which lists \($listed | map("engine \(.name) (\(.state))") | join(", ") | select(. != "") // "no engine")",
      remedy: (if any($listed[]; .state == "running") then "a volume is still attached to this node: move or stop what uses it"
               else "once every volume is healthy: kubectl -n longhorn-system delete pdb \(.name)" end) };

# Takes a node that waits for its reboot, and does not run the new OS.
def reboot_trouble($now):
  (.boot != null and .bootBefore != null) as $canTell
  | (select(.ready | not)
     | { message: "\(.name) is down\(.readySince | lasting($now))",
         remedy: "if it stays so, look at its console, and at the names of its interfaces" }),
    if $canTell and .boot != .bootBefore and .os != null then
      { message: "\(.name) has rebooted and still runs \(.os): the new image did not boot, and it fell back",
        remedy: "look at its console during a boot. Do not run elemental from the fallback" }
    elif .ready | not then empty
    elif $canTell and .boot == .bootBefore then
      {message: "\(.name) has not rebooted yet", remedy: "if that lasts, see `journalctl -u upgrade-reboot` on the node"}
    else
      { message: "\(.name) does not report the new OS, and pawl cannot tell whether it has rebooted",
        remedy: "compare `uptime` on the node with the end of its Job. If it has rebooted, do not run elemental there" }
    end;

# Takes a node that waits for its reboot. Harvester compares its OS with this annotation.
def annotation_trouble($release):
  "harvesterhci.io/pendingOSImage" as $annotation | select(.pendingOs == null or ($release.os and .pendingOs != $release.os))
  | { message: "\(.name) \(if .pendingOs then "has \(.pendingOs) in" else "lacks" end) the annotation \($annotation), so Harvester will not notice its reboot",
      remedy: "kubectl annotate --overwrite node \(.name) \($annotation)=\($release.os | @sh)" };
