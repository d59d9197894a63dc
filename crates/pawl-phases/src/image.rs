//! Image references.

/// Gives a reference in the full form that a container runtime stores: registry, repository, and tag or digest.
pub fn normalise(reference: &str) -> String {
    let (registry, path) = match reference.split_once('/') {
        Some(("index.docker.io", path)) => ("docker.io", path),
        Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
        _ => ("docker.io", reference),
    };
    let library = if registry == "docker.io" && !path.contains('/') { "library/" } else { "" };
    let tag = if path.contains([':', '@']) { "" } else { ":latest" };
    format!("{registry}/{library}{path}{tag}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn short_and_full_names_meet() {
        for (short, full) in [
            ("busybox", "docker.io/library/busybox:latest"),
            ("rancher/fleet:v0.16.0", "docker.io/rancher/fleet:v0.16.0"),
            ("localhost:5000/a", "localhost:5000/a:latest"),
            ("example.org/bci/base:16.0", "example.org/bci/base:16.0"),
        ] {
            assert_eq!((super::normalise(short), super::normalise(full)), (full.into(), full.into()));
        }
    }
}
