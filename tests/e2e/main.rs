//! End-to-end tests: the real binary against a real etcd, kube-apiserver and Helm.
