# Deployments, DaemonSets and StatefulSets: what is kept of each, and how they compare before and after an upgrade.

# Such a workload replaces its pods only when someone else says so.
def rolls_by_itself:
  .spec | .paused != true and .updateStrategy.type != "OnDelete" and (.updateStrategy.rollingUpdate.partition // 0) == 0;

def controller_outline($kind):
  (.kind = $kind) | .metadata as {$namespace, $name, $annotations, $ownerReferences}
  | { $kind, $namespace, $name,
      wanted: (if $kind == "DaemonSet" then .status.desiredNumberScheduled else .spec.replicas end // 0),
      available: (.status.numberAvailable // .status.availableReplicas // 0),
      # Whether it has fewer pods than its own strategy calls available.
      short: (condition("Available").status == "False"),
      unseen: (.status.observedGeneration != .metadata.generation),
      lag: ((select(rolls_by_itself) | rolled_out | strings) // null),
      template: (.spec.template | tojson | sha256[:8]),
      program: ("\(container_image):" | split("@")[0] | split("/")[-1] | split(":")[0]),
      release: $annotations["meta.helm.sh/release-name"],
      owned: (($ownerReferences // []) != [])
    };

def controller_text: "\(.kind) \(.namespace)/\(.name)";

def controller_source: {resource: "\(.kind | ascii_downcase)s.apps", namespace, name};

def pods_text: "\(.available) of \(.wanted) pods are available";

def by_controller: INDEX(controller_text);

def is_of_platform: .namespace | test("^(cattle|fleet|harvester|longhorn|rancher)-|^kube-system$");

# Whether a new workload may have taken the place of one that is gone.
def succeeds($gone): .name == $gone.name or .program == $gone.program or .namespace == $gone.namespace;

# The workloads that were available and are gone, each with its `successors`, and with `retired` if it was dropped
# by its owner, or by a chart that still has other workloads.
def departed_controllers($before; $after):
  ($before | by_controller) as $was | ($after | by_controller) as $is
  | ($after | map(select($was[controller_text] | not))) as $new
  | $before[] | select(.available > 0 and ($is[controller_text] | not)) | . as $gone
  | .successors = ($new | map(select(succeeds($gone))))
  | .retired = (.owned or (.release != null and any($after[]; .release == $gone.release)));

# What is wrong with a workload that was available as `$was`, if anything.
def decline($was):
  if .wanted == 0 then select(.owned | not) | "it has been scaled to no pods"
  elif .available == 0 or (.short and ($was.short | not)) then pods_text
  elif .template != $was.template and $was.lag == null then .lag // empty
  else empty
  end;

# Each workload that the upgrade has left worse off, with its `trouble`.
def ailing_controllers($before; $after):
  ($before | by_controller) as $was
  | [departed_controllers($before; $after)] as $departed
  | ($departed | map(.successors[]) | by_controller) as $is_successor
  | ( $after[] | $was[controller_text] as $old
      | if $old then select($old.available > 0) | . + {trouble: "was available before the upgrade, but \(decline($old))"}
        else
          select((is_of_platform or $is_successor[controller_text]) and (.unseen or .wanted > 0 and .available == 0))
          | .trouble = "came with the upgrade, but \(pods_text)"
        end ),
    ( $departed[] | select(.successors == [] and (.retired | not))
      | .trouble = "was available before the upgrade, and is gone with nothing in its place" );
