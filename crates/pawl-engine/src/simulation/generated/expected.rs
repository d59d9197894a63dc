//! What a tree of steps must have done when it ends, worked out with no journal and no faults.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::files::{CAPTURED, CONSTANT_ITEMS};
use super::tree::{Items, Kind, Node};

pub(super) const FIRST_MEMBERS: [&str; 2] = ["m60", "m70"];

/// Each by its name.
#[derive(Default)]
pub(super) struct Expected {
    /// Each is raised exactly once.
    pub(super) counters: BTreeSet<String>,
    /// Each succeeds exactly once.
    pub(super) jobs: BTreeSet<String>,
    /// Each takes an approval of its own.
    pub(super) gates: BTreeSet<String>,
    /// These must be set, although a reboot between the phases has wiped all marks.
    pub(super) marks: BTreeSet<String>,
    pub(super) removed_marks: BTreeSet<String>,
    every_mark: BTreeSet<String>,
    members: Vec<String>,
    has_rebooted: bool,
}

/// Whether a resume runs a step again.
#[derive(Clone, Copy, PartialEq)]
enum OnResume {
    IfTransient,
    Always,
    /// It belongs to an item that has ended.
    Never,
}

impl Expected {
    pub(super) fn of([first, second]: &[Vec<Rc<Node>>; 2]) -> Self {
        let mut expected = Self { members: FIRST_MEMBERS.map(String::from).into(), ..Self::default() };
        first.iter().for_each(|node| expected.step(node, &[], OnResume::IfTransient));
        expected.has_rebooted = true;
        second.iter().for_each(|node| expected.step(node, &[], OnResume::IfTransient));
        expected
    }

    /// `values` are those of the step's variables.
    fn step(&mut self, node: &Node, values: &[String], on_resume: OnResume) {
        let on_resume = match on_resume {
            OnResume::IfTransient if node.transient => OnResume::Always,
            OnResume::IfTransient if node.items.is_some() => OnResume::Never,
            inherited => inherited,
        };
        let items = match node.items {
            None => return self.action(node, values, on_resume),
            Some(Items::Constant) => CONSTANT_ITEMS.map(String::from).into(),
            Some(_) => self.members.clone(),
        };
        for item in items {
            self.action(node, &[values, &[item]].concat(), on_resume);
        }
    }

    fn action(&mut self, node: &Node, values: &[String], on_resume: OnResume) {
        let name_with = |values: &[String]| [&[node.prefix()], values].concat().join("-");
        let name = name_with(values);
        // A count that has been made does not run again, and so rechecks nothing.
        if let Some(earlier) = node.recheck.as_ref().filter(|_| !self.counters.contains(&name)) {
            self.step(earlier, &values[..earlier.variables.len()], OnResume::Never);
        }
        match &node.kind {
            Kind::Count => drop(self.counters.insert(name)),
            Kind::StuckWait => {
                let item: Vec<_> = values.iter().filter(|value| *value != CAPTURED).cloned().collect();
                self.counters.insert(name_with(&item));
            }
            Kind::Mark { .. } => {
                let is_first_time = self.every_mark.insert(name.clone());
                if on_resume == OnResume::Always || (self.has_rebooted && is_first_time) {
                    self.marks.insert(name);
                }
            }
            Kind::MarkAndRemove { .. } => drop(self.removed_marks.insert(name)),
            Kind::AddMember(member) => self.members.push(member.clone()),
            Kind::Job { .. } => drop(self.jobs.insert(name)),
            Kind::Approve => drop(self.gates.insert(name)),
            Kind::Group { captures, steps } => {
                let values: Vec<_> = values.iter().cloned().chain(captures.then(|| CAPTURED.into())).collect();
                steps.iter().for_each(|step| self.step(step, &values, on_resume));
            }
            Kind::SkippedCount | Kind::Wait | Kind::Check | Kind::Tell(_) => {}
        }
    }
}
