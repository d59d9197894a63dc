#!/bin/bash
# Upgrades the shop: ./upgrade.sh VERSION. This is the script that the tutorial replaces.
set -euo pipefail
version=$1

run_job() { # NAME COMMAND
    kubectl --namespace default delete job "$1" --ignore-not-found
    kubectl --namespace default create job "$1" --image "shop:$version" -- "$2"
    if ! kubectl --namespace default wait --for condition=complete --timeout 30m "job/$1"; then
        kubectl --namespace default logs "job/$1" --tail 15
        exit 1
    fi
}

echo "Checking the nodes"
if kubectl get nodes --no-headers | grep --invert-match ' Ready '; then
    echo "Every node must be Ready, and none cordoned" >&2
    exit 1
fi

echo "Backing up"
run_job backup /bin/backup
backup=$(kubectl --namespace default get pods --selector job-name=backup \
    --output 'jsonpath={.items[0].status.containerStatuses[0].state.terminated.message}')
trap 'echo "To go back, restore $backup" >&2' ERR

echo "Migrating the database. DO NOT RUN THIS TWICE"
run_job migrate /bin/migrate

echo "Upgrading the chart"
helm upgrade shop ./chart --namespace default --reuse-values --set "tag=$version"
kubectl --namespace default rollout status deployment/shop --timeout 10m

for node in $(kubectl get nodes --output 'jsonpath={.items[*].metadata.name}'); do
    echo "Patching $node"
    kubectl drain "$node" --ignore-daemonsets --timeout 15m
    kubectl --namespace default delete job patch --ignore-not-found
    kubectl --namespace default create --filename - <<MANIFEST
apiVersion: batch/v1
kind: Job
metadata: {name: patch}
spec:
  backoffLimit: 0
  template:
    spec:
      nodeName: $node
      restartPolicy: Never
      containers: [{name: patch, image: "node-patcher:1"}]
MANIFEST
    kubectl --namespace default wait --for condition=complete --timeout 30m job/patch
    kubectl uncordon "$node"
done

echo "Done"
