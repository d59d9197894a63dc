//! A new text for a file on the host, computed from the old one.
//!
//! No text leaves the host. The journal gets salted digests, which tell a resume whether the write was made; if it was
//! not, the text is computed again. The diff is shown only of a file that every user of the host may read.

use pawl_host::{Drafted, Host};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use similar::TextDiff;

use super::{answer, planned};
use crate::cluster::Address;
use crate::effects::protocol::{Answer, Decision, Description, Effect, Intent, Planned};
use crate::event::Verb;
use crate::journal::Permit;
use crate::secret::{MASK, Masker};
use crate::sources::{Bound, on_the_host};
use crate::stop::{Reason, Result};

/// `None` is no file.
type Text = Option<String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct NewText {
    /// The digest of the text that it was computed from.
    before: Option<String>,
    after: Option<After>,
    #[serde(default)]
    salt: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum After {
    Digest {
        digest: String,
    },
    /// As earlier releases journalled it.
    Text(String),
}

impl NewText {
    fn between(before: &Text, after: &Text) -> Self {
        let salt = format!("{:032x}", fastrand::u128(..));
        let after = digest(&salt, after).map(|digest| After::Digest { digest });
        Self { before: digest(&salt, before), after, salt }
    }

    fn leads_to(&self, text: &Text) -> bool {
        match &self.after {
            Some(After::Digest { digest: wanted }) => digest(&self.salt, text).as_ref() == Some(wanted),
            Some(After::Text(wanted)) => text.as_ref() == Some(wanted),
            None => text.is_none(),
        }
    }
}

impl Intent for NewText {
    /// Even a salted digest confirms a guess at a short token.
    fn is_confidential(&self) -> bool {
        true
    }
}

pub(crate) struct FileEdit<'a> {
    host: Host,
    /// Its name is the file's path.
    target: Address,
    jq: Bound<'a>,
    masker: &'a Masker,
    /// The step has read a Secret, or puts a secret in the file, so the file becomes private.
    sensitive: bool,
    /// What this process has computed for the file, if it has.
    computed: Option<Text>,
}

pub(crate) struct Found {
    text: Text,
    is_private: bool,
}

fn digest(salt: &str, text: &Text) -> Option<String> {
    text.as_ref().map(|text| hex::encode(Sha256::new().chain_update(salt).chain_update(text).finalize()))
}

/// `has_text` says that this process holds the text that the intent leads to.
fn decide(intent: &NewText, target: &Address, now: &Text, has_text: bool, in_doubt: bool) -> Decision<NewText> {
    if intent.leads_to(now) {
        Decision::Done(intent.clone())
    } else if digest(&intent.salt, now) == intent.before {
        if has_text { Decision::Send } else { Decision::Replan }
    } else if in_doubt {
        let cause = format!("{target}: a write may or may not have been made, and someone else has changed it since");
        Decision::Doubt(Reason::InDoubt.because(cause))
    } else {
        Decision::Replan
    }
}

impl<'a> FileEdit<'a> {
    pub(crate) fn new(host: Host, target: Address, jq: Bound<'a>, masker: &'a Masker, sensitive: bool) -> Self {
        Self { host, target, jq, masker, sensitive, computed: None }
    }

    fn text_for(&self, intent: &NewText) -> Option<&Text> {
        self.computed.as_ref().filter(|text| intent.leads_to(text))
    }
}

impl Effect for FileEdit<'_> {
    type Intent = NewText;
    type Observed = Found;

    fn target(&self) -> &Address {
        &self.target
    }

    async fn observe(&mut self, _: Option<&NewText>) -> Result<Found> {
        let text = self.host.read(&self.target.name).map_err(on_the_host)?;
        Ok(Found { text, is_private: self.host.is_private(&self.target.name).map_err(on_the_host)? })
    }

    async fn intend(&mut self, now: &Found) -> Result<Option<NewText>> {
        let result = self.jq.marked(&self.masker.host_file(now.text.as_deref(), now.is_private))?;
        let after = match result.json().map_err(|error| self.jq.stop(error))? {
            Value::Null => None,
            Value::String(text) => Some(text),
            _ => return Err(Reason::Failed.because(format!("{}: `jq` must give a string or null", self.target))),
        };
        if !now.is_private {
            self.masker.learn_result(&result, self.sensitive);
        }
        let old_secrets = self.masker.host_file(now.text.as_deref(), false).secret_texts();
        let has_new_secret = result.secret_texts().iter().any(|secret| !old_secrets.contains(secret));
        self.sensitive |= !now.is_private && has_new_secret && self.masker.hides_any(&result);
        let intent = (after != now.text).then(|| NewText::between(&now.text, &after));
        self.computed = Some(after);
        Ok(intent)
    }

    fn decide(&self, intent: &NewText, now: &Found, in_doubt: bool) -> Decision<NewText> {
        decide(intent, &self.target, &now.text, self.text_for(intent).is_some(), in_doubt)
    }

    async fn send(&mut self, _: Permit, intent: &NewText, _: &Found) -> Result<Answer<NewText>> {
        let written = match self.text_for(intent).expect("only an intent whose text is at hand is sent") {
            Some(text) if self.sensitive => self.host.write_private(&self.target.name, text),
            Some(text) => self.host.write(&self.target.name, text),
            None => self.host.remove(&self.target.name),
        };
        Ok(answer(intent, written))
    }

    async fn preview(&mut self, intent: NewText, now: &Found) -> Result<Vec<Planned>> {
        let drafted = match self.text_for(&intent).cloned() {
            Some(Some(text)) => Drafted::Text { text, is_private: self.sensitive || now.is_private },
            Some(None) => Drafted::Absent,
            None => Drafted::Unknown(format!("a write to {} is in doubt", self.target)),
        };
        self.host.pretend(&self.target.name, drafted).map_err(on_the_host)?;
        Ok(planned(&self.target, self.describe(&intent, now)))
    }

    fn describe(&self, intent: &NewText, now: &Found) -> Description {
        let verb = match (&intent.before, &intent.after) {
            (None, _) => Verb::Create,
            (_, None) => Verb::Delete,
            _ => Verb::Change,
        };
        let after = self.text_for(intent).unwrap_or(&now.text);
        let [old, new] = [&now.text, after].map(|text| text.as_deref().unwrap_or_default());
        let diff = match self.sensitive || now.is_private {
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
    use serde_json::json;

    use super::*;

    fn text(text: &str) -> Text {
        Some(text.to_owned())
    }

    #[test]
    fn a_text_is_written_only_over_the_one_that_it_was_computed_from() {
        let target = Address::new("host", None, "/f");
        let released = serde_json::from_value(json!({"before": digest("", &text("a")), "after": "ab"})).unwrap();
        for intent in [NewText::between(&text("a"), &text("ab")), released] {
            assert_eq!(decide(&intent, &target, &text("a"), true, true), Decision::Send);
            assert_eq!(decide(&intent, &target, &text("a"), false, true), Decision::Replan);
            assert_eq!(decide(&intent, &target, &text("ab"), false, true), Decision::Done(intent.clone()));
            assert_eq!(decide(&intent, &target, &None, true, false), Decision::Replan);
            assert!(matches!(decide(&intent, &target, &text("abc"), true, true), Decision::Doubt(_)));
        }
    }

    #[test]
    fn the_journal_gets_neither_a_text_nor_its_plain_digest() {
        let stored = json!(NewText::between(&text("old-token"), &text("new-token"))).to_string();
        for token in ["old-token", "new-token"] {
            assert!(!stored.contains(token) && !stored.contains(&digest("", &text(token)).unwrap()), "{stored}");
        }
    }
}
