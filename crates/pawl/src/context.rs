//! The options that every command shares, and the connection that they describe.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Context as _;
use pawl_engine::{ClusterFiles, Event, Link, Settings};
use pawl_phases::model::duration;

use crate::connection::{self, Connection};
use crate::next::NextCommands;
use crate::output;
use crate::recorded::Recorded;

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct GlobalOptions {
    /// The kubeconfig file. Default: KUBECONFIG, ~/.kube/config, or the pod's service account
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) context: Option<String>,
    /// Read the cluster from a snapshot, a support bundle, or files of YAML. For check, plan, status, report and eval
    #[arg(long, global = true, value_name = "PATH")]
    pub(crate) from: Vec<PathBuf>,
    /// The form of the results. Markdown is for plans, checks and reports, and HTML for reports
    #[arg(long, short, global = true, value_name = "FORM", default_value = "text")]
    pub(crate) output: Form,
    /// Certificates, in PEM form, to trust beside the system's when reading a repository
    #[arg(long, global = true, env = "PAWL_REPOSITORY_CA", value_name = "FILE")]
    pub(crate) repository_ca: Option<PathBuf>,
    /// Caps every wait and every retry loop
    #[arg(long, global = true, env = "PAWL_MAX_WAIT", value_name = "DURATION", value_parser = duration)]
    pub(crate) max_wait: Option<Duration>,
    /// How long a journal must stay unchanged before it is taken from its holder
    #[arg(long, global = true, env = "PAWL_TAKEOVER_AFTER", value_name = "DURATION", default_value = "15s", value_parser = takeover)]
    takeover_after: Duration,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Form {
    Text,
    Json,
    Markdown,
    Html,
}

fn takeover(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|time| *time >= Duration::from_millis(100))
        .ok_or_else(|| "it must be at least 100ms".into())
}

/// What every command is given beside its own arguments.
pub(crate) struct Context {
    pub(crate) options: Recorded<GlobalOptions>,
    pub(crate) next: Rc<NextCommands>,
}

impl Context {
    pub(crate) fn new(options: Recorded<GlobalOptions>) -> Self {
        Self { options, next: Rc::default() }
    }

    pub(crate) fn wants_json(&self) -> bool {
        self.options.output == Form::Json
    }

    /// Finds the cluster, and says which it is. Every command that acts on one comes through here.
    async fn config(&self) -> anyhow::Result<kube::Config> {
        let kubeconfig = self.options.kubeconfig.as_deref();
        let found = Connection::find(kubeconfig, self.options.context.as_deref()).await;
        let Connection { config, context, description } = found.context("cannot find the cluster")?;
        output::log::always(tracing::Level::INFO, &description);
        if let Some(context) = context {
            let files = kubeconfig.map_or_else(connection::listed_files, |file| vec![file.into()]);
            self.next.set_cluster(files, context);
        }
        Ok(config)
    }

    /// To the files of `--from`. If there are none, all of the cluster is unknown.
    pub(crate) fn link_to_files(&self, listener: impl Fn(Event) + 'static) -> anyhow::Result<Link> {
        let files = ClusterFiles::open(&self.options.from)?;
        let taken = files.taken_at().map(|time| format!(", taken at {}", time.strftime("%FT%TZ"))).unwrap_or_default();
        for path in &self.options.from {
            output::log::always(tracing::Level::INFO, &format!("using {}{taken}", path.display()).into());
        }
        Ok(Link::of_files(files, listener))
    }

    pub(crate) async fn link(&self, listener: impl Fn(Event) + 'static) -> anyhow::Result<Link> {
        if !self.options.from.is_empty() {
            return self.link_to_files(listener);
        }
        // In a pod, HOSTNAME is the pod's name.
        let host =
            std::env::var("HOSTNAME").unwrap_or_else(|_| rustix::system::uname().nodename().to_string_lossy().into());
        let config = self.config().await?;
        let settings = Settings {
            holder: format!("{host} (pid {})", std::process::id()),
            takeover_after: self.options.takeover_after,
            max_wait: self.options.max_wait,
            kubeconfig: self.options.kubeconfig.clone(),
            // Helm must stay on this cluster even if someone changes the current context meanwhile.
            context: self.next.context(),
        };
        let next = self.next.clone();
        let listener = move |event| {
            next.observe(&event);
            listener(event);
        };
        Link::new(config, settings, listener)
    }
}
