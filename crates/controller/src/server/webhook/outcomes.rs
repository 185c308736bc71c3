//! Counts the webhook's answers.

use nodeadm_lifecycle::admission::Answer;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

#[derive(Clone, Copy)]
pub enum ReviewOutcome {
    Allowed,
    Warned,
    Denied,
    /// Admitted without a check, because it is a copy, a restore or another controller's.
    Exempt,
    /// Admitted because the check did not finish.
    Unchecked,
}

impl ReviewOutcome {
    const ALL: [ReviewOutcome; 5] = [Self::Allowed, Self::Warned, Self::Denied, Self::Exempt, Self::Unchecked];

    pub fn of(answer: &Answer) -> ReviewOutcome {
        match answer.denial {
            Some(_) => ReviewOutcome::Denied,
            None if answer.warnings.is_empty() => ReviewOutcome::Allowed,
            None => ReviewOutcome::Warned,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            ReviewOutcome::Allowed => "allowed",
            ReviewOutcome::Warned => "warned",
            ReviewOutcome::Denied => "denied",
            ReviewOutcome::Exempt => "exempt",
            ReviewOutcome::Unchecked => "unchecked",
        }
    }
}

#[derive(Clone, Default)]
pub struct OutcomeCounts([Counter; ReviewOutcome::ALL.len()]);

impl OutcomeCounts {
    pub fn count(&self, outcome: ReviewOutcome) {
        self.0[outcome as usize].inc();
    }

    /// OpenMetrics text without its closing line, to go before the other metrics.
    pub fn encode(&self) -> String {
        let family = Family::<[(&str, &str); 1], Counter>::default();
        for outcome in ReviewOutcome::ALL {
            family.get_or_create(&[("verdict", outcome.name())]).inc_by(self.0[outcome as usize].get());
        }
        let mut registry = Registry::with_prefix("nodeadm");
        registry.register("admissions", "Writes that the webhook reviewed, by verdict", family);
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode_registry(&mut text, &registry);
        text
    }
}
