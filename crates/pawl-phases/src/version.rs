//! Versions, compared as numbers.

use std::cmp::Ordering;

use serde::Serialize;

/// A version such as `v1.8.10`, `1.8.1-rc2`, `v1.8-head` or `109.0.0+up0.15.0`.
///
/// The order is semver's, so `build` takes no part in it, nor in equality.
#[derive(Clone, Debug, Serialize)]
pub struct Version {
    pub major: u64,
    pub minor: u64,
    pub patch: u64,
    pub pre: String,
    pub build: String,
}

impl Version {
    /// Gives `None` for what has no major and minor number, such as a commit.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (text, build) = text.split_once('+').unwrap_or((text, ""));
        let (numbers, pre) = text.split_once('-').unwrap_or((text, ""));
        let numbers: Vec<u64> = numbers.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let (major, minor, patch) = match numbers[..] {
            [major, minor] => (major, minor, 0),
            [major, minor, patch] => (major, minor, patch),
            _ => return None,
        };
        Some(Self { major, minor, patch, pre: pre.into(), build: build.into() })
    }

    fn rank(&self) -> impl Ord {
        // `Ok` sorts before `Err`, as a numeric identifier does before a word.
        let pre: Vec<_> = self.pre.split('.').map(|part| part.parse::<u64>().map_err(|_| part)).collect();
        (self.major, self.minor, self.patch, self.pre.is_empty(), pre)
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn version(text: &str) -> Version {
        Version::parse(text).unwrap()
    }

    #[test]
    fn development_names_belong_to_their_line_and_commits_to_none() {
        for text in ["v1.8.10", "v1.8.1-rc2", "v1.8-head", "1.8.1-dev-20260524"] {
            assert_eq!((version(text).major, version(text).minor), (1, 8), "{text}");
        }
        for text in ["aff907f8", "12345678", "master", "", "1.2.3.4"] {
            assert!(Version::parse(text).is_none(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn order_is_that_of_the_numbers(a in [0..12u64, 0..12, 0..12], b in [0..12u64, 0..12, 0..12]) {
            let (left, right) = (format!("v{}.{}.{}", a[0], a[1], a[2]), format!("{}.{}.{}+up1", b[0], b[1], b[2]));
            prop_assert_eq!(version(&left).cmp(&version(&right)), a.cmp(&b));
        }

        #[test]
        fn a_prerelease_lies_between_its_release_and_the_one_before(patch in 1..20u64, pre in "[a-z0-9.-]{1,8}") {
            let candidate = version(&format!("1.8.{patch}-{pre}"));
            let (below, above) = (version(&format!("1.8.{}", patch - 1)), version(&format!("1.8.{patch}")));
            prop_assert!(below < candidate && candidate < above);
        }
    }
}
