//! Cargo does not see the files that `include_dir!` embeds.

fn main() {
    println!("cargo::rerun-if-changed=images");
}
