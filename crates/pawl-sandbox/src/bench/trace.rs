//! One run of pawl, seen from outside: its events, its requests, the stand-ins' writes, and what the kernel counted.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use pawl_sandbox::{Request, Sandbox, Usage};
use serde_json::Value;

/// The requests with which a window begins and ends are not idle ones.
const MARGIN: Duration = Duration::from_millis(500);

pub(super) struct Trace {
    pub(super) started: Instant,
    pub(super) elapsed: Duration,
    pub(super) cpu: Duration,
    peak_kib: u64,
    pub(super) requests: Vec<Request>,
    controller_writes: Vec<Instant>,
    waits: Vec<Wait>,
}

/// A stretch in which pawl said that it was waiting for a controller or for a window.
struct Wait {
    from: Instant,
    to: Instant,
    is_window: bool,
    /// The next thing that pawl reported was a change.
    before_a_write: bool,
}

impl Trace {
    pub(super) async fn of(sandbox: &Sandbox, arguments: &[&str]) -> Result<Self> {
        tokio::task::spawn_blocking(pawl_sandbox::pawl_binary).await??;
        let spec = sandbox.pawl(arguments.iter().copied().chain(["--output=json"])).without_env("PAWL_TAKEOVER_AFTER");
        let (started, clock) = (Instant::now(), Timestamp::now());
        let pod = spec.spawn().await?;
        let Usage { own_cpu, children_cpu, peak_kib } = Usage::until_end(&pod).await;
        let (elapsed, outcome) = (started.elapsed(), pod.wait().await?);
        ensure!(outcome.code == 0, "{outcome}");
        let events = outcome.stdout.lines().filter_map(|line| {
            let event: Value = serde_json::from_str(line).ok()?;
            let time = event["time"].as_str()?.parse::<Timestamp>().ok()?;
            Some((started + time.duration_since(clock).unsigned_abs(), event))
        });
        let requests = sandbox.proxy.requests().into_iter().filter(|request| request.client == pod.name).collect();
        Ok(Self {
            started,
            elapsed,
            cpu: own_cpu + children_cpu,
            peak_kib,
            requests,
            controller_writes: sandbox.api.write_times(),
            waits: waits(events),
        })
    }

    /// When a wait's condition became true: at the last write of a controller before it ended.
    fn fulfilled(&self, wait: &Wait) -> Option<Instant> {
        self.controller_writes.iter().copied().filter(|at| !wait.is_window && (wait.from..wait.to).contains(at)).max()
    }

    /// Only time in which pawl had nothing to do counts, so this errs on the low side.
    pub(super) fn controllers_time(&self) -> Duration {
        self.waits.iter().filter_map(|wait| Some(self.fulfilled(wait)? - wait.from)).sum()
    }

    pub(super) fn reactions(&self) -> Vec<Duration> {
        let reaction = |wait: &Wait| {
            let write =
                self.requests.iter().find(|request| request.is_cluster_write() && request.received > wait.to)?;
            Some(write.received - self.fulfilled(wait)?)
        };
        self.waits.iter().filter(|wait| wait.before_a_write).filter_map(reaction).collect()
    }

    /// The renewals, the reopened watches and the other requests inside stability windows.
    pub(super) fn idle_requests(&self) -> (usize, usize, usize) {
        let idle =
            |at| self.waits.iter().any(|wait| wait.is_window && (wait.from + MARGIN..wait.to - MARGIN).contains(&at));
        let count = |test: fn(&Request) -> bool| {
            self.requests.iter().filter(|request| idle(request.received) && test(request)).count()
        };
        (count(Request::is_checkpoint), count(|r| r.is_watch), count(|r| !r.is_checkpoint() && !r.is_watch))
    }

    pub(super) fn memory(&self) -> String {
        format!("{} MiB", self.peak_kib.div_ceil(1024))
    }

    /// The bodies of all requests: changes, checkpoints and history.
    pub(super) fn bytes_sent(&self) -> usize {
        self.requests.iter().map(|request| request.body.len()).sum()
    }

    /// The largest checkpoint.
    pub(super) fn journal(&self) -> String {
        let sizes = self.requests.iter().filter(|request| request.is_checkpoint()).map(|request| request.body.len());
        format!("{} KiB", sizes.max().unwrap_or_default().div_ceil(1024))
    }
}

fn waits(events: impl Iterator<Item = (Instant, Value)>) -> Vec<Wait> {
    let (mut waits, mut open, mut just_ended) = (Vec::<Wait>::new(), None, false);
    for (at, event) in events {
        // Helm's run and a retry are pawl's own time.
        let waiting = event["event"] == "waiting" && event["clause"] != "helm" && event["clause"] != "retrying";
        let is_window = event["clause"] == "stable";
        let ends = event["event"] == "stepDone" || event["event"] == "changed" || is_window;
        if let Some((from, is_window)) = open.take_if(|_| ends) {
            waits.push(Wait { from, to: at, is_window, before_a_write: false });
            just_ended = event["event"] == "stepDone";
        } else if let Some(last) = waits.last_mut().filter(|_| just_ended && event["event"] == "changed") {
            last.before_a_write = true;
        }
        just_ended &= !matches!(event["event"].as_str(), Some("waiting" | "changed"));
        if waiting {
            open.get_or_insert((at, is_window));
        }
    }
    waits
}
