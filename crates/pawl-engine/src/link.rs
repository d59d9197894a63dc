//! The engine's connection to the outside: the cluster, child processes and the caller.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

use crate::child::Children;
use crate::cluster::Cluster;
use crate::mask::Masker;
use crate::preview::Overlay;
use crate::{Diagnosis, Event, Stop};

/// How often an unchanged diagnosis is repeated.
const HEARTBEAT: Duration = Duration::from_secs(60);

pub struct Settings {
    /// What other processes and `pawl status` call this one.
    pub holder: String,
    /// How long a journal must stay unchanged before another process may take it.
    pub takeover_after: Duration,
    /// Caps every wait and every retry loop.
    pub max_wait: Option<Duration>,
    /// Passed on to Helm, so that it talks to the same cluster.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

pub struct Link {
    pub(crate) cluster: Cluster,
    pub(crate) settings: Settings,
    pub(crate) masker: Masker,
    pub(crate) children: Children,
    /// Stays empty outside a plan.
    pub(crate) overlay: Overlay,
    /// The current diagnosis, and when it was last emitted.
    diagnosis: RefCell<Option<(Diagnosis, Instant)>>,
    listener: Box<dyn Fn(Event)>,
}

impl Link {
    pub fn new(config: kube::Config, settings: Settings, listener: impl Fn(Event) + 'static) -> anyhow::Result<Self> {
        Ok(Self {
            cluster: Cluster::new(config)?,
            settings,
            masker: Masker::default(),
            children: Children::default(),
            overlay: Overlay::default(),
            diagnosis: RefCell::default(),
            listener: Box::new(listener),
        })
    }

    pub(crate) fn emit(&self, mut event: Event) {
        self.masker.event(&mut event);
        (self.listener)(event);
    }

    /// Says what is being waited for. It is emitted when it changes, and the holder's next renewal stores it.
    pub(crate) fn explain(&self, mut diagnosis: Diagnosis) {
        self.masker.diagnosis(&mut diagnosis);
        let is_news =
            self.diagnosis.borrow().as_ref().is_none_or(|(old, at)| *old != diagnosis || at.elapsed() >= HEARTBEAT);
        if is_news {
            self.diagnosis.replace(Some((diagnosis.clone(), Instant::now())));
            (self.listener)(Event::Waiting(diagnosis));
        }
    }

    pub(crate) fn diagnosis(&self) -> Option<Diagnosis> {
        self.diagnosis.borrow().as_ref().map(|(diagnosis, _)| diagnosis.brief())
    }

    /// Ends the diagnosis of this step, if it is the current one.
    pub(crate) fn resolved(&self, step: &str) {
        self.diagnosis.borrow_mut().take_if(|(diagnosis, _)| diagnosis.step == step);
    }

    pub(crate) fn masked(&self, mut stop: Stop) -> Stop {
        self.masker.stop(&mut stop);
        stop
    }

    pub(crate) fn capped(&self, limit: Duration) -> Duration {
        self.settings.max_wait.map_or(limit, |cap| cap.min(limit))
    }
}
