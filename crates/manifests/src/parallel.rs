//! Uses every core for items that only the calling thread can prepare, as objects are not shared between threads.

use std::sync::mpsc::{self, TrySendError};
use std::sync::{Mutex, PoisonError};
use std::{iter, panic, thread};

/// An item may be large, so only this many wait for each core.
const WAITING_FOR_A_CORE: usize = 4;

/// Applies `work` to each item, and keeps their order. It stops at the first item that is an error.
pub fn try_map<Item: Send, Output: Send, Error>(
    items: impl Iterator<Item = Result<Item, Error>>,
    work: impl Fn(Item) -> Output + Sync,
) -> Result<Vec<Output>, Error> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let (queue, waiting) = mpsc::sync_channel(cores * WAITING_FOR_A_CORE);
    let waiting = Mutex::new(waiting);
    let take = || waiting.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
    let work = |(index, item): (usize, Item)| (index, work(item));
    let drain = || Vec::from_iter(iter::from_fn(take).map(work));
    thread::scope(|scope| {
        let (mut done, mut helpers) = (Vec::new(), Vec::new());
        for (index, item) in items.enumerate() {
            if (1..cores).contains(&index) {
                // If no thread can be started, this one does all the work.
                helpers.extend(thread::Builder::new().spawn_scoped(scope, drain));
            }
            if let Err(TrySendError::Full(job) | TrySendError::Disconnected(job)) = queue.try_send((index, item?)) {
                done.push(work(job));
            }
        }
        drop(queue);
        done.extend(drain());
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        done.sort_unstable_by_key(|(index, _)| *index);
        Ok(done.into_iter().map(|(_, output)| output).collect())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_kept_and_an_error_ends_the_work() {
        for count in [0, 1, 1000] {
            assert_eq!(try_map((0..count).map(Ok::<_, ()>), |it| it + 1), Ok(Vec::from_iter(1..=count)));
        }
        assert_eq!(try_map((0..).map(|it| if it < 100 { Ok(it) } else { Err(it) }), |it| it), Err(100));
    }
}
