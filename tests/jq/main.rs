//! pawl's expressions beside the real jq, which is the judge of what each should give.
//!
//! `PAWL_JQ_SEEDS` sets how many batches of expressions are generated.

mod grammar;
mod judge;

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use pawl_phases::jq::Program;
use pawl_sandbox::Tool;

use grammar::Generator;
use judge::{Case, Verdicts, assert_at_most};

const SEEDS: u64 = 20;
/// jq takes longer to start than to run them, and limits the size of one program.
const CASES_IN_A_BATCH: usize = 250;

/// They reach outside the expression, so pawl lacks them.
const ABSENT: &str = "builtins debug env get_jq_origin get_prog_origin get_search_list halt halt_error input \
    input_filename input_line_number inputs localtime modulemeta now stderr strflocaltime";
/// Their last digit depends on the library of mathematics.
const INEXACT: &str = "acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp10 exp2 expm1 gamma j0 j1 \
    lgamma lgamma_r log log10 log1p log2 sin sinh tan tanh tgamma y0 y1";

/// One or more of each type. The numbers are small, since some functions count up to them.
const OPERANDS: &str = r#"[null, true, false, 0, 1, -1, 3, 1.5, "", "a", "aba", [], [0], ["a"], [1, [0], null, "a"],
    {}, {"a": 1}, {"b": {"c": 1}, "a": 1}, {"a": 0, "b": {"d": 2}}]"#;
const OPERATIONS: &str = ". + $y ¦ . - $y ¦ . * $y ¦ . / $y ¦ . % $y ¦ . == $y ¦ . < $y ¦ . // $y ¦ {(.): $y} ¦ .[$y] ¦ .[$y]? ¦ \
    .[$y:] ¦ .[:$y] ¦ .[$y] = 7 ¦ .[$y]? = 7 ¦ .[$y] |= empty ¦ .[$y] |= [.] ¦ .[$y] += 1 ¦ .[1:] = $y ¦ .[$y:] |= empty ¦ \
    .[] = $y ¦ .[] |= (., $y) ¦ path(.[$y:]) ¦ del(.[$y]) ¦ del(.[$y, 0]) ¦ setpath($y; 7) ¦ delpaths([$y])";

#[tokio::test]
async fn generated_expressions_give_what_jq_gives() -> Result<()> {
    let jq = Tool::Jq.path().await?;
    let seeds = std::env::var("PAWL_JQ_SEEDS").map_or(Ok(SEEDS), |seeds| seeds.parse())?;
    let mut verdicts = Verdicts::default();
    for seed in 0..seeds {
        let mut generator = Generator::new(seed);
        let case = |_| Case { expression: generator.expression(), input: generator.input() };
        verdicts.add(&jq, &(0..CASES_IN_A_BATCH).map(case).collect::<Vec<_>>())?;
    }
    let total = seeds as usize * CASES_IN_A_BATCH;
    println!("of {total}, {} gave the same values, and pawl refused {}", verdicts.same, verdicts.refused.len());
    assert_at_most(0, "wrong", &mut verdicts.wrong);
    assert_at_most(total / 100, "refused", &mut verdicts.refused);
    assert!(verdicts.same > total / 2, "too many expressions fail in both for the test to mean much");
    Ok(())
}

/// The name and the number of arguments of each of jq's functions.
fn functions(jq: &Path) -> Result<Vec<(String, usize)>> {
    let query = r#"builtins | sort | map(split("/") | last |= tonumber)"#;
    Ok(serde_json::from_slice(&Command::new(jq).args(["--null-input", query]).output()?.stdout)?)
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|other| other == name)
}

/// The functions that take this many arguments, and that pawl has.
fn shared_functions(jq: &Path, arguments: usize) -> Result<Vec<String>> {
    let wanted = functions(jq)?.into_iter().filter(|(name, arity)| *arity == arguments && !is_among(ABSENT, name));
    Ok(wanted.map(|(name, _)| name).collect())
}

#[track_caller]
fn assert_all_the_same(jq: &Path, cases: &[Case]) -> Result<()> {
    let mut verdicts = Verdicts::default();
    verdicts.add(jq, cases)?;
    assert_at_most(0, "wrong", &mut verdicts.wrong);
    assert_at_most(0, "refused", &mut verdicts.refused);
    assert_eq!(verdicts.same, cases.len());
    Ok(())
}

#[tokio::test]
async fn every_function_of_jq_exists_unless_it_reaches_outside_the_expression() -> Result<()> {
    for (name, arity) in functions(&Tool::Jq.path().await?)? {
        let call = format!("{name}({})", vec!["."; arity].join("; ")).replace("()", "");
        assert_eq!(Program::standalone(&call).is_err(), is_among(ABSENT, &name), "{call}");
    }
    Ok(())
}

#[tokio::test]
async fn every_function_without_arguments_gives_what_jq_gives_on_every_value() -> Result<()> {
    let jq = Tool::Jq.path().await?;
    let generator = Generator::new(0);
    let values = ["json", "number", "string", "list", "object"].map(|rule| generator.fixed_choices(rule));
    let input = format!("[{}]", values.concat().join(", "));
    let formats = ["format", "row"].map(|rule| generator.fixed_choices(rule)).concat();
    let names = shared_functions(&jq, 0)?;
    let case = |name: &str| {
        let rounding = if is_among(INEXACT, name) { ".. | numbers | significand * 1e9 | round" } else { "." };
        Case { expression: format!(r#".[] | [., try ({name} | {rounding}) catch "failed"]"#), input: input.clone() }
    };
    assert_all_the_same(&jq, &names.iter().map(String::as_str).chain(formats).map(case).collect::<Vec<_>>())
}

#[tokio::test]
async fn every_operation_on_every_pair_of_values_gives_what_jq_gives() -> Result<()> {
    let jq = Tool::Jq.path().await?;
    // These want a path, where a variable is an error that pawl does not let `try` catch.
    let names = shared_functions(&jq, 1)?.into_iter().filter(|name| !is_among("del path pick", name));
    let operations = names.map(|name| format!("{name}($y)")).chain(OPERATIONS.split(" ¦ ").map(Into::into));
    let case = |operation: String| Case {
        expression: format!(r#".[] as $y | .[] | [., $y, try limit(4; {operation}) catch "failed"]"#),
        input: OPERANDS.into(),
    };
    assert_all_the_same(&jq, &operations.map(case).collect::<Vec<_>>())
}
