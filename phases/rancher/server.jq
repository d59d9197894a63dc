# What every pipeline that upgrades Rancher needs to know about it.

# The reasons why Rancher is not plainly running `$version`. Its values alone do not tell: a failed revision has them too.
def rancher_lags($release; $deployment; $setting; $version):
  ($release | deployed_at($version | ltrimstr("v")) | strings),
  ($deployment | rolled_out | strings | "Deployment cattle-system/rancher: \(.)"),
  ($deployment // empty | container_image | select(image_tag != $version) | "Deployment cattle-system/rancher runs \(.)"),
  ($setting | setting | select(. != $version) | "Setting server-version is \(tojson)");

# A ClusterRepo downloads its index when its generation rises, so the time only has to differ from the last one.
def refresh($now): put(.spec.forceUpdate; [$now, (.spec.forceUpdate // empty | sub("\\.[0-9]+"; "") | fromdate + 1 | todate)] | max);

def downloaded:
  expect(.status.observedGeneration == .metadata.generation and holds("Downloaded"); "Rancher has not downloaded its index yet");
