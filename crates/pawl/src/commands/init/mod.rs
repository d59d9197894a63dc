//! `pawl init`.

use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};

use crate::next::ShellCommand;
use crate::output::print;

const FILES: [(&str, &str); 4] = [
    ("pipeline.yaml", include_str!("pipeline.yaml")),
    ("10-preflight.yaml", include_str!("10-preflight.yaml")),
    ("20-upgrade.yaml", include_str!("20-upgrade.yaml")),
    ("tests/upgrade.yaml", include_str!("test.yaml")),
];

pub(super) fn run(folder: &Path) -> anyhow::Result<()> {
    let shown = folder.display();
    let is_empty = !folder.exists() || fs::read_dir(folder).with_context(|| shown.to_string())?.next().is_none();
    ensure!(is_empty, "{shown} is not empty");
    fs::create_dir_all(folder.join("tests")).with_context(|| format!("cannot create {shown}"))?;
    let schema = pawl_phases::model::schema();
    for (name, text) in FILES.into_iter().chain([("schema.json", schema.as_str())]) {
        let path = folder.join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        print(format!("Wrote {}", path.display()));
    }
    // A bare name could be that of a shipped pipeline.
    let path = Path::new(".").join(folder);
    print(format!("Next: {}", ShellCommand::pawl(&["test", &path.to_string_lossy()])));
    Ok(())
}
