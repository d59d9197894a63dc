//! Runs cases through pawl and the real jq, and sorts them by the outcome.
//!
//! Results are compared as the text that `tojson` gives, so the spelling of numbers and the order of keys count too.

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use pawl_phases::jq::{Data, Program};
use tempfile::NamedTempFile;

/// Stands for an error among the outputs, which are each in a list of their own.
const ERROR: &str = r#""error""#;

pub(crate) struct Case {
    pub(crate) expression: String,
    /// As JSON text.
    pub(crate) input: String,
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
        write!(f, "{}\n  input: {:.600}", self.expression, self.input)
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
pub(crate) struct Verdicts {
    /// Both gave the same values, and no error.
    pub(crate) same: usize,
    /// pawl gave an error where jq gave none.
    pub(crate) refused: Vec<String>,
    /// Any other difference, of which nobody would be told.
    pub(crate) wrong: Vec<String>,
}

impl Verdicts {
    pub(crate) fn add(&mut self, jq: &Path, cases: &[Case]) -> Result<()> {
        // jq has no limits, so it must not get what pawl stops at one.
        let is_within_limits =
            |ours: &Result<String, String>| !ours.as_ref().is_err_and(|why| why.contains("limit of"));
        let tried = cases.iter().map(|case| (case, case.in_pawl()));
        let (cases, ours): (Vec<&Case>, Vec<_>) = tried.filter(|(_, ours)| is_within_limits(ours)).unzip();
        for ((case, ours), theirs) in cases.iter().zip(ours).zip(in_jq(jq, &cases)?) {
            let jq_failed = theirs.ends_with(&format!("{ERROR}]"));
            match ours {
                Ok(ours) if ours == theirs => self.same += usize::from(!jq_failed),
                Ok(ours) => self.wrong.push(format!("{case}\n{}", difference(&ours, &theirs))),
                Err(_) if jq_failed => {}
                Err(why) => self.refused.push(format!("{case}\n  jq:    {theirs:.200}\n  pawl:  {why}")),
            }
        }
        Ok(())
    }
}

/// The two texts around the first place where they differ.
fn difference(ours: &str, theirs: &str) -> String {
    let agreeing = ours.chars().zip(theirs.chars()).take_while(|(ours, theirs)| ours == theirs).count();
    let excerpt = |text: &str| text.chars().skip(agreeing.saturating_sub(80)).take(160).collect::<String>();
    format!("  jq:    {}\n  pawl:  {}", excerpt(theirs), excerpt(ours))
}

#[track_caller]
pub(crate) fn assert_at_most(allowed: usize, verdict: &str, cases: &mut [String]) {
    cases.sort_by_key(String::len);
    let shortest = cases[..cases.len().min(20)].join("\n");
    assert!(cases.len() <= allowed, "{} are {verdict}. The shortest:\n{shortest}", cases.len());
}
