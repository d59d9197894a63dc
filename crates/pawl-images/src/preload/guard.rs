//! Which upgrades Harvester permits. The rules are those of its `upgrade-helper version-guard`.

use semver::Version;

/// Gives the reason why `current` may not move to `target`, whose release file asks for at least `minimum`.
pub(super) fn permit(current: &str, target: &str, minimum: &str) -> Result<(), String> {
    let refuse = |reason: &str| Err(format!("cannot upgrade from {current:?} to {target:?}: {reason}"));
    if current.is_empty() || target.is_empty() {
        return refuse("a version is empty");
    }
    let Some(to) = tagged(target) else { return Ok(()) };
    let Some(from) = tagged(current) else {
        return refuse("a development build can only move to another development build");
    };
    if from == to {
        Ok(())
    } else if from > to {
        refuse("that is a downgrade")
    } else if !minimum.is_empty() && tagged(minimum).is_none_or(|minimum| from < minimum) {
        refuse(&format!("the target needs at least {minimum}"))
    } else if !from.pre.is_empty() && (from.major, from.minor, from.patch) != (to.major, to.minor, to.patch) {
        refuse("a pre-release can only move within its own version")
    } else {
        Ok(())
    }
}

/// Anything but strict semver is a development build.
fn tagged(version: &str) -> Option<Version> {
    let version = Version::parse(version.strip_prefix('v').unwrap_or(version)).ok()?;
    Some(Version { build: semver::BuildMetadata::EMPTY, ..version })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_rule_that_fits_decides() {
        for (current, target, minimum, refusal) in [
            ("v1.8.1", "v1.9.0", "v1.8.0", None),
            ("v1.8.9", "v1.8.10", "", None),
            ("v1.9.0", "aff907f8", "v2.0.0", None),
            ("aff907f8", "v1.9-head", "", None),
            ("v1.9.0+a", "1.9.0", "v2.0.0", None),
            ("v1.9.0-rc1", "v1.9.0", "v1.8.0", None),
            ("v1.8.1", "v1.9.0-rc6", "v1.8.0", None),
            ("", "aff907f8", "", Some("empty")),
            ("v1.8-head", "v1.9.0", "", Some("development build")),
            ("12345678", "v1.9.0", "", Some("development build")),
            ("v1.9.0", "v1.8.1", "", Some("downgrade")),
            ("v1.9.0-rc2", "v1.9.0-rc10", "", Some("downgrade")),
            ("v1.7.1", "v1.9.0", "v1.8.0", Some("at least v1.8.0")),
            ("v1.8.0-rc1", "v1.9.0", "v1.8.0", Some("at least v1.8.0")),
            ("v1.8.1", "v1.9.0", "v1.8-head", Some("at least v1.8-head")),
            ("v1.8.1-rc1", "v1.9.0", "v1.8.0", Some("pre-release")),
        ] {
            match (super::permit(current, target, minimum), refusal) {
                (Ok(()), None) => {}
                (Err(reason), Some(words)) if reason.contains(words) => {}
                (verdict, _) => panic!("{current} to {target}: {verdict:?}, not {refusal:?}"),
            }
        }
    }
}
