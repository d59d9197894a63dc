# Rancher and the charts that it installs by itself. docs/images.md describes the format.
# The upgrade waits for each blocking image to run, so it would hang without one.
blocking:
  - rancher/rancher:{rancher}
  - rancher/system-agent-installer-rancher:{rancher}
  - rancher/fleet:v{rancherDependencies.fleet.app}
  - rancher/fleet-agent:v{rancherDependencies.fleet.app}
  - rancher/rancher-webhook:v{rancherDependencies.rancher-webhook.app}
expected:
  - rancher/rancher-agent:{rancher}
