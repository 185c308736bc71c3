//! Shares the webhook's threads among namespaces, so that specs that are slow to check do not keep the others waiting.

use std::time::Duration;

use parking_lot::Mutex;

use crate::runtime::WeightedLru;
use crate::state::lanes::{Lanes, Turn};

/// A namespace takes one lane at a time. Together these bound the memory of reviews.
const USUAL_LANES: usize = 6;
const SLOW_LANES: usize = 4;
/// After a review that takes longer, a namespace uses the slow lanes until one of its reviews is quick again.
const SLOW_REVIEW: Duration = Duration::from_millis(500);
const REMEMBERED_NAMESPACES: usize = 1000;

pub struct Turns {
    usual: Lanes,
    slow: Lanes,
    was_slow: Mutex<WeightedLru<String, bool>>,
}

impl Turns {
    pub fn new() -> Turns {
        let was_slow = Mutex::new(WeightedLru::new(REMEMBERED_NAMESPACES));
        Turns { usual: Lanes::new(USUAL_LANES), slow: Lanes::new(SLOW_LANES), was_slow }
    }

    pub async fn wait(&self, namespace: &str) -> Turn {
        let was_slow = || self.was_slow.lock().get(&namespace.to_owned()) == Some(true);
        if !was_slow() {
            let turn = self.usual.enter(namespace).await;
            // The review that this one waited for may have been slow.
            if !was_slow() {
                return turn;
            }
        }
        self.slow.enter(namespace).await
    }

    pub fn record(&self, namespace: String, took: Duration) {
        self.was_slow.lock().insert(namespace, took > SLOW_REVIEW, 1);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn no_number_of_slow_namespaces_keeps_another_waiting() {
        let turns = Turns::new();
        let take = |namespace: &str| turns.wait(namespace).now_or_never();
        let slow = Vec::from_iter((0..50).map(|number| format!("slow-{number}")));
        slow.iter().for_each(|namespace| turns.record(namespace.clone(), 2 * SLOW_REVIEW));
        let held = Vec::from_iter(slow.iter().filter_map(|namespace| take(namespace)));
        assert_eq!(held.len(), SLOW_LANES);

        let others = take("other");
        assert!(others.is_some() && take("other").is_none() && take("slow-49").is_none());
        turns.record("slow-49".to_owned(), Duration::ZERO);
        assert!(take("slow-49").is_some());
    }
}
