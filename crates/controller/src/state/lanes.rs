//! Bounds how much work runs at once on other threads, and shares it fairly among namespaces.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Work past this many bytes takes long enough that others must not wait behind it.
pub const QUICK_BYTES: usize = 10 << 10;

pub struct Lanes {
    lanes: Arc<Semaphore>,
    /// There is one gate for each namespace. Only one task of each asks for a lane, so namespaces take them in turn.
    gates: Mutex<HashMap<String, Arc<Semaphore>>>,
}

/// Holds a lane until it is dropped.
pub struct Turn {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

impl Lanes {
    pub fn new(count: usize) -> Lanes {
        Lanes { lanes: Arc::new(Semaphore::new(count)), gates: Mutex::default() }
    }

    /// All that these lanes do is let in one task at a time for each name.
    pub fn unlimited() -> Lanes {
        Lanes::new(Semaphore::MAX_PERMITS)
    }

    pub async fn enter(&self, namespace: &str) -> Turn {
        let gate = self.gate(namespace).acquire_owned().await.ok();
        Turn { _permits: [self.lanes.clone().acquire_owned().await.ok(), gate] }
    }

    fn gate(&self, namespace: &str) -> Arc<Semaphore> {
        let mut gates = self.gates.lock();
        gates.retain(|_, gate| Arc::strong_count(gate) > 1);
        gates.entry(namespace.to_owned()).or_insert_with(|| Arc::new(Semaphore::new(1))).clone()
    }
}
