//! Counts the work of one render, so that a runaway loop ends long before the parser worker's limits would end it.

use std::cell::Cell;

use super::{Outcome, unknown};

pub const TEXT_BYTES: usize = 1 << 20;
pub const ITERATIONS: usize = 100_000;
pub const DEPTH: usize = 32;
/// What a value costs beside its text.
pub const VALUE_BYTES: usize = 64;
/// Roughly the bytes that a render may copy or compare.
const WORK: usize = 32 << 20;

thread_local! {
    // gtmpl-ng takes plain functions, which cannot carry state.
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

pub fn reset() {
    SPENT.set(0);
}

pub fn spend(work: usize) -> Outcome<()> {
    SPENT.set(SPENT.get().saturating_add(work));
    if SPENT.get() > WORK { exceeded("work") } else { Ok(()) }
}

/// Call this before making a text of this length.
pub fn allow_text(bytes: usize) -> Outcome<()> {
    if bytes > TEXT_BYTES { exceeded("text") } else { Ok(()) }
}

pub fn allow_depth(depth: usize) -> Outcome<()> {
    if depth > DEPTH { exceeded("nesting") } else { Ok(()) }
}

pub fn exceeded<T>(what: &str) -> Outcome<T> {
    unknown(format!("the template is over the limit on {what}"))
}
