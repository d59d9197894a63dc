//! A random tree of steps. It draws on the thread's generator, so a seed decides it.

use std::rc::Rc;

use serde_json::Value;

use super::secrecy;

/// Of groups and loops.
const DEEPEST: usize = 3;
const MOST_LOOPS_AROUND: usize = 2;

pub(super) struct Node {
    pub(super) id: String,
    pub(super) kind: Kind,
    pub(super) items: Option<Items>,
    pub(super) transient: bool,
    pub(super) recheck: Option<Rc<Node>>,
    /// The variables that the loops and groups around it have set, outermost first. Each is named after its step.
    pub(super) variables: Vec<String>,
    /// As an operator would type it to mean every item.
    pub(super) path: String,
    pub(super) in_a_loop: bool,
}

pub(super) enum Kind {
    /// Raises a counter of its own, for each item.
    Count,
    /// The same, but an operator skips it in advance.
    SkippedCount,
    /// Sets a mark that a reboot wipes.
    Mark {
        restores: bool,
    },
    /// A transient mark, and a lasting step that removes it.
    MarkAndRemove {
        restores: bool,
    },
    /// Creates another member, whose name sorts before all others.
    AddMember(String),
    Job {
        fails_at_first: bool,
    },
    Approve,
    /// A wait that only its repair can end. The repair raises a counter.
    StuckWait,
    /// A wait that ends at once.
    Wait,
    Check,
    /// A group of steps that try to tell the password.
    Tell(Vec<Value>),
    Group {
        captures: bool,
        steps: Vec<Rc<Node>>,
    },
}

/// What a loop goes through.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Items {
    Constant,
    /// The members, with content that the run's work changes.
    Objects,
    /// The same without `metadata`, so that the loop needs a `key`.
    Keyed,
    /// The members' names, read from Secrets.
    Secret,
}

/// Where a step stands.
#[derive(Clone, Default)]
struct Place {
    path: String,
    depth: usize,
    loops: usize,
    in_transient: bool,
    variables: Vec<String>,
    /// What `recheck` may name.
    earlier: Vec<Rc<Node>>,
}

#[derive(Default)]
struct Generator {
    steps: usize,
    members: usize,
    is_second_phase: bool,
}

/// The steps of two phases.
pub(super) fn generate() -> [Vec<Rc<Node>>; 2] {
    let mut generator = Generator::default();
    let mut place = Place::default();
    let first = generator.list(&mut place, fastrand::usize(2..5));
    generator.is_second_phase = true;
    let second = generator.list(&mut place, fastrand::usize(2..5));
    [first, second]
}

fn one_in(odds: u8) -> bool {
    fastrand::u8(..odds) == 0
}

impl Generator {
    fn list(&mut self, place: &mut Place, length: usize) -> Vec<Rc<Node>> {
        let mut nodes = Vec::new();
        for _ in 0..length {
            if place.depth == 0 && one_in(2) {
                self.members += 1;
                let name = format!("m{}", 50 - self.members);
                nodes.push(Rc::new(self.plain(place, Kind::AddMember(name))));
            }
            let node = Rc::new(self.node(place));
            if node.items.is_some() || matches!(node.kind, Kind::Group { .. }) {
                place.earlier.push(node.clone());
            }
            nodes.push(node);
        }
        nodes
    }

    fn plain(&mut self, place: &Place, kind: Kind) -> Node {
        self.steps += 1;
        let id = format!("s{}", self.steps);
        Node {
            path: format!("{}{id}", place.path),
            id,
            kind,
            items: None,
            transient: false,
            recheck: None,
            variables: place.variables.clone(),
            in_a_loop: place.loops > 0,
        }
    }

    fn node(&mut self, place: &Place) -> Node {
        let mut node = self.plain(place, Kind::Wait);
        let mut inside = Place { path: format!("{}/", node.path), depth: place.depth + 1, ..place.clone() };
        if !place.in_transient && !place.earlier.is_empty() && one_in(3) {
            node.recheck = fastrand::choice(&place.earlier).cloned();
            node.kind = if fastrand::bool() { Kind::Count } else { Kind::Wait };
            return node;
        }
        if place.loops < MOST_LOOPS_AROUND && one_in(2 + 2 * place.loops as u8) {
            node.items = fastrand::choice([Items::Constant, Items::Objects, Items::Keyed, Items::Secret]);
            node.in_a_loop = true;
            inside.loops += 1;
            inside.variables.push(node.id.clone());
        }
        node.transient = one_in(4);
        inside.in_transient |= node.transient;
        node.kind = match inside.depth < DEEPEST && one_in(3) {
            true => self.group(&node, inside),
            false => self.leaf(&node, &inside),
        };
        node
    }

    fn group(&mut self, group: &Node, mut inside: Place) -> Kind {
        let captures = fastrand::bool();
        inside.variables.extend(captures.then(|| format!("{}_captured", group.id)));
        Kind::Group { captures, steps: self.list(&mut inside, fastrand::usize(1..4)) }
    }

    fn leaf(&self, node: &Node, inside: &Place) -> Kind {
        let restores = fastrand::bool();
        // A transient loop may find more items each time, so only a step outside any has a known count of repairs.
        let may_be_repaired = inside.loops <= usize::from(!inside.in_transient);
        match fastrand::u8(..15) {
            12.. => Kind::Tell(secrecy::attempt_to_tell()),
            0 => Kind::Check,
            1 | 2 if may_be_repaired => Kind::StuckWait,
            _ if inside.in_transient => Kind::Mark { restores },
            3 => Kind::Mark { restores },
            4 if node.items.is_none() => Kind::MarkAndRemove { restores },
            5 | 6 => Kind::Job { fails_at_first: one_in(3) },
            7 => Kind::Approve,
            8 if self.is_second_phase => Kind::SkippedCount,
            _ => Kind::Count,
        }
    }
}

impl Node {
    /// It, and every step inside it.
    pub(super) fn with_inner_steps(&self) -> Vec<&Self> {
        let inner = match &self.kind {
            Kind::Group { steps, .. } => &steps[..],
            _ => &[],
        };
        [self].into_iter().chain(inner.iter().flat_map(|step| step.with_inner_steps())).collect()
    }

    /// What the names of its counters, marks and Jobs begin with. The values of its variables follow.
    pub(super) fn prefix(&self) -> String {
        match self.kind {
            Kind::Mark { restores: true } => format!("{RESTORED}-{}", self.id),
            Kind::Job { fails_at_first: true } => format!("{FAILS_AT_FIRST}-{}", self.id),
            _ => self.id.clone(),
        }
    }
}

pub(super) const RESTORED: &str = "restored";
pub(super) const FAILS_AT_FIRST: &str = "flaky";
