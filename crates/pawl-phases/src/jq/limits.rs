//! The limits of an expression, and the meter that ends one that passes them.
//!
//! The evaluator calls [`descend`] for every term, and each operation on a value pays for what it copies or reads. A
//! step is about the work of evaluating one term. Counting, unlike a timer, refuses the same expressions on every
//! machine. Outside [`metered`], nothing is counted.
//!
//! What `try` must not catch is no error of the language: [`abort`] unwinds to [`metered`]. So a comparison needs no
//! `Result`, and no function can swallow a limit by mistake.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};

use super::RunError;

/// The most levels of lists and objects that a result may have.
pub const MAX_DEPTH: usize = 100;
/// The most levels of a value that is parsed or leaves an expression, and the most keys of a path.
pub(super) const MAX_WORKING_DEPTH: usize = 500;
/// The largest string, result or printed value.
pub(super) const MAX_BYTES: usize = 64 << 20;
/// The most entries of one list or object.
pub(super) const MAX_ENTRIES: usize = 4 << 20;
/// The most matches and groups that one search by a regular expression may find.
pub(super) const MAX_MATCHES: usize = 1_000_000;
/// Leaves room in a thread of 2 MiB for the caller, and for the libraries that native functions call.
const MAX_STACK_BYTES: usize = 1280 << 10;
const STEPS_BETWEEN_CHECKS: usize = 1 << 16;

const BYTES_READ_IN_A_STEP: usize = 16;
const BYTES_COPIED_IN_A_STEP: usize = 128;
const ITEMS_COPIED_IN_A_STEP: usize = 2;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Ends every running and every later expression of this process with [`RunError::Interrupted`].
pub fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

/// What one run of an expression may use.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub(super) steps: usize,
    pub(super) memory_bytes: usize,
    pub(super) interrupted: &'static AtomicBool,
}

impl Budget {
    pub(super) const STANDARD: Self = Self { steps: 100_000_000, memory_bytes: 512 << 20, interrupted: &INTERRUPTED };
}

/// A limit that an expression has passed.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Limit {
    #[error("it passed the limit of {0} steps of work")]
    Steps(usize),
    #[error("it recursed deeper than the limit of {} KiB of stack", MAX_STACK_BYTES >> 10)]
    Stack,
    #[error("it took more memory than the limit of {} MiB", .0 >> 20)]
    Memory(usize),
    #[error("a value is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    Size,
    #[error("a value has more entries than the limit of {MAX_ENTRIES}")]
    Entries,
    #[error("a regular expression has more matches than the limit of {MAX_MATCHES}")]
    Matches,
    #[error("a regular expression has more choices open than the limit of {MAX_ENTRIES}")]
    Choices,
    #[error("a value or a path nests deeper than the limit of {MAX_WORKING_DEPTH} levels")]
    WorkingDepth,
    #[error("the result nests deeper than the limit of {MAX_DEPTH} levels")]
    ResultDepth,
}

impl Limit {
    /// Ends the expression. Only for code that runs under [`metered`].
    #[cold]
    pub(super) fn stop(self) -> ! {
        abort(self.into())
    }

    #[inline]
    pub(super) fn stop_if(self, passed: bool) {
        if passed {
            self.stop();
        }
    }
}

impl From<Limit> for RunError {
    fn from(limit: Limit) -> Self {
        Self::Failed(limit.to_string())
    }
}

/// Ends the expression, whatever `try` surrounds this place.
#[cold]
pub(super) fn abort(error: RunError) -> ! {
    // Unlike `panic!`, this prints nothing.
    panic::resume_unwind(Box::new(error))
}

/// Ends an expression for which pawl cannot give what jq gives. `why` must quote no value.
#[cold]
pub(super) fn refuse(why: impl Display) -> ! {
    abort(RunError::Failed(why.to_string()))
}

thread_local! {
    static BUDGET: Cell<Budget> = const { Cell::new(Budget::STANDARD) };
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static NEXT_CHECK: Cell<usize> = const { Cell::new(usize::MAX) };
    /// The lowest address that the stack may reach.
    static STACK_FLOOR: Cell<usize> = const { Cell::new(0) };
    /// The process's memory at the first check, which most expressions never reach.
    static MEMORY_BASE: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Does `work`, unless it passes a limit or is interrupted.
pub(super) fn metered<T>(budget: Budget, work: impl FnOnce() -> Result<T, RunError>) -> Result<T, RunError> {
    if budget.interrupted.load(Ordering::Relaxed) {
        return Err(RunError::Interrupted);
    }
    BUDGET.set(budget);
    STEPS.set(0);
    NEXT_CHECK.set(STEPS_BETWEEN_CHECKS);
    STACK_FLOOR.set(stack_position().saturating_sub(MAX_STACK_BYTES));
    MEMORY_BASE.set(None);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    NEXT_CHECK.set(usize::MAX);
    STACK_FLOOR.set(0);
    outcome.unwrap_or_else(|cause| match cause.downcast::<RunError>() {
        Ok(error) => Err(*error),
        Err(_) => Err(RunError::Failed("the jq interpreter failed on it".into())),
    })
}

/// Counts work, if possible before it is done.
#[inline]
pub(super) fn spend(steps: usize) {
    let spent = STEPS.get().saturating_add(steps);
    STEPS.set(spent);
    if spent > NEXT_CHECK.get() {
        check(spent);
    }
}

/// Counts one step of something that may recurse.
#[inline]
pub(super) fn descend() {
    Limit::Stack.stop_if(stack_position() < STACK_FLOOR.get());
    spend(1);
}

#[inline]
pub(super) fn read_bytes(count: usize) {
    spend(count / BYTES_READ_IN_A_STEP);
}

#[inline]
pub(super) fn copy_bytes(count: usize) {
    spend(count / BYTES_COPIED_IN_A_STEP);
}

/// Pays for filling a list or an object with this many entries.
#[inline]
pub(super) fn copy_items(count: usize) {
    Limit::Entries.stop_if(count > MAX_ENTRIES);
    spend(count / ITEMS_COPIED_IN_A_STEP);
}

#[cold]
fn check(spent: usize) {
    let budget = BUDGET.get();
    if budget.interrupted.load(Ordering::Relaxed) {
        abort(RunError::Interrupted);
    }
    Limit::Steps(budget.steps).stop_if(spent > budget.steps);
    NEXT_CHECK.set(budget.steps.min(spent + STEPS_BETWEEN_CHECKS));

    // Steps cannot tell a copy that is kept from one that is freed, so memory is measured.
    if let Some(resident) = resident_bytes() {
        let base = MEMORY_BASE.get().unwrap_or(resident);
        MEMORY_BASE.set(Some(base));
        Limit::Memory(budget.memory_bytes).stop_if(resident > base + budget.memory_bytes);
    }
}

#[inline]
fn stack_position() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_once("VmRSS:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<usize>().ok()? << 10)
}
