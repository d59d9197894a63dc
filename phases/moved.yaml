# The paths that shipped files had in earlier releases, each with the present one. `builtin:` still takes them.
#
# A former path gives the file's own steps and none that it includes, since a pipeline that was written then lists
# those by itself. So a file in this table may use only the inputs, variables and functions that it had then, and
# those of lib.jq. A step that needs others goes in a file of its own, and is included. `$inputs | .NAME` reads an input
# that such a pipeline may lack.

harvester/1-preflight-checks.yaml: harvester/11-checks.yaml
harvester/1-preflight.yaml: harvester/10-preflight.yaml
harvester/2-image-prep.yaml: harvester/20-image-prep.yaml
harvester/2-rancher-chart.yaml: harvester/21-rancher-chart.yaml
harvester/3-quiesce.yaml: harvester/30-quiesce.yaml
harvester/4-rancher-bump.yaml: harvester/40-rancher-bump.yaml
harvester/4-rancher-catalog.yaml: harvester/41-rancher-catalog.yaml
harvester/5-dependency-waits.yaml: harvester/50-dependency-waits.yaml
harvester/6-capi-settle.yaml: harvester/60-capi-settle.yaml
harvester/7-managed-charts.yaml: harvester/70-managed-charts.yaml
harvester/8-addons.yaml: harvester/80-addons.yaml
harvester/9-finish.yaml: harvester/90-finish.yaml
rancher/1-preflight-checks.yaml: rancher/11-checks.yaml
rancher/1-preflight.yaml: rancher/10-preflight.yaml
rancher/2-inventory.yaml: rancher/20-inventory.yaml
rancher/3-backup.yaml: rancher/30-backup.yaml
rancher/4-bump.yaml: rancher/40-bump.yaml
rancher/5-dependencies.yaml: rancher/50-dependencies.yaml
rancher/6-watch.yaml: rancher/60-watch.yaml
rancher/chart-checks.yaml: shared/rancher-chart-checks.yaml
rancher/rollout.yaml: shared/rancher-rollout.yaml
rancher/server-checks.yaml: shared/rancher-checks.yaml
rancher/server.jq: shared/rancher.jq
