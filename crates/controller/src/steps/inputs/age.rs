//! How long an object has existed.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use nodeadm_api::views::Meta;

/// If the API server's clock is ahead of ours, the difference counts as age, so that no wait lasts that much longer.
pub fn of(object: &Meta) -> Duration {
    Timestamp::now().duration_since(object.created()).unsigned_abs()
}
