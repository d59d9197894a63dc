//! The way to the API server: proxies and credential plugins.

use std::fs;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use crate::harness::exits;
use crate::harness::trial::*;

/// Only the proxies below know this name.
const HIDDEN_SERVER: &str = "https://cluster.invalid:6443";

/// A kubeconfig for the API server itself. `cluster` adds to its defaults, or replaces them.
pub(super) fn kubeconfig(trial: &Trial, cluster: Value, user: Value) -> String {
    let endpoint = trial.api.endpoint();
    fs::write(trial.file("ca.pem"), &endpoint.ca).expect("the trial's folder is writable");
    let mut entry = json!({"server": endpoint.url, "certificate-authority": "ca.pem", "tls-server-name": "127.0.0.1"});
    for (key, value) in cluster.as_object().into_iter().flatten() {
        entry[key] = value.clone();
    }
    let config = json!({
        "current-context": "direct",
        "contexts": [{"name": "direct", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": entry}],
        "users": [{"name": "a", "user": user}],
    });
    config.to_string()
}

/// An HTTP and SOCKS proxy that leads to the trial's API server, whatever it is asked for.
struct Relay {
    address: String,
    requests: Arc<Mutex<String>>,
}

impl Relay {
    async fn start(trial: &Trial) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let relay = Self { address: listener.local_addr()?.to_string(), requests: Arc::default() };
        let (server, requests) = (trial.api.endpoint().url.replace("https://", ""), relay.requests.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(Self::serve(BufReader::new(client), server.clone(), requests.clone()));
            }
        });
        Ok(relay)
    }

    async fn serve(mut client: BufReader<TcpStream>, server: String, requests: Arc<Mutex<String>>) -> Result<()> {
        let mut request = String::new();
        if client.fill_buf().await?.starts_with(&[5]) {
            client.read_exact(&mut [0; 3]).await?;
            client.write_all(&[5, 0]).await?;
            let mut head = [0; 5];
            client.read_exact(&mut head).await?;
            (&mut client).take(head[4].into()).read_to_string(&mut request).await?;
            request = format!("SOCKS {request}:{}", client.read_u16().await?);
            client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).await?;
        } else {
            while !request.ends_with("\r\n\r\n") && client.read_line(&mut request).await? > 0 {}
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        }
        requests.lock().unwrap().push_str(&request);
        copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await?;
        Ok(())
    }

    fn take_requests(&self) -> String {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

#[tokio::test]
async fn the_api_server_is_reached_through_the_proxy_that_kubectl_would_take() -> Result<()> {
    let trial = Trial::start(&[COUNT]).await?;
    let relay = Relay::start(&trial).await?;
    let (http, socks) = (format!("http://me:hunter%402@{}", relay.address), format!("socks5://{}", relay.address));
    let log_of = async |cluster: Value, variables: &[(&str, &str)]| {
        fs::write(trial.file("config"), kubeconfig(&trial, cluster, json!({"token": trial.api.endpoint().token})))?;
        let pod = laptop(&trial, &["status", "--kubeconfig", &trial.file("config")]).env("RUST_LOG", "trace");
        let log = exits(0, variables.iter().fold(pod, |pod, (name, value)| pod.env(name, value))).await?.stderr;
        assert!(!log.contains("hunter") && !log.contains("bWU6aHVudGVyQDI"), "{log}");
        anyhow::Ok(log)
    };

    let log = log_of(json!({"server": HIDDEN_SERVER}), &[("https_proxy", &http), ("NO_PROXY", ".svc,,a b,")]).await?;
    assert_says(
        &log,
        &[&format!("context direct, server {HIDDEN_SERVER}, through the proxy http://{}", relay.address)],
    );
    assert_says(&relay.take_requests(), &["CONNECT cluster.invalid:6443", "Basic bWU6aHVudGVyQDI="]);

    log_of(json!({"server": HIDDEN_SERVER, "proxy-url": socks}), &[("HTTPS_PROXY", &http), ("NO_PROXY", "*")]).await?;
    assert_says(&relay.take_requests(), &["SOCKS cluster.invalid:6443"]);

    log_of(json!({}), &[("HTTPS_PROXY", &http)]).await?;
    assert_eq!(relay.take_requests(), "", "loopback is never sent to the environment's proxy");
    Ok(())
}

#[tokio::test]
async fn a_credential_plugin_that_fails_at_a_refresh_is_not_quoted() -> Result<()> {
    let trial = Trial::start(&[COUNT]).await?;
    let status = json!({"token": trial.api.endpoint().token, "expirationTimestamp": "2000-01-01T00:00:00Z"});
    // kube runs a plugin several times while it makes a client. This one fails only after that.
    let script = format!(
        "echo >> runs; [ $(wc -l < runs) -le 4 ] && echo '{}' || {{ echo hunter2; exit 7; }}",
        json!({"status": status})
    );
    let user = json!({"exec": {"command": "sh", "args": ["-c", script]}});
    fs::write(trial.file("config"), kubeconfig(&trial, json!({}), user))?;
    let outcome = exits(1, trial.run(&["--kubeconfig", &trial.file("config"), "--max-wait=500ms"])).await?;
    assert_says(&outcome.stderr, &["the credential plugin sh failed (exit status: 7)"]);
    assert!(!outcome.to_string().contains("hunter2"), "{outcome}");
    Ok(())
}
