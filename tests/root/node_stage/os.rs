//! The swap of the OS image, the reboot, and the checks of the host.

use std::fs;

use anyhow::Result;
use pawl_sandbox::{Signal, eventually};

use super::host::{OLD, STATE, STATIC_POD};
use super::{Stage, ends_with, on_a_node};

/// elemental's parent is pawl.
const KILL: &str = "kill -KILL $PPID $$";
/// The file system stays consistent.
const ZERO_A_BLOCK: &str =
    "dd if=/zeros of=transition.img bs=4096 count=1 conv=notrunc seek=$(debugfs -R 'bmap /library 1' transition.img)";

impl Stage {
    fn assert_swapped_once(&self) -> Result<()> {
        assert_eq!(self.host.holds("active")?, format!("{} as COS_ACTIVE", self.target));
        assert_eq!(self.host.holds("passive")?, format!("{OLD} as COS_PASSIVE"));
        assert_eq!(self.host.calls("elemental moved")?, 1);
        assert_eq!(fs::read_dir(self.host.path(&format!("{STATE}/cOS")))?.count(), 2);
        assert!(!self.host.state_is_writable()?);
        Ok(())
    }

    /// Runs a pod until it says this, and sees that it holds with a node that would boot as before.
    async fn assert_holds(&self, saying: &str) -> Result<()> {
        let pod = self.pod("post-drain", "holding").spawn().await?;
        pod.wait_for_output(saying).await?;
        pod.wait_for_output("pawl abort").await?;
        pod.signal(Signal::TERM);
        ends_with(143, &pod).await?;
        assert_eq!(self.host.holds("active")?, format!("{OLD} as COS_ACTIVE"));
        assert!(!self.host.state_is_writable()?);
        assert_eq!(self.host.calls("systemctl restart upgrade-reboot")?, 0);
        Ok(())
    }
}

#[test]
fn a_node_that_is_killed_throughout_swaps_once_and_reboots_after_its_last_pod() -> Result<()> {
    on_a_node(3, async |stage| {
        let host = &stage.host;
        stage.upgrade_rke2().await?;
        for point in ["mounted", "built", "moved"] {
            host.write(&format!("/faults/{point}"), KILL)?;
            ends_with(137, &stage.pod("post-drain", point).spawn().await?).await?;
        }
        // The first success is lost, and by then the repository is gone.
        ends_with(0, &stage.pod("post-drain", "first").spawn().await?).await?;
        fs::remove_file(stage.sandbox.repository.folder.join("rootfs.squashfs"))?;
        ends_with(0, &stage.pod("post-drain", "last").spawn().await?).await?;
        stage.assert_swapped_once()?;
        assert!(host.read("/oem/grubenv")?.contains("_args=multipath=off ifname=eno1:02:00:00:00:00:01\n#"));
        let is_download = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().contains("squashfs");
        assert!(!fs::read_dir(host.path("/usr/local/upgrade_tmp"))?.flatten().any(|entry| is_download(&entry)));

        host.run_reboot_unit(1)?;
        assert!(host.calls("reboot")? == 0 && host.path(STATIC_POD).exists());
        host.run_reboot_unit(0)?;
        assert!(host.calls("reboot")? == 1 && !host.path(STATIC_POD).exists());
        assert!(host.read("/calls")?.contains("io.kubernetes.pod.name=last "));

        host.write("/etc/os-release", &format!("PRETTY_NAME=\"{}\"\n", stage.target))?;
        host.write("/calls", "")?;
        ends_with(0, &stage.pod("post-drain", "after-the-reboot").spawn().await?).await?;
        assert_eq!(host.read("/calls")?, "");
        Ok(())
    })
}

#[test]
fn a_signal_waits_for_elemental_and_its_exit_code_does_not_count() -> Result<()> {
    on_a_node(3, async |stage| {
        stage.upgrade_rke2().await?;
        stage.host.write("/faults/moved", "until [ -f /go-on ]; do cat /calls > /seen; done")?;
        stage.host.write("/faults/swapped", "exit 41")?;
        let pod = stage.pod("post-drain", "first").spawn().await?;
        eventually("elemental", || async { Ok(stage.host.path("/seen").exists().then_some(())) }).await?;
        pod.signal_all(Signal::TERM);
        stage.host.write("/go-on", "")?;
        ends_with(143, &pod).await?;
        stage.assert_swapped_once()?;

        ends_with(0, &stage.pod("post-drain", "second").spawn().await?).await?;
        stage.assert_swapped_once()
    })
}

#[test]
fn whatever_is_wrong_with_the_host_the_pod_holds_and_the_node_still_boots() -> Result<()> {
    on_a_node(3, async |stage| {
        let (host, served) = (&stage.host, stage.sandbox.repository.folder.join("rootfs.squashfs"));
        stage.upgrade_rke2().await?;
        let unmounted =
            stage.pod("post-drain", "unmounted").env("HOST_DIR", host.outside.join("absent")).spawn().await?;
        unmounted.wait_for_output("the host is not mounted").await?;
        unmounted.signal(Signal::TERM);
        ends_with(143, &unmounted).await?;

        host.write("/run/cos/passive_mode", "1")?;
        stage.assert_holds("runs its fallback image").await?;
        fs::remove_file(host.path("/run/cos/passive_mode"))?;

        host.make_squashfs("Another system", &served)?;
        host.write("/oem/grubenv", "# GRUB Environment Block\n####")?;
        stage.assert_holds("/oem/grubenv is full").await?;
        fs::remove_file(host.path("/oem/grubenv"))?;

        stage.assert_holds("it holds Another system").await?;
        host.make_squashfs(&stage.target, &served)?;
        fs::remove_dir_all(host.path("/usr/local/upgrade_tmp"))?;

        let ballast = host.path(&format!("{STATE}/ballast"));
        host.remount_state("rw")?;
        fs::write(&ballast, vec![1; 90 << 20])?;
        stage.assert_holds("MiB are missing").await?;
        assert_eq!(host.calls("elemental")?, 0);
        host.remount_state("rw")?;
        fs::remove_file(ballast)?;

        fs::write(host.path("/zeros"), [0; 4096])?;
        host.write("/faults/built", ZERO_A_BLOCK)?;
        stage.assert_holds("/library has lost some of its contents").await?;

        host.write("/calls", "")?;
        ends_with(0, &stage.pod("post-drain", "mended").spawn().await?).await?;
        stage.assert_swapped_once()
    })
}

#[test]
fn prepare_refuses_a_host_that_could_not_be_upgraded_before_it_loads_anything() -> Result<()> {
    on_a_node(3, async |stage| {
        let mut expired = rcgen::CertificateParams::default();
        expired.not_after = rcgen::date_time_ymd(2020, 1, 1);
        let pem = expired.self_signed(&rcgen::KeyPair::generate()?)?.pem();
        stage.host.write("/var/lib/rancher/rke2/server/tls/kube-scheduler/kube-scheduler.crt", &pem)?;
        stage.host.write("/run/cos/recovery_mode", "1")?;
        stage.host.write("/oem/grubenv", "not a block")?;

        let said = ends_with(3, &stage.pod("prepare", "prepare").spawn().await?).await?.to_string();
        for finding in ["kube-scheduler.crt expired at 2020-", "MiB are missing", "recovery_mode", "grubenv is damaged"]
        {
            assert!(said.contains(finding), "{finding}: {said}");
        }
        assert_eq!(stage.sandbox.repository.fetched(), [""; 0]);
        assert!(ends_with(2, &stage.pod("drain", "unknown").spawn().await?).await?.stderr.contains("unknown mode"));
        Ok(())
    })
}
