//! A Job's proxy. The shell's own is not passed on, since the cluster's network is another.

use anyhow::ensure;
use pawl_images::network::Proxy;
use serde_json::{Value, json};

use super::names::{Names, secret_variable, unexpanded};

const VARIABLES: [&str; 2] = ["HTTP_PROXY", "HTTPS_PROXY"];

#[derive(clap::Args)]
pub(super) struct ProxyOptions {
    /// The pod's proxy, for HTTP and HTTPS
    #[arg(long, value_name = "URL", group = "any-proxy")]
    proxy: Option<String>,
    /// A Secret that has the proxy's URL under the key `url`, for one with a password
    #[arg(long, value_name = "NAME", group = "any-proxy")]
    proxy_secret: Option<String>,
    /// What the pod reaches directly, beside the API server and the cluster's Services
    #[arg(long, value_name = "HOSTS", requires = "any-proxy")]
    no_proxy: Vec<String>,
}

impl ProxyOptions {
    pub(super) fn variables(&self, names: &Names) -> anyhow::Result<Vec<Value>> {
        let mut variables = match (&self.proxy, &self.proxy_secret) {
            (Some(url), _) => {
                let has_credentials = Proxy::parse("--proxy", url)?.has_credentials();
                ensure!(!has_credentials, "the proxy's password would show in the Job: use --proxy-secret");
                VARIABLES.map(|name| json!({"name": name, "value": unexpanded(url)})).to_vec()
            }
            (None, Some(secret)) => VARIABLES.map(|name| secret_variable(name, secret, "url", false)).to_vec(),
            (None, None) => return Ok(Vec::new()),
        };
        // Harvester's repository is a Service that is named as `NAME.NAMESPACE`.
        let mut direct = vec![format!("$(KUBERNETES_SERVICE_HOST),.svc,.cluster.local,.{}", names.namespace)];
        direct.extend(self.no_proxy.iter().map(|hosts| unexpanded(hosts)));
        variables.push(json!({"name": "NO_PROXY", "value": direct.join(",")}));
        Ok(variables)
    }
}
