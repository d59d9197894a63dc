fn main() {
    // The shipped pipelines are embedded, and cargo does not see files that a macro reads.
    println!("cargo::rerun-if-changed=phases");
}
