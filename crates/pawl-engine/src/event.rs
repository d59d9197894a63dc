//! What the engine tells its caller. Serialised, these are the lines of `pawl run --output json`.

use std::fmt;

use indexmap::IndexMap;
use pawl_phases::model::Severity;
use serde::{Deserialize, Serialize};

use crate::stop::Stop;

/// How many entries of a list a text shows before it only counts the rest.
const FIRST_FEW: usize = 5;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Event {
    Started {
        pipeline: String,
        subject: String,
        journal: String,
        resumed: bool,
        phases: Vec<String>,
    },
    StandingBy {
        holder: String,
    },
    Phase {
        phase: String,
    },
    Step {
        step: String,
        about: Option<String>,
    },
    StepDone {
        step: String,
        seconds: f64,
    },
    Skipped {
        step: String,
        reason: String,
    },
    /// With `found`, the write was not sent now: it turned out to have been stored already.
    Changed {
        step: String,
        verb: Verb,
        object: String,
        fields: Vec<String>,
        found: bool,
    },
    Unchanged {
        step: String,
        object: String,
    },
    /// The diagnosis changed, or has stood for a while.
    Waiting(Diagnosis),
    Progress {
        step: String,
        progress: Progress,
    },
    Checked {
        check: String,
        result: CheckResult,
        findings: Vec<Finding>,
    },
    Repair {
        step: String,
        run: Vec<String>,
    },
    Warning {
        step: String,
        message: String,
    },
    /// The warning that Helm deletes something which holds data.
    #[serde(rename = "warning")]
    DataLoss {
        step: String,
        message: String,
    },
    /// A line that Helm or another program printed.
    Output {
        step: String,
        line: String,
    },
    /// The step is about to fail for these objects, each of which an operator may accept.
    AtFault {
        step: String,
        objects: Vec<String>,
    },
    /// Under `--hold`: the run would have ended for this, and tries again instead.
    Holding(Stop),
    Finished(Summary),

    /// In a plan: a write that the step would make.
    Planned {
        step: String,
        verb: Verb,
        object: String,
        diff: String,
        tried: Tried,
        /// An abort would take it back.
        undoable: bool,
        /// It replaces the pods of a Deployment, a StatefulSet or a DaemonSet.
        restarts: bool,
    },
    /// In a plan: what the step would wait for or look at.
    Awaits {
        step: String,
        what: String,
    },
    /// In a plan: a repair that the step would run if its wait got stuck.
    MayRepair {
        step: String,
        repair: String,
        /// An abort would take back whatever it changes, if anything.
        undoable: bool,
    },
    /// In a plan: what the step does cannot be known yet.
    Unknown {
        step: String,
        object: Option<String>,
        reason: String,
        /// An abort would take back whatever it changes, if anything.
        undoable: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verb {
    Create,
    Change,
    Delete,
    Run,
}

/// What the API server said to a write with `dryRun=All`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "result", content = "message", rename_all = "camelCase")]
pub enum Tried {
    Accepted,
    Refused(String),
    NotTried(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "of", rename_all = "camelCase")]
pub enum Progress {
    Bytes {
        done: u64,
        total: Option<u64>,
    },
    Nodes {
        done: u64,
        total: u64,
    },
    /// A stability window has begun.
    Window {
        seconds: f64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CheckResult {
    Passed,
    Noted,
    Warned,
    Blocked,
    Overridden,
    NotApplicable,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub message: String,
    pub remedy: Option<String>,
}

impl Finding {
    /// The first few findings as lines. A remedy that they share is given once.
    pub fn lines(findings: &[Self]) -> Vec<String> {
        let mut lines = Vec::new();
        let shown = &findings[..findings.len().min(FIRST_FEW)];
        for (index, finding) in shown.iter().enumerate() {
            lines.push(finding.message.clone());
            if shown.get(index + 1).is_none_or(|next| next.remedy != finding.remedy) {
                lines.extend(finding.remedy.iter().map(|remedy| format!("remedy: {remedy}")));
            }
        }
        lines.extend((findings.len() > shown.len()).then(|| format!("and {} more", findings.len() - shown.len())));
        lines
    }
}

/// What a step is waiting for, and why it has not happened.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub step: String,
    pub object: Option<String>,
    /// The name of the clause that does not hold.
    pub clause: String,
    pub expected: Option<String>,
    pub observed: Vec<String>,
    /// What the objects further down say.
    pub causes: Vec<String>,
    /// The wait is past its soft limit.
    pub overdue: bool,
    /// The objects at fault, by the names that `pawl accept` takes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acceptable: Vec<String>,
}

impl Diagnosis {
    /// The clause of a wait whose own clauses all hold, and whose stability window is still running.
    pub const STABLE: &str = "stable";
    /// The clause of a step or phase that waits for `pawl approve`.
    pub const APPROVAL: &str = "approval";

    /// How many names of objects at fault the journal keeps.
    pub(crate) const MOST_ACCEPTABLE: usize = 20;

    /// A diagnosis with one observation, and no causes yet.
    pub(crate) fn new(step: &str, object: Option<String>, clause: &str, observed: impl ToString) -> Self {
        let observed = vec![observed.to_string()];
        Self { step: step.into(), object, clause: clause.into(), observed, ..Self::default() }
    }

    /// The lines that go under the headline.
    pub fn details(&self) -> Vec<String> {
        let listed = if self.observed.len() > 1 { first_few(&self.observed) } else { Vec::new() };
        listed.into_iter().chain(first_few(&self.causes).iter().map(|cause| format!("because {cause}"))).collect()
    }

    /// The headline, and the lines under it.
    pub fn lines(&self) -> Vec<String> {
        [vec![format!("waiting for {self}")], self.details()].concat()
    }
}

/// The headline: the object, the clause, and expected against observed.
impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.object.iter().try_for_each(|object| write!(f, "{object} "))?;
        write!(f, "[{}]", self.clause)?;
        match (&self.expected, &self.observed[..]) {
            (Some(expected), [observed]) => write!(f, ": expected {expected}, observed {observed}"),
            (None, [observed]) => write!(f, ": {observed}"),
            _ => Ok(()),
        }
    }
}

/// The first few lines, each cut to a readable length, and a count of the rest.
pub(crate) fn first_few(lines: &[String]) -> Vec<String> {
    // One line over is shown rather than counted, so that a list that was cut once stays as it is.
    let shown = if lines.len() > FIRST_FEW + 1 { FIRST_FEW } else { lines.len() };
    let rest = (lines.len() > shown).then(|| format!("and {} more", lines.len() - shown));
    lines[..shown].iter().map(|line| line.chars().take(1000).collect()).chain(rest).collect()
}

/// How a run ended, if it ended well.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub already_done: bool,
    /// The phase after which `--until` ended it.
    pub until: Option<String>,
    pub versions: IndexMap<String, Versions>,
    /// Of the phases that have begun.
    pub phase_seconds: IndexMap<String, f64>,
    pub warnings: Vec<String>,
    pub repairs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Versions {
    pub before: Option<String>,
    pub after: Option<String>,
}
