# What every pipeline that upgrades Rancher needs to know about it.

# The charts that Rancher installs by itself.
def dependencies: [{name: ("fleet-crd", "fleet"), namespace: "cattle-fleet-system"}, {name: "rancher-webhook", namespace: "cattle-system"}];

# Takes the name of Rancher's release, and gives that of its Deployment in a default installation.
def deployment_name: if contains("rancher") then . else "\(.)-rancher" end;

# The reasons why Rancher is not plainly running `$version`. Its values alone do not tell: a failed revision has them too.
def rancher_lags($release; $deployment; $serverVersion; $version):
  ($release | deployed_at($version | ltrimstr("v")) | strings),
  ($deployment | rolled_out | strings | "Deployment cattle-system/\($deployment.metadata.name // "rancher"): \(.)"),
  ($deployment // empty | container_image | select(image_tag != $version) | "Deployment \($deployment | ref) runs \(.)"),
  ($serverVersion | setting | select(. != $version) | "Setting server-version is \(tojson)");

# A ClusterRepo downloads its index when its generation rises, so the time only has to differ from the last one.
def refresh($now): .spec.forceUpdate |= ([$now, (values | fromtime + 1 | todate)] | max);

def downloaded:
  expect(.status.observedGeneration == .metadata.generation and holds("Downloaded"); "Rancher has not downloaded its index yet");

# Why Rancher cannot take charts from a ClusterRepo, if it cannot.
def catalog_trouble:
  if .spec.enabled == false then "it is disabled"
  else condition("Downloaded") | select(.status == "False") | condition_text
  end;

def catalog_remedy($name):
  "mend it, then make Rancher download it again: kubectl patch clusterrepos.catalog.cattle.io \($name) --type=merge "
  + "-p '{\"spec\":{\"forceUpdate\":\"'$(date -u +%FT%TZ)'\"}}'";

# --- Features. One name that Rancher does not know makes it discard the whole list that it is given.

# How the names in Rancher's pkg/features/feature.go changed. Some came in a patch of one line and a later one of the next.
def feature_changes:
  { at: [2, 8, 0],
    added: [ "auth", "continuous-delivery", "embedded-cluster-api", "fleet", "harvester",
             "harvester-baremetal-container-workload", "istio-virtual-service-ui", "legacy", "monitoringv1",
             "multi-cluster-management", "multi-cluster-management-agent", "provisioningv2",
             "provisioningv2-fleet-workspace-back-population", "rke1-custom-node-cleanup", "rke2", "token-hashing",
             "unsupported-storage-drivers" ] },
  {at: [2, 8, 5], added: ["external-rules"]},
  {at: [2, 8, 9], added: ["provisioningprebootstrap"]},
  { at: [2, 9, 0],
    added: ["rke1-ui", "ui-sql-cache", "uiextension"],
    removed: ["external-rules", "monitoringv1", "provisioningprebootstrap"] },
  {at: [2, 9, 3], added: ["provisioningprebootstrap"]},
  {at: [2, 9, 6], added: ["clean-stale-secrets"]},
  {at: [2, 10, 0], added: ["managed-system-upgrade-controller"], removed: ["clean-stale-secrets"]},
  {at: [2, 10, 2], added: ["clean-stale-secrets"]},
  { at: [2, 11, 0],
    added: [ "aggregated-roletemplates", "cluster-agent-scheduling-customization", "imperative-api-extension",
             "v2prov-etcd-snapshot-backpopulate" ] },
  { at: [2, 12, 0],
    added: ["ext-kubeconfigs", "ext-tokens", "oidc-provider", "rancher-scc-registration-extension"],
    removed: ["imperative-api-extension"] },
  {at: [2, 13, 0], added: ["cluster-autoscaling", "turtles"], removed: ["ext-kubeconfigs", "ext-tokens"]},
  {at: [2, 13, 8], added: ["crt-token-ttl-rotation"]},
  { at: [2, 14, 0],
    added: ["consistent-hashing-cluster-ownership", "scim", "v3-public"],
    removed: ["crt-token-ttl-rotation", "embedded-cluster-api"] },
  {at: [2, 14, 4], added: ["crt-token-ttl-rotation"]},
  { at: [2, 15, 0],
    added: ["cluster-shell", "hide-local-auth-provider", "imported-day-2-ops", "node-shell", "pod-shell"],
    removed: ["rke1-custom-node-cleanup", "rke1-ui"] };

# The features that a Rancher knows. It is given as [major, minor, patch].
def features_at($release):
  reduce (feature_changes | select(.at <= $release)) as $change ([]; . + $change.added - ($change.removed // []));

# The findings about a list such as `fleet=false,rke2=true`, for an upgrade to `$to`.
def feature_findings($to):
  ($to | version | [.major, .minor, .patch]) as $target
  | features_at($target) as $known
  | [feature_changes | select(.at <= $target).added[]] as $once
  | split(",")[] | split("=") as [$name, $value]
  | if $name | is_in($known) then
      select($value // "" | test("^([01tTfF]|true|True|TRUE|false|False|FALSE)\\z") | not)
      | {severity: "warn", message: "the feature `\($name)` is not set to true or false, so Rancher discards the whole list"}
    elif $name | is_in($once) then
      {message: "\($to) no longer has the feature `\($name)`, and would discard the whole list for it"}
    else
      {severity: "warn", message: "pawl knows no feature `\($name // "")` in \($to); if Rancher does not either, it discards the whole list"}
    end;
