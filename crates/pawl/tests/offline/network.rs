//! The way to a repository: proxies, and a private CA.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::{file, pawl, pawl_with};

/// Answers every request with `status` and no body, and passes on its head. Gives its own address.
fn serve<S: Read + Write>(
    status: &'static str,
    wrap: impl Fn(TcpStream) -> S + Send + 'static,
) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (sender, requests) = channel();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (mut client, mut head) = (BufReader::new(wrap(client)), String::new());
            while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).is_ok_and(|count| count > 0) {}
            sender.send(head).ok();
            let reply = format!("HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n");
            client.get_mut().write_all(reply.as_bytes()).ok();
        }
    });
    (address, requests)
}

#[test]
fn a_repository_is_read_through_the_environments_proxy_unless_it_is_on_loopback() {
    let (proxy, relayed) = serve("403 Forbidden", |client| client);
    let url = format!("http://me:hunter%402@{proxy}");
    let variables = [("http_proxy", url.as_str()), ("HTTPS_PROXY", &url), ("RUST_LOG", "trace")];
    for (repository, request) in
        [("http://iso.invalid", "GET http://iso.invalid/"), ("https://iso.invalid", "CONNECT iso.invalid:443")]
    {
        let (_, _, log) = pawl_with(&variables, &["images", "verify", repository]);
        let head = relayed.try_iter().last().expect(&log);
        assert!(head.starts_with(request) && head.contains("Basic bWU6aHVudGVyQDI="), "{head}");
        assert!(!log.contains("hunter") && !log.contains("bWU6aHVudGVyQDI"), "{log}");
    }

    let (local, requests) = serve("200 OK", |client| client);
    pawl_with(&variables, &["images", "verify", &format!("http://{local}")]);
    assert!(requests.try_recv().is_ok() && relayed.try_recv().is_err());
}

#[test]
fn a_repository_with_a_private_ca_is_read_once_that_is_named() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = identity.signing_key.serialize_der().try_into().unwrap();
    #[expect(deprecated, reason = "it takes the only provider that is built in")]
    let config = ServerConfig::builder().with_no_client_auth().with_single_cert(vec![identity.cert.der().clone()], key);
    let config = Arc::new(config.unwrap());
    let secure = move |client| StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), client);
    let (server, requests) = serve("200 OK", secure);
    let verify = ["images", "verify", &format!("https://{server}")];

    let (_, _, log) = pawl(&verify);
    assert!(log.contains("certificate"), "{log}");

    let folder = tempfile::tempdir().unwrap();
    let (_, _, log) = pawl_with(&[("PAWL_REPOSITORY_CA", &file(&folder, "ca.pem", &identity.cert.pem()))], &verify);
    assert!(requests.try_iter().any(|head| head.starts_with("GET /bundle/metadata.yaml")), "{log}");

    let (code, _, log) = pawl_with(&[("PAWL_REPOSITORY_CA", &file(&folder, "empty.pem", ""))], &verify);
    assert!(code == 2 && log.contains("holds no certificate"), "{log}");
}
