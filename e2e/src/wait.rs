//! Waiting for what happens in other processes. The limits only end a test that has failed.

use std::fmt::Debug;
use std::thread::sleep;
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(50);

/// Polls until `probe` succeeds, and fails with what it last saw.
#[track_caller]
pub fn until_ok<T, E: Debug>(what: &str, mut probe: impl FnMut() -> Result<T, E>) -> T {
    let deadline = Instant::now() + Duration::from_secs(crate::strings::setting("PATIENCE", 120));
    loop {
        match probe() {
            Ok(found) => return found,
            Err(seen) if Instant::now() > deadline => panic!("gave up waiting for {what}; last seen: {seen:#?}"),
            Err(_) => sleep(PAUSE),
        }
    }
}

#[track_caller]
pub fn until_some<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    until_ok(what, || probe().ok_or("nothing"))
}

#[track_caller]
pub fn until(what: &str, mut probe: impl FnMut() -> bool) {
    until_some(what, || probe().then_some(()));
}

#[track_caller]
pub fn until_eq<T: Debug + PartialEq<U>, U: Debug>(mut probe: impl FnMut() -> T, wanted: U) {
    until_ok(&format!("{wanted:?}"), || Some(probe()).filter(|seen| *seen != wanted).map_or(Ok(()), Err));
}
