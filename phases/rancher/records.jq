# Node records that are stuck deleting: rancher/rancher#44245.
#
# Before 2.12, a Rancher that becomes leader finishes such a record by deleting the downstream Node of its name, with
# no look at that Node's UID or age. If the host name has been used again, that is a live node.

def node_finalizer: "controller.cattle.io/node-controller";

def is_held: deleting and any(.metadata.finalizers[]?; . == node_finalizer);

def record_outline:
  select(.status.nodeName | filled)
  | {cluster: .metadata.namespace, record: .metadata.name, node: .status.nodeName}
    + if deleting | not then {}
      elif is_held and .status.nodeLabels["cattle.rancher.io/node-status"] != "ignore" then
        { uid: .metadata.uid,
          since: .metadata.deletionTimestamp,
          position: (.metadata.finalizers | index(node_finalizer)),
          roles: [(select(.spec.etcd) | "etcd"), (select(.spec.controlPlane) | "control-plane"), (select(.spec.worker) | "worker")],
          readySince: (first(.status.internalNodeStatus.conditions[]? | select(.type == "Ready" and .status == "True").lastTransitionTime) // null),
          ownsVm: (.status.nodeTemplateSpec != null)
        }
      else empty
      end;

# The records whose handler would delete a Node. `namesake` is the evidence that one of that name is alive.
def armed_records($records; $clusters; $provisioned; $machines; $ignored; $now; $seconds):
  $records | map(select(.since and .node != ($ignored | setting)))
  | if . == [] then . else
      ($clusters + [{key: "local", name: "local"}] | INDEX(.key)) as $cluster
      | ($provisioned | INDEX(.key)) as $owner
      | ($machines | map(select(.node and (.deleting | not))) | INDEX("\($owner[.cluster].id)/\(.node)")) as $machine
      | ($records | map(select(.since | not)) | INDEX("\(.cluster)/\(.node)")) as $twin
      | map(
          select($cluster[.cluster]) | "\(.cluster)/\(.node)" as $node
          | . + { clusterName: $cluster[.cluster].name,
                  stuck: ((.since | age($now)) >= $seconds),
                  grace: "\($seconds + 5)s",
                  namesake: (
                    if $machine[$node] then "Machine \($machine[$node].key) runs on it"
                    elif .readySince > .since then "it became Ready at \(.readySince)"
                    elif $twin[$node] then "record \($twin[$node].record) stands for it"
                    else null
                    end)
                })
    end;

def record_text:
  "node record \(.cluster)/\(.record) of cluster \(.clusterName) has been deleting since \(.since), and names the "
  + (.roles | map("\(.) ") | add // "") + "node \(.node)"
  + if .namesake then ", which is alive (\(.namesake))" else ", of which there is no sign of life" end;

def vm_caveat: if .ownsVm then "; that also skips the removal of its VM" else "" end;

def record_remedy:
  "/metadata/finalizers/\(.position)" as $path
  | [{op: "test", path: "/metadata/uid", value: .uid}, {op: "test", $path, value: node_finalizer}, {op: "remove", $path}] as $patch
  | "do not restart Rancher; first remove the finalizer\(vm_caveat): "
    + "kubectl -n \(.cluster) patch nodes.management.cattle.io \(.record) --type=json -p '\($patch | tojson)'";

# From 2.11 to 2.12 the danger stands, since an old pod can become leader during the rollout.
def record_findings($from; $to; $chosen):
  any($from, $to; line < [2, 12]) as $dangerous | ($chosen // [] | INDEX(.uid)) as $is_chosen
  | .[]
  | {object: "\(.cluster)/\(.record)"}
  + if $is_chosen[.uid] then {severity: "warn", message: "\(record_text); pawl will remove its finalizer\(vm_caveat)"}
    elif $dangerous | not then {severity: "warn", message: record_text, remedy: record_remedy}
    elif .namesake then {message: "\(record_text); a starting Rancher would delete that node", remedy: record_remedy}
    elif .stuck then {message: record_text, remedy: record_remedy}
    else {message: record_text, remedy: "its removal has only just begun; let it end", grace}
    end;
