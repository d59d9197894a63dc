# For the checks of whether a cluster is ready for its nodes to be upgraded.

# Takes a Kubernetes quantity.
def quantity:
  { "": 1, n: 1e-9, u: 1e-6, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18,
    Ki: pow(2; 10), Mi: pow(2; 20), Gi: pow(2; 30), Ti: pow(2; 40), Pi: pow(2; 50), Ei: pow(2; 60) } as $factors
  | (tostring | capture("^(?<number>[+-]?[0-9.]+([eE][+-]?[0-9]+)?)(?<unit>[A-Za-z]*)\\z") | select($factors[.unit]))
    // error("\(tojson) is not a quantity")
  | (.number | tonumber) * $factors[.unit];

def pod_outline:
  { node: .spec.nodeName,
    memory: ([.spec.containers[].resources.requests.memory | values | quantity] | add // 0),
    guest: (.metadata.labels["kubevirt.io"] == "virt-launcher"),
    unready: (if condition("Ready").status == "False" then ref else null end) };

# The nodes whose VMs ask for more memory than all the others have left. `$nodes` are those that run VMs.
def crowded($nodes; $pods):
  ($pods | map(select(.node)) | group_by(.node)
   | map({name: .[0].node, used: (map(.memory) | add), guests: (map(select(.guest).memory) | add // 0)}) | by_name) as $on
  | [$nodes[] | {name, guests: ($on[.name].guests // 0), free: ([.memory - ($on[.name].used // 0), 0] | max)}]
  | (map(.free) | add) as $free | select(length > 1) | .[] | select(.guests > $free - .free)
  | "the VMs on node \(.name) ask for \(.guests | mib) MiB, and the other nodes have \($free - .free | mib) MiB left";

# Takes an Upgrade, or null. After an attempt that got as far as Harvester's chart, the next takes the target for its source.
def repeats_its_source: .status | (.repoInfo // "" | fromyaml).release.harvester == (.previousVersion // "");

# --- Nodes and their Machines.

# Takes a node's state in an Upgrade.
def is_being_upgraded: is_in(["Pre-draining", "Pre-drained", "Post-draining", "Waiting Reboot"]);

def member_outline:
  .metadata | {name, managed: (.labels["harvesterhci.io/managed"] == "true"), machine: .annotations["cluster.x-k8s.io/machine"]};

# Takes a node's `member_outline`. A node must have one Machine, and name it: by that, Harvester tells Rancher to go on.
def pairing_trouble($machines):
  .name as $node | [$machines[] | select(.node == $node).name] as $own
  | {object: $node}
  + if $own == [] then {message: "node \($node) has no Machine"}
    elif $own | length > 1 then
      {message: "node \($node) has several Machines: \($own | join(", "))", remedy: "delete the one that is left from an earlier installation"}
    else
      select(.machine != $own[0])
      | { message: "node \($node) names \(.machine // "no Machine") in its annotation cluster.x-k8s.io/machine, and its Machine is \($own[0])",
          remedy: "kubectl annotate --overwrite node \($node) cluster.x-k8s.io/machine=\($own[0])" }
    end;

# --- Addresses.

# Takes an IPv4 range such as 10.0.0.0/24, and gives its first and last address as numbers.
def span:
  split("/") as [$address, $bits] | pow(2; 32 - ($bits // "32" | tonumber)) as $size
  | reduce ($address | split(".")[] | tonumber) as $part (0; . * 256 + $part)
  | (. - . % $size) | [., . + $size - 1];

# Takes a network's {range, exclude}. The range's first and last address are not given out.
def free_addresses($pools):
  (.range | sub("/"; "-")) as $pool | (.range | span) as [$first, $last]
  | reduce ([.exclude[]? | span] | sort[]) as [$from, $to] ({next: ($first + 1), free: 0};
      {free: (.free + ([([$from, $last] | min) - .next, 0] | max)), next: ([.next, $to + 1] | max)})
  | .free + ([$last - .next, 0] | max) - ($pools | by_name | .[$pool].allocated // 0);

def has_ipv4_range: (.range | strings | test("^[0-9]+(\\.[0-9]+){3}/[0-9]+\\z")) // false;
