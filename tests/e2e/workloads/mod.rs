//! The steps that act on pods, against the real kube-controller-manager and kube-scheduler.

mod beside_kubectl;
mod delete;
mod drain;
mod job;
mod roles;
mod tutorial;
