//! Where the time went. Each moment between two entries is counted once, for whatever was going on then.

use indexmap::IndexMap;
use jiff::Timestamp;
use pawl_engine::{Diagnosis, Entry, Happening};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Time {
    /// From the start to the last sign of life.
    #[serde(flatten)]
    pub(super) whole: Span,
    /// While no process had the run.
    pub(super) idle_seconds: f64,
    /// Between a failure under `--hold` and the next try.
    pub(super) holding_seconds: f64,
    /// While a process had the run and was in no phase: as it started, paused before a phase, or aborted.
    pub(super) other_seconds: f64,
    pub(super) phases: IndexMap<String, Phase>,
    /// By path, over all attempts. A step's time does not include that of the steps inside it.
    pub(super) step_seconds: IndexMap<String, f64>,
    pub(super) attempts: Vec<Attempt>,
    pub(super) stalls: Vec<Stall>,
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Span {
    pub(super) from: Timestamp,
    pub(super) to: Timestamp,
    pub(super) seconds: f64,
}

#[derive(Default, Serialize)]
pub(super) struct Phase {
    pub(super) seconds: f64,
    /// One for each stretch of work on it.
    pub(super) spans: Vec<Span>,
}

/// One process's turn at the run.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Attempt {
    pub(super) holder: String,
    pub(super) pawl_version: String,
    #[serde(flatten)]
    pub(super) span: Span,
    pub(super) ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Ending {
    /// It still has the journal, though it may be dead.
    Open,
    /// It left no last word: it was killed, or cut off.
    Vanished,
    Stopped,
    Paused,
    Finished,
    Aborted,
}

#[derive(Serialize)]
pub(super) struct Stall {
    #[serde(flatten)]
    pub(super) span: Span,
    /// The last word on it, which has the most causes.
    #[serde(flatten)]
    pub(super) diagnosis: Diagnosis,
}

impl Span {
    fn at(moment: Timestamp) -> Self {
        Self { from: moment, to: moment, seconds: 0.0 }
    }

    fn extend_to(&mut self, to: Timestamp) {
        (self.to, self.seconds) = (to, to.duration_since(self.from).as_secs_f64());
    }
}

impl Time {
    /// `last_seen` is the last renewal, if the run has a holder.
    pub(super) fn of(entries: &[Entry], started: Timestamp, last_seen: Option<Timestamp>) -> Self {
        let time = Self {
            whole: Span::at(started),
            idle_seconds: 0.0,
            holding_seconds: 0.0,
            other_seconds: 0.0,
            phases: IndexMap::new(),
            step_seconds: IndexMap::new(),
            attempts: Vec::new(),
            stalls: Vec::new(),
        };
        let mut replay = Replay { time, activity: Activity::Idle, open_steps: Vec::new(), is_stalled: false };
        entries.iter().for_each(|entry| replay.take(entry));
        match last_seen {
            Some(moment) => replay.advance(moment),
            None => replay.end_attempt(Ending::Vanished),
        }
        replay.time
    }
}

#[derive(PartialEq)]
enum Activity {
    Idle,
    Holding,
    Other,
    Phase(String),
}

/// The state of the run at the moment `time.whole.to`.
struct Replay {
    time: Time,
    activity: Activity,
    /// The innermost is last.
    open_steps: Vec<String>,
    /// Whether the last stall goes on.
    is_stalled: bool,
}

impl Replay {
    fn take(&mut self, entry: &Entry) {
        if let Happening::Attempt { predecessor_seen, .. } = &entry.what {
            // A wait writes no entries, so only its renewals show for how long a killed process was at it.
            predecessor_seen.iter().for_each(|seen| self.advance(entry.at.min(*seen)));
            self.end_attempt(Ending::Vanished);
        }
        self.advance(entry.at);
        match &entry.what {
            Happening::Attempt { holder, version, .. } => {
                let (holder, pawl_version, span) = (holder.clone(), version.clone(), Span::at(self.now()));
                self.time.attempts.push(Attempt { holder, pawl_version, span, ending: Ending::Open });
                self.activity = Activity::Other;
            }
            Happening::StepBegan { phase, step } => {
                self.enter(phase, step);
                self.open_steps.push(step.clone());
            }
            Happening::StepEnded { phase, step, .. } => self.enter(phase, step),
            Happening::Changed { step, .. } => self.is_stalled &= self.stalled_step() != Some(step),
            Happening::Stalled { diagnosis } => self.stall(diagnosis),
            Happening::Stopped { holding: true, .. } => self.leave_steps(Activity::Holding),
            Happening::Stopped { .. } => self.end_attempt(Ending::Stopped),
            Happening::Paused { .. } => self.end_attempt(Ending::Paused),
            Happening::Finished { .. } => self.end_attempt(Ending::Finished),
            Happening::Aborted { .. } => self.end_attempt(Ending::Aborted),
            Happening::Order { command, .. } if command == "abort" => self.leave_steps(Activity::Other),
            _ => {}
        }
    }

    fn now(&self) -> Timestamp {
        self.time.whole.to
    }

    /// Entries come from the clocks of several machines, so one that seems to be from the past takes no time.
    fn advance(&mut self, to: Timestamp) {
        let to = to.max(self.now());
        let seconds = to.duration_since(self.now()).as_secs_f64();
        let time = &mut self.time;
        time.whole.extend_to(to);
        match &self.activity {
            Activity::Idle => time.idle_seconds += seconds,
            Activity::Holding => time.holding_seconds += seconds,
            Activity::Other => time.other_seconds += seconds,
            Activity::Phase(name) => {
                let phase = &mut time.phases[name];
                phase.seconds += seconds;
                phase.spans.last_mut().into_iter().for_each(|span| span.extend_to(to));
            }
        }
        if let Some(step) = self.open_steps.last() {
            *time.step_seconds.entry(step.clone()).or_default() += seconds;
        }
        if let Some(attempt) = time.attempts.last_mut().filter(|attempt| attempt.ending == Ending::Open) {
            attempt.span.extend_to(to);
        }
        if let Some(stall) = time.stalls.last_mut().filter(|_| self.is_stalled) {
            stall.span.extend_to(to);
        }
    }

    /// A step begins or ends. Either way, any earlier try at it is over, with whatever was inside that.
    fn enter(&mut self, phase: &str, step: &str) {
        if let Some(depth) = self.open_steps.iter().position(|open| open == step) {
            self.open_steps.truncate(depth);
        }
        // A wait is still stalled while its repair runs.
        self.is_stalled &= self.stalled_step().is_some_and(|stalled| self.open_steps.contains(stalled));
        // A step that a later one runs again is part of the later one's phase.
        let is_inside_a_step = !self.open_steps.is_empty();
        if !is_inside_a_step && self.activity != Activity::Phase(phase.into()) {
            let span = Span::at(self.now());
            self.time.phases.entry(phase.into()).or_default().spans.push(span);
            self.activity = Activity::Phase(phase.into());
        }
    }

    fn stalled_step(&self) -> Option<&String> {
        self.time.stalls.last().map(|stall| &stall.diagnosis.step)
    }

    fn stall(&mut self, diagnosis: &Diagnosis) {
        if diagnosis.clause == Diagnosis::APPROVAL && self.open_steps.is_empty() {
            self.activity = Activity::Other;
        }
        let is_the_same = |old: &Diagnosis| old.step == diagnosis.step && old.observed == diagnosis.observed;
        let span = Span::at(self.now());
        match self.time.stalls.last_mut() {
            Some(last) if self.is_stalled && is_the_same(&last.diagnosis) => last.diagnosis = diagnosis.clone(),
            _ => self.time.stalls.push(Stall { span, diagnosis: diagnosis.clone() }),
        }
        self.is_stalled = true;
    }

    fn leave_steps(&mut self, activity: Activity) {
        (self.activity, self.is_stalled) = (activity, false);
        self.open_steps.clear();
    }

    fn end_attempt(&mut self, ending: Ending) {
        if let Some(attempt) = self.time.attempts.last_mut().filter(|attempt| attempt.ending == Ending::Open) {
            attempt.ending = ending;
        }
        self.leave_steps(Activity::Idle);
    }
}

#[cfg(test)]
mod tests;
