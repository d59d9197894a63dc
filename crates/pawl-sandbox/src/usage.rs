//! What the kernel has counted for a process, for the benchmarks.

use std::time::Duration;

use crate::Pod;

/// `/proc` counts CPU time in hundredths of a second.
const CLOCK_TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub own_cpu: Duration,
    /// Of the children that have ended.
    pub children_cpu: Duration,
    /// The most resident memory that it has had, without its children's.
    pub peak_kib: u64,
}

impl Usage {
    /// All is zero for a process that has gone.
    pub fn of(process: u32) -> Self {
        let read = |file: &str| std::fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default();
        let (stat, status) = (read("stat"), read("status"));
        // Fields 14 and 15 are its user and system time, and 16 and 17 those of its children.
        let cpu = |field: usize| CLOCK_TICK * stat.split(' ').skip(field - 1).take(2).flat_map(str::parse::<u32>).sum();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        Self { own_cpu: cpu(14), children_cpu: cpu(16), peak_kib: peak.unwrap_or_default() }
    }

    /// Looks every 10 ms for as long as the pod runs.
    pub async fn until_end(pod: &Pod) -> Self {
        let mut most = Self::default();
        while pod.is_running() {
            let Self { own_cpu, children_cpu, peak_kib } = Self::of(pod.id());
            most.own_cpu = most.own_cpu.max(own_cpu);
            most.children_cpu = most.children_cpu.max(children_cpu);
            most.peak_kib = most.peak_kib.max(peak_kib);
            tokio::time::sleep(CLOCK_TICK).await;
        }
        most
    }
}
