//! Room for other people's recursive parsers, since a stack overflow would end the whole process.

use std::{io, thread};

/// Unoptimised, the CEL parser takes about 160 KiB for each level of brackets. Only what is used becomes resident.
const LARGE_STACK_BYTES: usize = 32 << 20;

/// The inner error is a panic of `work`.
pub fn on_large<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<thread::Result<T>> {
    thread::scope(|scope| Ok(thread::Builder::new().stack_size(LARGE_STACK_BYTES).spawn_scoped(scope, work)?.join()))
}
