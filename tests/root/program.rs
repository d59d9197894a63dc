//! Other programs, run to their end or waited for.

use std::{
    fs::File,
    path::Path,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use pawl_sandbox::pawl_binary;

/// Only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(600);

/// A command from its words. The first names the program.
pub(crate) fn command(words: &[&str]) -> Command {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]);
    command
}

/// What a command prints. Its failure is an error that quotes it.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(output.status.success(), "{command:?} ended with {}:\n{stdout}{stderr}", output.status);
    Ok(stdout)
}

pub(crate) fn run(words: &[&str]) -> Result<String> {
    output(&mut command(words))
}

/// Starts a server, which logs to a file of its name in `/var/log`.
pub(crate) fn daemon(mut command: Command) -> Result<Child> {
    let name = Path::new(command.get_program()).file_name().context("a program")?;
    let log = File::create(Path::new("/var/log").join(name))?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    command.spawn().with_context(|| format!("cannot start {command:?}"))
}

pub(crate) fn pawl(words: &[&str]) -> Command {
    let mut pawl = Command::new(pawl_binary().expect("a pawl to test"));
    pawl.args(words);
    pawl
}

/// Repeats `probe` until it gives a value.
pub(crate) fn eventually<T>(what: &str, mut probe: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(value) = probe()? {
            return Ok(value);
        }
        ensure!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        sleep(Duration::from_millis(100));
    }
}
