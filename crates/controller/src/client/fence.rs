//! Stops the writes of a leader that was frozen past its renew deadline and has not noticed yet.

use parking_lot::Mutex;
use tokio::time::Instant;

use super::Error;

/// Without leader election it never stops a write.
#[derive(Default)]
pub struct Fence(Mutex<Option<Instant>>);

impl Fence {
    pub fn open_until(&self, deadline: Instant) {
        *self.0.lock() = Some(deadline);
    }

    pub fn check(&self) -> Result<(), Error> {
        if self.0.lock().is_some_and(|deadline| Instant::now() >= deadline) { Err(Error::NotLeader) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_stop_at_the_deadline_and_resume_with_a_renewal() {
        let fence = Fence::default();
        assert!(fence.check().is_ok());
        fence.open_until(Instant::now());
        assert!(matches!(fence.check(), Err(Error::NotLeader)));
        fence.open_until(Instant::now() + std::time::Duration::from_secs(3600));
        assert!(fence.check().is_ok());
    }
}
