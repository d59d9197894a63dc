//! `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, by the rules of Go, and so of kubectl and Helm.
//!
//! kube and reqwest each have rules of their own, which differ from those over subdomains, ports and loopback.

use std::fmt;

use url::{Host, Url};

use super::exemption::{Exemption, address_of};
use crate::Error;

const SOCKS_PORT: u16 = 1080;

/// A proxy's address. It displays without its credentials.
pub struct Proxy(Url);

impl Proxy {
    /// An address without a scheme means `http`. An error names `setting`, and never quotes the address.
    pub fn parse(setting: &str, address: &str) -> Result<Self, Error> {
        let address = if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
        // Go leaves it to a SOCKS proxy to look names up, which other programs call socks5h.
        let address = address.strip_prefix("socks5:").map_or_else(|| address.clone(), |rest| format!("socks5h:{rest}"));
        let mut url = Url::parse(&address).map_err(|error| Error::invalid(setting, format!("not a URL: {error}")))?;
        // A password with a bare `/`, `?` or `#` would be taken for the port and the path.
        if url[url::Position::BeforePath..].contains('@') {
            return Err(Error::invalid(setting, "its user and password must be percent-encoded"));
        }
        match url.scheme() {
            "http" | "https" => {}
            "socks5h" => {
                let port = url.port().unwrap_or(SOCKS_PORT);
                url.set_port(Some(port)).map_err(|()| Error::invalid(setting, "it names no host"))?;
            }
            _ => return Err(Error::invalid(setting, "its scheme must be http, https or socks5")),
        }
        Ok(Self(url))
    }

    /// The address with its credentials.
    pub fn url(&self) -> &Url {
        &self.0
    }

    pub fn has_credentials(&self) -> bool {
        !self.0.username().is_empty() || self.0.password().is_some()
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}://{}", self.0.scheme(), &self.0[url::Position::BeforeHost..url::Position::AfterPort])
    }
}

/// What the environment says about proxies.
pub struct Proxies {
    http: Option<String>,
    https: Option<String>,
    exemptions: Vec<Exemption>,
}

impl Proxies {
    pub fn from_environment() -> Self {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let filled = |name: &str| variable(name).filter(|value| !value.is_empty());
        let setting = |name: &str| filled(name).or_else(|| filled(&name.to_lowercase()));
        let exemptions = setting("NO_PROXY").unwrap_or_default().split(',').filter_map(Exemption::parse).collect();
        Self { http: setting("HTTP_PROXY"), https: setting("HTTPS_PROXY"), exemptions }
    }

    /// The proxy that a request to `url` goes through, if any.
    pub fn for_url(&self, url: &Url) -> Result<Option<Proxy>, Error> {
        let (setting, address) = match url.scheme() {
            "https" => ("HTTPS_PROXY", &self.https),
            _ => ("HTTP_PROXY", &self.http),
        };
        let address = address.as_ref().filter(|_| !self.is_exempt(url));
        address.map(|address| Proxy::parse(setting, address)).transpose()
    }

    fn is_exempt(&self, url: &Url) -> bool {
        let Some(host) = url.host() else { return true };
        let is_loopback = host == Host::Domain("localhost") || address_of(&host).is_some_and(|ip| ip.is_loopback());
        is_loopback || self.exemptions.iter().any(|exemption| exemption.covers(&host, url.port_or_known_default()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(variables: &[(&str, &str)], url: &str) -> Option<String> {
        let variable = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        let proxy = Proxies::from_variables(variable).for_url(&url.parse().unwrap()).unwrap();
        proxy.map(|proxy| proxy.to_string())
    }

    #[test]
    fn no_proxy_exempts_what_it_does_in_go() {
        for (no_proxy, url, is_exempt) in [
            ("", "https://localhost:6443", true),
            ("", "https://127.8.0.1", true),
            ("", "https://[::1]", true),
            ("", "https://a.test", false),
            ("b.test, *", "https://a.test", true),
            ("A.test", "https://a.test", true),
            ("a.test", "https://api.a.test", true),
            ("a.test", "https://nota.test", false),
            (".a.test", "https://a.test", false),
            ("*.a.test", "https://api.a.test", true),
            ("a.test:443", "https://a.test", true),
            ("a.test:443", "https://a.test:6443", false),
            (",no good,:1,192.0.2.0/24,", "https://192.0.2.7:6443", true),
            ("192.0.2.0/25", "https://192.0.2.200", false),
            ("192.0.2.7:6443", "https://192.0.2.7:6443", true),
            ("192.0.2.7:6443", "https://192.0.2.7", false),
            ("2001:db8::/32", "https://[2001:db8::1]", true),
            ("[2001:db8::1]:443", "https://[2001:db8::1]", true),
        ] {
            let proxy = chosen(&[("HTTPS_PROXY", "proxy.test:3128"), ("no_proxy", no_proxy)], url);
            assert_eq!(proxy.is_none(), is_exempt, "{url} with {no_proxy:?}");
        }
    }

    #[test]
    fn each_scheme_has_its_own_variable_and_upper_case_wins() {
        let variables = [("HTTPS_PROXY", "socks5://me:hunter2@upper.test"), ("https_proxy", "lower.test")];
        assert_eq!(chosen(&variables, "https://a.test").unwrap(), "socks5h://upper.test:1080");
        assert_eq!(chosen(&variables, "http://a.test"), None);
        let variables = [("HTTP_PROXY", ""), ("http_proxy", "me:hunter2@lower.test:3128")];
        assert_eq!(chosen(&variables, "http://a.test").unwrap(), "http://lower.test:3128");
    }

    #[test]
    fn a_bad_address_is_refused_without_being_quoted() {
        for address in ["ftp://me:hunter2@a.test", "http://me:hunter2/@a.test", "http://me:123#hunter2@a.test"] {
            let complaint = Proxy::parse("HTTP_PROXY", address).err().unwrap().to_string();
            assert!(complaint.starts_with("HTTP_PROXY: ") && !complaint.contains("hunter2"), "{complaint}");
        }
    }
}
