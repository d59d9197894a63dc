//! Changes to a node's host. The host itself is the evidence for each, so all of them also take over from a script
//! that has done half of the work. None has an undo.

mod copy;
mod edit;
mod os;
mod removal;

use serde::{Deserialize, Serialize};

pub(crate) use self::copy::FileCopy;
pub(crate) use self::edit::FileEdit;
pub(crate) use self::os::OsSwap;
pub(crate) use self::removal::FileRemoval;
use super::protocol::{Answer, Decision, Description, Failure, Fate, Intent, Planned};
use crate::cluster::Address;
use crate::event::Tried;
use crate::sources::on_the_host;

/// The intent of an effect whose step says all that there is to know. Making it twice does no more than making it once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct AsDescribed {}

impl Intent for AsDescribed {
    fn is_confidential(&self) -> bool {
        false
    }
}

fn done_if(is_done: bool) -> Decision<AsDescribed> {
    if is_done { Decision::Done(AsDescribed {}) } else { Decision::Send }
}

/// For a change that is made whole or not at all.
fn answer<I: Clone>(intent: &I, outcome: anyhow::Result<()>) -> Answer<I> {
    outcome.map(|()| Some(intent.clone())).map_err(|error| Failure::stop(Fate::Void, on_the_host(error)))
}

fn planned(target: &Address, Description { verb, diff, .. }: Description) -> Vec<Planned> {
    let tried = Tried::NotTried("a host has no dry run".into());
    vec![Planned { verb, object: target.to_string(), diff, tried, restarts: false }]
}
