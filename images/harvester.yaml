# What every build of Harvester holds, whether tagged or not.
expected:
  - rancher/harvester-cluster-repo:{os}
  - "{loggingChartHarvesterEventRouter}"
  # KubeVirt's path names the SUSE release that it was built on, which the release file does not give.
  - "*/virt-operator:{kubevirt}"
  - "*/virt-api:{kubevirt}"
  - "*/virt-controller:{kubevirt}"
  - "*/virt-handler:{kubevirt}"
  - "*/virt-launcher:{kubevirt}"
