# Which VMs can leave a node, and which volumes can do without it.

def by_name: INDEX(.name);

def placement_outline:
  { name: .metadata.name, labels: (.metadata.labels // {}), cordoned: (.spec.unschedulable == true),
    witness: (.metadata.labels["node-role.harvesterhci.io/witness"] == "true") };

# --- VMs.

# Of a VirtualMachineInstance. One that has finished gives nothing.
def guest_outline:
  select(.status.phase | is_in(["Succeeded", "Failed"]) | not)
  | { name: ref, phase: .status.phase, node: .metadata.labels["kubevirt.io/nodeName"],
      owned: any(.metadata.ownerReferences[]?; .kind == "VirtualMachine"),
      restorable: ((holds("Paused") or .metadata.labels["harvesterhci.io/upgrade"] != null) | not),
      selector: (.spec.nodeSelector // {}),
      devices: (.spec.domain.devices.hostDevices // [] | length > 0),
      terms: .spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms,
      unmigratable: (condition("LiveMigratable") | if .status == "False" then condition_text else null end) };

# Takes a requirement of a node selector term.
def is_met_by($value):
  (.values // []) as $values
  | if .operator == "In" then $value | is_in($values)
    elif .operator == "NotIn" then $value | is_in($values) | not
    elif .operator == "Exists" then $value != null
    elif .operator == "DoesNotExist" then $value == null
    elif .operator == "Gt" then try (($value | tonumber) > ($values[0] | tonumber)) catch false
    else .operator == "Lt" and (try (($value | tonumber) < ($values[0] | tonumber)) catch false)
    end;

# Takes the terms of a required node affinity, or null. A term without requirements matches nothing.
def admits($node):
  . == null
  or any(.[]; [(.matchExpressions[]? | is_met_by($node.labels[.key])), (.matchFields[]? | is_met_by($node.name))] | . != [] and all);

# Takes a guest, and gives the reason why it cannot move, if there is one. The rules are Harvester's.
def why_pinned($nodes):
  . as $guest | [$nodes[] | select(.name != $guest.node and (.witness | not))] as $others
  | if $others == [] then "no other node runs VMs"
    elif .selector != {} then "it has the node selector \(.selector | tojson), which a failed migration may have left"
    elif .devices then "it has a host device"
    elif any($others[]; (.cordoned | not) and (. as $node | $guest.terms | admits($node))) then empty
    else "no other schedulable node matches its affinity"
    end;

def evacuation_outline:
  select(.metadata.name | startswith("kubevirt-evacuation-"))
  | { name: ref, guest: "\(.metadata.namespace)/\(.spec.vmiName)", created: .metadata.creationTimestamp,
      phase: (.status.phase // "new"), uid: .metadata.uid, node: .metadata.annotations["kubevirt.io/evacuationMigration"],
      reason: .status.migrationState.failureReason };

def newest_evacuation($evacuations): .name as $guest | $evacuations | map(select(.guest == $guest)) | max_by(.created);

# Takes an evacuation. KubeVirt keeps those that have ended, so one from another node or an earlier drain proves nothing.
def failed_to_leave($node; $upgrade):
  .phase == "Failed" and (.node // $node) == $node and .created >= $upgrade.metadata.creationTimestamp;

# Takes a guest, and says what keeps it on its node.
def lingering($evacuations):
  "VM \(.name) is still \(.phase // "starting") here" + (
    newest_evacuation($evacuations) as $migration
    | if $migration then
        "; migration \($migration.name) of \($migration.created) is \($migration.phase)"
        + ($migration.reason | if . then " (\(.))" else "" end)
        + if $migration.phase | is_in(["Failed", "Pending", "Scheduling"]) then ". Stopping the VM would let the upgrade go on" else "" end
      elif .owned | not then "; no VirtualMachine owns it, so pawl never stops it"
      elif .unmigratable then "; \(.unmigratable)"
      else ""
      end);

# Takes the restore list, in the form that `upgrade-helper restore-vm` reads. It only grows.
def with_restored($node; $guests; $upgrade):
  [.data[$node] // "" | split(",")[] | select(. != "")] as $listed
  | put(.data[$node]; $listed + ([$guests[] | select(.restorable).name] - $listed) | join(","))
  | put_default(.metadata.ownerReferences; [$upgrade | {apiVersion, kind, name: .metadata.name, uid: .metadata.uid}]);

def as_source($resource): split("/") as [$namespace, $name] | {$resource, $namespace, $name};

# --- Volumes.

def volume_outline:
  { name: .metadata.name, wanted: .spec.numberOfReplicas, state: .status.state, robustness: .status.robustness,
    claim: (.status.kubernetesStatus | if (.pvcName // "") != "" then "\(.namespace)/\(.pvcName)" else null end),
    used: any(.status.kubernetesStatus.workloadsStatus[]?; .podStatus == "Running"),
    unscheduled: (condition("Scheduled") | if .status == "False" then condition_text else null end) };

def running_engine_outline:
  select(.status.currentState == "running")
  | { volume: (.metadata.labels.longhornvolume // .spec.volumeName),
      ready: ([.status.replicaModeMap[]? | select(. == "RW")] | length),
      rebuilt: ([.status.rebuildStatus[]? | select(.isRebuilding).progress] | min) };

def volume_text: "volume \(.name)" + if .claim then " (PVC \(.claim))" else "" end;

# The volumes in use that could lose data with one node less. With two nodes for storage, three replicas are never whole.
def fragile_volumes($nodes; $engines; $volumes):
  ([$nodes[] | select(.labels["harvesterhci.io/managed"] == "true" and (.witness | not))] | length) as $storageNodes
  | ($volumes | by_name) as $byName
  | $engines[] | . + ($byName[.volume] // {name: .volume})
  | select(if $storageNodes > 2 then .robustness != "healthy" else .ready < ([.wanted // 2, 2] | min) end)
  | { object: .name,
      message: ([ "\(volume_text) is \(.robustness // "unknown"), with \(.ready) of \(.wanted // "its") replicas",
                  (.rebuilt | values | "a rebuild is at \(.)%"), (.unscheduled | values) ] | join("; ")) };
