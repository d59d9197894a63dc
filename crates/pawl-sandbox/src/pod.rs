//! Runs pawl as a Job's pod would: alone in its process group, on an empty disk, with only the variables it is given.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, OnceLock};
use std::{env, fmt};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::write_kubeconfig;
use crate::process::{Process, scratch};
use crate::proxy::{Client, Proxy, RANCHER_ROUTE};
use crate::tasks::eventually;
use crate::tools::Tool;

/// The pawl to test: `PAWL_BIN` if that is set, or else this workspace's, built once.
pub fn pawl_binary() -> Result<PathBuf> {
    static BINARY: LazyLock<Result<PathBuf>> = LazyLock::new(|| match env::var_os("PAWL_BIN") {
        Some(path) => fs::canonicalize(&path).with_context(|| format!("PAWL_BIN is {}", path.display())),
        None => build_pawl(),
    });
    BINARY.as_ref().cloned().map_err(|error| anyhow!("{error:#}"))
}

/// cargo, for this workspace, as if it had been started from a shell.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // Some build scripts watch what the outer cargo says about our package, and would run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
    cargo
}

fn build_pawl() -> Result<PathBuf> {
    let mut cargo = cargo();
    cargo.args(["build", "--workspace", "--bin", "pawl", "--message-format=json-render-diagnostics"]);
    // There are no examples. Asking for them turns on the features that `cargo test` has, so that its pawl serves here.
    cargo.arg(if cfg!(debug_assertions) { "--examples" } else { "--release" });
    let output = cargo.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "cargo could not build pawl");
    let mut messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().map_while(Result::ok);
    messages.find_map(|message| message["executable"].as_str().map(PathBuf::from)).context("cargo built no program")
}

/// A pod that has not started yet.
#[must_use]
pub struct PodSpec<'a> {
    pub(crate) proxy: &'a Proxy,
    pub(crate) name: String,
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, OsString>,
    pub(crate) helm: Tool,
    pub(crate) options: Options,
}

#[derive(Default)]
pub(crate) struct Options {
    program: Option<PathBuf>,
    invoked_as: Option<String>,
    user: Option<String>,
    namespace: Option<String>,
    through_rancher: bool,
}

impl PodSpec<'_> {
    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.insert(name.to_owned(), value.into());
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.env.remove(name);
        self
    }

    /// The Helm on the pod's `PATH`.
    pub fn helm(self, helm: Tool) -> Self {
        Self { helm, ..self }
    }

    /// Runs another program than pawl.
    pub fn program(mut self, program: impl Into<PathBuf>) -> Self {
        self.options.program = Some(program.into());
        self
    }

    /// Starts the program through a link of this name, such as `upgrade_manifests.sh`.
    pub fn invoked_as(mut self, name: &str) -> Self {
        self.options.invoked_as = Some(name.to_owned());
        self
    }

    /// Acts as this user, with only what RBAC grants it. `system:serviceaccount:NAMESPACE:NAME` works too.
    pub fn user(mut self, user: &str) -> Self {
        self.options.user = Some(user.to_owned());
        self
    }

    /// The kubeconfig's default namespace.
    pub fn namespace(mut self, namespace: &str) -> Self {
        self.options.namespace = Some(namespace.to_owned());
        self
    }

    /// Gives the kubeconfig a server address of the form that Rancher hands out.
    pub fn through_rancher(mut self) -> Self {
        self.options.through_rancher = true;
        self
    }

    pub async fn spawn(self) -> Result<Pod> {
        let Self { proxy, name, args, env, helm, options } = self;
        let disk = scratch()?;
        let path = |name: &str| disk.path().join(name);
        ["home", "tmp", "bin"].into_iter().try_for_each(|folder| fs::create_dir(path(folder)))?;
        std::os::unix::fs::symlink(helm.path().await?, path("bin/helm"))?;
        let mut program = match options.program {
            Some(program) => program,
            None => tokio::task::spawn_blocking(pawl_binary).await??,
        };
        if let Some(link) = options.invoked_as.map(|name| path("bin").join(name)) {
            std::os::unix::fs::symlink(&program, &link)?;
            program = link;
        }

        let client = Arc::new(Client { name: name.clone(), user: options.user, process: OnceLock::new() });
        let server = proxy.admit(client.clone()).await? + if options.through_rancher { RANCHER_ROUTE } else { "" };
        let namespace = options.namespace.as_deref().unwrap_or("default");
        write_kubeconfig(&path("kubeconfig"), json!({"server": server}), json!({}), namespace)?;

        let mut command = Command::new(program);
        command.args(args).current_dir(path("home")).env_clear().env("HOSTNAME", &name);
        command.envs([("HOME", path("home")), ("TMPDIR", path("tmp")), ("KUBECONFIG", path("kubeconfig"))]);
        command.env("PATH", env::join_paths([path("bin"), "/usr/bin".into(), "/bin".into()])?).envs(env);
        command.stdout(File::create(path("stdout"))?).stderr(File::create(path("stderr"))?);
        let process = Arc::new(Process::spawn(command)?);
        client.process.get_or_init(|| Arc::downgrade(&process));
        Ok(Pod { name, process, disk })
    }

    /// Starts the pod and waits for its end.
    pub async fn run(self) -> Result<Outcome> {
        self.spawn().await?.wait().await
    }
}

/// A pod that has started. Dropping it kills it.
pub struct Pod {
    /// Its `HOSTNAME`, and the `client` of its requests.
    pub name: String,
    process: Arc<Process>,
    disk: TempDir,
}

impl Pod {
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Signals the first process only, as the kubelet does.
    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Signals every process: `KILL` for a lost node, `STOP` and `CONT` for a frozen one.
    pub fn signal_all(&self, signal: Signal) {
        self.process.signal_group(signal);
    }

    pub fn is_running(&self) -> bool {
        self.process.exit_code().is_none()
    }

    /// Standard output so far.
    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    /// Standard error so far.
    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.disk.path().join(stream)).unwrap_or_default()).into_owned()
    }

    /// Waits until either stream holds `text`. Fails if the pod ends without it.
    pub async fn wait_for_output(&self, text: &str) -> Result<()> {
        let printed = || async {
            let was_running = self.is_running();
            let found = self.stderr().contains(text) || self.stdout().contains(text);
            ensure!(found || was_running, "{} ended without printing {text:?}", self.name);
            Ok(found.then_some(()))
        };
        eventually(&format!("{text:?}"), printed).await.map_err(|error| self.with_log(&error))
    }

    /// Waits for the first process to end, and then kills the rest.
    pub async fn wait(&self) -> Result<Outcome> {
        let ended = eventually("the pod's end", || async { Ok(self.process.exit_code()) });
        let code = ended.await.map_err(|error| self.with_log(&error))?;
        self.signal_all(Signal::KILL);
        Ok(Outcome { code, stdout: self.stdout(), stderr: self.stderr() })
    }

    fn with_log(&self, error: &anyhow::Error) -> anyhow::Error {
        anyhow!("{error:#}\n--- stdout\n{}--- stderr\n{}", self.stdout(), self.stderr())
    }
}

/// How a pod ended.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// 137 if it was killed.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit {}\n--- stdout\n{}--- stderr\n{}", self.code, self.stdout, self.stderr)
    }
}
