//! The engine's modules are layers: each imports only from those that `lib.rs` declares after it.

use std::fs;
use std::path::Path;

fn source_under(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source_under(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path.with_extension("rs")).unwrap(),
    }
}

#[test]
fn no_module_imports_from_one_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let declarations = fs::read_to_string(root.join("lib.rs")).unwrap();
    let layers: Vec<_> = declarations.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
    assert!(layers.len() > 10, "{layers:?}");
    for (index, layer) in layers.iter().enumerate().filter(|(_, layer)| **layer != "simulation") {
        for after_crate in source_under(&root.join(layer)).split("crate::").skip(1) {
            let imported = after_crate.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            assert!(layers[index..].contains(&imported), "{layer} imports `{imported}`, which is not a layer below it");
        }
    }
}
