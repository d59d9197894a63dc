use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::cluster::Address;
use crate::event::Verb;
use crate::journal::{Identity, Ledger};
use crate::reporter::Reporter;

fn path(text: &str) -> StepPath {
    StepPath::parse(text)
}

/// The journal in a ledger, with short names for its moves.
struct Run<'a>(Ledger<'a>, &'a Reporter);

impl<'a> Run<'a> {
    fn new(reporter: &'a Reporter) -> Self {
        let ledger = Ledger::new(reporter);
        ledger.load(Journal::new(Identity::default()));
        Self(ledger, reporter)
    }

    fn begin(&self, step: &str) -> bool {
        self.0
            .apply(Transition::StepBegan {
                path: path(step),
                id: step.into(),
                digest: Some("digest".into()),
                basis: None,
            })
            .is_ok()
    }

    fn end(&self, step: &str, state: StepState) -> bool {
        self.0
            .apply(Transition::StepEnded { path: path(step), id: step.into(), state, seconds: 1.0, note: None })
            .is_ok()
    }

    fn intend(&self, key: &str) -> bool {
        self.0.intend(&path(key), &Address::new("things", None, key), json!(key), false, true).is_ok()
    }

    fn make(&self, key: &str) -> bool {
        let target = Address::new("things", None, key);
        let mut written = Written::new(self.1.mask(target.clone()), target.digest(), Some(Verb::Change));
        written.undo = Some(Stored::Plain(json!(key)));
        written.restorable = true;
        self.0.apply(Transition::Made { key: path(key), written }).is_ok()
    }

    fn order(&self, instruction: Instruction) -> bool {
        self.0.take_order(&Order { instruction, by: None, at: None }, true)
    }

    fn text(&self) -> String {
        json!(*self.0.read()).to_string()
    }
}

#[test]
fn nothing_is_made_twice_and_no_step_that_has_ended_begins_again() {
    let reporter = Reporter::new(drop);
    let run = Run::new(&reporter);
    assert!(run.begin("a") && run.intend("a/edit") && run.make("a/edit") && run.end("a", StepState::Done));
    assert_eq!([run.intend("a/edit"), run.make("a/edit"), run.begin("a")], [false; 3]);
    assert!(run.0.apply(Transition::Rewound).is_err());
}

#[test]
fn only_a_skip_ends_a_step_with_a_write_in_doubt_and_an_abort_still_takes_that_back() {
    let reporter = Reporter::new(drop);
    let run = Run::new(&reporter);
    assert!(run.begin("each") && run.begin("each[a]") && run.intend("each[a]/edit"));
    assert!(!run.end("each", StepState::Done) && run.end("each", StepState::Skipped));
    let journal = run.0.read();
    assert_eq!((journal.running_step(), journal.undos().collect::<Vec<_>>()), (None, vec![&path("each[a]/edit")]));
}

#[test]
fn what_one_item_captured_is_dropped_and_the_rest_stays() {
    let reporter = Reporter::new(drop);
    let run = Run::new(&reporter);
    for name in ["outer", "each[a]/inner", "each[b]/inner"] {
        run.0.always(Transition::Captured { name: path(name), value: Stored::Plain(json!(1)) });
    }
    run.0.always(Transition::CapturesDropped { group: path("each[a]") });
    assert_eq!(run.0.read().captured.keys().collect::<Vec<_>>(), [&path("outer"), &path("each[b]/inner")]);
}

#[test]
fn a_retry_drops_only_an_intent_that_was_left_to_an_operator() {
    let reporter = Reporter::new(drop);
    let run = Run::new(&reporter);
    assert!(run.begin("a") && run.intend("a/sent") && run.intend("a/undecided"));
    run.0.always(Transition::IntentLeftToOperator { key: path("a/undecided") });
    assert!(run.order(Instruction::Retry { step: path("a") }));
    assert_eq!(run.0.read().intents.keys().collect::<Vec<_>>(), [&path("a/sent")]);
    assert!(!run.order(Instruction::Skip { step: path("later"), reason: "it is not running".into() }));
}

#[test]
fn an_abort_ends_only_once_it_was_ordered_and_nothing_is_held() {
    let reporter = Reporter::new(drop);
    let run = Run::new(&reporter);
    let ends = || run.0.apply(Transition::Aborted { remarks: Masked::default() }).is_ok();
    assert!(!ends() && run.intend("a/edit") && run.make("a/edit"));
    assert!(run.order(Instruction::Abort { reason: None }) && !run.begin("b") && !ends());
    run.0.always(Transition::UndoChanged { key: path("a/edit"), undo: None, fields: Masked::default() });
    assert!(ends());
}

#[test]
fn the_checkpoint_does_not_grow_with_finished_work() {
    let reporter = Reporter::new(drop);
    let run = Run::new(&reporter);
    let mut largest = 0;
    for step in (0..600).map(|item| format!("each[{item}]")) {
        assert!(run.begin(&step) && run.make(&format!("{step}/edit")) && run.end(&step, StepState::Done));
        run.0.compact();
        largest = largest.max(run.text().len());
    }
    assert!(largest < 16 << 10, "{largest}");
    assert_eq!(run.0.read().undos().count(), 600);
    assert!(!run.make("each[0]/edit") && !run.begin("each[0]"));
}

#[test]
fn a_transient_step_writes_again_and_an_abort_takes_back_every_round() {
    let reporter = Reporter::new(drop);
    let run = Run::new(&reporter);
    for key in ["a/edit", "a/edit~2"] {
        run.0.always(Transition::StepForgotten { path: path("a") });
        assert!(!run.0.read().has_begun_writing(&path("a")));
        assert_eq!(run.0.read().operation_key(&path("a"), "edit"), path(key));
        assert!(run.begin("a") && run.intend(key) && run.make(key) && !run.make(key));
    }
    assert_eq!(run.0.read().undos().count(), 2);
}

#[test]
fn a_transient_wait_does_not_forget_what_its_repair_has_done() {
    let reporter = Reporter::new(drop);
    let run = Run::new(&reporter);
    let repair = path("wait").repair(1, 1).child("nudge").to_string();
    assert!(run.begin("wait") && run.begin(&repair) && run.make(&format!("{repair}/edit")));
    run.0.always(Transition::StepForgotten { path: path("wait") });
    assert!(run.0.read().is_made(&path(&repair).child("edit")));
}

#[test]
fn a_field_from_a_newer_pawl_is_kept() {
    let mut stored = json!(Journal::new(Identity::default()));
    stored["novelty"] = json!([1]);
    assert_eq!(json!(Journal::parse(&stored.to_string()).unwrap()), stored);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_refused_move_changes_nothing_and_whatever_is_stored_opens_as_it_was(
        moves in prop::collection::vec((0..7, r"[ab](\[x\])?(/c)?"), 0..30),
    ) {
        let reporter = Reporter::new(drop);
        let run = Run::new(&reporter);
        for (kind, step) in moves {
            let before = run.text();
            let is_legal = match kind {
                0 => run.begin(&step),
                1 => run.end(&step, StepState::Done),
                2 => run.end(&step, StepState::Skipped),
                3 => run.intend(&format!("{step}/edit")),
                4 => run.make(&format!("{step}/edit")),
                5 => run.0.apply(Transition::StepReopened { path: path(&step) }).is_ok(),
                _ => run.0.apply(Transition::Rewound).is_ok(),
            };
            prop_assert!(is_legal || run.text() == before);
            let mut opened = Journal::parse(&run.text()).unwrap();
            opened.reindex();
            prop_assert_eq!(json!(opened).to_string(), run.text());
            prop_assert!(opened.undos().eq(run.0.read().undos()));
        }
    }
}
