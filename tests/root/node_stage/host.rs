//! A fake host: a folder that can be a chroot, with a real state partition and real images.
//!
//! It has only the programs that are listed here. `systemctl`, `crictl` and `reboot` write to `/calls`, and do nothing else.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::program::{command, output, run};

pub(super) const OLD: &str = "Harvester of old";
pub(super) const STATE: &str = "/run/initramfs/cos-state";
pub(super) const AGENT_DROP_IN: &str = "/run/systemd/system/rancher-system-agent.service.d/override.conf";
pub(super) const STATIC_POD: &str = "/var/lib/rancher/rke2/agent/pod-manifests/etcd.yaml";
const PROGRAMS: [&str; 10] = ["sh", "cat", "dd", "debugfs", "grep", "mke2fs", "mount", "mv", "rm", "tune2fs"];
const RECORDER: &str = "#!/bin/sh\necho \"${0##*/} $*\" >> /calls\n";
const CRICTL: &str = "case \"$3\" in ps) echo 1a2b ;; inspect) cat /container.json ;; esac\n";

/// Its mounts end with the test's namespace, and its files with the test's scratch folder.
pub(super) struct Host {
    pub(super) root: PathBuf,
    /// For the pod's own files.
    pub(super) outside: PathBuf,
}

impl Host {
    pub(super) fn new() -> Result<Self> {
        let outside = TempDir::new()?.keep();
        let host = Self { root: outside.join("host"), outside };
        host.install_programs()?;
        host.format_state()?;
        for (path, text) in [
            ("/etc/os-release", &*format!("PRETTY_NAME=\"{OLD}\"\n")),
            ("/run/cos/active_mode", "1"),
            (AGENT_DROP_IN, "[Service]\n"),
            (STATIC_POD, "kind: Pod\n"),
            ("/sys/class/net/eno1/address", "02:00:00:00:00:01\n"),
            ("/oem/harvester.config", "token: a-cluster-token\n"),
            ("/dev/null", ""),
            ("/calls", ""),
        ] {
            host.write(path, text)?;
        }
        Ok(host)
    }

    fn install_programs(&self) -> Result<()> {
        for folder in ["/usr/bin", "/tmp", "/faults"] {
            fs::create_dir_all(self.path(folder))?;
        }
        for folder in ["/usr/lib", "/usr/lib64", "/proc"].into_iter().filter(|folder| Path::new(folder).exists()) {
            fs::create_dir_all(self.path(folder))?;
            output(command(&["mount", "--bind", "--read-only", folder]).arg(self.path(folder)))?;
        }
        for name in ["bin", "lib", "lib64"] {
            symlink(format!("usr/{name}"), self.root.join(name))?;
        }
        for name in PROGRAMS {
            let found =
                ["/usr/bin", "/usr/sbin"].map(|folder| Path::new(folder).join(name)).into_iter().find(|it| it.exists());
            fs::copy(found.with_context(|| format!("these tests need {name}"))?, self.path("/usr/bin").join(name))?;
        }
        script(&self.path("/usr/bin/systemctl"), RECORDER)?;
        script(&self.path("/usr/bin/reboot"), RECORDER)?;
        script(&self.path("/var/lib/rancher/rke2/bin/crictl"), &format!("{RECORDER}{CRICTL}"))?;
        script(&self.outside.join("elemental"), include_str!("elemental.sh"))
    }

    fn format_state(&self) -> Result<()> {
        let partition = self.outside.join("state.ext4");
        output(command(&["mke2fs", "-q", "-t", "ext4", "-m", "0"]).arg(&partition).arg("128M"))?;
        fs::create_dir_all(self.path(STATE))?;
        output(command(&["mount", "-o", "loop"]).arg(&partition).arg(self.path(STATE)))?;
        fs::create_dir(self.path(STATE).join("cOS"))?;
        for (name, system, label) in [("active", OLD, "COS_ACTIVE"), ("passive", "Older still", "COS_PASSIVE")] {
            let mut make = command(&["mke2fs", "-q", "-t", "ext2", "-L", label, "-d"]);
            output(make.arg(self.tree(system)?).arg(self.image(name)).arg("8M"))?;
        }
        // As some installers left it. elemental refuses that.
        self.write(&format!("{STATE}/state.yaml"), "state: {active: {fs: ext2}}\n")?;
        self.remount_state("ro")
    }

    fn tree(&self, system: &str) -> Result<PathBuf> {
        let tree = self.outside.join(system);
        fs::create_dir_all(tree.join("etc"))?;
        fs::write(tree.join("etc/os-release"), format!("PRETTY_NAME=\"{system}\"\n"))?;
        fs::write(tree.join("library"), vec![7; 1 << 16])?;
        Ok(tree)
    }

    pub(super) fn make_squashfs(&self, system: &str, file: &Path) -> Result<()> {
        output(command(&["mksquashfs"]).arg(self.tree(system)?).arg(file).args(["-noappend", "-quiet"])).map(drop)
    }

    pub(super) fn remount_state(&self, mode: &str) -> Result<()> {
        output(command(&["mount", "-o", &format!("remount,{mode}")]).arg(self.path(STATE))).map(drop)
    }

    /// Of the file system itself, whatever this namespace's mount of it says.
    pub(super) fn state_is_writable(&self) -> Result<bool> {
        let options = output(command(&["findmnt", "--noheadings", "--output", "FS-OPTIONS"]).arg(self.path(STATE)))?;
        Ok(options.starts_with("rw"))
    }

    pub(super) fn path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    fn image(&self, name: &str) -> PathBuf {
        self.path(&format!("{STATE}/cOS/{name}.img"))
    }

    /// The system and the label of an image, as `SYSTEM as LABEL`.
    pub(super) fn holds(&self, name: &str) -> Result<String> {
        let release = output(command(&["debugfs", "-R", "cat /etc/os-release"]).arg(self.image(name)))?;
        let label = output(command(&["e2label"]).arg(self.image(name)))?;
        Ok(format!("{} as {}", release.split('"').nth(1).unwrap_or("nothing"), label.trim()))
    }

    pub(super) fn write(&self, path: &str, text: &str) -> Result<()> {
        fs::create_dir_all(self.path(path).parent().context("a folder")?)?;
        Ok(fs::write(self.path(path), text)?)
    }

    pub(super) fn read(&self, path: &str) -> Result<String> {
        fs::read_to_string(self.path(path)).with_context(|| path.to_owned())
    }

    /// How many calls began with this.
    pub(super) fn calls(&self, start: &str) -> Result<usize> {
        Ok(self.read("/calls")?.lines().filter(|line| line.starts_with(start)).count())
    }

    /// Runs the armed unit's command in the chroot, for a container that has exited with this code.
    pub(super) fn run_reboot_unit(&self, code: i32) -> Result<()> {
        self.write(
            "/container.json",
            &format!(r#"{{"status": {{"state": "CONTAINER_EXITED", "exitCode": {code}}}}}"#),
        )?;
        let unit = self.read("/run/systemd/system/upgrade-reboot.service")?;
        let line = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).context("a command")?;
        let (line, root) = (line.replace(" -- ", " --delay 0s -- "), self.root.to_string_lossy());
        run(&["timeout", "60", "chroot", &root].into_iter().chain(line.split(' ')).collect::<Vec<_>>()).map(drop)
    }
}

fn script(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().context("a folder")?)?;
    fs::write(path, text)?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}
