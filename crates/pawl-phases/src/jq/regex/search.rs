//! The matcher. It backtracks on a stack of its own, and pays the meter as it goes.

use std::ops::{Range, RangeInclusive};

use super::classes::{self, BARE_WORD};
use super::compile::Instruction;
use super::parse::{Anchor, Apart};
use super::{Match, Regex};
use crate::jq::limits::{self, Limit, MAX_BYTES, MAX_ENTRIES};

const INSTRUCTIONS_IN_A_STEP: usize = 4;

/// The first match that starts at one of these positions.
pub(super) fn first(regex: &Regex, text: &[char], starts: RangeInclusive<usize>) -> Option<Match> {
    limits::copy_items(regex.slots);
    let slots = vec![None; regex.slots];
    let mut matcher = Matcher { regex, text, slots, undo: Vec::new(), instructions: 0, tried: Vec::new() };
    let is_anchored = matches!(regex.program[0], Instruction::Anchor(Anchor::Start));
    let whole = starts.take_while(|start| *start == 0 || !is_anchored).find_map(|start| {
        let goal = if regex.skips_empty_matches { Goal::EndAfter(start) } else { Goal::Match };
        Some(start..matcher.run(0, start, goal)?)
    })?;
    Some(Match { whole, groups: (0..regex.group_names.len()).map(|group| matcher.group(group)).collect() })
}

/// When the end of the instructions counts as a match.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// Always. This is the whole pattern.
    Match,
    /// Always. This is a part of it.
    Part,
    EndAfter(usize),
    EndAt(usize),
}

enum Undo {
    Resume { address: usize, position: usize },
    Restore { slot: usize, to: Option<usize> },
}

struct Matcher<'a> {
    regex: &'a Regex,
    text: &'a [char],
    slots: Vec<Option<usize>>,
    undo: Vec<Undo>,
    instructions: usize,
    /// One bit for each instruction at each position. Empty until the search has taken long enough to be worth it.
    tried: Vec<u64>,
}

impl Matcher<'_> {
    /// Gives the position at which the match ends. After a failure, the slots are as they were.
    fn run(&mut self, mut address: usize, mut position: usize, goal: Goal) -> Option<usize> {
        let floor = self.undo.len();
        loop {
            self.instructions += 1;
            if self.instructions.is_multiple_of(INSTRUCTIONS_IN_A_STEP) {
                limits::spend(1);
            }
            let is_done = matches!(self.regex.program[address], Instruction::Done);
            let next = match goal {
                _ if !is_done => self.step(address, position, goal),
                Goal::EndAfter(start) if position <= start => None,
                Goal::EndAt(end) if position != end => None,
                _ => return Some(position),
            };
            (address, position) = next.or_else(|| self.backtrack(floor))?;
        }
    }

    /// Gives the next address and position, unless the instruction fails.
    fn step(&mut self, address: usize, position: usize, goal: Goal) -> Option<(usize, usize)> {
        let here = self.text.get(position).copied();
        let taken = match &self.regex.program[address] {
            Instruction::Character(wanted) => (here? == *wanted).then_some(1)?,
            Instruction::Set(set) => classes::contains(set, here?).then_some(1)?,
            Instruction::Anchor(anchor) => self.is_at(*anchor, position).then_some(0)?,
            Instruction::Fork(..) if goal == Goal::Match && self.has_failed_before(address, position) => return None,
            Instruction::Fork(first, second) => {
                self.remember(Undo::Resume { address: *second, position });
                return Some((*first, position));
            }
            Instruction::Jump(to) => return Some((*to, position)),
            Instruction::Save(slot) => {
                let before = self.slots[*slot].replace(position);
                self.remember(Undo::Restore { slot: *slot, to: before });
                0
            }
            Instruction::LeaveUnlessMoved { slot, to } if self.slots[*slot] == Some(position) => {
                return Some((*to, position));
            }
            Instruction::LeaveUnlessMoved { .. } | Instruction::Done => 0,
            Instruction::BackReference(group) => {
                let earlier = self.text.get(self.group(*group)?)?;
                limits::read_bytes(earlier.len());
                self.text[position..].starts_with(earlier).then_some(earlier.len())?
            }
            Instruction::Apart { kind, widths, then } => {
                return Some((*then, self.apart(*kind, widths, address + 1, position)?));
            }
        };
        Some((address + 1, position + taken))
    }

    fn remember(&mut self, undo: Undo) {
        Limit::Choices.stop_if(self.undo.len() >= MAX_ENTRIES);
        self.undo.push(undo);
    }

    fn backtrack(&mut self, floor: usize) -> Option<(usize, usize)> {
        while self.undo.len() > floor {
            match self.undo.pop()? {
                Undo::Resume { address, position } => return Some((address, position)),
                Undo::Restore { slot, to } => self.slots[slot] = to,
            }
        }
        None
    }

    /// A fork that is reached a second time at one position has failed there. Passing over it keeps a search linear.
    fn has_failed_before(&mut self, address: usize, position: usize) -> bool {
        if self.tried.is_empty() {
            let words = (self.regex.program.len() * (self.text.len() + 1)).div_ceil(64);
            if self.regex.reads_slots || self.instructions < words || 8 * words > MAX_BYTES {
                return false;
            }
            self.tried = vec![0; words];
        }
        let bit = position * self.regex.program.len() + address;
        let word = &mut self.tried[bit / 64];
        let before = *word;
        *word |= 1 << (bit % 64);
        *word == before
    }

    /// Gives the position to go on from.
    fn apart(&mut self, kind: Apart, widths: &RangeInclusive<usize>, address: usize, position: usize) -> Option<usize> {
        limits::descend();
        let floor = self.undo.len();
        let end = match kind {
            Apart::Behind { .. } => (*widths.start()..=position.min(*widths.end()))
                .find_map(|width| self.run(address, position - width, Goal::EndAt(position))),
            _ => self.run(address, position, Goal::Part),
        };
        // Its choices are final, but its groups must still be undone if something later fails.
        let inside = self.undo.split_off(floor);
        self.undo.extend(inside.into_iter().filter(|undo| matches!(undo, Undo::Restore { .. })));
        match kind {
            Apart::Atomic => end,
            Apart::Ahead { must_match } | Apart::Behind { must_match } => {
                (end.is_some() == must_match).then_some(position)
            }
        }
    }

    fn group(&self, number: usize) -> Option<Range<usize>> {
        Some(self.slots[2 * number]?..self.slots[2 * number + 1]?)
    }

    fn is_at(&self, anchor: Anchor, position: usize) -> bool {
        let (before, after) = self.text.split_at(position);
        let is_in_word = |it: Option<&char>| it.is_some_and(|character| classes::contains(&BARE_WORD, *character));
        match anchor {
            Anchor::Start => before.is_empty(),
            Anchor::End => after.is_empty(),
            Anchor::EndOfLastLine => matches!(after, [] | ['\n']),
            Anchor::StartOfLine => before.is_empty() || (before.ends_with(&['\n']) && !after.is_empty()),
            Anchor::EndOfLine => matches!(after, [] | ['\n', ..]),
            Anchor::WordBoundary => is_in_word(before.last()) != is_in_word(after.first()),
            Anchor::NoWordBoundary => is_in_word(before.last()) == is_in_word(after.first()),
        }
    }
}
