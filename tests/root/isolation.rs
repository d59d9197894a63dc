//! Runs a test again inside its own namespaces and cgroups, so that containerd and the kubelet change nothing outside.
//!
//! Inside, the test has a node's usual paths to itself, and a network with only loopback. Everything that it starts
//! ends with it, because its first process is the namespace's.

use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Mutex,
    thread,
};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use pawl_sandbox::{Tool, pawl_binary};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::program::{command, eventually, run};

/// The node's address, which is also that of the `kubernetes` Service. So a pod needs no kube-proxy.
pub(crate) const ADDRESS: &str = "10.96.0.1";
const SCRATCH: &str = "PAWL_ROOT_SCRATCH";
const CGROUPS: &str = "/sys/fs/cgroup";
/// The kubelet would set these for the whole machine. It is shown files that hold its values already.
const KERNEL_SETTINGS: [(&str, &str); 3] =
    [("vm/overcommit_memory", "1"), ("kernel/panic", "10"), ("kernel/panic_on_oops", "1")];
const TOOLS: [Tool; 7] = [
    Tool::Etcd,
    Tool::KubeApiserver,
    Tool::KubeControllerManager,
    Tool::KubeScheduler,
    Tool::Kubelet,
    Tool::Helm3,
    Tool::Helm4,
];

/// Runs `test` inside, after building pawl and fetching the tools, which takes a network.
pub(crate) fn isolated(test: impl FnOnce() -> Result<()>) -> Result<()> {
    if let Some(scratch) = env::var_os(SCRATCH) {
        furnish(Path::new(&scratch))?;
        return test();
    }
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    Runtime::new()?.block_on(try_join_all(TOOLS.map(Tool::path)))?;
    let scratch = TempDir::with_prefix("pawl-root-")?;
    let cgroups = Cgroups::create(scratch.path().file_name().context("a name")?.as_ref())?;
    // The first shell waits to be moved into the cgroups. The second stays as process 1, to reap orphans.
    let mut inside =
        command(&["sh", "-c", r#"read -r _ && exec "$@""#, "sh", "setpriv", "--pdeathsig=KILL", "unshare"]);
    inside.args(["--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child", "--mount-proc"]);
    inside.args(["--propagation=private", "sh", "-c", r#""$@"; exit $?"#, "sh"]).arg(env::current_exe()?);
    inside.args(["--exact", "--include-ignored", "--nocapture", thread::current().name().context("the test's name")?]);
    inside.env(SCRATCH, scratch.path()).env("TMPDIR", "/var/tmp").env("PAWL_BIN", pawl_binary()?);
    let mut child = inside.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    cgroups.admit(child.id())?;
    child.stdin.take().context("a pipe")?.write_all(b"\n")?;
    let output = child.wait_with_output()?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success() && said.contains(" 1 passed"), "{said}");
    print!("{said}");
    Ok(())
}

fn furnish(scratch: &Path) -> Result<()> {
    run(&["hostname", "node1"])?;
    run(&["ip", "link", "set", "lo", "up"])?;
    run(&["ip", "address", "add", &format!("{ADDRESS}/32"), "dev", "lo"])?;

    let hierarchies = hierarchies()?;
    run(&["mount", "-t", "tmpfs", "tmpfs", "/run"])?;
    run(&["umount", "--recursive", CGROUPS])?;
    run(&["mount", "-t", "sysfs", "sysfs", "/sys"])?;
    run(&["mount", "-t", "tmpfs", "tmpfs", CGROUPS])?;
    for Hierarchy { folder, kind, options } in hierarchies {
        fs::create_dir_all(&folder)?;
        run(&["mount", "-t", &kind, "-o", &options, &kind, &folder])?;
    }

    let bind = |source: &Path, target: &str| run(&["mount", "--bind", &source.to_string_lossy(), target]);
    run(&["mount", "--bind", "--read-only", "/proc/sys", "/proc/sys"])?;
    for (setting, value) in KERNEL_SETTINGS {
        let file = scratch.join(setting.replace('/', "."));
        fs::write(&file, value)?;
        bind(&file, &format!("/proc/sys/{setting}"))?;
    }
    for name in ["lib", "log", "cache", "tmp"] {
        fs::create_dir(scratch.join(name))?;
        bind(&scratch.join(name), &format!("/var/{name}"))?;
    }
    run(&["mount", "--make-rshared", "/"]).map(drop)
}

struct Hierarchy {
    folder: String,
    kind: String,
    options: String,
}

fn hierarchies() -> Result<Vec<Hierarchy>> {
    let parse = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [_, folder, kind @ ("cgroup" | "cgroup2"), options, ..] if folder.starts_with(CGROUPS) => {
            Some(Hierarchy { folder: folder.into(), kind: kind.into(), options: options.into() })
        }
        _ => None,
    };
    Ok(fs::read_to_string("/proc/self/mounts")?.lines().filter_map(parse).collect())
}

/// In each hierarchy, a child of the cgroup that this process is in, so that its limits still apply.
struct Cgroups(Vec<PathBuf>);

impl Cgroups {
    fn create(name: &Path) -> Result<Self> {
        let (mut created, own) = (Self(Vec::new()), fs::read_to_string("/proc/self/cgroup")?);
        for hierarchy in hierarchies()? {
            let fits = |controllers: &str| match controllers.split(',').next() {
                Some("") | None => hierarchy.kind == "cgroup2",
                Some(first) => hierarchy.options.split(',').any(|option| option == first),
            };
            let mut memberships = own.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
            let (_, path) = memberships.find(|(controllers, _)| fits(controllers)).context("this process's cgroup")?;
            let parent = Path::new(&hierarchy.folder).join(path);
            let child = parent.join(name);
            fs::create_dir(&child).with_context(|| format!("these tests need root: {}", child.display()))?;
            created.0.push(child.clone());
            for file in ["cpuset.cpus", "cpuset.mems"].into_iter().filter(|file| child.join(file).exists()) {
                fs::write(child.join(file), fs::read(parent.join(file))?)?;
            }
        }
        Ok(created)
    }

    fn admit(&self, process: u32) -> Result<()> {
        self.0.iter().try_for_each(|cgroup| Ok(fs::write(cgroup.join("cgroup.procs"), process.to_string())?))
    }
}

impl Drop for Cgroups {
    fn drop(&mut self) {
        for cgroup in &self.0 {
            let remove = ["find", &cgroup.to_string_lossy(), "-depth", "-type", "d", "-delete"];
            eventually("the test's processes to end", || Ok(run(&remove).ok())).expect("an empty cgroup");
        }
    }
}
