//! A cluster of one real node, with only the controllers that a Job needs. The sandbox's stand-ins play the rest.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail};
use pawl_sandbox::{
    Api, Endpoint, Kind, Object, Sandbox, Seed, Tool, eventually,
    kinds::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CONFIG_MAP, JOB, NAMESPACE, NODE},
};
use serde_json::{Value, json};

use crate::{
    buildah,
    fixture::{Format, Image, Iso, compress},
    isolation::ADDRESS,
    node::{Containerd, PAUSE_IMAGE, SOCKET, preload},
    program::{command, daemon, output, run},
};

pub(crate) const NODE_NAME: &str = "node1";
const FOLDER: &str = "/var/lib/cluster";
const KINDS: [Kind; 7] = [
    Kind { kind: "ServiceAccount", plural: "serviceaccounts", ..CONFIG_MAP },
    Kind { kind: "Role", plural: "roles", ..CLUSTER_ROLE },
    Kind { kind: "RoleBinding", plural: "rolebindings", ..CLUSTER_ROLE },
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CONFIG_MAP,
    JOB,
];

const APISERVER: &str = "--etcd-servers=http://127.0.0.1:2379 --secure-port=443 --endpoint-reconciler-type=none \
    --service-cluster-ip-range=10.96.0.0/24 --tls-cert-file=cert.pem --tls-private-key-file=key.pem \
    --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer=root-tests \
    --service-account-key-file=cert.pem --service-account-signing-key-file=key.pem --allow-privileged \
    --kubelet-preferred-address-types=InternalIP --disable-admission-plugins=TaintNodesByCondition";
const CLIENT: &str = "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0";
const CONTROLLERS: &str = "--root-ca-file=cert.pem --flex-volume-plugin-dir=plugins \
    --controllers=job-controller,serviceaccount-controller,root-ca-certificate-publisher-controller";
/// The stand-ins put no make-believe pod on a witness.
const KUBELET: &str =
    "--kubeconfig=kubeconfig --config=kubelet.json --node-labels=node-role.harvesterhci.io/witness=true";

/// Its servers end with the namespace of `isolated`.
pub(crate) struct Cluster {
    pub(crate) sandbox: Sandbox,
    _containerd: Containerd,
}

impl Cluster {
    pub(crate) async fn start(seed: Seed) -> Result<Self> {
        let endpoint = write_credentials()?;
        launch(Tool::Etcd, "--data-dir=etcd --unsafe-no-fsync").await?;
        launch(Tool::KubeApiserver, &format!("{APISERVER} --advertise-address={ADDRESS}")).await?;
        let api = Api::new(endpoint.clone())?;
        eventually("kube-apiserver", || async { Ok(api.read("/readyz").await.ok()) }).await?;
        api.until(NAMESPACE, "default", |_| true).await?;
        launch(Tool::KubeControllerManager, &format!("{CLIENT} {CONTROLLERS}")).await?;
        launch(Tool::KubeScheduler, CLIENT).await?;
        api.until(KINDS[0], "default/default", |_| true).await?;

        let containerd = Containerd::start()?;
        buildah::pause_image(PAUSE_IMAGE)?;
        load(PAUSE_IMAGE)?;
        fs::write(Path::new(FOLDER).join("kubelet.json"), kubelet_configuration().to_string())?;
        launch(Tool::Kubelet, &format!("{KUBELET} --node-ip={ADDRESS}")).await?;
        api.until(NODE, NODE_NAME, |node| node.is("Ready")).await?;
        Ok(Self { sandbox: Sandbox::attach(endpoint, seed).await?, _containerd: containerd })
    }

    /// Applies objects, and gives the key of the Job among them. There is no pod network, so its pods use the node's.
    pub(crate) async fn apply(&self, objects: Vec<Value>) -> Result<String> {
        let mut job = None;
        for mut object in objects {
            let kind =
                KINDS.into_iter().find(|kind| object["kind"] == kind.kind).context("a kind that is not known")?;
            if kind == JOB {
                object["spec"]["template"]["spec"]["hostNetwork"] = true.into();
                job = Some(object.key());
            }
            self.sandbox.api.apply("kubectl", kind, &object.key(), object).await?;
        }
        job.context("no Job")
    }

    /// Waits for a Job to complete, and gives the logs of its pods.
    pub(crate) async fn completed(&self, key: &str) -> Result<String> {
        let ended = self.sandbox.api.until(JOB, key, |job| job.is("Complete") || job.is("Failed")).await;
        let pattern = format!("/var/log/pods/{}-*", key.replace('/', "_"));
        let logs = run(&["find", "/var/log/pods", "-path", &pattern, "-type", "f", "-exec", "cat", "{}", "+"])?;
        match ended {
            Ok(job) if job.is("Complete") => Ok(logs),
            _ => bail!("Job {key} did not complete:\n{logs}\n{}", run(&["tail", "/var/log/kubelet"])?),
        }
    }
}

/// Takes an image from buildah to containerd, as a bundle of one archive.
pub(crate) fn load(image: &str) -> Result<()> {
    let iso = Iso::new().with("common", "image", &[Image::new(image)], Format::Legacy { gzip: false });
    buildah::save(image, &iso.path("saved.tar"))?;
    fs::write(iso.archive("image"), compress(&fs::read(iso.path("saved.tar"))?))?;
    output(&mut preload(iso.path(""))).map(drop)
}

fn write_credentials() -> Result<Endpoint> {
    let identity = rcgen::generate_simple_self_signed([ADDRESS.to_owned()])?;
    let token = format!("{:032x}", fastrand::u128(..));
    let folder = Path::new(FOLDER);
    fs::create_dir_all(folder)?;
    fs::write(folder.join("cert.pem"), identity.cert.pem())?;
    fs::write(folder.join("key.pem"), identity.signing_key.serialize_pem())?;
    fs::write(folder.join("tokens.csv"), format!("{token},admin,admin,system:masters\n"))?;
    let endpoint = Endpoint { url: format!("https://{ADDRESS}"), ca: identity.cert.pem(), token };
    endpoint.write_kubeconfig(&folder.join("kubeconfig"))?;
    Ok(endpoint)
}

async fn launch(tool: Tool, flags: &str) -> Result<()> {
    let mut server = command(&[&tool.path().await?.to_string_lossy()]);
    server.args(flags.split_whitespace()).current_dir(FOLDER).env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
    daemon(server).map(drop)
}

/// It asks for no right that a container's root lacks. Its API is open, but only this test's network reaches it.
fn kubelet_configuration() -> Value {
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": format!("unix://{SOCKET}"), "address": ADDRESS, "cgroupDriver": "cgroupfs",
        "protectKernelDefaults": true, "makeIPTablesUtilChains": false, "failSwapOn": false, "oomScoreAdj": 0,
        "maxOpenFiles": 4096, "resolvConf": "", "volumePluginDir": format!("{FOLDER}/plugins"),
        "imageGCHighThresholdPercent": 100, "evictionHard": {"memory.available": "100Mi"},
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
    })
}
