//! The secrets that a run has put to use, which the vault keeps for the process that resumes it.
//!
//! A password that one process has written to an object can come back to the next in any diff or error, though that one
//! never reads its Secret.
//!
//! A value in the vault never changes, so the secrets are kept as a few lists. A new list takes in those before it that
//! are no longer than itself, so each secret is written a logarithmic number of times.

use std::collections::HashSet;

use crate::secret::Masker;

#[derive(Default)]
pub(super) struct UsedSecrets {
    /// Each with its key in the vault, the longest first.
    lists: Vec<(String, Vec<String>)>,
    kept: HashSet<String>,
    /// How many of the masker's used secrets have been looked at.
    seen: usize,
}

impl UsedSecrets {
    /// Takes over the lists that a journal has, and teaches them to the masker.
    pub(super) fn resume(lists: Vec<(String, Vec<String>)>, masker: &Masker) -> Self {
        let kept: HashSet<String> = lists.iter().flat_map(|(_, secrets)| secrets).cloned().collect();
        kept.iter().for_each(|secret| masker.learn_text(secret));
        Self { lists, kept, seen: 0 }
    }

    /// Adds those that are new, and then gives the keys of all lists. `seal` gives the key for a list.
    pub(super) fn catch_up(&mut self, masker: &Masker, seal: impl FnOnce(&[String]) -> String) -> Option<Vec<String>> {
        let mut new = masker.used_after(self.seen);
        self.seen += new.len();
        new.retain(|secret| self.kept.insert(secret.clone()));
        if new.is_empty() {
            return None;
        }
        while let Some((_, older)) = self.lists.pop_if(|(_, older)| older.len() <= new.len()) {
            new.extend(older);
        }
        self.lists.push((seal(&new), new));
        Some(self.lists.iter().map(|(key, _)| key.clone()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_secrets_are_kept_in_few_lists_and_a_resume_knows_them_all() {
        let masker = Masker::default();
        let mut used = UsedSecrets::default();
        let mut written = 0;
        let secrets: Vec<String> = (1000..1100).map(|number| format!("canary-{number}")).collect();
        for secret in &secrets {
            masker.learn_text(secret);
            masker.note_use(secret);
            let seal = |list: &[String]| {
                written += list.len();
                secret.clone()
            };
            assert!(used.catch_up(&masker, seal).is_some_and(|keys| keys.len() <= 7));
        }
        assert!(written < 7 * secrets.len(), "{written}");

        let next = Masker::default();
        let mut resumed = UsedSecrets::resume(used.lists, &next);
        assert!(secrets.iter().all(|secret| next.note_use(secret)));
        assert_eq!(resumed.catch_up(&next, |_| unreachable!("the vault has them all")), None);
    }
}
