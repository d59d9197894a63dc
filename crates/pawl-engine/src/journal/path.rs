//! The identity of a step, or of one of its operations.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The way down to a step, such as `each-node[node-2]/drain`. Everything inside a path sorts directly after it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(crate) struct StepPath(Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Segment {
    name: String,
    /// The label of one item of the step's `forEach`.
    item: Option<String>,
}

impl Segment {
    /// A segment without an item stands for all of them.
    fn covers(&self, other: &Self) -> bool {
        self.name == other.name && (self.item.is_none() || self.item == other.item)
    }
}

impl StepPath {
    /// Every text is a path, and is printed again as it was.
    pub(crate) fn parse(text: &str) -> Self {
        let (mut segments, mut rest) = (Vec::new(), Some(text).filter(|text| !text.is_empty()));
        while let Some(text) = rest {
            let (segment, after) = first_segment(text);
            segments.push(segment);
            rest = after;
        }
        Self(segments)
    }

    /// Both of these go through the printed form, so that a path is equal to what the journal gives back for it.
    pub(crate) fn child(&self, name: &str) -> Self {
        if self.0.is_empty() { Self::parse(name) } else { Self::parse(&format!("{self}/{name}")) }
    }

    pub(crate) fn item(&self, label: &str) -> Self {
        Self::parse(&format!("{self}[{label}]"))
    }

    /// This path under another.
    pub(crate) fn under(&self, name: &str) -> Self {
        Self::parse(&format!("{name}/{self}"))
    }

    pub(crate) fn parent(&self) -> Option<Self> {
        self.0.split_last().map(|(_, above)| Self(above.to_vec())).filter(|parent| !parent.0.is_empty())
    }

    /// The id of the step at the top of the path.
    pub(crate) fn top(&self) -> &str {
        self.0.first().map_or("", |segment| &segment.name)
    }

    /// Whether it is a whole step of a phase: no item, and nothing inside one.
    pub(crate) fn is_top_level(&self) -> bool {
        matches!(self.0[..], [Segment { item: None, .. }])
    }

    pub(crate) fn is_item(&self) -> bool {
        self.0.last().is_some_and(|segment| segment.item.is_some())
    }

    pub(crate) fn label(&self) -> Option<&str> {
        self.0.last()?.item.as_deref()
    }

    /// The step that this is an item of.
    pub(crate) fn loop_of(&self) -> Option<Self> {
        let mut path = self.clone();
        path.0.last_mut()?.item.take().map(|_| path)
    }

    /// The path as the phase files know it, without items.
    pub(crate) fn without_items(&self) -> Self {
        Self(self.0.iter().map(|segment| Segment { name: segment.name.clone(), item: None }).collect())
    }

    /// Whether `other` is this step, one of its items, or anything inside those.
    pub(crate) fn contains(&self, other: &Self) -> bool {
        self.0.len() <= other.0.len() && self.0.iter().zip(&other.0).all(|(own, theirs)| own.covers(theirs))
    }

    /// Whether `other` lies below this step or item.
    pub(crate) fn encloses(&self, other: &Self) -> bool {
        self.0.len() < other.0.len() && self.contains(other)
    }

    /// The key under which a wait runs one round of one of its repairs. No step's id has a dot.
    pub(crate) fn repair(&self, number: u32, round: u32) -> Self {
        self.child(&format!("repair-{number}.{round}"))
    }

    /// Whether it belongs to the repair of a wait.
    pub(crate) fn is_of_a_repair(&self) -> bool {
        let is_round = |text: &str| text.split_once('.').is_some_and(|(_, round)| round.parse::<u32>().is_ok());
        let above = self.0.split_last().map_or(&[][..], |(_, above)| above);
        above.iter().any(|segment| segment.name.strip_prefix("repair-").is_some_and(is_round))
    }

    /// Whether an operator who typed this path meant `other`.
    pub(crate) fn names(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.contains(other)
    }
}

/// The first segment, and the text after its slash.
fn first_segment(text: &str) -> (Segment, Option<&str>) {
    let (head, after_head) = text.split_once('/').map_or((text, None), |(head, after)| (head, Some(after)));
    let with_item = head.find('[').and_then(|open| {
        let inside = &text[open + 1..];
        let ended_by_slash = inside.split_once("]/").map(|(label, after)| (label, Some(after)));
        let (label, after) = ended_by_slash.or_else(|| Some((inside.strip_suffix(']')?, None)))?;
        Some((Segment { name: text[..open].into(), item: Some(label.into()) }, after))
    });
    with_item.unwrap_or_else(|| (Segment { name: head.into(), item: None }, after_head))
}

impl fmt::Display for StepPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, Segment { name, item }) in self.0.iter().enumerate() {
            write!(f, "{}{name}", if index == 0 { "" } else { "/" })?;
            item.iter().try_for_each(|label| write!(f, "[{label}]"))?;
        }
        Ok(())
    }
}

impl From<String> for StepPath {
    fn from(text: String) -> Self {
        Self::parse(&text)
    }
}

impl From<StepPath> for String {
    fn from(path: StepPath) -> Self {
        path.to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn path(text: &str) -> StepPath {
        StepPath::parse(text)
    }

    #[test]
    fn a_step_contains_its_items_and_their_steps_and_no_namesake() {
        let inner = path("each").item("fleet-local/a[1]").child("drain");
        assert_eq!((inner.top(), inner.parent()), ("each", Some(path("each[fleet-local/a[1]]"))));
        assert!(["each", "each/drain", "each[fleet-local/a[1]]"].iter().all(|outer| path(outer).contains(&inner)));
        assert!(!["eac", "each-node", "each[b]", "drain"].iter().any(|other| path(other).contains(&inner)));
    }

    #[test]
    fn a_path_without_an_item_names_every_item_and_nothing_inside_one() {
        assert!(path("each/drain").names(&path("each[a]/drain")) && path("each").names(&path("each[a]")));
        assert!(!path("each").names(&path("each[a]/drain")) && !path("each[a]").names(&path("each")));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_text_is_printed_as_it_was_parsed(text in r"[ab/\[\] é]{0,12}") {
            prop_assert_eq!(path(&text).to_string(), text);
        }

        #[test]
        fn what_a_path_contains_sorts_directly_after_it(texts in prop::collection::vec(r"[ab](\[[xy]\])?(/[ab](\[[xy]\])?){0,2}", 12), id in "[ab]") {
            let outer = path("a[x]").child(&id);
            let mut after: Vec<_> = texts.iter().map(|text| path(text)).filter(|other| *other >= outer).collect();
            after.sort();
            prop_assert!(after.iter().skip_while(|other| outer.contains(other)).all(|other| !outer.contains(other)));
        }
    }
}
