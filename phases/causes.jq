# How pawl explains a wait. It starts at the objects that the wait is about, follows `depends_on` a few levels
# down, and reports the `complaints` of whatever it meets. Both take {resource, object}.
#
# No function here knows a message: they know where objects keep their messages, and which objects stand behind
# which. A pipeline's library may define either function again, and call the earlier one under another name.

# Most conditions are good when True. These are the other way round, or say nothing about health.
def bad_when_true: test("Pressure$|Fail|Unavailable$|^(Deleting|Paused|Stalled|Degraded)$");
def neutral: test("^(InProgress|Reconciling|RollingOut|Remediating|Scaling(Up|Down)|Updating|Progressing|Suspended|Created)$");

def bad_conditions:
  [.status.conditions[]?, .status.deprecated.v1beta1.conditions[]?] | unique_by(.type)[]
  | select(
      if .type | bad_when_true then .status == "True"
      elif .reason == "ProgressDeadlineExceeded" then true
      else .status != "True" and (.type | neutral | not)
      end)
  | select(.reason or .message or .type == "Ready")
  | condition_text;

def container_troubles:
  (.status.initContainerStatuses[]?, .status.containerStatuses[]?) | .name as $name
  | (.state.waiting // empty),
    (select(.ready | not) | .state.terminated // .lastState.terminated // empty | select(.exitCode != 0))
  | "container \($name): \(.reason)"
    + (if .exitCode then " (exit code \(.exitCode))" else "" end)
    + (if .message then ": \(.message)" else "" end);

# Before a Helm step, pawl asks about the resource `helm-managers`: first with {release: {namespace, name}} for what may
# also manage that release, and then with each such object as `manager` for whether it does.
def possible_managers:
  {resource: "bundledeployments.fleet.cattle.io", labels: "fleet.cattle.io/cluster=local"},
  {resource: "helmcharts.helm.cattle.io", fields: "metadata.name=\(.release.name)"},
  {resource: "helmreleases.helm.toolkit.fluxcd.io"};

# The release that an object of Fleet, of k3s's helm-controller or of Flux deploys, as NAMESPACE/NAME.
def managed_release:
  if .kind == "BundleDeployment" then .status.release // "" | sub(":\\d+$"; "")
  elif .kind == "HelmChart" then "\(.spec.targetNamespace // .metadata.namespace)/\(.metadata.name)"
  else
    (.spec.releaseName // ([.spec.targetNamespace // empty, .metadata.name] | join("-"))) as $name
    | "\(.spec.storageNamespace // .metadata.namespace)/\($name)"
  end;

def complaints:
  .resource as $resource | .object
  | if $resource == "helm-managers" then
      select(.manager and (.manager | managed_release) == "\(.release.namespace)/\(.release.name)")
      | "also manages this release, and may undo the upgrade"
    elif $resource == "helm" then
      last // empty | select(.status != "deployed")
      | "revision \(.revision) is \(.status): \(.description)", (.hooks[] | "its hook \(.kind) \(.name) is \(.phase)")
    elif $resource == "events" then "\(.reason): \(.message)"
    elif $resource == "pods" and .status.phase == "Succeeded" then empty
    elif $resource == "pods" and ([container_troubles] != []) then container_troubles
    else
      bad_conditions,
      (select(deleting) | .metadata
       | "being deleted since \(.deletionTimestamp)" + if .finalizers then ", held by \(.finalizers | join(", "))" else "" end),
      (select(.spec.paused == true) | "paused"),
      (.status.failureMessage // .status.deprecated.v1beta1.failureMessage // empty),
      (.status.modifiedStatus[]?
       | "\(.kind) \(.name) differs from the chart: \(.patch // if .missing then "it is missing" else "it is extra" end)"),
      (.status.nonReadyStatus[]? | "\(.kind) \(.name) is not ready: \(.summary.message // [.summary.state] | join(", "))")
    end;

# A label selector, as the API takes it in a query.
def selector_text:
  [ (.matchLabels // {} | to_entries[] | "\(.key)=\(.value)"),
    (.matchExpressions[]?
     | if .operator == "Exists" then .key
       elif .operator == "DoesNotExist" then "!\(.key)"
       else "\(.key) \(.operator | ascii_downcase) (\(.values | join(",")))"
       end)
  ] | join(",");

# The Warning events about an object.
def warnings: .metadata | {resource: "events", namespace, fields: "involvedObject.uid=\(.uid),type=Warning"};

# The object that a reference names.
def referred($namespace):
  {group: (.apiGroup // (.apiVersion // "" | split("/")[:-1] | join(""))), kind, name, namespace: (.namespace // $namespace)};

def hooks_of_release: .object | last // empty | .namespace as $namespace | .hooks[] | referred($namespace);

def behind_object:
  .resource as $resource | .object | .metadata as {$name, $namespace}
  | # Whatever selects pods or names a node, and whatever another object is referred to by.
    (.spec.selector | objects | select(.matchLabels or .matchExpressions)
     | {resource: "pods", $namespace, labels: selector_text}),
    ((.spec.nodeName // .status.nodeRef.name // empty)
     | select($resource == "pods" or $namespace == "fleet-local") | {resource: "nodes", name: .}),
    ((.spec.infrastructureRef, .spec.controlPlaneRef, .status.nonReadyStatus[]?) | objects | referred($namespace)),
    if $resource == "pods" then select(.status.phase == "Pending") | warnings
    # These have no condition for a pod that they may not create.
    elif $resource | is_in(["daemonsets.apps", "statefulsets.apps"]) then warnings
    elif $resource == "jobs.batch" then select(.status.active or .status.succeeded | not) | warnings
    elif $resource == "managedcharts.management.cattle.io" then
      {resource: "bundles.fleet.cattle.io", $namespace, name: "mcc-\($name)"}
    elif $resource == "bundles.fleet.cattle.io" then
      { resource: "bundledeployments.fleet.cattle.io",
        labels: "fleet.cattle.io/bundle-name=\($name),fleet.cattle.io/bundle-namespace=\($namespace)" }
    elif $resource == "bundledeployments.fleet.cattle.io" then
      (.spec.options | {release: (.helm.releaseName // $name), namespace: (.namespace // .defaultNamespace // "default")}),
      (.metadata.labels
       | { resource: "clusters.fleet.cattle.io",
           namespace: .["fleet.cattle.io/cluster-namespace"], name: (.["fleet.cattle.io/cluster"] // empty) })
    elif $resource == "clusters.fleet.cattle.io" then
      select($name == "local")
      | {resource: "pods", namespace: (.status.agent.namespace // .spec.agentNamespace // empty), labels: "app=fleet-agent"}
    elif $resource == "plans.upgrade.cattle.io" then
      {resource: ("jobs.batch", "pods"), $namespace, labels: "upgrade.cattle.io/plan=\($name)"},
      {resource: "pods", $namespace, labels: "upgrade.cattle.io/controller"}
    elif $resource == "clusters.cluster.x-k8s.io" then
      {resource: "machines.cluster.x-k8s.io", $namespace, labels: "cluster.x-k8s.io/cluster-name=\($name)"}
    elif $resource == "addons.harvesterhci.io" then
      {resource: "helmcharts.helm.cattle.io", $namespace, $name}, {release: $name, $namespace}
    elif $resource == "helmcharts.helm.cattle.io" then {resource: "jobs.batch", $namespace, name: (.status.jobName // empty)}
    elif $resource == "kubevirts.kubevirt.io" then {resource: "pods", $namespace, labels: "kubevirt.io"}
    elif $resource == "instancemanagers.longhorn.io" then {resource: "pods", $namespace, $name}
    else empty
    end;

def depends_on:
  if .resource == "helm" then hooks_of_release
  elif .resource == "helm-managers" then .object | possible_managers
  else behind_object
  end;
