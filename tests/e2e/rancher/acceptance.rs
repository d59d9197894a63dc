//! Accepting the loss of one Machine, while the watch goes on for the others.

use pawl_sandbox::kinds::Capi;
use pawl_sandbox::{Downstream, MachineHealth, Object};
use serde_json::json;

use super::*;
use crate::harness::trial::{assert_says, laptop, report};

const WATCH: &str = "downstream-healthy";

/// The objects of the `pawl accept` commands that a failure printed, which must come before any other command.
fn offered(outcome: &Outcome) -> Vec<&str> {
    assert!(!outcome.stderr.contains("pawl skip"), "{outcome}");
    let advice = outcome.stderr.rsplit_once("next:").map_or("", |(_, advice)| advice);
    let commands = advice.lines().filter_map(|line| line.trim().strip_prefix("pawl "));
    commands.map_while(|command| command.strip_prefix("accept downstream-healthy ")?.split(' ').next()).collect()
}

#[tokio::test]
async fn each_lost_machine_must_be_accepted_by_itself_and_the_report_says_by_whom_and_why() -> Result<()> {
    let sandbox = Sandbox::start(Seed { capi: Some(Capi::V1beta1), ..seed(12, 13) }).await?;
    let (gone, failed) = (Downstream(0).machine(0), Downstream(1).machine(1));
    exits(0, pawl(&sandbox, "run", &["--until", "dependencies"])).await?;
    sandbox.api.delete(Capi::V1beta1.machine(), &gone).await?;
    sandbox.world.set_machine(&failed, MachineHealth::Failed("the VM is gone".into())).await?;
    let accept = async |user: &str, machine: &str, reason: &str| {
        sandbox.add_user(user, json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}])).await?;
        exits(0, laptop(&sandbox, &["accept", WATCH, machine, "--reason", reason]).user(user)).await
    };

    assert_eq!(offered(&exits(1, pawl(&sandbox, "run", &[])).await?), [&gone, &failed]);
    assert_eq!(offered(&exits(1, laptop(&sandbox, &["status", "--wait"])).await?), [&gone, &failed]);
    assert_says(&exits(0, laptop(&sandbox, &["status"])).await?.stdout, &[&format!("pawl accept {WATCH} {gone} ")]);
    accept("alice", &gone, "its host was retired").await?;
    assert_eq!(offered(&exits(1, pawl(&sandbox, "run", &[])).await?), [&failed]);
    accept("bob", &failed, "it will be rebuilt").await?;
    let both = [&gone, "alice", "its host was retired", &failed, "bob", "it will be rebuilt"];
    says(&exits(0, pawl(&sandbox, "run", &[])).await?, &both);

    let found = report(&sandbox).await?;
    let orders = found.items("/orders").iter().filter(|order| order["asOption"] == false);
    let orders: Vec<_> = orders.map(|order| ["/command", "/by", "/reason"].map(|field| order.text(field))).collect();
    let commands = [&gone, &failed].map(|machine| format!("accept {WATCH} {machine}"));
    assert_eq!(orders, [[&commands[0], "alice", "its host was retired"], [&commands[1], "bob", "it will be rebuilt"]]);
    assert_eq!(found["versions"]["Rancher"], json!({"before": "v2.12.0", "after": "v2.13.1"}));
    let endings: Vec<_> = found.items("/attempts").iter().map(|attempt| attempt.text("/ending")).collect();
    assert_eq!(endings, ["paused", "stopped", "stopped", "finished"]);
    for command in [&["status"][..], &["report"], &["report", "-o", "markdown"], &["report", "-o", "html"]] {
        let shown = exits(0, laptop(&sandbox, command)).await?.stdout;
        assert_says(&shown.split_whitespace().collect::<Vec<_>>().join(" "), &both);
    }
    Ok(())
}
