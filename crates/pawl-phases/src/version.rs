//! Versions, in the order in which their vendors mean them.

use std::cmp::Ordering;

use serde::Serialize;

/// The suffixes of builds that are made from a release, and so come after it. semver would put them before.
const FIX_WORDS: [&str; 5] = ["debug", "ent", "hotfix", "patch", "security"];

/// A version such as `v1.8.10`, `1.8.1-rc2`, `v1.8-head` or `109.0.0+up0.15.0`.
///
/// The order is semver's, with two differences: digits compare as numbers even after letters (`rc9`, `rc10`), and a
/// fix such as `v2.14.2-hotfix-64aa.1` comes after its release. `build` takes no part in it, nor in equality.
///
/// [`Ord`] gives every version a place. To tell an upgrade from a downgrade, use [`Self::known_order`].
#[derive(Clone, Debug, Serialize)]
pub struct Version {
    pub major: u64,
    pub minor: u64,
    pub patch: u64,
    /// Whatever follows the `-`, also where that marks a fix and not a prerelease.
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

    /// Whether it comes before the release with its numbers, as `rc`, `alpha`, `dev` and `head` builds do.
    pub fn is_prerelease(&self) -> bool {
        self.stage() == Stage::Prerelease
    }

    /// The order, or `None` where the names do not tell which is newer: for unrelated fixes of one release, and for the
    /// head of a branch.
    pub fn known_order(&self, other: &Self) -> Option<Ordering> {
        let order = self.cmp(other);
        let same_line = (self.major, self.minor) == (other.major, other.minor);
        let same_numbers = same_line && self.patch == other.patch;
        let unknown = match (self.stage(), other.stage()) {
            _ if same_line && (self.is_head_of_line() || other.is_head_of_line()) => true,
            (Stage::Fix(own), Stage::Fix(others)) => same_numbers && (own.series != others.series || own == others),
            (Stage::Prerelease, Stage::Prerelease) => same_numbers && (self.is_head() || other.is_head()),
            _ => false,
        };
        (order.is_eq() || !unknown).then_some(order)
    }

    /// A build of a branch's latest commit, such as `2.14.3-0a1b2c3-head`.
    fn is_head(&self) -> bool {
        self.pre.ends_with("head")
    }

    /// A name such as `v2.14-head`, which moves on with every release of its line.
    fn is_head_of_line(&self) -> bool {
        self.patch == 0 && self.pre == "head"
    }

    fn stage(&self) -> Stage<'_> {
        match Fix::parse(&self.pre) {
            Some(fix) => Stage::Fix(fix),
            None if self.pre.is_empty() => Stage::Release,
            None => Stage::Prerelease,
        }
    }

    fn rank(&self) -> impl Ord {
        (self.major, self.minor, self.patch, self.stage(), pieces(&self.pre))
    }
}

/// Where a version stands among those with its numbers.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stage<'a> {
    Prerelease,
    Release,
    Fix(Fix<'a>),
}

/// A suffix such as `patch2`, `patch2-rc1`, `hotfix-64aa.1`, `debug-41809-10` or `hotfix-ch.1.8acab23bb`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fix<'a> {
    /// The word, and the name of what is fixed, if it has one.
    series: (&'a str, &'a str),
    /// Its number within the series.
    serial: u64,
    /// The number after `rc`, and the largest number for the finished fix.
    candidate: u64,
}

impl<'a> Fix<'a> {
    fn parse(suffix: &'a str) -> Option<Self> {
        let candidate = suffix.rsplit_once("-rc").and_then(|(fix, number)| Some((fix, number.parse().ok()?)));
        let (suffix, candidate) = candidate.unwrap_or((suffix, u64::MAX));
        let word_length = suffix.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(suffix.len());
        let (word, rest) = suffix.split_at(word_length);
        if !FIX_WORDS.contains(&word) {
            return None;
        }
        let rest = rest.trim_start_matches(['-', '.']);
        let mut fields = rest.split(['-', '.']);
        let (name, serial) = match rest.parse() {
            Ok(serial) => ("", serial),
            Err(_) => (fields.next()?, fields.find_map(|field| field.parse().ok()).unwrap_or(0)),
        };
        Some(Self { series: (word, name), serial, candidate })
    }
}

/// A run of digits or of other characters. A number sorts before a word, as in semver.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Piece<'a> {
    Number(u64),
    Word(&'a [u8]),
}

fn pieces(suffix: &str) -> Vec<Piece<'_>> {
    let same_kind = |left: &u8, right: &u8| left.is_ascii_digit() == right.is_ascii_digit();
    let runs = suffix.split(['-', '.']).flat_map(|field| field.as_bytes().chunk_by(same_kind));
    let number = |run| str::from_utf8(run).ok()?.parse().ok();
    runs.map(|run| number(run).map_or(Piece::Word(run), Piece::Number)).collect()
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

    #[test]
    fn the_tags_of_rancher_and_harvester_come_in_the_order_of_their_making() {
        let histories = [
            "v2.14.2-alpha9 v2.14.2-alpha10 v2.14.2-rc9 v2.14.2-rc10 v2.14.2 v2.14.2-hotfix-64aa.1 2.14.2-hotfix-64aa.2
             v2.14.2-hotfix-64aa.10 v2.14.3-rc1 v2.14.3 v2.14.3-hotfix-64aa.1",
            "v2.6.3 v2.6.3-patch1-rc1 v2.6.3-patch1-rc3 v2.6.3-patch1 v2.6.3-patch2-rc1 v2.6.3-patch2 v2.6.4-rc1",
            "v2.7.6 v2.7.6-debug-41809-9 v2.7.6-debug-41809-10 v2.7.7",
            "v2.8.6 v2.8.6-hotfix-ch-1-a8e77118f v2.8.6-hotfix-ch-2-1d3942c7c v2.8.7",
            "v2.5.7 v2.5.7-ent v2.5.7-ent2 v2.5.8 v2.5.8-security1 v2.5.8-security2",
            "v1.4.3 v1.5.0-dev-20250120 v1.5.0-dev-20250203 v1.5.0-rc1 v1.5.0 v1.5.0-hotfix-1 v1.5.0-hotfix-2 v1.6-head",
            "107.0.3+up0.8.3 108.0.0-rc.2+up0.9.0 108.0.0-rc.11+up0.9.0 108.0.0+up0.9.0",
        ];
        for history in histories {
            let tags: Vec<_> = history.split_whitespace().enumerate().collect();
            for ((place, tag), (other_place, other)) in tags.iter().flat_map(|a| tags.iter().map(move |b| (a, b))) {
                assert_eq!(version(tag).known_order(&version(other)), Some(place.cmp(other_place)), "{tag} {other}");
            }
        }
    }

    #[test]
    fn names_that_do_not_tell_which_is_newer_have_no_known_order() {
        for (one, other) in [
            ("v2.13.3-hotfix-751b.1", "v2.13.3-hotfix-16d1.1"),
            ("v2.10.10-hotfix-1721.2", "v2.10.10-hotfix-5492.1"),
            ("v2.7.11-debug-44090-3", "v2.7.11-patch-44760-1"),
            ("v2.9.3-hotfix-ch.1.0ec4b6b88", "v2.9.3-hotfix-ch.1.261bb3c70"),
            ("v2.14-head", "v2.14.2"),
            ("2.14.3-f00ba12-head", "2.14.3-0a1b2c3-head"),
        ] {
            assert_eq!(version(one).known_order(&version(other)), None, "{one} {other}");
            assert_eq!(version(other).known_order(&version(one)), None, "{other} {one}");
        }
    }

    #[test]
    fn a_fix_is_no_prerelease() {
        let tags = ["1.8.1", "1.8.1-hotfix-64aa.1", "1.8.1-patch1-rc1", "1.8.1-rc1", "1.8-head", "1.8.1-entry"];
        assert_eq!(tags.map(|tag| version(tag).is_prerelease()), [false, false, false, true, true, true]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn order_is_that_of_the_numbers(a in [0..12u64, 0..12, 0..12], b in [0..12u64, 0..12, 0..12]) {
            let (left, right) = (format!("v{}.{}.{}", a[0], a[1], a[2]), format!("{}.{}.{}+up1", b[0], b[1], b[2]));
            prop_assert_eq!(version(&left).cmp(&version(&right)), a.cmp(&b));
        }

        #[test]
        fn a_fix_lies_between_its_release_and_every_build_of_the_next(
            fix in "(hotfix|patch|debug)[-.0-9][a-f0-9.-]{0,8}",
            next in "(-(rc|alpha|dev-)[0-9]{1,2})?",
        ) {
            let fixed = version(&format!("2.9.4-{fix}"));
            prop_assert_eq!(version("2.9.4").known_order(&fixed), Some(Ordering::Less));
            prop_assert_eq!(fixed.known_order(&version(&format!("2.9.5{next}"))), Some(Ordering::Less));
        }

        #[test]
        fn a_prerelease_lies_between_its_release_and_the_one_before(patch in 1..20u64, pre in "[a-z0-9.-]{1,8}") {
            let candidate = version(&format!("1.8.{patch}-{pre}"));
            let (below, above) = (version(&format!("1.8.{}", patch - 1)), version(&format!("1.8.{patch}")));
            prop_assert!(below < candidate && candidate < above);
        }
    }
}
