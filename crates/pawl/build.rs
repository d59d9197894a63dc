//! Finds the commit that `pawl --version` names.

use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-env-changed=PAWL_COMMIT");
    let commit = std::env::var("PAWL_COMMIT").ok().filter(|commit| !commit.is_empty());
    let commit = commit.or_else(of_package).or_else(of_checkout);
    println!("cargo::rustc-env=PAWL_COMMIT={}", commit.as_deref().unwrap_or("unknown"));
}

/// `cargo package` leaves the commit in this file.
fn of_package() -> Option<String> {
    let text = std::fs::read_to_string(".cargo_vcs_info.json").ok()?;
    text.split('"').skip_while(|word| *word != "sha1").nth(2).map(String::from)
}

fn of_checkout() -> Option<String> {
    // Git appends to this file whenever HEAD moves.
    let log = git(&["rev-parse", "--git-path", "logs/HEAD"])?;
    if Path::new(&log).exists() {
        println!("cargo::rerun-if-changed={log}");
    }
    git(&["rev-parse", "HEAD"])
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
