def node_outline:
  { name: .metadata.name, ready: holds("Ready"), machine: .metadata.annotations["cluster.x-k8s.io/machine"],
    pendingOs: .metadata.annotations["harvesterhci.io/pendingOSImage"] }
  + (.status.nodeInfo | {kubelet: .kubeletVersion, os: .osImage, boot: .bootID});

# Of a plan Secret, without its data. Rancher asks for each hook, and Harvester answers.
def plan_outline:
  (.metadata.annotations // {}) as $notes
  | { machine: .metadata.labels["rke.cattle.io/machine-name"], drainError: ($notes["rke.cattle.io/drain-error"] // ""),
      hooks: [("rke.cattle.io/pre-drain", "harvesterhci.io/pre-hook", "rke.cattle.io/post-drain", "harvesterhci.io/post-hook")
              | select(($notes[.] // "") != "") | split("/")[1]] };

# Cluster API v1beta2 keeps its older conditions apart.
def unmet_conditions:
  [ .status.conditions[]?, .status.deprecated.v1beta1.conditions[]?
    | select(.status != "True" and (.message // "") != "") | condition_text ] | unique;

def has_turn: (.state | is_in(["Pre-draining", "Pre-drained", "Post-draining", "Waiting Reboot"]));

def cells:
  [ .name, .state // "not in the Upgrade", .kubelet // "?", (.os | select(. != "")) // "?",
    ([if has_turn then "its turn" else empty end, .plan.hooks[]?] | join(", ")) ];

# Takes the nodes, and gives `{name, line}` for the title, the heading and each row. No node has a capital in its name.
def table($upgrade):
  [{name: "Heading", cells: ["NODE", "STATE", "KUBELET", "OS", "TURN, HOOKS"]}, (.[] | {name, cells: cells})]
  | [range(4) as $column | map(.cells[$column] | length) | max] as $widths
  | [{name: "Title", line: "the nodes of Upgrade \($upgrade)"}]
    + map(.cells as $cells | { name,
        line: ([range(4) | $cells[.] + " " * ($widths[.] - ($cells[.] | length) + 2)] + [$cells[4]] | add | sub(" +$"; "")) });

# Takes a node that waits for its reboot.
def reboot_trouble($release):
  if .pendingOs == null then
    { message: "\(.name) lacks the annotation harvesterhci.io/pendingOSImage, so Harvester will not notice its reboot",
      remedy: "kubectl annotate node \(.name) harvesterhci.io/pendingOSImage=\($release.os | @sh)" }
  elif .os == $release.os then empty
  elif .ready | not then {message: "\(.name) is down", remedy: "if it stays so, look at its console, and at the names of its interfaces"}
  elif .bootBefore == null then {message: "\(.name) still runs \(.os), and pawl did not upgrade it", remedy: "see the log of its Job"}
  elif .boot == .bootBefore then
    {message: "\(.name) has not rebooted yet", remedy: "if that lasts, see `journalctl -u upgrade-reboot` on the node"}
  else
    { message: "\(.name) has rebooted and still runs \(.os): the new image did not boot, and it fell back",
      remedy: "look at its console during a boot. Do not run elemental from the fallback" }
  end;
