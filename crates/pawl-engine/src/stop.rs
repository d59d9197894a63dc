//! Why work ended early.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What kind of stop it is. This decides the exit code, and whether `--hold` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    /// A step failed or reached its limit. Running again resumes.
    Failed,
    /// Bad usage, input or phase file.
    BadInput,
    /// A pre-check refused, and nothing was changed.
    Refused,
    /// A write's fate is unknown.
    InDoubt,
    /// The journal cannot be used.
    Unfit,
    /// What must stay true for the run no longer is.
    Halted,
    Aborted,
    Interrupted,
    Terminated,
    /// Another process holds the journal now. The run loop answers by standing by.
    Lost,
    /// In a plan: the answer depends on what a controller will do, or on an input that was not given.
    Unknown,
    /// For `pawl check`: nothing blocks that could be judged, but something that might block could not be.
    Unjudged,
}

impl Reason {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Failed | Self::Lost | Self::Unknown => 1,
            Self::BadInput => 2,
            Self::Refused => 3,
            Self::InDoubt | Self::Unfit | Self::Halted | Self::Aborted => 4,
            Self::Unjudged => 5,
            Self::Interrupted => 130,
            Self::Terminated => 143,
        }
    }

    pub(crate) fn is_signal(self) -> bool {
        matches!(self, Self::Interrupted | Self::Terminated)
    }

    pub(crate) fn because(self, cause: impl ToString) -> Stop {
        Stop { reason: self, step: None, cause: cause.to_string(), details: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub struct Stop {
    pub reason: Reason,
    pub step: Option<String>,
    /// Names the object, and what is wrong with it.
    pub cause: String,
    pub details: Vec<String>,
}

impl Stop {
    pub(crate) fn with(self, details: Vec<String>) -> Self {
        Self { details, ..self }
    }

    /// Says that a resume alone will not repeat what has failed.
    pub(crate) fn until_retried(mut self, step: &str) -> Self {
        self.details.push(format!("it runs again only after `pawl retry {step}`"));
        self
    }

    /// Names the step, unless a step inside it, such as a repair, is named already.
    pub(crate) fn in_step(self, step: &impl ToString) -> Self {
        Self { step: self.step.or_else(|| Some(step.to_string())), ..self }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(step) = &self.step {
            write!(f, "step {step}: ")?;
        }
        f.write_str(&self.cause)?;
        self.details.iter().try_for_each(|line| write!(f, "\n  {line}"))
    }
}

pub(crate) type Result<T> = std::result::Result<T, Stop>;
