# Rancher's chart and its release, and the releases that Rancher installs by itself.

def filled: . != null and . != "";

# Takes the content of Chart.yaml. Any other chart would replace Rancher's objects with its own.
def rancher_chart:
  if .name | is_in(["rancher", "rancher-prime"]) | not then error("the input `chart` is the chart \(.name), not Rancher's")
  elif (.appVersion | line) == null then error("the chart's appVersion is not a version: \(.appVersion)")
  end;

# The first of these Settings that holds a version gives it.
def named_version(settings): first(settings | setting | select(version)) // null;

def running_version($name; $release; $setting):
  if $release == [] then error("there is no Helm release \($name) in cattle-system; if Rancher's has another name, set the input `release`")
  else named_version($setting) // ($release | last_deployed.appVersion | select(version))
    // error("neither Setting server-version nor the Helm release tells which Rancher is running")
  end;

# The paths in the values that pin another tag than `$version`. Newer charts know both, and the first one wins.
def stale_pins($version):
  (["rancherImageTag"], ["image", "tag"]) as $path | getpath($path)
  | select(filled and (tostring | split("@")[0]) != $version) | $path;

def move_pins($version): reduce stale_pins($version) as $path (.; setpath($path; $version));

def rancher_running($deployment; $serverVersion; $version):
  if ($deployment.status.availableReplicas // 0) == 0 then "no pod of Rancher is available"
  else $serverVersion | setting | expect(. == $version; "Setting server-version is \(tojson)")
  end;

# `fits` takes the comparison of the deployed version with the one asked for, in which what follows a + has no part.
def deployed_for($asked; fits):
  last
  | if . == null then "the release does not exist"
    else expect(
      .status == "deployed" and ($asked == null or (.version | compare_version($asked) | fits));
      (if $asked then "Rancher asks for \($asked), but " else "" end) + revision_text)
    end;

def workload_outline($resource):
  {$resource, namespace: .metadata.namespace, name: .metadata.name, lag: ((rolled_out | strings) // null)};

# The features that Rancher will be started with: the value `features`, unless `extraEnv` sets the same variable.
# A release's `extraEnv` is secret, so `$old` must lack it. It is read from the Deployment unless `$new` replaces it.
def feature_list($old; $new; $deployment):
  def listed: .[]? | select(.name == "CATTLE_FEATURES").value;
  [ $new.features,
    if $new | has("extraEnv") then $new.extraEnv | listed
    else $deployment.spec.template.spec.containers[0].env | listed | select(. != $old.features)
    end
  ] | map(strings | select(filled)) | last // empty;
