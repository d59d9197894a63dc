# Functions for every pipeline.

# --- Editing.

# Other spellings of `target = value`, `setpath` and `del`.
def put(target; value): target = value;
def put_at($path; $value): setpath($path; $value);
def drop(target): del(target);

# Sets a path only where it is absent or null. `value` sees the whole input.
def put_default(target; value): if any(target; . == null) then (target | nulls) = value end;

# Edits a string that holds YAML. What does not change keeps its spelling, its place and its comments.
def within_yaml(change):
  (. // "" | fromyaml | if . == null then {} end) as $old
  | ($old | change) as $new
  | if $new != $old then . // "" | _rewrite_yaml($new) end;

# Edits a string that holds JSON. If the content stays the same, so does the text.
def within_json(change):
  (if . == null or trim == "" then {} else fromjson end) as $old
  | ($old | change) as $new
  | if $new != $old then $new | tojson end;

# --- Reading.

def is_in($list): IN($list[]);

def ref: [.metadata.namespace // empty, .metadata.name] | join("/");

def deleting: .metadata.deletionTimestamp != null;

# The condition of this type, or null. Cluster API v1beta2 keeps its older conditions apart.
def condition($type): first((.status.conditions[]?, .status.deprecated.v1beta1.conditions[]?) | select(.type == $type)) // null;

def holds($type): condition($type).status == "True";

def condition_text: "\(.type)=\(.status)" + ([.reason, .message] | map(select(. != null and . != "") | ": \(.)") | add // "");

# The value of a Setting of Rancher or Harvester.
def setting: if (.value // "") != "" then .value else .default // "" end;

# Seconds from a timestamp to `$now`.
def age($now): ($now | fromtime) - fromtime;

# --- Versions and images.

# [major, minor], which compares as it should; null for what is not a version.
def line: version | if . then [.major, .minor] else null end;

def image_tag: image | split("@")[0] | split(":")[-1];

def container_image: .spec.template.spec.containers[0].image;

# --- Clauses. Each gives true, or the reason why not.

def expect($holds; reason): if $holds == true then true else reason end;

# True if there is no output, and otherwise the list of the outputs.
def none(reasons): [reasons] | expect(. == []; .);

# Whether a Deployment, DaemonSet or StatefulSet runs only its current template, with every pod available.
def rolled_out:
  (.status // {}) as $status
  | (if .kind == "DaemonSet" then
       [$status.desiredNumberScheduled, $status.updatedNumberScheduled, $status.numberAvailable, $status.currentNumberScheduled]
     else [.spec.replicas, $status.updatedReplicas, $status.availableReplicas, $status.replicas]
     end | map(. // 0)) as [$wanted, $updated, $available, $all]
  | if . == null then "it does not exist"
    elif $status.observedGeneration != .metadata.generation then "its controller has not seen generation \(.metadata.generation) yet"
    elif $updated < $wanted then "\($updated) of \($wanted) pods are updated"
    elif $all > $updated then "\($all - $updated) old pods are still there"
    else expect($available >= $wanted; "\($available) of \($wanted) pods are available")
    end;

# --- Helm releases, as the list of revisions that a `release` source gives.

def pending: (.status // "") | startswith("pending");

def last_deployed: (map(select(.status == "deployed")) | last) // (map(select(.status == "superseded")) | last);

def revision_text: "\(.namespace)/\(.release) revision \(.revision) is \(.status) at \(.version) (\(.description))";

def deployed_at($version):
  last
  | if . == null then "the release does not exist"
    else expect(.status == "deployed" and .version == $version; "expected \($version) deployed, but \(revision_text)")
    end;

# The chart's defaults under the release's values, as `helm get values --all` gives them.
def computed_values: (.defaults // {}) * (.values // {});

# Lays the documents of a values file over some values, as Helm's `--values` does.
def with_values($documents):
  reduce $documents[] as $document (.; if $document | isobject then . * $document else error("a values file must hold a map") end);

# The name of the Deployment that a release has deployed, or null. Of several, it is the one that a chart's `fullname`
# would give: the shortest of those that begin with the release's name.
def main_deployment:
  last_deployed | .release as $release
  | [.objects[]? | select(.kind == "Deployment").name] | min_by([(startswith($release) | not), length]);

# --- Other edits.

# Makes a workload replace its pods, as `kubectl rollout restart` does.
def restart($now): .spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"] = $now;

# --- pawl's own journals, from their ConfigMaps.

def journal_outline:
  .metadata.name as $name | (.data["journal.json"] | try fromjson catch empty) | objects
  | {$name, identity, state, holder, renewed, committed, captured: (.captured // {} | map_values(.plain))};

def is_live($now): .holder != null and (.renewed | age($now)) <= .holder.takeoverSeconds + 1;
