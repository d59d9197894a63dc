//! The limit on an expression's work.
//!
//! jq loops only by recursion and by `range`. The library makes both call [`tick`], which counts steps and measures
//! the stack. Counting, unlike a timer, refuses the same expressions on every machine.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

use super::RunError;

/// The most levels of lists and objects that a result may have.
pub const MAX_DEPTH: usize = 100;
const MAX_STEPS: u32 = 1_000_000;
const MAX_STACK_BYTES: usize = 1 << 20;

thread_local! {
    static STEPS: Cell<u32> = const { Cell::new(0) };
    static STACK_BASE: Cell<usize> = const { Cell::new(0) };
}

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Ends every running and every later expression of this process with [`RunError::Interrupted`].
pub fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

fn stack_position() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// Counts one step, and tells whether the program may go on. Once it may not, no later step may, so `try` cannot help.
pub(super) fn tick() -> bool {
    let too_deep = STACK_BASE.get().abs_diff(stack_position()) > MAX_STACK_BYTES;
    STEPS.set(if too_deep { u32::MAX } else { STEPS.get().saturating_add(1) });
    STEPS.get() <= MAX_STEPS && !INTERRUPTED.load(Ordering::Relaxed)
}

pub(super) fn metered<T>(work: impl FnOnce() -> T) -> Result<T, RunError> {
    STEPS.set(0);
    STACK_BASE.set(stack_position());
    let result = work();
    if INTERRUPTED.load(Ordering::Relaxed) {
        return Err(RunError::Interrupted);
    }
    if STEPS.get() > MAX_STEPS {
        return Err(RunError::Failed(format!("it passed the limit of {MAX_STEPS} loop steps, or recursed too deeply")));
    }
    Ok(result)
}
