//! Helm and a migration, as the simulation runs them. Like real programs, they work only while their lease lasts.

use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use base64::prelude::*;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

use super::server::{Server, World};
use crate::programs::{Command, Controls, Launcher, Lease, Stream};

pub(super) struct Revision {
    number: usize,
    pub(super) status: String,
    pub(super) values: Value,
}

impl Revision {
    fn of(secret: &Value) -> Option<Self> {
        let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(secret["data"]["release"].as_str()?).ok()?).ok()?;
        let mut text = String::new();
        GzDecoder::new(&packed[..]).read_to_string(&mut text).ok()?;
        let release: Value = serde_json::from_str(&text).ok()?;
        let (number, status) = (release["version"].as_u64()? as usize, release["info"]["status"].as_str()?.into());
        Some(Self { number, status, values: release["config"].clone() })
    }

    fn store(&self, world: &mut World, status: &str) {
        let chart = json!({"metadata": {"version": "1.0.0"}});
        let release = json!({"name": "shop", "version": self.number, "info": {"status": status}, "chart": chart, "config": self.values});
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(release.to_string().as_bytes()).unwrap();
        let data = json!({"release": BASE64_STANDARD.encode(BASE64_STANDARD.encode(encoder.finish().unwrap()))});
        let secret = json!({"metadata": {"labels": {"owner": "helm", "name": "shop", "status": status}}, "data": data});
        world.store("secrets", &format!("sh.helm.release.v1.shop.v{}", self.number), Some(secret));
    }

    fn begin(world: &mut World, values: Value) -> Self {
        let revision = Self { number: world.revisions().len() + 1, status: "pending-upgrade".into(), values };
        revision.store(world, &revision.status);
        revision
    }

    fn finish(&self, world: &mut World) {
        world.revisions().iter().filter(|old| old.status == "deployed").for_each(|old| old.store(world, "superseded"));
        self.store(world, "deployed");
    }
}

impl World {
    pub(super) fn revisions(&self) -> Vec<Revision> {
        self.objects.values().filter_map(Revision::of).collect()
    }
}

/// Makes a whole revision at once.
pub(super) fn deploy(world: &mut World, values: Value) {
    Revision::begin(world, values).finish(world);
}

pub(super) struct SimulatedPrograms(pub(super) Server);

impl Launcher for SimulatedPrograms {
    fn launch(&self, command: Command, controls: Controls) -> io::Result<BoxFuture<'static, io::Result<ExitStatus>>> {
        let Controls { output, lease, wanted, mut kill } = controls;
        let mut program = Program { server: self.0.clone(), lease, output, id: 0 };
        Ok(Box::pin(async move {
            let code = tokio::select! {
                biased;
                _ = kill.changed() => 137,
                _ = wanted => 143,
                code = program.run(command) => code,
            };
            Ok(ExitStatus::from_raw(code << 8))
        }))
    }
}

struct Program {
    server: Server,
    lease: watch::Receiver<Lease>,
    output: mpsc::Sender<(Stream, Vec<u8>)>,
    /// Given when it first works.
    id: u64,
}

impl Program {
    async fn run(&mut self, command: Command) -> i32 {
        let has = |argument: &str| command.arguments.iter().any(|given| given == argument);
        if command.program == "migrate" {
            self.work(20).await;
            let world = &mut *self.server.world();
            let count: u32 = world.data("database")["migrations"].as_str().unwrap().parse().unwrap();
            world.store("configmaps", "database", Some(json!({"data": {"migrations": (count + 1).to_string()}})));
        } else if has("show") {
            self.output.send((Stream::Output, b"version: 1.0.0".into())).await.ok();
        } else if has("--dry-run=server") {
            self.make_hotfix();
            self.output.send((Stream::Output, b"{}".into())).await.ok();
        } else {
            self.work(1).await;
            if self.server.world().revisions().iter().any(|revision| revision.status.starts_with("pending")) {
                return 1;
            }
            let revision = Revision::begin(&mut self.server.world(), serde_json::from_slice(&command.input).unwrap());
            self.work(20).await;
            revision.finish(&mut self.server.world());
        }
        0
    }

    /// Someone upgrades the release by hand, just after pawl has first computed its values.
    fn make_hotfix(&self) {
        let world = &mut *self.server.world();
        if !std::mem::replace(&mut world.has_hotfix, true) {
            deploy(world, json!({"replicas": 1, "hotfix": true}));
        }
    }

    async fn work(&mut self, ticks: usize) {
        for _ in 0..ticks {
            sleep(Duration::from_millis(100)).await;
            if self.lease.wait_for(|lease| lease.is_none_or(|until| Instant::now() < until)).await.is_err() {
                std::future::pending::<()>().await;
            }
            let world = &mut *self.server.world();
            if self.id == 0 {
                self.id = fastrand::u64(1..);
            } else if world.last_worker != self.id {
                world.overlaps += 1;
            }
            world.last_worker = self.id;
        }
    }
}
