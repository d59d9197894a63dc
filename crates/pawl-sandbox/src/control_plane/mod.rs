//! A real etcd and kube-apiserver on loopback, which can reach nothing beyond it.

mod egress;
mod pool;
mod resolver;

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};
use tempfile::TempDir;

use crate::api::{Api, Endpoint, kinds};
use crate::process::{Process, scratch};
use crate::tasks::eventually;
use crate::tools::Tool;
pub(crate) use pool::Lease;

const ETCD_FLAGS: &[&str] = &[
    "--data-dir=etcd",
    "--listen-peer-urls=http://127.0.0.1:0",
    "--unsafe-no-fsync",
    "--heartbeat-interval=50",
    "--election-timeout=250",
];

const APISERVER_FLAGS: &[&str] = &[
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=10.53.0.0/16",
    "--tls-cert-file=cert.pem",
    "--tls-private-key-file=key.pem",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    "--service-account-issuer=sandbox",
    "--service-account-key-file=cert.pem",
    "--service-account-signing-key-file=key.pem",
    "--allow-privileged",
    "--egress-selector-config-file=egress.json",
    // These wait for controllers that do not run here.
    "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,RuntimeClass,ResourceQuota",
    // The rest only saves processor time.
    "--enable-priority-and-fairness=false",
    "--profiling=false",
];

pub(crate) struct ControlPlane {
    pub(crate) endpoint: Endpoint,
    etcd_url: String,
    port: u16,
    apiserver: Option<Process>,
    etcd: Process,
    folder: TempDir,
}

impl ControlPlane {
    /// The ports are chosen before the servers bind them, so another process can take one. Hence three attempts.
    async fn start() -> Result<Self> {
        tokio::try_join!(Tool::Etcd.path(), Tool::KubeApiserver.path())?;
        for _ in 0..2 {
            if let Ok(plane) = Self::attempt().await {
                return Ok(plane);
            }
        }
        Self::attempt().await
    }

    async fn attempt() -> Result<Self> {
        let (folder, identity) = (scratch()?, crate::tls::loopback_identity()?);
        let token = crate::object::sha256(identity.signing_key.serialize_der());
        fs::write(folder.path().join("cert.pem"), identity.cert.pem())?;
        fs::write(folder.path().join("key.pem"), identity.signing_key.serialize_pem())?;
        fs::write(folder.path().join("tokens.csv"), format!("{token},admin,admin,system:masters\n"))?;
        fs::write(folder.path().join("egress.json"), egress::configuration()?.to_string())?;

        let (etcd_url, port) = (format!("http://127.0.0.1:{}", free_port()?), free_port()?);
        let urls = ["listen", "advertise"].map(|flag| format!("--{flag}-client-urls={etcd_url}"));
        let etcd = launch(Tool::Etcd, folder.path(), ETCD_FLAGS, &urls).await?;
        let endpoint = Endpoint { url: format!("https://127.0.0.1:{port}"), ca: identity.cert.pem(), token };
        let mut plane = Self { endpoint, etcd_url, port, apiserver: None, etcd, folder };
        // An API server that finds etcd closed backs off for a whole second.
        let address = plane.etcd_url.trim_start_matches("http://");
        eventually("etcd", || async {
            plane.check(Tool::Etcd, &plane.etcd)?;
            Ok(tokio::net::TcpStream::connect(address).await.ok())
        })
        .await?;
        plane.restart_apiserver().await?;
        Ok(plane)
    }

    /// Kills the API server if it runs, and starts one on the same port and data.
    pub(crate) async fn restart_apiserver(&mut self) -> Result<()> {
        self.apiserver = None;
        let flags = [format!("--etcd-servers={}", self.etcd_url), format!("--secure-port={}", self.port)];
        let apiserver = launch(Tool::KubeApiserver, self.folder.path(), APISERVER_FLAGS, &flags).await?;
        let api = Api::new(self.endpoint.clone())?;
        eventually("kube-apiserver", || async {
            tokio::time::sleep(std::time::Duration::from_millis(60)).await;
            self.check(Tool::Etcd, &self.etcd)?;
            self.check(Tool::KubeApiserver, &apiserver)?;
            Ok(api.read("/readyz").await.ok())
        })
        .await?;
        api.until(kinds::NAMESPACE, "default", |_| true).await?;
        self.apiserver = Some(apiserver);
        Ok(())
    }

    fn check(&self, tool: Tool, process: &Process) -> Result<()> {
        let Some(code) = process.exit_code() else { return Ok(()) };
        let log = fs::read_to_string(self.folder.path().join(format!("{tool:?}.log")))?;
        let lines: Vec<_> = log.lines().collect();
        bail!("{tool:?} exited with {code}:\n{}", lines[lines.len().saturating_sub(10)..].join("\n"))
    }
}

pub(crate) async fn launch(tool: Tool, folder: &Path, fixed: &[&str], particular: &[String]) -> Result<Process> {
    let log = File::create(folder.join(format!("{tool:?}.log")))?;
    let mut command = Command::new(tool.path().await?);
    command.args(fixed).args(particular).current_dir(folder).env_clear().env("GOGC", "400");
    command.stdout(log.try_clone()?).stderr(log);
    resolver::disable(&mut command);
    Process::spawn(command)
}

fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}
