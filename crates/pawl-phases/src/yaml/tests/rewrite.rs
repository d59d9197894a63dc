use fastrand::Rng;
use serde_json::{Value, json};

use crate::yaml::read::same;
use crate::yaml::{parse, print, rewrite};

/// Rewrites `text` so that it reads as `wanted` does, and expects that very text.
#[track_caller]
fn becomes(text: &str, wanted: &str) {
    for line_break in ["\n", "\r\n"] {
        let value = parse(wanted).unwrap();
        let edited = rewrite(&text.replace('\n', line_break), &value).unwrap();
        assert_eq!(edited, if text.contains('\n') { wanted.replace('\n', line_break) } else { wanted.into() });
    }
}

#[test]
fn only_the_changed_value_is_touched() {
    let text = "\u{feff}---\n# head\nz: 1.30 # pinned\nmode: 0644\n\nhost: no\ncommit: 1234e567\nq: 'a'\nrun: >\n  a\n  b\nr: 1 # few\n";
    becomes(text, &text.replace("r: 1", "r: 2"));
    becomes(text, &text.replace("'a'", "'it''s'"));
    becomes(text, &text.replace("host: no\n", ""));
    becomes(text, &text.replace("run: >\n  a\n  b\n", "run: |\n  c\n  d\n"));
    becomes(text, &text.replace("r: 1 # few\n", "r: # few\n  a:\n  - \"no\"\n"));
    becomes(text, &format!("{text}added: \"1.30\"\n"));
}

#[test]
fn items_keep_their_text_when_others_come_and_go() {
    let text = "a:\n  - name: x # first\n    v: 1.10\n  - name: z # second\n    v: 1.20\n    w: 1\n";
    becomes(text, "a:\n  - name: z # second\n    v: 1.20\n    w: 2\n");
    becomes(text, &text.replace("a:\n", "a:\n  - new\n"));
    becomes(text, &text.replace("name: x # first\n    ", ""));
    becomes("[1.30, 1.20, 1.10]", "[1.10, 1.20, 1.30]");
    becomes("- 1.30\n- no\n", "- no\n- 1.30\n");
    becomes("old: 1.30\n", "new: 1.30\n");
    becomes("a: [1]\nb:\n- 1\n", "a: []\nb: []\n");
}

#[test]
fn flow_style_and_json_stay_what_they_are() {
    becomes("a: {b: 1.30, c: [x, 0644]} # note\n", "a: {b: 1.30, c: [0644, \"p,q\"], d: {e: 1}} # note\n");
    becomes(r#"{"a":1.30,"b":"x"}"#, r#"{"a":1.30,"c":{"d":"y"}}"#);
    becomes("{\n  \"a\": 1.30\n}\n", "{\n  \"a\": 1.30,\n  \"b\": [\n    \"x\"\n  ]\n}\n");
}

#[test]
fn an_alias_is_written_out_only_once_it_differs_from_its_anchor() {
    let text = "a: &a\n  v: 1.30\n  w: 1\nb: *a\nc:\n  <<: *a\n  x: 1\n";
    becomes(text, &text.replace("x: 1", "x: 2"));
    becomes(text, &text.replace("w: 1", "w: 2"));
    becomes(text, &format!("{text}  w: 2\n"));
    becomes(text, &text.replace("b: *a", "b:\n  v: 1.30\n  w: 2"));
    becomes(text, "b:\n  v: 1.30\n  w: 1\nc:\n  x: 1\n  v: 1.30\n  w: 1\n");
}

#[test]
fn a_text_that_is_empty_or_lacks_its_last_line_break_can_grow() {
    becomes("", "a: 1\n");
    becomes("# nothing yet\n", "# nothing yet\na: 1\n");
    becomes("a: 1", "a: 1\nb: 2");
    becomes("a:\nb: {} # none\n", "a: 1\nb: # none\n  c: 1\n");
    becomes("# note\na: |\n  text", "# note\na: text\nb: 2");
}

const WORDS: [&str; 14] =
    ["1.30", "0644", "no", "1234e567", "x", "'q'", "\"d\\n\"", "~", "1e3", "é z", "!!str 1", "-1", "[]", "{}"];
const TEXTS: [&str; 16] = [
    "",
    "no",
    "1.30",
    "a: b",
    "a #b",
    "x,y",
    "one\ntwo",
    "one\n",
    "one\n\n",
    " a\nb",
    "\u{85}\u{2028}",
    "- ",
    "a\n \n",
    "'",
    "\n#a\n\tb",
    "<<",
];

/// Writes documents in every style, each with an entry that no edit touches.
struct Author {
    random: Rng,
    anchors: usize,
}

impl Author {
    fn flow(&mut self, depth: usize) -> String {
        let count = self.random.usize(1..4);
        match self.random.usize(..if depth == 0 { 2 } else { 4 }) {
            0 if self.anchors > 0 => format!("*a{}", self.random.usize(..self.anchors)),
            0 | 1 => self.random.choice(WORDS).unwrap().into(),
            2 => format!("[{}]", (0..count).map(|_| self.flow(depth - 1)).collect::<Vec<_>>().join(", ")),
            _ => {
                let entries: Vec<_> = (0..count).map(|key| format!("k{key}: {}", self.flow(depth - 1))).collect();
                format!("{{ {} }}", entries.join(" , "))
            }
        }
    }

    /// What follows a colon or a dash at `column`.
    fn value(&mut self, column: usize, depth: usize, after_dash: bool) -> String {
        let margin = " ".repeat(column + 2);
        let comment = self.random.choice(["", "", " # note", "\n", "\n# line"]).unwrap();
        match self.random.usize(..if depth == 0 { 4 } else { 9 }) {
            0 => format!("{comment}\n"),
            1 => format!(" {}\n{margin}one\n\n{margin}two\n\n", self.random.choice(["|", "|-", "|+", ">"]).unwrap()),
            2 | 3 => format!(" {}{comment}\n", self.flow(depth)),
            4 => {
                let map = self.block(column + 2, depth - 1, false);
                self.anchors += 1;
                format!(" &a{}\n{map}", self.anchors - 1)
            }
            5 if !after_dash => format!("{comment}\n{}", self.block(column, depth - 1, true)),
            choice if after_dash => format!(" {}", self.block(column + 2, depth - 1, choice == 6).trim_start()),
            choice => format!("{comment}\n{}", self.block(column + 2, depth - 1, choice == 6)),
        }
    }

    fn block(&mut self, column: usize, depth: usize, is_list: bool) -> String {
        let margin = " ".repeat(column);
        let part = |key| match is_list {
            true => format!("{margin}-{}", self.value(column, depth, true)),
            false if self.anchors > 0 && self.random.usize(..6) == 0 => {
                format!("{margin}<<: *a{}\n", self.random.usize(..self.anchors))
            }
            false => format!("{margin}k{key}:{}", self.value(column, depth, false)),
        };
        (0..1 + column % 3 + depth % 2).map(part).collect()
    }
}

fn any_value(random: &mut Rng, depth: usize) -> Value {
    let text = |random: &mut Rng| random.choice(TEXTS).unwrap();
    match random.usize(..if depth == 0 { 3 } else { 5 }) {
        0 => random.choice([json!(null), json!(true), json!(7), json!(0.5), json!(1e30)]).unwrap(),
        1 | 2 => text(random).into(),
        3 => (0..random.usize(..3)).map(|_| any_value(random, depth - 1)).collect(),
        _ => (0..random.usize(..3)).map(|_| (text(random), any_value(random, depth - 1))).collect(),
    }
}

fn change(value: &mut Value, random: &mut Rng) {
    let choice = random.usize(..8);
    match value {
        Value::Array(items) if !items.is_empty() && choice < 7 => {
            let index = random.usize(..items.len());
            match choice {
                0 => drop(items.remove(index)),
                1 => items.insert(index + random.usize(..2), any_value(random, 2)),
                2 => items.reverse(),
                _ => change(&mut items[index], random),
            }
        }
        Value::Object(entries) if !entries.is_empty() && choice < 7 => {
            let key = random.choice(entries.keys()).unwrap().clone();
            match choice {
                0 => drop(entries.remove(&key)),
                1 => drop(entries.insert(random.choice(TEXTS).unwrap().into(), any_value(random, 2))),
                _ => change(&mut entries[&key], random),
            }
        }
        _ => *value = any_value(random, 2),
    }
}

#[test]
fn any_edit_of_any_document_reads_back_and_spares_its_neighbours() {
    const BEFORE: &str = "# head\nversion:   1.30 # pinned\n";
    const AFTER: &str = "mode: [ 0644,no ]  # last";
    for seed in 0..3000 {
        let mut author = Author { random: Rng::with_seed(seed), anchors: 0 };
        let body = author.block(2, 3, seed % 4 == 0);
        let (last, end) = [(AFTER, "\n"), (AFTER, ""), ("", "")][seed as usize % 3];
        let text = format!("{BEFORE}body:\n{body}{last}{end}");
        let mut wanted: Value = parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        for _ in 0..=seed % 5 {
            change(&mut wanted["body"], &mut author.random);
        }
        let edited = rewrite(&text, &wanted).unwrap();
        let shown = format!("seed {seed}:\n{text}\n--- became\n{edited}");
        assert!(same(&parse(&edited).unwrap(), &wanted), "{shown}");
        assert!(edited.starts_with(BEFORE) && edited.ends_with(&format!("{last}{end}")), "{shown}");
    }
}

#[test]
fn any_value_is_printed_so_that_it_reads_back() {
    for seed in 0..2000 {
        let value = any_value(&mut Rng::with_seed(seed), 3);
        assert_eq!(parse::<Value>(&print(&value)).unwrap(), value, "{}", print(&value));
    }
    let long_key = json!({"a": [{"k".repeat(2000): {"b": 1}}]});
    assert_eq!(parse::<Value>(&print(&long_key)).unwrap(), long_key);
}
