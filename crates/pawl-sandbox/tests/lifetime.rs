//! Here rather than among the end-to-end tests, since only this package's tests are told where its binary is.

use std::fs::{self, File};
use std::process::Command;

use anyhow::{Result, ensure};
use pawl_sandbox::{Process, Signal, eventually};

/// The parent of a process that is alive.
fn parent(id: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z").and(fields.next())?.parse().ok()
}

#[tokio::test]
async fn no_process_or_file_is_left_however_the_sandbox_ends() -> Result<()> {
    for signal in [Signal::INT, Signal::KILL] {
        let (temporary, log) = (tempfile::tempdir()?, tempfile::NamedTempFile::new()?);
        let mut command = Command::new(env!("CARGO_BIN_EXE_pawl-sandbox"));
        command.args(["up", "bare"]).env("TMPDIR", temporary.path()).stdout(File::create(&log)?);
        let sandbox = Process::spawn(command)?;
        eventually("the sandbox", || async {
            ensure!(sandbox.exit_code().is_none(), "the sandbox did not start");
            Ok(fs::read_to_string(&log)?.contains("KUBECONFIG").then_some(()))
        })
        .await?;
        let ids = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let children: Vec<u32> = ids.filter(|id| parent(*id) == Some(sandbox.id())).collect();
        assert_eq!(children.len(), 3, "etcd, kube-apiserver and the shell that removes their files");

        sandbox.signal(signal);
        let all_gone = || async { Ok(children.iter().all(|id| parent(*id).is_none()).then_some(())) };
        eventually("the children to end", all_gone).await?;
        assert_eq!(fs::read_dir(&temporary)?.count(), 0);
    }
    Ok(())
}
