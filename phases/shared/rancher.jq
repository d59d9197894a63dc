# What every pipeline that upgrades Rancher needs to know about it.

# The charts that Rancher installs by itself.
def dependencies: [{name: ("fleet-crd", "fleet"), namespace: "cattle-fleet-system"}, {name: "rancher-webhook", namespace: "cattle-system"}];

# Takes the name of Rancher's release.
def deployment_name: if contains("rancher") then . else "\(.)-rancher" end;

# The reasons why Rancher is not plainly running `$version`. Its values alone do not tell: a failed revision has them too.
def rancher_lags($release; $deployment; $setting; $version):
  ($release | deployed_at($version | ltrimstr("v")) | strings),
  ($deployment | rolled_out | strings | "Deployment cattle-system/\($deployment.metadata.name // "rancher"): \(.)"),
  ($deployment // empty | container_image | select(image_tag != $version) | "Deployment \($deployment | ref) runs \(.)"),
  ($setting | setting | select(. != $version) | "Setting server-version is \(tojson)");

# A ClusterRepo downloads its index when its generation rises, so the time only has to differ from the last one.
def refresh($now): put(.spec.forceUpdate; [$now, (.spec.forceUpdate // empty | sub("\\.[0-9]+"; "") | fromdate + 1 | todate)] | max);

def downloaded:
  expect(.status.observedGeneration == .metadata.generation and holds("Downloaded"); "Rancher has not downloaded its index yet");
