//! Certificates and HTTP clients.

use std::sync::Arc;

use anyhow::Result;
use rustls::pki_types::PrivateKeyDer;
use tokio_rustls::TlsAcceptor;

/// A self-signed certificate for the loopback address.
pub(crate) fn loopback_identity() -> Result<rcgen::CertifiedKey<rcgen::KeyPair>> {
    Ok(rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?)
}

pub(crate) fn acceptor(identity: &rcgen::CertifiedKey<rcgen::KeyPair>) -> Result<TlsAcceptor> {
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let tls = rustls::ServerConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions()?;
    Ok(Arc::new(tls.with_no_client_auth().with_single_cert(vec![identity.cert.der().clone()], key)?).into())
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it is the provider that kube brings")]
pub(crate) fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub(crate) fn client_builder() -> reqwest::ClientBuilder {
    // An error only says that a provider is installed already.
    let _ = provider().install_default();
    reqwest::Client::builder()
}

/// A client that trusts one certificate and ignores the user's proxy settings.
pub(crate) fn direct_client(ca: &str) -> Result<reqwest::Client> {
    let ca = reqwest::Certificate::from_pem(ca.as_bytes())?;
    Ok(client_builder().no_proxy().http1_only().tls_certs_only([ca]).build()?)
}
