//! Random expressions and inputs, from the rules in `grammar.txt`.

use std::collections::HashMap;

use fastrand::Rng;

/// How often a hole in an expression is filled with a value of any type, to reach the errors too.
const SHARE_OF_MISTYPED: f64 = 0.04;
const TYPED_RULES: [&str; 5] = ["NUMBER", "STRING", "LIST", "OBJECT", "BOOL"];
const MAX_DEPTH: usize = 4;

pub(crate) struct Generator {
    random: Rng,
    /// The choices of each rule.
    rules: HashMap<&'static str, Vec<&'static str>>,
}

impl Generator {
    pub(crate) fn new(seed: u64) -> Self {
        let mut rules = HashMap::new();
        for paragraph in include_str!("grammar.txt").split("\n\n").filter(|it| !it.starts_with('#')) {
            let (name, choices) = paragraph.trim().split_once(":\n").expect("a rule starts with its name");
            rules.insert(name, choices.split(['¦', '\n']).map(str::trim).collect());
        }
        Self { random: Rng::with_seed(seed), rules }
    }

    pub(crate) fn expression(&mut self) -> String {
        let depth = self.random.usize(2..=MAX_DEPTH);
        self.expand("ANY", depth)
    }

    pub(crate) fn input(&mut self) -> String {
        self.expand("input", MAX_DEPTH)
    }

    /// The choices of a rule that have no hole.
    pub(crate) fn fixed_choices(&self, rule: &str) -> Vec<&'static str> {
        self.rules[rule].iter().copied().filter(|choice| !choice.contains('«')).collect()
    }

    /// Once `depth` is used up, it takes a choice with as few holes as there are.
    fn expand(&mut self, rule: &str, depth: usize) -> String {
        let choices = self.rules.get(rule).unwrap_or_else(|| panic!("there is no rule {rule}"));
        let holes = |choice: &str| choice.matches('«').count();
        let fewest = choices.iter().map(|choice| holes(choice)).min();
        let allowed: Vec<&str> = choices.iter().copied().filter(|it| depth > 0 || Some(holes(it)) == fewest).collect();
        let mut pieces = allowed[self.random.usize(..allowed.len())].split('«');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (hole, after) = piece.split_once('»').expect("each hole is closed");
            text += &self.fill(hole, depth.saturating_sub(1));
            text += after;
        }
        text
    }

    fn fill(&mut self, hole: &str, depth: usize) -> String {
        if hole.starts_with(char::is_lowercase) {
            return self.expand(hole, depth);
        }
        let is_mistyped = TYPED_RULES.contains(&hole) && self.random.f64() < SHARE_OF_MISTYPED;
        format!("({})", self.expand(if is_mistyped { "ANY" } else { hole }, depth))
    }
}
