//! Journals of earlier formats. A migration happens in memory, and is stored by whoever takes the journal next.

use indexmap::IndexMap;

use super::format::{FORMAT, Items, StepRecord};
use super::{Journal, State, StepPath, StepState, Stored};

/// Format 1 has the same fields as format 2, or fewer. It kept the items of a `forEach` among the captured values, had
/// no record of a loop as a whole, and told the order of its writes by their place.
pub(super) fn from_format_1(mut journal: Journal) -> Journal {
    journal.format = FORMAT;
    for (name, value) in std::mem::take(&mut journal.captured) {
        match name.to_string().strip_prefix("items of ") {
            Some(step) => drop(journal.loops.recent.insert(StepPath::parse(step), Items::new(value, false))),
            None => drop(journal.captured.insert(name, value)),
        }
    }
    let loops = journal.loops.iter().filter(|(path, _)| journal.steps.get(path).is_none());
    let mut records: IndexMap<_, _> =
        loops.map(|(path, list)| (path.clone(), loop_record(&journal, path, list))).collect();
    records.append(&mut journal.steps.recent);
    journal.steps.recent = records;

    for pending in journal.intents.values_mut() {
        pending.object = pending.target.digest();
    }
    for (written, number) in journal.writes.recent.values_mut().zip(1..) {
        written.number = number;
        written.object = written.target.digest();
        written.secret = written.undo.as_ref().is_some_and(Stored::is_secret);
    }
    journal.write_count = journal.writes.recent.len() as u64;
    journal.reindex();
    journal
}

/// A loop counts as running unless all of its items are known to have ended. A resume then goes through it again, and
/// passes over those that have.
fn loop_record(journal: &Journal, path: &StepPath, list: &Items) -> StepRecord {
    let items: Vec<_> =
        journal.steps.recent.iter().filter(|(item, _)| path.names(item)).map(|(_, record)| record).collect();
    let ended = items.iter().filter(|record| record.state.has_ended()).count();
    let is_whole = matches!(&list.items, Stored::Plain(all) if all.as_array().is_some_and(|all| all.len() == ended));
    let id = path.to_string().rsplit('/').next().unwrap_or_default().into();
    let state = if is_whole || journal.state == State::Finished { StepState::Done } else { StepState::Running };
    StepRecord { seconds: items.iter().map(|record| record.seconds).sum(), ..StepRecord::new(id, state) }
}
