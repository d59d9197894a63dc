//! Tests of the sandbox itself. They do not run pawl.

mod network;
mod proxy;
mod seeds;
mod stand_ins;

use pawl_sandbox::{PodSpec, Sandbox};

/// A pod that runs Helm with these arguments, separated by spaces.
fn helm<'a>(sandbox: &'a Sandbox, arguments: &str) -> PodSpec<'a> {
    sandbox.pawl(["helm"].into_iter().chain(arguments.split(' '))).program("/usr/bin/env")
}

fn upgrade_rancher(sandbox: &Sandbox) -> PodSpec<'_> {
    let (chart, tag) = (sandbox.repository.rancher_chart.display(), &sandbox.world.seed.to.rancher);
    helm(sandbox, &format!("upgrade rancher {chart} -n cattle-system --reuse-values --set image.tag={tag}"))
}
