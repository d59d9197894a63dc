# Downstream clusters and their Machines: what is kept of each, and how it compares with the inventory.

# --- Outlines. `trouble` is null for what is healthy, and otherwise the object's own words.

def troubles(texts): [(select(deleting) | "it is being deleted"), texts] | if . == [] then null else join("; ") end;

# A condition that an object does not have says nothing: imported clusters lack several.
def unmet(types): condition(types) | select(. != null and .status != "True") | condition_text;

def cluster_outline:
  select(.metadata.name != "local")
  | { key: .metadata.name,
      name: (.spec.displayName // .metadata.name),
      uid: .metadata.uid,
      workspace: (.spec.fleetWorkspaceName // ""),
      deleting: deleting,
      trouble: troubles(unmet("Connected", "Ready", "Updated", "Provisioned"), (select(condition("Ready") == null) | "it has no Ready condition"))
    };

def deletion_annotation: "rke.cattle.io/delete-missing-custom-machines-after";

def provisioned_outline:
  { key: ref,
    id: .status.clusterName,
    deletesAfter: .metadata.annotations[deletion_annotation],
    emptyPools: [.spec.rkeConfig.machinePools[]? | select(.quantity == 0).name]
  };

def machine_outline:
  .metadata as {$namespace, $labels}
  | { key: ref,
      uid: .metadata.uid,
      cluster: "\($namespace)/\(.spec.clusterName)",
      pool: ($labels["cluster.x-k8s.io/deployment-name"] | if . then "\($namespace)/\(.)" end),
      poolName: $labels["rke.cattle.io/rke-machine-pool-name"],
      node: .status.nodeRef.name,
      deleting: deleting,
      failed: (.status.phase == "Failed"),
      trouble: troubles(
        (.status.phase | select(. != "Running" and . != "Deleting") | "its phase is \(. // "not set")"),
        (select(.status.nodeRef == null) | "it has no node"),
        (.status.failureMessage // .status.deprecated.v1beta1.failureMessage // empty),
        unmet("Reconciled", "NodeHealthy", "Ready"))
    };

def pool_outline: {key: ref, size: .spec.replicas, template: .spec.template.spec.infrastructureRef.name, deleting: deleting};

def cluster_text: "cluster \(.name) (\(.key))";

def machine_text: "Machine \(.key)" + if .node then " (node \(.node))" else "" end;

# --- Before and after.

# An objection to one entry of the inventory, which `pawl accept` can name by the entry's key.
def objection($entry; $message): {$message, object: $entry.key};

# Each entry of the inventory as `was`, with what has its name now as `is`.
def paired($before; $after): ($after | INDEX(.key)) as $is | $before[] | {was: ., is: $is[.key]};

# The same from the `{was, is}` of a source with `changesSince`, which leaves out what is as it was.
def paired_through($before; $changes):
  ($changes.was | INDEX(.key)) as $changed | ($changes.is | INDEX(.key)) as $is
  | $before[] | {was: ., is: (if $changed[.key] then $is[.key] end)};

# How a pair's object has left, if it has.
def fate:
  if .is == null then "is gone"
  elif .is.uid != .was.uid then "has been replaced by another of its name"
  elif .is.deleting then "is newly deleting"
  else null
  end;

def lost_clusters($inventory; $clusters):
  paired($inventory.clusters; $clusters) | select(.was.trouble == null and fate) | objection(.was; "\(.was | cluster_text) \(fate)");

def moved_clusters($inventory; $clusters):
  paired($inventory.clusters; $clusters) | select(fate == null and .is.workspace != .was.workspace)
  | "\(.was | cluster_text) has moved from the Fleet workspace \(.was.workspace | tojson) to \(.is.workspace | tojson)";

# The Machines that have left. `scaled` is set if their pool has shrunk by at least as many as left it.
def departures($inventory; $machines; $pools; $provisioned):
  [paired($inventory.machines; $machines) | select(fate and (.was.deleting | not)) | .was + {fate: fate}]
  | select(. != [])
  | ($inventory.pools | INDEX(.key)) as $old | ($pools | map(select(.deleting | not)) | INDEX(.key)) as $new
  | ($provisioned | INDEX(.key)) as $owner | ($inventory.machines | INDEX(.uid)) as $known
  | ($machines | map(select(.pool and ($known[.uid] | not))) | INDEX(.pool)) as $newcomer
  | group_by(.pool)[] | (.[0].pool // "") as $pool
  # Rancher deletes the MachineDeployment of a pool whose quantity is 0.
  | ($new[$pool].size // (.[0] | .poolName as $name | if any($owner[.cluster].emptyPools[]?; . == $name) then 0 else null end)) as $size
  | ($size != null and length <= ($old[$pool].size // 0) - $size) as $explained
  | .[] + { scaled: (if $explained then "its pool was scaled down from \($old[$pool].size) to \($size)" else null end),
            successor: $newcomer[$pool].key };

# A pool with a new template replaces every Machine, though it may take long to delete the first.
def retemplated_pools($inventory; $pools):
  [paired($inventory.pools; $pools) | select(.is and .is.template != .was.template)] | select(. != [])
  | ($inventory.machines | map(select(.pool and .trouble == null)) | INDEX(.pool)) as $guarded
  | .[] | select($guarded[.was.key])
  | objection(.was; "the Machines of pool \(.was.key) are being replaced: its template has changed from \(.was.template) to \(.is.template)");

def lost_machines($inventory; $machines; $pools; $provisioned):
  retemplated_pools($inventory; $pools),
  ( departures($inventory; $machines; $pools; $provisioned) | select(.trouble == null and .scaled == null)
    | objection(.; "\(machine_text) \(.fate)" + if .successor then ", and its pool has replaced it with \(.successor)" else "" end) ),
  ( ($machines | map(select(.failed))) as $failed | select($failed != [])
    | paired($inventory.machines; $failed) | select(.was.trouble == null and fate == null)
    | objection(.was; "\(.was | machine_text) has failed: \(.is.trouble)") );

def ailing($before; $after; text):
  ($after | map(select(.trouble))) as $troubled | select($troubled != [])
  | paired($before; $troubled) | select(.was.trouble == null and fate == null) | objection(.was; "\(.was | text): \(.is.trouble)");

def ailing_clusters($inventory; $clusters): ailing($inventory.clusters; $clusters; cluster_text);

def ailing_machines($inventory; $machines): ailing($inventory.machines; $machines; machine_text);

# The finding for a pair that was unhealthy before the upgrade.
def since_then(text):
  { message: "\(.was | text) was unhealthy before the upgrade, and \(fate // if .is.trouble then "still is: \(.is.trouble)" else "is healthy now" end)",
    severity: (if fate and (.was.deleting | not) then "warn" else "note" end)
  };
