//! From the tree of a pattern to instructions for the matcher. Counted repeats are written out.

use std::ops::RangeInclusive;
use std::rc::Rc;

use super::classes::Set;
use super::parse::{Anchor, Apart, Node, Pattern};
use super::{Options, Regex, unsupported};

const MAX_INSTRUCTIONS: usize = 100_000;

#[derive(Clone)]
pub(super) enum Instruction {
    Character(char),
    Set(Rc<Set>),
    Anchor(Anchor),
    /// Goes on at the first address, and at the second if that fails.
    Fork(usize, usize),
    Jump(usize),
    /// Notes the position in a slot.
    Save(usize),
    /// Leaves a loop if the position is still the one in the slot.
    LeaveUnlessMoved {
        slot: usize,
        to: usize,
    },
    BackReference(usize),
    /// Runs the following instructions on their own, up to their `Done`. `widths` is how many characters they can take.
    Apart {
        kind: Apart,
        widths: RangeInclusive<usize>,
        then: usize,
    },
    Done,
}

pub(super) fn regex(pattern: Pattern, options: Options) -> Regex {
    let mut compiler = Compiler { program: Vec::new(), slots: 2 * pattern.group_names.len(), nodes: 0 };
    compiler.node(&pattern.root);
    compiler.program.push(Instruction::Done);
    let reads_slots =
        |it: &Instruction| matches!(it, Instruction::BackReference(_) | Instruction::LeaveUnlessMoved { .. });
    Regex {
        reads_slots: compiler.program.iter().any(reads_slots),
        program: compiler.program,
        slots: compiler.slots,
        group_names: pattern.group_names,
        folds_case: pattern.folds_case,
        skips_empty_matches: options.skips_empty_matches,
    }
}

struct Compiler {
    program: Vec<Instruction>,
    slots: usize,
    nodes: usize,
}

impl Compiler {
    /// Makes room for an instruction that needs a later address.
    fn reserve(&mut self) -> usize {
        self.program.push(Instruction::Done);
        self.program.len() - 1
    }

    fn node(&mut self, node: &Node) {
        self.nodes += 1;
        if self.nodes.max(self.program.len()) > MAX_INSTRUCTIONS {
            unsupported(&format!("more parts than the limit of {MAX_INSTRUCTIONS}, once its repeats are written out"));
        }
        match node {
            Node::Character(character) => self.program.push(Instruction::Character(*character)),
            Node::Set(set) => self.program.push(Instruction::Set(set.clone())),
            Node::Anchor(anchor) => self.program.push(Instruction::Anchor(*anchor)),
            Node::BackReference(group) => self.program.push(Instruction::BackReference(*group)),
            Node::Sequence(parts) => parts.iter().for_each(|part| self.node(part)),
            Node::Choice(branches) => self.choice(branches),
            Node::Group(number, inner) => {
                self.program.push(Instruction::Save(2 * number));
                self.node(inner);
                self.program.push(Instruction::Save(2 * number + 1));
            }
            Node::Repeat { inner, least, most, is_lazy } => self.repeat(inner, *least, *most, *is_lazy),
            Node::Apart(kind, inner) => self.apart(*kind, inner),
        }
    }

    fn choice(&mut self, branches: &[Node]) {
        let (last, earlier) = branches.split_last().expect("a choice has branches");
        let mut jumps = Vec::new();
        for branch in earlier {
            let fork = self.reserve();
            self.node(branch);
            jumps.push(self.reserve());
            self.program[fork] = Instruction::Fork(fork + 1, self.program.len());
        }
        self.node(last);
        let end = self.program.len();
        jumps.into_iter().for_each(|jump| self.program[jump] = Instruction::Jump(end));
    }

    fn repeat(&mut self, inner: &Node, least: usize, most: Option<usize>, is_lazy: bool) {
        let may_stand_still = *inner.widths().start() == 0;
        if may_stand_still && (least > 1 || most.is_some_and(|most| most > 1)) {
            unsupported("a counted repeat of something that may be empty");
        }
        (0..least).for_each(|_| self.node(inner));
        let forks = match most {
            Some(most) => (least..most).map(|_| self.optional(inner)).collect(),
            None => vec![self.endless(inner, may_stand_still)],
        };
        let end = self.program.len();
        for fork in forks {
            self.program[fork] =
                if is_lazy { Instruction::Fork(end, fork + 1) } else { Instruction::Fork(fork + 1, end) };
        }
    }

    /// Gives the address for the fork that passes over it.
    fn optional(&mut self, inner: &Node) -> usize {
        let fork = self.reserve();
        self.node(inner);
        fork
    }

    /// Gives the address for the fork that leaves the loop.
    fn endless(&mut self, inner: &Node, may_stand_still: bool) -> usize {
        let fork = self.reserve();
        if may_stand_still {
            let slot = self.slots;
            self.slots += 1;
            self.program.push(Instruction::Save(slot));
            self.node(inner);
            self.program.push(Instruction::LeaveUnlessMoved { slot, to: self.program.len() + 2 });
        } else {
            self.node(inner);
        }
        self.program.push(Instruction::Jump(fork));
        fork
    }

    fn apart(&mut self, kind: Apart, inner: &Node) {
        let start = self.reserve();
        self.node(inner);
        let is_plain = |it: &Instruction| match it {
            Instruction::Anchor(anchor) => matches!(anchor, Anchor::Start | Anchor::StartOfLine | Anchor::WordBoundary),
            _ => matches!(
                it,
                Instruction::Character(_) | Instruction::Set(_) | Instruction::Fork(..) | Instruction::Jump(_)
            ),
        };
        if matches!(kind, Apart::Behind { .. }) && !self.program[start + 1..].iter().all(is_plain) {
            unsupported("a capturing group, a look-around or an end anchor inside a look-behind");
        }
        self.program.push(Instruction::Done);
        self.program[start] = Instruction::Apart { kind, widths: inner.widths(), then: self.program.len() };
    }
}

impl Node {
    /// How many characters it can take.
    fn widths(&self) -> RangeInclusive<usize> {
        match self {
            Self::Character(_) | Self::Set(_) => 1..=1,
            Self::Group(_, inner) | Self::Apart(Apart::Atomic, inner) => inner.widths(),
            Self::Anchor(_) | Self::Apart(..) => 0..=0,
            Self::BackReference(_) => 0..=usize::MAX,
            Self::Sequence(parts) => parts.iter().map(Self::widths).fold(0..=0, |all, next| {
                all.start().saturating_add(*next.start())..=all.end().saturating_add(*next.end())
            }),
            Self::Choice(branches) => {
                let widths = branches.iter().map(Self::widths);
                widths.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end())).unwrap_or(0..=0)
            }
            Self::Repeat { inner, least, most, .. } => {
                let once = inner.widths();
                once.start().saturating_mul(*least)..=once.end().saturating_mul(most.unwrap_or(usize::MAX))
            }
        }
    }
}
