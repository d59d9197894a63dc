//! The engine's connection to the outside: the cluster, other programs and the caller.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use crate::cluster::{Cluster, ClusterFiles, Overlay};
use crate::event::Event;
use crate::programs::{Programs, Sessions};
use crate::reporter::Reporter;
use crate::secret::Masker;
use crate::stop::Result;

pub struct Settings {
    /// What other processes and `pawl status` call this one.
    pub holder: String,
    /// How long a journal must stay unchanged before another process may take it.
    pub takeover_after: Duration,
    /// Caps every wait and every retry loop.
    pub max_wait: Option<Duration>,
    /// With `context`, tells Helm and other programs which cluster is meant.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

/// Another name for [`Connection`].
pub type Link = Connection;

pub struct Connection {
    pub(crate) cluster: Cluster,
    pub(crate) settings: Settings,
    pub(crate) reporter: Reporter,
    pub(crate) programs: Programs,
    /// Stays empty outside a plan.
    pub(crate) overlay: Overlay,
    pub(crate) journal: RefCell<Option<String>>,
}

impl Connection {
    pub fn new(config: kube::Config, settings: Settings, listener: impl Fn(Event) + 'static) -> anyhow::Result<Self> {
        let launcher = Sessions::new(&config, settings.kubeconfig.as_deref(), settings.context.as_deref());
        Ok(Self::of(Cluster::new(config)?, Programs::new(launcher), settings, listener))
    }

    /// To a cluster that is read from files. It serves for previews, and for looking at runs.
    pub fn of_files(files: ClusterFiles, listener: impl Fn(Event) + 'static) -> Self {
        let settings = Settings {
            holder: String::new(),
            takeover_after: Duration::ZERO,
            max_wait: None,
            kubeconfig: None,
            context: None,
        };
        Self::of(Cluster::of_files(files), Programs::new(Sessions::default()), settings, listener)
    }

    /// The present or, for a cluster from files, the time that they show.
    pub fn now(&self) -> jiff::Timestamp {
        self.cluster.files().and_then(ClusterFiles::taken_at).unwrap_or_else(jiff::Timestamp::now)
    }

    pub(crate) fn of(
        cluster: Cluster,
        programs: Programs,
        settings: Settings,
        listener: impl Fn(Event) + 'static,
    ) -> Self {
        let (overlay, journal) = Default::default();
        Self { cluster, settings, reporter: Reporter::new(listener), programs, overlay, journal }
    }

    /// The `NAMESPACE/NAME` of the journal that a run or an order has turned to, even if it then failed.
    pub fn journal(&self) -> Option<String> {
        self.journal.borrow().clone()
    }

    pub(crate) fn masker(&self) -> &Masker {
        &self.reporter.masker
    }

    /// The exit for errors: every public function passes its outcome through here.
    pub(crate) fn masked<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|stop| self.reporter.mask(stop).into_inner())
    }

    pub(crate) fn capped(&self, limit: Duration) -> Duration {
        self.settings.max_wait.map_or(limit, |cap| cap.min(limit))
    }
}
