//! The state that the stand-ins share, the loops that drive them, and a test's handle on both.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use serde_json::Value;
use tokio::time::sleep;

use super::*;
use crate::api::Api;
use crate::release::Release;
use crate::tasks::{Tasks, eventually};

const RETRY: Duration = Duration::from_millis(100);

pub(super) type Hook = Box<dyn FnOnce(World) -> BoxFuture<'static, Result<()>> + Send>;

/// What the real controllers keep in memory or on a node's disk.
#[derive(Default)]
pub(super) struct State {
    pub(super) levers: Levers,
    pub(super) hooks: Vec<Hook>,
    pub(super) capi: Option<Capi>,
    pub(super) rancher: rancher::Memory,
    pub(super) indexes: BTreeMap<String, cluster_repos::Index>,
    pub(super) system_charts: system_charts::Memory,
    pub(super) bundles: bundles::Memory,
    pub(super) agent: fleet_agent::Memory,
    pub(super) plans: plans::Memory,
    /// Rises when something other than an object changes.
    pub(super) nudges: u64,
    effects: Effects,
    /// The epoch that each stand-in has dealt with, or its last error.
    progress: BTreeMap<StandIn, Result<u64, String>>,
}

/// The seeded cluster and its controllers.
#[derive(Clone)]
pub struct World {
    pub api: Api,
    pub seed: Arc<Seed>,
    state: Arc<Mutex<State>>,
}

impl World {
    pub(crate) fn new(api: Api, seed: Seed) -> Self {
        Self { api, seed: Arc::new(seed), state: Arc::default() }
    }

    /// Starts the stand-ins, and lets them bring the seeded objects to life.
    pub(crate) async fn start(&self, tasks: &Tasks) -> Result<()> {
        self.watched().into_iter().for_each(|kind| self.api.cache.track(kind, scope(kind)));
        self.relist().await?;
        for kind in self.watched() {
            tasks.spawn(self.clone().follow(kind));
        }
        for stand_in in StandIn::of(&self.seed) {
            tasks.spawn(self.clone().drive(stand_in));
        }
        if self.seed.flavour == Flavour::Harvester {
            addon_webhook::start(self, tasks).await?;
        }
        self.idle().await?;
        self.state(|state| (state.effects, state.levers.lag) = (Effects::default(), Duration::from_millis(10)));
        Ok(())
    }

    /// Moves levers.
    pub fn set<T>(&self, change: impl FnOnce(&mut Levers) -> T) {
        self.state(|state| change(&mut state.levers));
        self.nudge();
    }

    pub fn pause(&self, stand_in: StandIn) {
        self.set(|levers| levers.paused.insert(stand_in));
    }

    pub fn resume(&self, stand_in: StandIn) {
        self.set(|levers| levers.paused.remove(&stand_in));
    }

    /// Runs `hook` when the next Rancher's first pod starts, before `server-version` moves. It must not wait for
    /// [`World::settled`]. If it fails, so does that.
    pub fn on_rancher_start<F>(&self, hook: impl FnOnce(World) -> F + Send + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.state(|state| state.hooks.push(Box::new(|world| hook(world).boxed())));
    }

    pub fn effects(&self) -> Effects {
        self.state(|state| state.effects.clone())
    }

    /// The version of Cluster API that is served now.
    pub fn capi(&self) -> Capi {
        self.state(|state| state.capi).unwrap_or_else(|| self.seed.first_capi())
    }

    /// Waits until the stand-ins have seen every write so far, and have nothing left to do.
    pub async fn settled(&self) -> Result<()> {
        self.relist().await?;
        self.idle().await?;
        self.state(|state| state.rancher.hook_error.take()).map_or(Ok(()), Err)
    }

    async fn idle(&self) -> Result<()> {
        let busy = || {
            let progress = |stand_in| (stand_in, self.state(|state| state.progress.get(&stand_in).cloned()));
            let all: Vec<_> = StandIn::of(&self.seed).into_iter().map(progress).collect();
            all.into_iter().filter(|(stand_in, seen)| *seen != Some(Ok(self.epoch(*stand_in)))).collect::<Vec<_>>()
        };
        let idle = eventually("the stand-ins to settle", || async { Ok(busy().is_empty().then_some(())) }).await;
        idle.with_context(|| format!("still busy: {:?}", busy()))
    }

    fn watched(&self) -> Vec<Kind> {
        let mut kinds: Vec<_> = StandIn::of(&self.seed).into_iter().flat_map(StandIn::watches).collect();
        kinds.sort_by_key(|kind| (kind.group, kind.plural));
        kinds.dedup();
        kinds
    }

    fn served(&self, kind: Kind) -> Kind {
        if kind == Capi::V1beta1.cluster() { self.capi().cluster() } else { kind }
    }

    async fn relist(&self) -> Result<()> {
        let lists = self.watched().into_iter().map(|kind| self.api.relist(self.served(kind), scope(kind)));
        try_join_all(lists).await.map(drop)
    }

    async fn follow(self, kind: Kind) {
        loop {
            // The API server may be restarting, or the kind changing its version.
            let _ = self.api.follow(self.served(kind), scope(kind)).await;
            sleep(RETRY).await;
        }
    }

    fn epoch(&self, stand_in: StandIn) -> u64 {
        self.api.cache.changes(&stand_in.watches()) + self.state(|state| state.nudges)
    }

    async fn drive(self, stand_in: StandIn) {
        let mut changed = self.api.cache.changed.subscribe();
        loop {
            sleep(self.state(|state| state.levers.lag)).await;
            let epoch = self.epoch(stand_in);
            let paused = self.state(|state| state.levers.paused.contains(&stand_in));
            let result = if paused { Ok(()) } else { stand_in.reconcile(&self).await };
            let progress = result.as_ref().map(|()| epoch).map_err(|error| format!("{error:#}"));
            self.state(|state| state.progress.insert(stand_in, progress));
            if result.is_err() {
                sleep(RETRY).await;
                continue;
            }
            while self.epoch(stand_in) == epoch {
                let _ = changed.changed().await;
            }
        }
    }

    pub(super) fn state<T>(&self, visit: impl FnOnce(&mut State) -> T) -> T {
        visit(&mut self.state.lock().unwrap())
    }

    /// Makes every stand-in look again.
    pub(super) fn nudge(&self) {
        self.state(|state| state.nudges += 1);
        self.api.cache.changed.send_replace(());
    }

    pub(super) fn count(&self, effect: Effect) {
        self.state(|state| *state.effects.counts.entry(effect).or_default() += 1);
    }

    pub(super) fn harm(&self, harm: Harm) {
        self.state(|state| {
            if !state.effects.harms.contains(&harm) {
                state.effects.harms.push(harm);
            }
        });
    }

    pub(super) fn get(&self, kind: Kind, key: &str) -> Option<Arc<Value>> {
        self.api.cache.get(kind, key)
    }

    pub(super) fn all(&self, kind: Kind) -> Vec<Arc<Value>> {
        self.api.cache.all(kind)
    }

    /// The target or else the source release, if it passes `test`.
    pub(super) fn release(&self, test: impl Fn(&Release) -> bool) -> Option<&Release> {
        [&self.seed.to, &self.seed.from].into_iter().find(|release| test(release))
    }
}
