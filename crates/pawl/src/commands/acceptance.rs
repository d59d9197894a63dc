//! The value of `--accept`.

use super::order::object;

/// One object that a step is not to hold against the run.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Acceptance {
    pub(super) step: String,
    pub(super) object: String,
}

impl Acceptance {
    /// Reads `STEP=OBJECT`. The object, and an item's label in the step, may have equals signs of their own.
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let is_whole_step = |step: &str| step.matches('[').count() <= step.matches(']').count();
        let mut splits = text.match_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
        match splits.find(|(step, _)| is_whole_step(step)) {
            Some((step, name)) if !step.is_empty() => Ok(Self { step: step.into(), object: object(name)? }),
            _ => Err("write it as STEP=OBJECT"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_step_ends_at_the_first_equals_sign_outside_a_label() {
        let expected = Acceptance { step: "each[a=b]/ready".into(), object: "shop/c=d".into() };
        assert_eq!(Acceptance::parse("each[a=b]/ready=shop/c=d"), Ok(expected));
        assert!(["ready", "=a", "ready=", "each[a=b]"].iter().all(|text| Acceptance::parse(text).is_err()));
    }
}
