# What `pawl status` adds to the runs that it lists. Each key is a shipped pipeline that only has checks. Its findings
# are shown if a listed run belongs to one of the pipelines beside it.

node-status: [harvester, pre-drain, post-drain, single-node-upgrade]
