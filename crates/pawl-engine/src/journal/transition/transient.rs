//! What the journal keeps of a transient step when that runs again.
//!
//! The records of its changes stay, for an abort, but *lapse*: they no longer count as made. One that a lasting step has
//! since overwritten does not lapse, so that a resume cannot pause again what the run has unpaused.

use crate::cluster::Address;
use crate::journal::format::Index;
use crate::journal::{Journal, Pending, StepPath, Written};

impl Journal {
    /// What a repair has done still counts, and so does an intent that an operator or a program's rules must settle.
    pub(super) fn forget(&mut self, path: &StepPath) {
        let is_meant = |inner: &StepPath| path.contains(inner) && !inner.is_of_a_repair();
        let must_be_settled = |pending: &Pending| pending.undecided || pending.target.resource == Address::PROGRAM;
        let given_up = self.intents.iter().filter(|(key, pending)| is_meant(key) && !must_be_settled(pending));
        let given_up: Vec<_> = given_up.map(|(key, _)| key.clone()).collect();
        self.abandon(|key| given_up.contains(key));

        self.steps.retain(|inner, _| !is_meant(inner));
        self.captured.retain(|name, _| !path.encloses(name));
        for (_, list) in self.loops.iter_mut().filter(|(inner, _)| is_meant(inner)) {
            list.lapsed = true;
        }
        for (_, written) in self.writes.iter_mut().filter(|(key, _)| is_meant(key)) {
            written.lapsed = !written.overwritten;
        }
    }

    pub(super) fn overwrite(&mut self, object: &str, paths: Option<Vec<String>>) {
        let is_hit = |own: &Vec<String>| paths.as_ref().is_none_or(|paths| own.iter().any(|path| paths.contains(path)));
        for key in self.index.transient_writes.get(object).cloned().unwrap_or_default() {
            let Some(written) = self.writes.get(&key) else { continue };
            if written.object == object && written.transient_paths.as_ref().is_some_and(is_hit) {
                self.put_write(key, Written { transient_paths: None, overwritten: true, ..written.clone() });
            }
        }
    }
}

impl Index {
    pub(super) fn note_if_transient(&mut self, key: &StepPath, written: &Written) {
        if written.transient_paths.is_some() {
            self.transient_writes.entry(written.object.clone()).or_default().insert(key.clone());
        }
    }
}
