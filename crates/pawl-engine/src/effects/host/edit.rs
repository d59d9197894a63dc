//! A new text for a file on the host, computed from the old one.

use pawl_host::Host;
use pawl_phases::jq::Data;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use similar::TextDiff;

use super::{answer, planned};
use crate::cluster::Address;
use crate::effects::protocol::{Answer, Decision, Description, Effect, Intent, Planned};
use crate::event::Verb;
use crate::journal::Permit;
use crate::secret::MASK;
use crate::sources::{Bound, on_the_host};
use crate::stop::{Reason, Result};

/// `None` is no file.
type Text = Option<String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct NewText {
    /// The digest of the text that it was computed from.
    before: Option<String>,
    after: Text,
}

impl Intent for NewText {
    /// A host's files hold tokens that pawl has no way to recognise.
    fn is_confidential(&self) -> bool {
        true
    }
}

pub(crate) struct FileEdit<'a> {
    pub(crate) host: Host,
    /// Its name is the file's path.
    pub(crate) target: Address,
    pub(crate) jq: Bound<'a>,
    /// The diff is left out.
    pub(crate) sensitive: bool,
}

fn digest(text: &Text) -> Option<String> {
    text.as_ref().map(|text| hex::encode(Sha256::digest(text)))
}

fn decide(intent: &NewText, target: &Address, now: &Text, in_doubt: bool) -> Decision<NewText> {
    if *now == intent.after {
        Decision::Done(intent.clone())
    } else if digest(now) == intent.before {
        Decision::Send
    } else if in_doubt {
        let cause = format!("{target}: a write may or may not have been made, and someone else has changed it since");
        Decision::Doubt(Reason::InDoubt.because(cause))
    } else {
        Decision::Replan
    }
}

impl Effect for FileEdit<'_> {
    type Intent = NewText;
    type Observed = Text;

    fn target(&self) -> &Address {
        &self.target
    }

    async fn observe(&mut self, _: Option<&NewText>) -> Result<Text> {
        self.host.read(&self.target.name).map_err(on_the_host)
    }

    async fn intend(&mut self, now: &Text) -> Result<Option<NewText>> {
        let after = match self.jq.one(&Data::from(&json!(now)))? {
            Value::Null => None,
            Value::String(text) => Some(text),
            _ => return Err(Reason::Failed.because(format!("{}: `jq` must give a string or null", self.target))),
        };
        Ok((after != *now).then(|| NewText { before: digest(now), after }))
    }

    fn decide(&self, intent: &NewText, now: &Text, in_doubt: bool) -> Decision<NewText> {
        decide(intent, &self.target, now, in_doubt)
    }

    async fn send(&mut self, _: Permit, intent: &NewText, _: &Text) -> Result<Answer<NewText>> {
        let written = match &intent.after {
            Some(text) => self.host.write(&self.target.name, text),
            None => self.host.remove(&self.target.name),
        };
        Ok(answer(intent, written))
    }

    async fn preview(&mut self, intent: NewText, now: &Text) -> Result<Vec<Planned>> {
        Ok(planned(&self.target, self.describe(&intent, now)))
    }

    fn describe(&self, intent: &NewText, now: &Text) -> Description {
        let verb = match (&intent.before, &intent.after) {
            (None, _) => Verb::Create,
            (_, None) => Verb::Delete,
            _ => Verb::Change,
        };
        let [old, new] = [now, &intent.after].map(|text| text.as_deref().unwrap_or_default());
        let diff = match self.sensitive {
            true => format!("+{MASK}\n"),
            false => {
                TextDiff::from_lines(old, new).unified_diff().context_radius(0).missing_newline_hint(false).to_string()
            }
        };
        Description { verb, fields: Vec::new(), diff }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_written_only_over_the_one_that_it_was_computed_from() {
        let text = |text: &str| Some(text.to_owned());
        let (intent, target) =
            (NewText { before: digest(&text("a")), after: text("ab") }, Address::new("host", None, "/f"));
        assert_eq!(decide(&intent, &target, &text("a"), true), Decision::Send);
        assert_eq!(decide(&intent, &target, &text("ab"), true), Decision::Done(intent.clone()));
        assert_eq!(decide(&intent, &target, &None, false), Decision::Replan);
        assert!(matches!(decide(&intent, &target, &text("abc"), true), Decision::Doubt(_)));
    }
}
