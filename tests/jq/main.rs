//! pawl's expressions beside the real jq, which is the judge of what each should give.
//!
//! Results are compared as the text that `tojson` gives, so the spelling of numbers and the order of keys count too.
//! `PAWL_JQ_SEEDS` sets how many batches of expressions are generated.

mod grammar;

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use pawl_phases::jq::{Data, Program};
use pawl_sandbox::Tool;
use tempfile::NamedTempFile;

use grammar::Generator;

const SEEDS: u64 = 20;
/// jq takes longer to start than to run them, and limits the size of one program.
const CASES_IN_A_BATCH: usize = 250;
/// Stands for an error among the outputs, which are each in a list of their own.
const ERROR: &str = r#""error""#;

struct Case {
    expression: String,
    /// As JSON text.
    input: String,
}

impl Case {
    /// Gives one line of text for all the outputs, up to the first error.
    fn program(&self) -> String {
        format!("[try (({}) | [.]) catch {ERROR}] | tojson", self.expression)
    }

    /// The error is a refusal, which `try` does not catch.
    fn in_pawl(&self) -> Result<String, String> {
        let program = Program::standalone(&self.program())?;
        let outputs = program.run(&Data::from_json_text(&self.input), Vec::new()).map_err(|error| error.to_string())?;
        Ok(outputs.iter().map(Data::to_string).collect())
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\n  input: {}", self.expression, self.input)
    }
}

/// One line for each case. A case that jq does not compile, or that ends it, is an error.
fn in_jq(jq: &Path, cases: &[&Case]) -> Result<Vec<String>> {
    let mut program = NamedTempFile::new()?;
    let mut inputs = NamedTempFile::new()?;
    for (number, case) in cases.iter().enumerate() {
        writeln!(program, "def case{number}: input | {};", case.program())?;
        writeln!(inputs, "{}", case.input)?;
    }
    (0..cases.len()).try_for_each(|number| write!(program, "case{number}, "))?;
    write!(program, "empty")?;

    let mut command = Command::new(jq);
    command.env_clear().env("TZ", "UTC").args(["--null-input", "--raw-output", "--from-file"]);
    let output = command.arg(program.path()).arg(inputs.path()).output()?;
    if output.status.success() {
        let lines: Vec<String> = String::from_utf8_lossy(&output.stdout).lines().map(Into::into).collect();
        ensure!(lines.len() == cases.len(), "jq gave {} lines for {} cases", lines.len(), cases.len());
        return Ok(lines);
    }
    if cases.len() == 1 {
        return Ok(vec![format!("[{ERROR}]")]);
    }
    let (first, second) = cases.split_at(cases.len() / 2);
    Ok([in_jq(jq, first)?, in_jq(jq, second)?].concat())
}

#[derive(Default)]
struct Verdicts {
    /// Both gave the same values, and no error.
    same: usize,
    /// pawl gave an error where jq gave none.
    refused: Vec<String>,
    /// Any other difference, of which nobody would be told.
    wrong: Vec<String>,
}

impl Verdicts {
    fn add(&mut self, jq: &Path, cases: &[Case]) -> Result<()> {
        // jq has no limits, so it must not get what pawl stops at one.
        let is_within_limits =
            |ours: &Result<String, String>| !ours.as_ref().is_err_and(|why| why.contains("limit of"));
        let tried = cases.iter().map(|case| (case, case.in_pawl()));
        let (cases, ours): (Vec<&Case>, Vec<_>) = tried.filter(|(_, ours)| is_within_limits(ours)).unzip();
        for ((case, ours), theirs) in cases.iter().zip(ours).zip(in_jq(jq, &cases)?) {
            let jq_failed = theirs.ends_with(&format!("{ERROR}]"));
            match ours {
                Ok(ours) if ours == theirs => self.same += usize::from(!jq_failed),
                Ok(ours) => self.wrong.push(format!("{case}\n  jq:    {theirs}\n  pawl:  {ours}")),
                Err(_) if jq_failed => {}
                Err(why) => self.refused.push(format!("{case}\n  jq:    {theirs}\n  pawl:  {why}")),
            }
        }
        Ok(())
    }
}

#[track_caller]
fn assert_at_most(allowed: usize, verdict: &str, cases: &mut [String]) {
    cases.sort_by_key(String::len);
    let shortest = cases[..cases.len().min(20)].join("\n");
    assert!(cases.len() <= allowed, "{} are {verdict}. The shortest:\n{shortest}", cases.len());
}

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

#[tokio::test]
async fn every_function_of_jq_exists_unless_it_reaches_outside_the_expression() -> Result<()> {
    let output = Command::new(Tool::Jq.path().await?).args(["-nr", "builtins | sort[]"]).output()?;
    let listed = String::from_utf8(output.stdout)?;
    let is_missing = |(name, arity): &(&str, &str)| {
        let arguments = vec!["."; arity.parse().expect("jq lists NAME/ARITY")].join("; ");
        Program::standalone(&format!("{name}({arguments})").replace("()", "")).is_err()
    };
    let functions = listed.lines().filter_map(|line| line.split_once('/'));
    let mut missing: Vec<&str> = functions.filter(is_missing).map(|(name, _)| name).collect();
    missing.dedup();
    let outside = "builtins debug env get_jq_origin get_prog_origin get_search_list halt halt_error input \
        input_filename input_line_number inputs localtime modulemeta now stderr strflocaltime";
    assert_eq!(missing.join(" "), outside);
    Ok(())
}
