//! Which cluster a command acts on, and the way there.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, anyhow, bail};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use pawl_engine::about_kubeconfig;
use pawl_images::network::{Proxies, Proxy};
use url::Url;

use crate::output::Line;

pub(crate) struct Connection {
    pub(crate) config: kube::Config,
    /// `None` in a pod that uses its service account.
    pub(crate) context: Option<String>,
    /// Names the context, the server and the proxy, without any credentials.
    pub(crate) description: Line,
}

impl Connection {
    /// Finds the cluster as kubectl does.
    pub(crate) async fn find(kubeconfig: Option<&Path>, context: Option<&str>) -> anyhow::Result<Self> {
        let files = match kubeconfig {
            Some(path) => read(path)?.with_context(|| format!("kubeconfig {} does not exist", path.display()))?,
            None => read_default_files()?,
        };
        let Some(context) = context.map(String::from).or(files.current_context.clone()).filter(|name| !name.is_empty())
        else {
            // A kubeconfig that names clusters was meant to be used, so the pod's own cluster is no substitute.
            if kubeconfig.is_some() || !files.clusters.is_empty() {
                bail!("the kubeconfig has no current context; name one with --context");
            }
            let config = kube::Config::incluster().context("there is no kubeconfig, and no pod's service account")?;
            return Self::new(config, None, None);
        };
        let own_proxy = proxy_url_of(&files, &context).map(|url| Proxy::parse("the kubeconfig's proxy-url", url));
        let own_proxy = own_proxy.transpose()?;
        let options = KubeConfigOptions { context: Some(context.clone()), ..KubeConfigOptions::default() };
        let config = kube::Config::from_custom_kubeconfig(files, &options).await;
        let config = config.map_err(|error| anyhow!("context {context}: {}", about_kubeconfig(&error)))?;
        Self::new(config, Some(context), own_proxy)
    }

    /// A kubeconfig's own proxy is used whatever the environment says.
    fn new(mut config: kube::Config, context: Option<String>, own_proxy: Option<Proxy>) -> anyhow::Result<Self> {
        let server: Url = config.cluster_url.to_string().parse().context("the server's address is not a URL")?;
        let proxy = match own_proxy {
            Some(proxy) => Some(proxy),
            None => Proxies::from_environment().for_url(&server)?,
        };
        if let Some(proxy) = proxy.as_ref().filter(|proxy| proxy.url().scheme() == "socks5h" && proxy.has_credentials())
        {
            bail!("the API server cannot be reached through {proxy}: pawl cannot log in to a SOCKS proxy");
        }
        config.proxy_url = proxy.as_ref().map(|proxy| proxy.url().as_str().parse()).transpose()?;
        // Plain HTTP must work in an image that has no certificate store.
        if server.scheme() == "http" && proxy.as_ref().is_none_or(|proxy| proxy.url().scheme() != "https") {
            config.root_cert.get_or_insert_default();
        }

        let identity = context.as_ref().map_or("the pod's service account".into(), |name| format!("context {name}"));
        let server = format!("{}{}", server.origin().ascii_serialization(), server.path().trim_end_matches('/'));
        let route = proxy.map(|proxy| format!(", through the proxy {proxy}")).unwrap_or_default();
        Ok(Self { config, context, description: Line::new(format!("using {identity}, server {server}{route}")) })
    }
}

/// The files that the variable `KUBECONFIG` lists.
pub(crate) fn listed_files() -> Vec<PathBuf> {
    let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
    std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
}

fn read_default_files() -> anyhow::Result<Kubeconfig> {
    let mut paths = listed_files();
    if paths.is_empty() {
        paths.extend(std::env::home_dir().map(|home| home.join(".kube/config")));
    }
    let mut merged = Kubeconfig::default();
    for path in paths {
        merged = merged.merge(read(&path)?.unwrap_or_default())?;
    }
    Ok(merged)
}

/// `None` if there is no such file.
fn read(path: &Path) -> anyhow::Result<Option<Kubeconfig>> {
    match Kubeconfig::read_from(path) {
        Ok(kubeconfig) => Ok(Some(kubeconfig)),
        Err(KubeconfigError::ReadConfig(error, _)) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => bail!("kubeconfig {}: {}", path.display(), about_kubeconfig(&error)),
    }
}

fn proxy_url_of<'a>(kubeconfig: &'a Kubeconfig, context: &str) -> Option<&'a str> {
    let context = kubeconfig.contexts.iter().find(|named| named.name == context)?.context.as_ref()?;
    let cluster = kubeconfig.clusters.iter().find(|named| named.name == context.cluster)?.cluster.as_ref()?;
    cluster.proxy_url.as_deref().filter(|url| !url.is_empty())
}
