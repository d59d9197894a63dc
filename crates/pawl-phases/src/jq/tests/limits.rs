//! What must be stopped, and what must not.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};

use super::{compile, run};
use crate::jq::limits::Budget;
use crate::jq::{Data, Library, MAX_DEPTH, RunError};

/// Small enough to run out at once.
const SMALL: Budget = Budget { steps: 200_000, ..Budget::STANDARD };
/// Goes before an expression to give it a value of 2^60 parts that takes almost no memory.
const SHARED: &str = "def shared: reduce range(60) as $_ (0; [., .]);";

/// Memory is measured for the whole process, so the tests that take much of it take turns.
fn failure(budget: Budget, text: &str) -> String {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    match compile(text).unwrap().run_within(budget, &Data::default(), Vec::new()) {
        Err(RunError::Failed(message)) => message,
        Err(other) => panic!("{text}: {other:?}"),
        Ok(_) => panic!("{text}: it passed"),
    }
}

fn assert_stopped(budget: Budget, limit: &str, expressions: &[&str]) {
    for text in expressions {
        let message = failure(budget, &format!("{SHARED} [range(2000)] as $list | {text}"));
        assert!(message.contains("limit") && message.contains(limit), "{text}: {message}");
    }
}

#[test]
fn every_kind_of_loop_is_counted() {
    let commas = format!("{} | empty", ["(1, 2)"; 40].join(" | "));
    let keys = format!("null | .{} | empty", "[0, 1]".repeat(40));
    let loops = [
        "reduce ($list[] as $x | $list[] as $y | $list[]) as $z (0; . + 1)",
        "foreach $list[] as $x (0; $list[]; empty)",
        "last(limit(1000000000000; $list[] + $list[] + $list[]))",
        "[$list, $list, $list] | combinations | empty",
        "shared | .. | empty",
        "shared | paths | empty",
        "shared | walk(.)",
        "shared | flatten",
        "shared | last(.[][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][][])",
        "$list | sort_by($list[] as $x | $list[] | empty)",
        "def f: def g: f; g; f",
        "repeat(1)",
        "jn(2000000000; 1)",
        &commas,
        &keys,
    ];
    assert_stopped(SMALL, "steps", &loops);
}

#[test]
fn work_inside_one_operation_is_counted() {
    let operations = [
        "shared == shared",
        "shared < shared",
        "[shared, shared] | unique",
        "[shared] - [shared]",
        "reduce range(60) as $_ ({}; {a: ., b: .}) | . * .",
        "$list | contains($list)",
        "$list[] | $list | @html | empty",
        "$list[] | $list | .[0] = 1 | empty",
        "$list[] | $list[1:] | empty",
        "$list[] | $list | tojson | empty",
        r#"("x" * 1000000) as $text | $list[] | $text | sha256 | empty"#,
        r#"("x" * 1000000) as $text | $list[] | $text | length | empty"#,
        r#""a" * 10000 | test("((a{1,9}){1,9}){1,9}b")"#,
        r#""a" * 100 | test("(a*)*\\1b")"#,
        r#"reduce range(60) as $_ ("x"; gsub("x"; "xx"))"#,
        r#"reduce range(60) as $_ ("x"; explode | . + . | implode)"#,
        r#"reduce range(60) as $_ ("\""; tojson)"#,
        r#"reduce range(60) as $_ ({a: 1}; with_entries(.key += ("a", "b")))"#,
    ];
    assert_stopped(SMALL, "steps", &operations);
}

#[test]
fn a_string_cannot_outgrow_the_limit() {
    let strings = [
        r#""x" * 10000000000"#,
        r#"100000000000000000000000 * "x""#,
        r#"reduce range(60) as $_ ("x"; . + .)"#,
        r#"reduce range(60) as $_ ("x"; . * 2)"#,
        r#"reduce range(60) as $_ ("x"; "\(.)\(.)")"#,
        r#"reduce range(60) as $_ ("x"; [., .] | add)"#,
        r#"reduce range(60) as $_ ("x"; [., .] | join(""))"#,
        r#"("x" * 1000000) as $text | $list[] | $text"#,
    ];
    assert_stopped(Budget::STANDARD, "64 MiB", &strings);
}

#[test]
fn shared_parts_count_wherever_a_value_is_written_out() {
    let uses = ["wide", "wide | tojson", "wide | toyaml", "error(wide)"];
    let uses = uses.map(|text| format!(r#"def wide: ("x" * 1000000) as $text | [$list[] | $text]; {text}"#));
    assert_stopped(Budget::STANDARD, "64 MiB", &uses.each_ref().map(String::as_str));
    assert_stopped(SMALL, "", &["shared", "shared | tojson", "shared | toyaml", "error(shared)", "shared | @sh"]);
}

#[test]
fn a_list_cannot_outgrow_the_limit() {
    let lists = [
        "reduce range(60) as $_ ([0]; . + .)",
        "reduce range(60) as $_ ([0]; .[:0] = .)",
        r#""x" * 5000000 | split("")"#,
        r#""x" * 5000000 | explode"#,
        r#""[" + "0," * 5000000 + "0]" | fromjson"#,
    ];
    assert_stopped(Budget::STANDARD, "entries", &lists);
}

#[test]
fn matches_are_counted_before_they_are_kept() {
    assert_stopped(Budget::STANDARD, "matches", &[r#""x" * 200000 | gsub("((((((((x))))))))"; "")"#]);
}

#[test]
fn assigning_far_beyond_a_list_takes_no_memory() {
    assert_eq!(run(".[10000000000] = 1", json!([])), Err("Array index too large".into()));
    assert_stopped(Budget::STANDARD, "entries", &["[] | .[100000000] = 1"]);
}

#[test]
fn a_deep_value_can_be_dropped_but_is_no_result() {
    let deep = [
        r#""[" * 1000000 | fromjson"#,
        "reduce range(100000) as $_ (0; [.])",
        "reduce range(100000) as $_ (0; {a: .})",
        "reduce range(100000) as $_ ({}; setpath([\"a\"]; .))",
        "reduce range(100000) as $_ ([0]; .[0] = .)",
        "reduce range(100000) as $_ ([0]; .[:1] |= [.])",
        "reduce range(100000) as $_ ([0]; .[] |= [.])",
        "reduce range(100000) as $_ ([0]; group_by(0))",
        "path(getpath([range(500000)]))",
        "path(last(limit(500000; recurse(.a))))",
    ];
    assert_stopped(Budget::STANDARD, "500 levels", &deep);
}

#[test]
fn the_deepest_value_can_be_printed_compared_and_dropped_on_the_deepest_stack() {
    let uses = "(tojson | fromjson) as $copy | [. == $copy, . < $copy, contains($copy), . * $copy, [..]]";
    let sometimes = format!("(select($n % 20 == 0) | $deep | {uses} | 0) // 0");
    let recursion = format!("def f($n): ({sometimes}) + f($n + 1); f(0)");
    let text = format!("reduce range(495) as $_ (0; {{a: .}}) as $deep | {recursion}");
    assert_stopped(Budget::STANDARD, "stack", &[&text]);
}

#[test]
fn recursion_cannot_exhaust_the_stack() {
    let recursions = [
        "def f: 1 + f; f",
        "def f: def g: [f]; {a: g}; f",
        "def f: (f | .), 1; f |= 1",
        "reduce range(100000) as $_ (0; [.]) | tojson",
        "def deep: reduce range(100000) as $_ (0; [.]); deep == deep",
    ];
    assert_stopped(Budget::STANDARD, "stack", &recursions);
}

#[test]
fn an_endless_range_or_recursion_ends() {
    assert_stopped(
        SMALL,
        "steps",
        &["def f: f; f", "def f(g): f(g); f(.)", "def f(g): f(g | g); f(.)", "range(1e12) | empty"],
    );
    assert_stopped(Budget::STANDARD, "entries", &["[range(1e12)]"]);
}

#[test]
fn try_cannot_catch_a_limit() {
    let attempts = [
        "try until(false; .) catch 1",
        r#"("x" * 10000000000)? // 1"#,
        r#"first((try ("[" * 2000 | fromjson) catch empty), 1)"#,
        "def f: try (1 + f) catch 1; f",
    ];
    assert_stopped(SMALL, "", &attempts);
}

#[test]
#[cfg(target_os = "linux")]
fn many_values_within_the_limits_cannot_fill_the_memory() {
    let budget = Budget { memory_bytes: 64 << 20, ..Budget::STANDARD };
    assert_stopped(budget, "memory", &[r#"[$list[] | "x" * 1000000] | length"#]);
}

#[test]
fn a_result_may_be_as_deep_as_the_limit_and_no_deeper() {
    let nested = |levels: usize| run("reduce range(.) as $_ (0; [.])", json!(levels));
    assert!(nested(MAX_DEPTH).is_ok());
    assert_eq!(nested(MAX_DEPTH + 1), Err("the result nests deeper than the limit of 100 levels".into()));
}

#[test]
fn data_that_is_too_large_is_not_converted() {
    let data: Data = std::iter::repeat_n(Data::from(&json!("x".repeat(1 << 20))), 65).collect();
    assert_eq!(data.json().unwrap_err().to_string(), "a value is larger than the limit of 64 MiB");
}

#[test]
fn an_interruption_ends_a_running_expression_and_every_later_one() {
    static INTERRUPTED: AtomicBool = AtomicBool::new(false);
    let budget = Budget { steps: usize::MAX / 2, interrupted: &INTERRUPTED, ..Budget::STANDARD };
    let programs = [&format!("{SHARED} try (shared == shared) catch 1"), "1"].map(|text| compile(text).unwrap());
    std::thread::spawn(|| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        INTERRUPTED.store(true, Ordering::Relaxed);
    });
    for program in programs {
        assert!(matches!(program.run_within(budget, &Data::default(), Vec::new()), Err(RunError::Interrupted)));
    }
}

#[test]
fn oversized_expressions_are_refused() {
    let hidden_brackets = r#"[")","#.repeat(3000);
    let chains = ["-".repeat(16_000), "try ".repeat(4000), "1|".repeat(8000), "1+".repeat(2000)].map(|text| text + "1");
    for text in chains.into_iter().chain(["(".repeat(5000), "1".repeat(20_000), ".a".repeat(8000)]) {
        assert!(run(&text, Value::Null).unwrap_err().contains("limit"), "{text:.20}");
    }
    assert!(run(&hidden_brackets, Value::Null).is_err());
}

#[test]
fn large_honest_work_takes_a_small_part_of_the_budget() {
    let budget = Budget { steps: Budget::STANDARD.steps / 100, ..Budget::STANDARD };
    for (text, length) in [
        ("[range(10000)]", 10_000),
        ("[range(4000) | tostring | sha256] | add", 256_000),
        ("[range(20000) | tostring] | join(\",\") | split(\",\")", 20_000),
        ("reduce range(20000) as $n ([]; . + [$n])", 20_000),
        ("reduce range(20000) as $n ({}; .[\"key\\($n)\"] = $n)", 20_000),
        ("reduce range(5000) as $n ({a: [[0]]}; .a = [.a[0]] | .b = [.a] | .a = .b[0] + [] | .a[0] = .b[0][0])", 2),
        ("[range(5000) | {a: .}] | [.[] as $item | .a?] + .", 5000),
    ] {
        let outputs = compile(&format!("{text} | length")).unwrap().run_within(budget, &Data::default(), Vec::new());
        assert_eq!(outputs.unwrap_or_else(|error| panic!("{text}: {error}"))[0].json().unwrap(), length, "{text}");
    }
}

#[test]
fn twenty_thousand_machines_are_compared_in_a_small_part_of_the_budget() {
    let mut library = Library::standard();
    assert!(library.extend(include_str!("../../../phases/lib.jq")).is_ok());
    assert!(library.extend(include_str!("../../../phases/rancher/downstream.jq")).is_ok());
    let text = "[lost_machines(.; .machines[1:]; .pools; []), ailing_machines(.; .machines)] | length";
    let program = library.compile(text, &[], &[]).ok().unwrap();

    let machine = |n| json!({"key": format!("m{n}"), "uid": format!("u{n}"), "pool": format!("p{}", n / 10)});
    let pool = |n: usize| json!({"key": format!("p{n}"), "size": 10, "template": "t"});
    let (machines, pools): (Value, Value) = ((0..20_000usize).map(machine).collect(), (0..2000).map(pool).collect());
    let inventory = json!({"machines": machines, "pools": pools});
    let budget = Budget { steps: Budget::STANDARD.steps / 10, ..Budget::STANDARD };
    assert_eq!(program.run_within(budget, &Data::from(&inventory), Vec::new()).unwrap()[0].json().unwrap(), 1);
}
