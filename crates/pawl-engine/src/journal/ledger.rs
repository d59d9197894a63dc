//! The journal in memory, with the values of its vault. What is noted here is stored with the next checkpoint.
//!
//! That is early enough: nothing is sent without a checkpoint, so whatever a kill takes from the ledger has had no
//! effect yet, or is an intent that is still in the stored journal.

use std::cell::{Ref, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use pawl_phases::jq::{Data, Marks};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::format::ArchivePart;
use super::used_secrets::UsedSecrets;
use super::{Entry, Happening, Items, Journal, Order, Pending, StepPath, Stored, Transition, Written};
use crate::cluster::Address;
use crate::event::{Diagnosis, Event};
use crate::reporter::Reporter;
use crate::stop::{Reason, Result, Stop};

/// In bytes of JSON: one value in the checkpoint, and all of them. Any other goes to the vault.
const LARGEST_PLAIN: usize = 4 << 10;
const ALL_PLAIN: usize = 96 << 10;
/// In bytes of JSON: finished work beyond this moves from the checkpoint to the archive.
const RECENT_WORK: usize = 12 << 10;
/// The limits of one value. JSON readers stop at 128 levels, and the archive puts a value a few levels down.
const LARGEST_VALUE: usize = 64 << 20;
const DEEPEST_VALUE: usize = 116;
const _: () = assert!(pawl_phases::jq::MAX_DEPTH <= DEEPEST_VALUE, "an expression's result is stored unchecked");

pub(crate) struct Ledger<'a> {
    reporter: &'a Reporter,
    journal: RefCell<Journal>,
    /// The values of the vault, as JSON text, which takes a fifth of the memory.
    sealed: RefCell<BTreeMap<String, Rc<str>>>,
    used_secrets: RefCell<UsedSecrets>,
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(reporter: &'a Reporter) -> Self {
        Self { reporter, journal: RefCell::default(), sealed: RefCell::default(), used_secrets: RefCell::default() }
    }

    /// Starts from a journal that was read or is new. Its values come with `Vault::open`.
    pub(crate) fn load(&self, journal: Journal) {
        self.journal.replace(journal);
        self.sealed.take();
        self.used_secrets.take();
    }

    /// Takes in what the vault holds for the loaded journal. The parts of the archive come oldest first.
    pub(super) fn fill(&self, values: Vec<(String, Value)>, archive: impl Iterator<Item = (String, ArchivePart)>) {
        self.sealed.replace(values.into_iter().map(|(key, value)| (key, value.to_string().into())).collect());
        let journal = &mut *self.journal.borrow_mut();
        for (key, part) in archive {
            journal.steps.archived.extend(part.steps);
            journal.writes.archived.extend(part.writes);
            journal.loops.archived.extend(part.loops);
            journal.index.archive_keys.push(key);
        }
        journal.reindex();
        let masker = &self.reporter.masker;
        for stored in journal.captured.values().filter(|stored| matches!(stored, Stored::Secret(_))) {
            masker.learn(&self.value(stored));
        }
        let list = |key: &String| (key.clone(), serde_json::from_str(&self.sealed(key)).unwrap_or_default());
        self.used_secrets.replace(UsedSecrets::resume(journal.used_secrets.iter().map(list).collect(), masker));
    }

    pub(crate) fn read(&self) -> Ref<'_, Journal> {
        self.journal.borrow()
    }

    pub(crate) fn apply(&self, transition: Transition) -> Result<()> {
        let refused = |why| Reason::Unfit.because(format!("the journal does not allow the next move: {why}"));
        self.journal.borrow_mut().apply(transition).map_err(refused)
    }

    /// For the moves that are legal in every state.
    pub(crate) fn always(&self, transition: Transition) {
        self.apply(transition).expect("this move has no precondition");
    }

    /// Adds to the history.
    pub(crate) fn note(&self, what: Happening) {
        let entry = Entry { number: self.read().history.next_number(), at: Timestamp::now(), what };
        self.always(Transition::Noted(self.reporter.mask(entry).json()));
    }

    /// Keeps a warning for the summary.
    pub(crate) fn warn(&self, step: &impl ToString, message: &str) {
        let warning = self.reporter.mask(format!("{}: {message}", step.to_string()));
        if !self.read().warnings.contains(&warning) {
            self.always(Transition::Warned(warning));
            self.note(Happening::Warning { step: step.to_string(), message: message.into() });
        }
    }

    /// Tells the caller and the history which objects a step is about to fail for.
    pub(crate) fn offer(&self, step: String, objects: &[String]) {
        let can_be_shown = objects.iter().filter(|object| !self.reporter.masker.finds_any(object));
        let objects: Vec<String> =
            IndexSet::<_>::from_iter(can_be_shown).into_iter().take(Diagnosis::MOST_ACCEPTABLE).cloned().collect();
        if !objects.is_empty() {
            self.note(Happening::AtFault { step: step.clone(), objects: objects.clone() });
            self.reporter.emit(Event::AtFault { step, objects });
        }
    }

    /// Before the first change, a bad file or expression is bad input. After it, it is a step that failed.
    pub(crate) fn fault(&self) -> Reason {
        if self.read().committed { Reason::Failed } else { Reason::BadInput }
    }

    /// Makes a value ready for a transition, or refuses one that could not be read again.
    pub(crate) fn store(&self, name: &str, value: Value, secret: bool) -> Result<Stored> {
        self.ensure_readable(name, &value)?;
        self.store_text(name, value.to_string(), secret || self.reporter.masker.holds_a_copy(&value))
    }

    pub(crate) fn ensure_readable(&self, name: &str, value: &Value) -> Result<()> {
        let levels = depth(value);
        if levels > DEEPEST_VALUE {
            return Err(self.no_room(name, format!("it nests {levels} levels deep, and the limit is {DEEPEST_VALUE}")));
        }
        Ok(())
    }

    /// The same as [`Self::store`] for a variable, as its JSON text and its marks. [`Self::data`] joins them again.
    pub(crate) fn store_result(&self, name: &str, text: String, marks: &Marks, sensitive: bool) -> Result<Stored> {
        Ok(match self.store_text(name, text, sensitive || !marks.is_empty())? {
            Stored::Secret(value) => Stored::Marked { value, marks: self.seal(json!(marks).to_string()), sensitive },
            open => open,
        })
    }

    /// This is the only way into the checkpoint for a value, and one that holds a known secret goes to the vault
    /// whatever `secret` says.
    fn store_text(&self, name: &str, text: String, secret: bool) -> Result<Stored> {
        let size = text.len();
        if size > LARGEST_VALUE {
            let why = format!("it has {} MiB, and the limit is {} MiB", size >> 20, LARGEST_VALUE >> 20);
            return Err(self.no_room(name, why));
        }
        let secret = self.reporter.masker.note_use(&text) || secret;
        Ok(match secret {
            true => Stored::Secret(self.seal(text)),
            false if size > LARGEST_PLAIN || size + self.plain_size() > ALL_PLAIN => Stored::Large(self.seal(text)),
            false => Stored::Plain(serde_json::from_str(&text).expect("pawl wrote this JSON")),
        })
    }

    fn no_room(&self, name: &str, why: String) -> Stop {
        self.fault().because(format!("{name} does not fit in the journal: {why}"))
    }

    fn plain_size(&self) -> usize {
        let size = |stored: &Stored| if let Stored::Plain(value) = stored { value.to_string().len() } else { 0 };
        self.read().values().map(size).sum()
    }

    fn seal(&self, text: String) -> String {
        let key = format!("{:016x}", fastrand::u64(..));
        self.sealed.borrow_mut().insert(key.clone(), text.into());
        key
    }

    pub(super) fn sealed(&self, key: &str) -> Rc<str> {
        self.sealed.borrow().get(key).cloned().unwrap_or_else(|| "null".into())
    }

    /// A stored value as JSON text.
    fn text(&self, stored: &Stored) -> Rc<str> {
        match stored {
            Stored::Plain(value) => value.to_string().into(),
            Stored::Secret(key) | Stored::Large(key) | Stored::Marked { value: key, .. } => self.sealed(key),
        }
    }

    /// A stored value for an expression, with its secrets marked.
    pub(crate) fn data(&self, stored: &Stored) -> Data {
        let data = Data::from_json_text(&self.text(stored));
        match stored.key_of_marks().and_then(|key| serde_json::from_str(&self.sealed(key)).ok()) {
            Some(marks) => data.with_marks(&marks),
            None if stored.is_secret() => data.into_secret(),
            None => data,
        }
    }

    pub(crate) fn value(&self, stored: &Stored) -> Value {
        match stored {
            Stored::Plain(value) => value.clone(),
            _ => serde_json::from_str(&self.text(stored)).expect("`store` refuses what cannot be read again"),
        }
    }

    pub(crate) fn typed<T: DeserializeOwned>(&self, key: &StepPath, stored: &Stored) -> Result<T> {
        let damaged =
            |_| Reason::Unfit.because(format!("the journal's record of {key} is damaged, or of another kind of step"));
        T::deserialize(self.value(stored)).map_err(damaged)
    }

    pub(crate) fn intent<T: DeserializeOwned>(&self, key: &StepPath) -> Result<Option<T>> {
        self.read().intents.get(key).map(|pending| self.typed(key, &pending.intent)).transpose()
    }

    /// Notes an intent, unless the journal has that very one.
    pub(crate) fn intend(
        &self,
        key: &StepPath,
        target: &Address,
        intent: Value,
        secret: bool,
        restorable: bool,
    ) -> Result<()> {
        let earlier = self.read().intents.get(key).cloned();
        if earlier.as_ref().is_some_and(|earlier| self.value(&earlier.intent) == intent) {
            return Ok(());
        }
        let pending = Pending {
            target: self.reporter.mask(target.clone()),
            object: target.digest(),
            intent: self.store(&format!("the change to {target}"), intent, secret)?,
            restorable,
            undecided: false,
            since: earlier.and_then(|earlier| earlier.since).or_else(|| Some(Timestamp::now())),
            unknown: Default::default(),
        };
        self.apply(Transition::Intended { key: key.clone(), pending })
    }

    /// Takes in the stored orders that are new, and tells whether one of them interrupts the work.
    pub(crate) fn obey(&self, orders: &[Order]) -> bool {
        let obeyed = self.read().obeyed;
        orders.iter().skip(obeyed).filter(|order| self.take_order(order, true)).count() > 0
    }

    pub(crate) fn take_order(&self, order: &Order, stored: bool) -> bool {
        let Order { instruction, by, at } = order;
        let interrupts = self.read().is_interrupted_by(instruction);
        let is_news = !stored || self.read().obeyed >= self.read().index.orders_in_history;
        let reason = instruction.reason().map(String::from);
        let masked_reason = self.reporter.mask(reason.clone().unwrap_or_default());
        self.always(Transition::Ordered { order: self.reporter.mask(order.clone()), reason: masked_reason, stored });
        if is_news {
            self.note(Happening::Order { command: instruction.command(), reason, by: by.clone(), given: *at, stored });
        }
        interrupts
    }

    /// Moves finished work to the archive if there is enough of it, and forgets the values that are no longer needed.
    pub(crate) fn compact(&self) {
        self.keep_used_secrets();
        let part = self.finished_work();
        if let Some(part) = part.filter(|_| !self.read().state.has_ended()) {
            self.always(Transition::Archived { key: self.seal(json!(part).to_string()), part });
        }
        let overflow = || self.read().history.overflow();
        while let Some(entries) = overflow() {
            self.always(Transition::HistoryPaged { entries });
        }
        // The archive grows with the run, so its keys are gone through only when there is something to forget.
        let needed = self.read().keys_beside_the_archive().count() + self.read().index.archive_keys.len();
        if self.sealed.borrow().len() > needed {
            let wanted = self.read().vault_keys();
            self.sealed.borrow_mut().retain(|key, _| wanted.contains(key));
        }
    }

    /// Until the first intent nothing has left this process that a later one would not read again.
    fn keep_used_secrets(&self) {
        if !self.read().committed || self.read().state.has_ended() {
            return;
        }
        let seal = |secrets: &[String]| self.seal(json!(secrets).to_string());
        if let Some(keys) = self.used_secrets.borrow_mut().catch_up(&self.reporter.masker, seal) {
            self.always(Transition::SecretsUsed(keys));
        }
    }

    /// The steps of the phases themselves stay, so that `status` needs no more than the checkpoint to show them.
    fn finished_work(&self) -> Option<ArchivePart> {
        let journal = self.read();
        let steps =
            journal.steps.recent.iter().filter(|(path, record)| record.state.has_ended() && !path.is_top_level());
        let steps: IndexMap<_, _> = steps.collect();
        let is_finished = |path: &StepPath| !path.is_top_level() && journal.step_state(path).has_ended();
        let loops = journal.loops.recent.iter().filter(|(path, list)| list.lasting && is_finished(path));
        let loops: IndexMap<_, _> = loops.collect();
        let whole = |list: &Items| Items {
            items: Stored::Plain(self.value(&list.items)),
            secret: list.is_secret(),
            ..list.clone()
        };
        let size = serde_json::to_vec(&(&steps, &journal.writes, &loops)).map_or(0, |text| text.len());
        let self_contained = |written: &Written| {
            let undo = written.undo.as_ref().map(|undo| Stored::Plain(self.value(undo)));
            Written { undo, ..written.clone() }
        };
        (size > RECENT_WORK).then(|| ArchivePart {
            previous: journal.archive.clone(),
            steps: steps.into_iter().map(|(path, record)| (path.clone(), record.clone())).collect(),
            writes: journal.writes.recent.iter().map(|(key, written)| (key.clone(), self_contained(written))).collect(),
            loops: loops.into_iter().map(|(path, list)| (path.clone(), whole(list))).collect(),
        })
    }
}
