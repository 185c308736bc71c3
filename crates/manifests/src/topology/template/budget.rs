//! Counts the work of one render, so that a runaway loop ends long before the parser worker's limits would end it.

use std::cell::Cell;

use super::{Outcome, unknown};

const TEXT_BYTES: usize = 1 << 20;
pub(crate) const DEPTH: usize = 32;
/// What a value costs beside its text.
pub(crate) const VALUE_BYTES: usize = 64;
/// Roughly the bytes that a render may copy or compare.
const WORK: usize = 32 << 20;

thread_local! {
    // Nearly every function spends, so the count is kept here and not passed to each.
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn reset() {
    SPENT.set(0);
}

pub(crate) fn spend(work: usize) -> Outcome<()> {
    SPENT.set(SPENT.get().saturating_add(work));
    if SPENT.get() > WORK { exceeded("work") } else { Ok(()) }
}

/// Call this before making a text of this length.
pub(crate) fn allow_text(bytes: usize) -> Outcome<()> {
    if bytes > TEXT_BYTES { exceeded("text") } else { Ok(()) }
}

pub(crate) fn allow_depth(depth: usize) -> Outcome<()> {
    if depth > DEPTH { exceeded("nesting") } else { Ok(()) }
}

pub(crate) fn exceeded<T>(what: &str) -> Outcome<T> {
    unknown(format!("the template is over the limit on {what}"))
}
