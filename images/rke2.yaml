# What the nodes need later, when each one moves to the new Kubernetes.
expected:
  - rancher/rke2-runtime:{kubernetes}
  - rancher/system-agent-installer-rke2:{kubernetes}
