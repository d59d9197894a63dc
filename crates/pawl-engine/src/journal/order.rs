//! What an operator asks of a run. Orders are kept beside the checkpoint, so that anyone may add one while it is held.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{GateKind, StepPath};
use crate::secret::{Mask, Masker};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Order {
    #[serde(flatten)]
    pub(crate) instruction: Instruction,
    /// Who gave it, as the API server knows them.
    pub(crate) by: Option<String>,
    pub(crate) at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "camelCase")]
pub(crate) enum Instruction {
    Retry {
        step: StepPath,
    },
    Skip {
        step: StepPath,
        reason: String,
    },
    /// Takes a skip back.
    Unskip {
        step: StepPath,
    },
    /// A wait or a check no longer counts one object against the run.
    Accept {
        step: StepPath,
        object: String,
        reason: String,
    },
    /// Of an `approve` step, or of a phase before which the run pauses.
    Approve {
        step: StepPath,
        reason: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        gate: Option<GateKind>,
    },
    Abort {
        reason: Option<String>,
    },
}

impl Instruction {
    pub(crate) fn step(&self) -> Option<&StepPath> {
        match self {
            Self::Retry { step }
            | Self::Skip { step, .. }
            | Self::Unskip { step }
            | Self::Accept { step, .. }
            | Self::Approve { step, .. } => Some(step),
            Self::Abort { .. } => None,
        }
    }

    pub(crate) fn reason(&self) -> Option<&str> {
        match self {
            Self::Skip { reason, .. } | Self::Accept { reason, .. } => Some(reason),
            Self::Approve { reason, .. } | Self::Abort { reason } => reason.as_deref(),
            Self::Retry { .. } | Self::Unskip { .. } => None,
        }
    }

    /// As an operator would type it, without the reason.
    pub(crate) fn command(&self) -> String {
        match self {
            Self::Retry { step } => format!("retry {step}"),
            Self::Skip { step, .. } => format!("skip {step}"),
            Self::Unskip { step } => format!("unskip {step}"),
            Self::Accept { step, object, .. } => format!("accept {step} {object}"),
            Self::Approve { step, .. } => format!("approve {step}"),
            Self::Abort { .. } => "abort".into(),
        }
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.command())?;
        self.reason().iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}

impl Mask for Order {
    fn mask(&mut self, masker: &Masker) {
        let Self { instruction, by: _, at: _ } = self;
        match instruction {
            Instruction::Retry { step: _ } | Instruction::Unskip { step: _ } => {}
            Instruction::Skip { reason, step: _ } => reason.mask(masker),
            Instruction::Approve { reason, step: _, gate: _ } | Instruction::Abort { reason } => reason.mask(masker),
            // An operator has typed the name. Masked, it would match no object.
            Instruction::Accept { reason, object: _, step: _ } => reason.mask(masker),
        }
    }
}
