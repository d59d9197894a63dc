//! The removal of a file from the host.

use pawl_host::{Drafted, Host};

use super::{AsDescribed, answer, done_if, planned};
use crate::cluster::Address;
use crate::effects::protocol::{Answer, Decision, Description, Effect, Planned};
use crate::event::Verb;
use crate::journal::Permit;
use crate::sources::on_the_host;
use crate::stop::Result;

pub(crate) struct FileRemoval {
    pub(crate) host: Host,
    /// Its name is the file's path.
    pub(crate) target: Address,
}

impl Effect for FileRemoval {
    type Intent = AsDescribed;
    /// Whether the file exists.
    type Observed = bool;

    fn target(&self) -> &Address {
        &self.target
    }

    async fn observe(&mut self, _: Option<&AsDescribed>) -> Result<bool> {
        self.host.has(&self.target.name).map_err(on_the_host)
    }

    async fn intend(&mut self, exists: &bool) -> Result<Option<AsDescribed>> {
        Ok(exists.then_some(AsDescribed {}))
    }

    fn decide(&self, _: &AsDescribed, exists: &bool, _: bool) -> Decision<AsDescribed> {
        done_if(!exists)
    }

    async fn send(&mut self, _: Permit, intent: &AsDescribed, _: &bool) -> Result<Answer<AsDescribed>> {
        Ok(answer(intent, self.host.remove(&self.target.name)))
    }

    async fn preview(&mut self, intent: AsDescribed, exists: &bool) -> Result<Vec<Planned>> {
        self.host.pretend(&self.target.name, Drafted::Absent).map_err(on_the_host)?;
        Ok(planned(&self.target, self.describe(&intent, exists)))
    }

    fn describe(&self, _: &AsDescribed, _: &bool) -> Description {
        Description { verb: Verb::Delete, fields: Vec::new(), diff: String::new() }
    }
}
