//! The API server's only way out: a proxy that connects to loopback addresses, and to nothing else.
//!
//! Webhooks, aggregated APIs, kubelets and the proxies of pods and Services are all reached through it. The server
//! hands it a name unresolved, and it resolves none.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixListener, UnixStream};
use std::sync::Mutex;
use std::thread;

use anyhow::Result;
use serde_json::{Value, json};

/// The content of the API server's `--egress-selector-config-file`.
pub(super) fn configuration() -> Result<Value> {
    let connection =
        json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": format!("@{}", start()?)}}});
    let selections = ["cluster", "controlplane"].map(|name| json!({"name": name, "connection": connection}));
    Ok(
        json!({"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration", "egressSelections": selections}),
    )
}

/// Gives the name of the proxy's abstract socket. It runs on threads, since a control plane outlives a test's runtime.
fn start() -> Result<String> {
    static NAME: Mutex<Option<String>> = Mutex::new(None);
    let mut started = NAME.lock().unwrap();
    if let Some(name) = &*started {
        return Ok(name.clone());
    }
    let name = format!("pawl-sandbox-{:016x}", fastrand::u64(..));
    let listener = UnixListener::bind_addr(&net::SocketAddr::from_abstract_name(&name)?)?;
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || tunnel(&client));
        }
    });
    Ok(started.insert(name).clone())
}

fn tunnel(mut client: &UnixStream) -> io::Result<()> {
    let mut from_client = BufReader::new(client);
    let head = (&mut from_client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let Some(address) = head.collect::<Vec<_>>().first().and_then(|request| destination(request)) else {
        return client.write_all(b"HTTP/1.1 403 the sandbox connects only to loopback addresses\r\n\r\n");
    };
    let server = match TcpStream::connect(address) {
        Ok(server) => server,
        Err(error) => return client.write_all(format!("HTTP/1.1 502 {}\r\n\r\n", error.kind()).as_bytes()),
    };
    server.set_nodelay(true)?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    thread::scope(|scope| {
        scope.spawn(|| {
            io::copy(&mut from_client, &mut &server).ok();
            server.shutdown(Shutdown::Both)
        });
        io::copy(&mut &server, &mut client).ok();
        client.shutdown(Shutdown::Both)
    })
}

/// Where a request line asks to go, if that is allowed.
fn destination(request: &str) -> Option<SocketAddr> {
    let address: SocketAddr = request.strip_prefix("CONNECT ")?.split(' ').next()?.parse().ok()?;
    address.ip().is_loopback().then_some(address)
}

#[cfg(test)]
mod tests {
    use super::destination;

    #[test]
    fn only_a_loopback_address_is_a_destination() {
        let is_allowed = |target: &str| destination(&format!("CONNECT {target} HTTP/1.1")).is_some();
        assert!(is_allowed("127.0.0.1:8443") && is_allowed("[::1]:8443"));
        for target in ["10.53.0.7:443", "0.0.0.0:443", "localhost:443", "app.default.svc:443", "127.0.0.1.test:443"] {
            assert!(!is_allowed(target), "{target}");
        }
    }
}
