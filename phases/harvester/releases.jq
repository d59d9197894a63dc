# What differs from one release of Harvester to the next. Lines are [major, minor].

def supported_targets: [[1, 8], [1, 9]];
def oldest_source: [1, 7];

# A development build belongs to the line that ships its Rancher.
def line_by_rancher:
  line | if . >= [2, 15] then [1, 9] elif . == [2, 14] then [1, 8] elif . == [2, 13] then [1, 7] else null end;

# The features that each line of Rancher knows, from its pkg/features/feature.go. One unknown name in the chart's
# `features` makes Rancher discard them all, which would turn multi-cluster management on.
def known_features($rancher):
  [ "aggregated-roletemplates", "auth", "clean-stale-secrets", "cluster-agent-scheduling-customization",
    "cluster-autoscaling", "consistent-hashing-cluster-ownership", "continuous-delivery", "fleet", "harvester",
    "harvester-baremetal-container-workload", "istio-virtual-service-ui", "legacy", "oidc-provider",
    "provisioningprebootstrap", "provisioningv2", "provisioningv2-fleet-workspace-back-population",
    "rancher-scc-registration-extension", "rke2", "scim", "token-hashing", "ui-sql-cache", "uiextension",
    "unsupported-storage-drivers", "v2prov-etcd-snapshot-backpopulate", "v3-public"
  ] as $both
  | if $rancher == [2, 14] then $both + ["rke1-custom-node-cleanup", "rke1-ui"]
    elif $rancher == [2, 15] then
      $both + ["cluster-shell", "hide-local-auth-provider", "imported-day-2-ops", "node-shell", "pod-shell"]
    else []
    end;

def features_turned_off($rancher):
  ["multi-cluster-management", "multi-cluster-management-agent", "managed-system-upgrade-controller"]
  + if $rancher >= [2, 15] then ["crt-token-ttl-rotation"] else [] end;

def features_removed: ["turtles", "embedded-cluster-api"];

# The add-ons that take the shipped version, and the shipped values under the operator's.
def merged_addons:
  [ {name: ("vm-import-controller", "pcidevices-controller", "harvester-seeder", "nvidia-driver-toolkit"),
     namespace: "harvester-system"},
    {name: "descheduler", namespace: "kube-system"}
  ];
