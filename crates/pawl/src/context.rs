//! The options that every command shares, and the connection that they describe.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context as _;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use kube::config::{KubeConfigOptions, Kubeconfig};
use pawl_engine::{Event, Link, Reason, Settings};
use pawl_phases::model::duration;
use tokio::signal::unix::{SignalKind, signal};

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Context {
    /// The kubeconfig file. Default: KUBECONFIG, ~/.kube/config, or the pod's service account
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) context: Option<String>,
    /// The form of the results
    #[arg(long = "output", short = 'o', global = true, value_name = "FORM", default_value = "text", action = clap::ArgAction::Set,
        value_parser = PossibleValuesParser::new(["text", "json"]).map(|form| form == "json"))]
    pub(crate) json: bool,
    /// Caps every wait and every retry loop
    #[arg(long, global = true, env = "PAWL_MAX_WAIT", value_name = "DURATION", value_parser = duration)]
    max_wait: Option<Duration>,
    /// How long a journal must stay unchanged before it is taken from its holder
    #[arg(long, global = true, env = "PAWL_TAKEOVER_AFTER", value_name = "DURATION", default_value = "15s", value_parser = takeover)]
    takeover_after: Duration,
}

fn takeover(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|time| *time >= Duration::from_millis(100))
        .ok_or_else(|| "it must be at least 100ms".into())
}

impl Context {
    async fn config(&self) -> anyhow::Result<kube::Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = async {
            anyhow::Ok(match (&self.kubeconfig, &self.context) {
                (Some(path), _) => kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
                (None, Some(_)) => kube::Config::from_kubeconfig(&options).await?,
                (None, None) => kube::Config::infer().await?,
            })
        };
        config.await.context("cannot find the cluster")
    }

    pub(crate) async fn client(&self) -> anyhow::Result<kube::Client> {
        Ok(self.config().await?.try_into()?)
    }

    pub(crate) async fn link(&self, listener: impl Fn(Event) + 'static) -> anyhow::Result<Link> {
        // In a pod, HOSTNAME is the pod's name.
        let host =
            std::env::var("HOSTNAME").unwrap_or_else(|_| rustix::system::uname().nodename().to_string_lossy().into());
        let settings = Settings {
            holder: format!("{host} (pid {})", std::process::id()),
            takeover_after: self.takeover_after,
            max_wait: self.max_wait,
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
        };
        Link::new(self.config().await?, settings, listener).context("cannot set up the connection to the cluster")
    }
}

/// Ends at SIGTERM or SIGINT. The handlers are installed at once, since PID 1 ignores a signal that has none.
pub(crate) fn interruption() -> anyhow::Result<impl Future<Output = Reason>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => Reason::Terminated,
            _ = interrupt.recv() => Reason::Interrupted,
        }
    })
}
