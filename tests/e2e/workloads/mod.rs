//! The steps that act on pods, against the real kube-controller-manager and kube-scheduler.

mod drain;
mod job;
mod tutorial;
