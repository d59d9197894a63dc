//! One pass through the phases, from the top. It is the same for a run, a resume, a plan and a check.

use indexmap::IndexMap;
use pawl_phases::model::Phase;

use super::options::checks_named;
use super::{Runner, start};
use crate::event::{Event, Summary, Versions};
use crate::journal::{GateKind, Happening, Instruction, Order, Transition};
use crate::sources::{Scope, Sources};
use crate::steps::{Mode, Walker, await_approval};
use crate::stop::{Reason, Result};
use crate::view::View;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Whole,
    Preflight,
}

/// Runs what is left of the pipeline.
pub(super) async fn pass(
    runner: &Runner<'_>,
    sources: &Sources<'_>,
    mode: Mode<'_>,
    extent: Extent,
) -> Result<Summary> {
    let (ledger, walker) = (sources.ledger, Walker::new(sources, mode));
    let mut view = View::new(sources.connection);
    if !ledger.read().committed {
        ledger.apply(Transition::Rewound)?;
        if extent == Extent::Whole {
            start::warn_of_other_runs(sources).await;
        }
    }
    take_given_orders(runner, &mut Scope::of_pipeline(sources, &mut view, "skipChecks")).await?;

    let (mut in_preflight, mut until) = (true, None);
    let phases: Vec<&[Phase]> = sources.pipeline.phases.chunk_by(|a, b| *a.phase == *b.phase).collect();
    'phases: for (index, files) in phases.iter().enumerate() {
        let name = &*files[0].phase;
        for (position, file) in files.iter().enumerate() {
            if !file.preflight && std::mem::take(&mut in_preflight) {
                walker.pass_gate(&mut view).await?;
                if extent == Extent::Preflight {
                    break 'phases;
                }
                note_versions(&mut Scope::of_pipeline(sources, &mut view, "versions"), mode).await;
            }
            // After the gate, so that a run which is refused there does not seem to have begun its next phase.
            if position == 0 {
                sources.connection.reporter.emit(Event::Phase { phase: name.into() });
            }
            if position == 0 && ledger.read().is_paused_before(name) {
                let scope = Scope::of_pipeline(sources, &mut view, name);
                let message = format!("the run pauses before the phase {name}");
                if await_approval(&scope, mode, GateKind::Pause, &message, None).await? {
                    walker.has_stood_still();
                }
            }
            walker.file(file, &mut view).await?;
        }
        if runner.options.until.as_deref() == Some(name) && index + 1 < phases.len() {
            until = Some(name.to_owned());
            break;
        }
    }
    walker.pass_gate(&mut view).await?;
    walker.refusal().map_or(Ok(()), Err)?;
    walker.doubt().filter(|_| extent == Extent::Preflight).map_or(Ok(()), Err)?;
    match &until {
        Some(phase) => mode.note(Happening::Paused { after: phase.clone() }),
        None if mode.is_live() => {
            finish(&mut Scope::of_pipeline(sources, &mut View::new(sources.connection), "versions")).await?
        }
        None => {}
    }
    Ok(Summary { until, ..ledger.read().summary() })
}

/// Takes in the orders that came with the command or from the pipeline, unless the journal has them.
async fn take_given_orders(runner: &Runner<'_>, scope: &mut Scope<'_, '_>) -> Result<()> {
    let (ledger, pipeline) = (scope.ledger(), scope.sources.pipeline);
    let mut skips: Vec<_> = runner.options.skip_checks.iter().map(|id| (id.clone(), "--skip-check")).collect();
    if let Some(expr) = pipeline.definition.skip_checks.as_ref().filter(|_| !ledger.read().committed) {
        let ids = match scope.value(expr).await {
            Err(stop) if stop.reason == Reason::Unknown => serde_json::json!([]),
            ids => ids?,
        };
        let ids: Vec<String> =
            serde_json::from_value(ids).map_err(|_| Reason::BadInput.because("skipChecks must give a list of ids"))?;
        skips.extend(ids.into_iter().map(|id| (id, "the pipeline's skipChecks")));
    }
    let mut instructions = runner.steering.acceptances.clone();
    for (typed, reason) in skips {
        instructions.extend(
            checks_named(pipeline, &typed)?.into_iter().map(|step| Instruction::Skip { step, reason: reason.into() }),
        );
    }
    instructions.retain(|instruction| !ledger.read().is_in_force(instruction));
    let by = match instructions.is_empty() {
        true => None,
        false => scope.connection().cluster.who_am_i().await.ok(),
    };
    for instruction in instructions {
        ledger.take_order(&Order { instruction, by: by.clone(), at: None }, false);
    }
    runner.steering.pauses.iter().try_for_each(|phase| ledger.apply(Transition::PauseAsked { phase: phase.clone() }))
}

async fn versions(scope: &mut Scope<'_, '_>) -> Result<IndexMap<String, Versions>> {
    let Some(template) = &scope.sources.pipeline.definition.versions else { return Ok(IndexMap::new()) };
    Ok(serde_json::from_value(scope.shown(template).await?).unwrap_or_default())
}

/// For the report of a run that never finishes. The versions may depend on what later steps capture.
async fn note_versions(scope: &mut Scope<'_, '_>, mode: Mode<'_>) {
    if mode.is_live()
        && !scope.ledger().read().committed
        && let Ok(versions) = versions(scope).await
    {
        mode.note(Happening::Versions { versions });
    }
}

async fn finish(scope: &mut Scope<'_, '_>) -> Result<()> {
    let (versions, ledger) = (versions(scope).await?, scope.ledger());
    ledger.apply(Transition::Finished { versions: scope.connection().reporter.mask(versions.clone()) })?;
    ledger.note(Happening::Finished { versions });
    Ok(())
}
