# Shipped steps whose text has changed since a release, in a way that a run which is in the middle of one can take.
# A resume refuses a change to the step in flight, so each present digest is mapped to the one that journals hold.
"6bbc0ed09fe72758": "4a7a52c153e0320b" # harvester: upgrade-rancher
"2eb0718abca1b675": "2def100e1dcae662" # harvester: dependencies-deployed
"6255ceb1b7270e47": "31e89e2433a4f505" # rancher: upgrade-rancher
"5958f2a976b1bbf1": "f4c6c85ed793ab52" # rancher: dependencies-ready
"375ad273a1315a42": "1c89a6d7d54a5009" # rancher: downstream-healthy
"4f78a1fb9c230760": "9bdab364da3bfc03" # rancher: downstream-changes
"acf0e28d6f57f183": "fb85195e9fc25b38" # rancher: unhealthy-before
"24f58c813df6a065": "375083f9684fa689" # rancher: stale-finalizers-gone
