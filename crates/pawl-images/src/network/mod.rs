//! The operator's network: which proxy a request goes through, and whose certificates it trusts.

mod exemption;
mod handshake;
mod proxies;

use std::path::Path;
use std::sync::OnceLock;

use reqwest::{Certificate, ClientBuilder};
use url::Url;

pub use self::handshake::served_certificate;
pub use self::proxies::{Proxies, Proxy};
use crate::Error;

static PRIVATE_AUTHORITIES: OnceLock<Vec<Certificate>> = OnceLock::new();

/// Has every later request of this process trust the certificates in a PEM file, beside the system's.
///
/// Only the first call counts.
pub fn trust(file: &Path) -> Result<(), Error> {
    let pem = std::fs::read(file).map_err(Error::file(file))?;
    let certificates = Certificate::from_pem_bundle(&pem).unwrap_or_default();
    if certificates.is_empty() {
        return Err(Error::invalid(file.display(), "holds no certificate in PEM form"));
    }
    PRIVATE_AUTHORITIES.get_or_init(|| certificates);
    Ok(())
}

/// Begins a client for requests to `url`, with the environment's proxies and the authorities given to [`trust`].
pub fn client_for(url: &Url) -> Result<ClientBuilder, Error> {
    // The only failure is that a provider is installed already.
    #[expect(deprecated, reason = "kube uses ring, and a second provider would be a second TLS library")]
    let _ = rustls::crypto::ring::default_provider().install_default();

    let proxies = Proxies::from_environment();
    let proxy_uses_tls = proxies.for_url(url)?.is_some_and(|proxy| proxy.url().scheme() == "https");
    // Each address is judged by itself, since a redirect may lead to one that is treated differently.
    let choose = move |url: &Url| Some(proxies.for_url(url).ok()??.url().clone());
    let client = reqwest::Client::builder().proxy(reqwest::Proxy::custom(choose));

    let private = PRIVATE_AUTHORITIES.get().cloned().unwrap_or_default();
    if url.scheme() == "https" || proxy_uses_tls {
        Ok(client.tls_certs_merge(private))
    } else {
        // Plain HTTP must work in an image that has no certificate store.
        Ok(client.tls_certs_only(private))
    }
}

/// Why a request failed, without its URL, which may hold credentials.
pub fn cause_of(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.last().unwrap_or(&error).to_string()
}
