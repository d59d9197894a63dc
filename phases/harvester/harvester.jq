# What the steps of this pipeline say more than once, or at length.

def four_charts:
  [ {name: ("harvester", "harvester-crd"), namespace: "harvester-system"},
    {name: "rancher-monitoring-crd", namespace: "cattle-monitoring-system"},
    {name: "rancher-logging-crd", namespace: "cattle-logging-system"}
  ];

def named($name): first(.[] | select(.metadata.name == $name)) // null;

def filled: select(. != null and . != "");

def created: .metadata.creationTimestamp;

def is_true: tostring | is_in(["1", "t", "T", "true", "True", "TRUE"]);

def is_bool: is_true or is_in(["0", "f", "F", "false", "False", "FALSE"]);

def has_failed:
  .metadata.labels["harvesterhci.io/upgradeState"] == "Failed"
  or any(condition("Completed", "SystemServicesUpgraded"); .status == "False");

def node_outline:
  .metadata.labels as $labels
  | { name: .metadata.name,
      managed: ($labels["harvesterhci.io/managed"] == "true"),
      witness: ($labels["node-role.harvesterhci.io/witness"] == "true"),
      boot: .status.nodeInfo.bootID,
      line: (.status.nodeInfo.osImage // "" | ltrimstr("Harvester ") | line),
      trouble: (if holds("Ready") then null else condition("Ready") // {type: "Ready", status: "absent"} | condition_text end)
    };

# What a webhook configuration calls. A webhook that is called by its URL has no Service.
def webhook_services:
  {name: ref, services: [.webhooks[]?.clientConfig.service | values | "\(.namespace)/\(.name)"] | unique};

# --- The Plan that keeps RKE2 from restarting.

def plan_suffix: "-skip-restart-rancher-system-agent";

# From the Upgrade's name. It becomes part of a label's key, which has room for 63 characters.
def plan_name: if length > 29 then "\(.[:23] | sub("[.-]+$"; ""))-\(sha256[:5])" end | . + plan_suffix;

# From the nodes. It changes when one of them reboots, and is never all digits.
def plan_version($run): [$run, (.[] | select(.managed) | [.name, .boot])] | tojson | "boot-\(sha256[:10])";

# --- Releases.

def is_development: version | . == null or .major == 0 or (.pre | test("head|dev"));

def harvester_line($rancher): line | if . == null or .[0] == 0 then $rancher | line_by_rancher else . end;

def line_text: if . then "v\(join("."))" else "an unknown line" end;

def complete_release($repository):
  . as $release
  | [ ("harvester", "harvesterChart", "os", "kubernetes", "rancher", "monitoringChart", "loggingChart",
       "loggingChartHarvesterEventRouter", "kubevirt",
       "rancherDependencies.\("fleet", "fleet-crd", "rancher-webhook").\("chart", "app")")
      | split(".") as $path | select($release | (try getpath($path) catch null) | isstring and . != "" | not)
    ] as $missing
  | if $missing != [] then error("\($repository)/harvester-release.yaml lacks \($missing | join(", "))")
    elif (.rancher | line) == null then error("\($repository)/harvester-release.yaml: rancher is not a version: \(.rancher)")
    else .
    end;

# Takes a path under migrations/. A hook is named after the version that it upgrades from.
def is_unported_hook($from):
  [scan("v[0-9]+\\.[0-9]+")] as [$named]
  | if endswith(".md") then false
    elif $named == null then true
    else ("\($named).0" | line) >= oldest_source or contains($from)
    end;

# --- Rancher.

def chart_file: "rancher-\(ltrimstr("v")).tgz";

def feature_entries: .features // "" | split(",")[] | trim | select(. != "");

def is_overruled($rancher): split("=")[0] | is_in(features_turned_off($rancher) + features_removed);

def is_sound($rancher): split("=") | length == 2 and (.[0] | is_in(known_features($rancher))) and (.[1] | is_bool);

def rancher_values($version; $nodes):
  ($version | line) as $rancher
  | if has("rancherImage") or has("rancherImagePullPolicy") or has("rancherImageTag") then
      del(.rancherImage, .rancherImagePullPolicy, .rancherImageTag)
      | put(.image.repository; "rancher/rancher") | put(.image.pullPolicy; "IfNotPresent")
    end
  | put(.image.tag; $version)
  | if ($nodes | length == 3 and any(.witness)) then .replicas = -2 end
  | .features = ([(features_turned_off($rancher)[] | "\(.)=false"), (feature_entries | select(is_sound($rancher)))] | join(","));

# An old Rancher pod that restarts deletes this Setting, and the new one recreates it empty.
def allow_internal_services:
  .value = "kube-system/ingress-expose,kube-system/rke2-traefik"
  | put_default(.customized; false) | put_default(.default; "") | put_default(.source; "");

def capi_trouble:
  if . == null then "it does not exist"
  elif .status.phase != "Provisioned" then "its phase is \(.status.phase), not Provisioned"
  elif .spec.paused == true or .metadata.annotations["cluster.x-k8s.io/paused"] != null then "it is paused"
  else empty
  end;

# Never wait for the generation to rise: a patch upgrade need not change it.
def capi_settled:
  capi_trouble
  // expect(.status.observedGeneration == .metadata.generation; "generation \(.metadata.generation) has not been reconciled");

# Tells a release that Rancher has not touched since `$time` from one that it took elsewhere, or left pending.
def deployed_as($wanted; $time):
  deployed_at($wanted.chart) as $chart | last
  | if $chart == true then
      expect((.appVersion // "" | ltrimstr("v")) == ($wanted.app | ltrimstr("v"));
             "expected app \($wanted.app), but \(.release) has \(.appVersion)")
    elif .status == "deployed" and .deployedAt < $time then "\($chart); Rancher has made no attempt since \($time)"
    else $chart
    end;

# Rancher passes over a pending release in silence, and never repairs it.
def is_abandoned($now): last | pending and (.deployedAt // $now | age($now)) > 360;

# --- Charts.

def update_methods: .kubevirt.spec.workloadUpdateStrategy.workloadUpdateMethods;

def stops_migration: update_methods == [];

def stamp($upgrade; $version; $now):
  put(.metadata.annotations["upgrade.harvesterhci.io/last-upgrade-name"]; $upgrade)
  | put(.metadata.annotations["upgrade.harvesterhci.io/last-upgrade-target-version"]; $version)
  | put(.metadata.annotations["upgrade.harvesterhci.io/last-upgrade-time"]; $now);

# For a repair of a managedChart step: Fleet takes the spec for applied, and will not try again by itself.
def needs_helm_run: .clause | is_in(["installed", "unmodified", "revision"]);

def is_default($kind): .metadata.annotations["\($kind).kubernetes.io/is-default-class"] == "true";

def longhorn_settings: .spec.values.longhorn.defaultSettings;

def image_text: "\(.repository):\(.tag)";

# Longhorn's chart puts one of several registries before the name, so only repository and tag are compared.
def is_image($wanted): "/\(image)" | endswith("/\($wanted | image_text)");

# The storage nodes that have no running instance manager on the new image. Old managers stay while volumes are attached.
def lacking_manager($storageNodes; $nodes; $managers; $engine; $image):
  INDEX($nodes[]; .name) as $node
  | ($managers | map(select(.engine == $engine)) | group_by(.node) | INDEX(.[0].node)) as $found
  | $storageNodes[] | select($node[.].witness | not)
  | select(any($found[.][]?; .state == "running" and (.image | is_image($image))) | not)
  | (if $node[.] == null then "it is not a Kubernetes node any more, so delete it from nodes.longhorn.io"
     else "found: \([$found[.][]? | "\(.image) \(.state)"] | if . == [] then "none" else join(", ") end)"
     end) as $detail
  | {message: "\(.) has no running \($engine) instance manager on \($image.tag); \($detail)", object: .};

# --- Add-ons.

def shipped($addons; $name): $addons | named($name) // error("the share folder has no add-on \($name) under addons/");

def addon_values: (.spec.valuesContent // "" | fromyaml) // {};

# An add-on that does not exist yet is created as it is shipped.
def as_shipped($shipped; change): if .spec == null then $shipped * . else .spec.version = $shipped.spec.version | change end;

def within_values(change): (.valuesContent | within_yaml(change)) as $text | if $text != null then .valuesContent = $text end;

def over_shipped($values):
  ($values * .) | if $values.image.tag != null then put(.image.tag; $values.image.tag) else drop(.image.tag) end
  | if .image == {} and $values.image == null then del(.image) end;

def leaf_paths: if isobject then to_entries[] as {$key, $value} | [$key] + ($value | leaf_paths) else [] end;

# The dotted paths at which an add-on's values differ from the shipped ones.
def overridden_paths($shipped):
  ($shipped | leaf_paths) as $path
  | select(try getpath($path) catch null | . != null and . != ($shipped | getpath($path)))
  | $path | join(".");
