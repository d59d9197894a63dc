//! A look at a server's certificate.

use std::time::Duration;

use reqwest::tls::TlsInfo;
use url::Url;

/// The certificate that `HOST:PORT` serves, in DER form, or `None` if it does not answer in time.
///
/// The certificate is not verified, since an expired one is what the caller looks for. The request has no credentials.
pub async fn served_certificate(address: &str, deadline: Duration) -> Option<Vec<u8>> {
    let url = Url::parse(&format!("https://{address}/")).ok()?;
    let client = super::client_for(&url).ok()?.tls_danger_accept_invalid_certs(true).tls_info(true);
    let client = client.redirect(reqwest::redirect::Policy::none()).timeout(deadline).build().ok()?;
    let reply = client.head(url).send().await.ok()?;
    Some(reply.extensions().get::<TlsInfo>()?.peer_certificate()?.to_vec())
}
