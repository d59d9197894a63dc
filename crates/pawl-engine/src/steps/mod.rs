//! The steps of a pipeline. The [`Walker`] goes through their tree and keeps their records; each kind of step, in a file
//! of its own, turns its fields into reads, effects and waits, and sees only a [`StepContext`].

mod apply;
mod approve;
mod basis;
mod capture;
mod chart_and_plan;
mod check;
mod context;
mod delete;
mod drain;
mod edit;
mod exec;
mod gate;
mod helm;
mod host;
mod item_list;
mod items;
mod job;
mod mode;
mod outcome;
mod passed;
mod visit;
mod wait;
mod walk;

use pawl_phases::model::Action;

pub(crate) use self::approve::await_approval;
use self::context::StepContext;
pub(crate) use self::mode::Mode;
pub(crate) use self::outcome::LONGEST_NOTE;
pub(crate) use self::walk::Walker;
use crate::sources;
use crate::stop::Result;
use crate::waits::Condition;

/// Does what a step that is no group says.
async fn act(context: &mut StepContext<'_, '_>) -> Result<()> {
    match context.step.action() {
        Action::Capture(variables) => capture::capture(context, variables).await,
        Action::Check(check) => check::check(context, check).await,
        Action::Edit(edit) => edit::edit(context, edit).await,
        Action::Apply(apply) => apply::apply(context, apply).await,
        Action::Delete(delete) => delete::delete(context, delete).await,
        Action::Wait(wait) => wait::wait(context, Condition::Clauses(wait)).await,
        Action::Probe(probe) => wait::probe(context, probe).await,
        Action::Helm(helm) => helm::upgrade(context, helm).await,
        Action::HelmRollback(rollback) => helm::roll_back(context, rollback).await,
        Action::ManagedChart(chart) => chart_and_plan::managed_chart(context, chart).await,
        Action::NodePlan(plan) => chart_and_plan::node_plan(context, plan).await,
        Action::Extract(extract) => sources::extract(&mut context.scope, extract).await.map(drop),
        Action::Exec(exec) => exec::exec(context, exec).await,
        Action::Drain(drain) => drain::drain(context, drain).await,
        Action::Job(job) => job::job(context, job).await,
        Action::HostFile(file) => host::file(context, file).await,
        Action::OsImage(image) => host::os_image(context, image).await,
        Action::Approve(approve) => approve::approve(context, approve).await,
        Action::Group(_) => unreachable!("the walker goes through a group's steps itself"),
    }
}
