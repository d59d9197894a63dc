//! A cluster to upgrade without having one: a real etcd, kube-apiserver and Helm, stand-ins for the controllers, and
//! a proxy that records what pawl does and makes things go wrong. `docs/sandbox.md` is the manual.

mod api;
mod control_plane;
mod helm;
mod nodes;
mod object;
mod pod;
mod process;
mod proxy;
mod release;
mod repository;
mod sandbox;
mod seed;
mod stand_ins;
mod tasks;
mod tls;
mod tools;
mod usage;

pub use api::kinds::{self, Capi, Kind};
pub use api::{Api, Endpoint, Refusal};
pub use helm::Revision;
pub use http::Method;
pub use nodes::{Nodes, Script};
pub use object::{Object, seconds_ago};
pub use pod::{Outcome, Pod, PodSpec, cargo, pawl_binary};
pub use process::Process;
pub use proxy::{Fault, Injection, Proxy, Request, Rule};
pub use release::Release;
pub use repository::{Repository, rancher_chart};
pub use rustix::process::Signal;
pub use sandbox::Sandbox;
pub use seed::{BOOTSTRAP_PASSWORD, ClusterHealth, Downstream, FLEET_NAMESPACE, Flavour, LOCAL, MachineHealth, Seed};
pub use stand_ins::{ChartFailure, Effect, Effects, Harm, Levers, PodFailure, StandIn, World};
pub use tasks::eventually;
pub use tools::Tool;
pub use usage::Usage;
