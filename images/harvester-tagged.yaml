# A development build names these after its branch, which the release file does not give.
when:
  harvester: ">=1.8"
expected:
  - rancher/harvester:{harvester}
  - rancher/harvester-webhook:{harvester}
  - rancher/harvester-upgrade:{harvester}
