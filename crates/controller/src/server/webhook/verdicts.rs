//! Counts the webhook's answers.

use nodeadm_lifecycle::admission::Answer;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

#[derive(Clone, Copy)]
pub enum Verdict {
    Allowed,
    Warned,
    Denied,
    /// Not for us to judge.
    Exempt,
    /// Admitted because the check did not finish.
    Unchecked,
}

impl Verdict {
    const ALL: [Verdict; 5] = [Self::Allowed, Self::Warned, Self::Denied, Self::Exempt, Self::Unchecked];

    pub fn of(answer: &Answer) -> Verdict {
        match answer.denial {
            Some(_) => Verdict::Denied,
            None if answer.warnings.is_empty() => Verdict::Allowed,
            None => Verdict::Warned,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Verdict::Allowed => "allowed",
            Verdict::Warned => "warned",
            Verdict::Denied => "denied",
            Verdict::Exempt => "exempt",
            Verdict::Unchecked => "unchecked",
        }
    }
}

#[derive(Clone, Default)]
pub struct Verdicts([Counter; Verdict::ALL.len()]);

impl Verdicts {
    pub fn count(&self, verdict: Verdict) {
        self.0[verdict as usize].inc();
    }

    /// OpenMetrics text without its closing line, to go before the other metrics.
    pub fn encode(&self) -> String {
        let family = Family::<[(&str, &str); 1], Counter>::default();
        for verdict in Verdict::ALL {
            family.get_or_create(&[("verdict", verdict.name())]).inc_by(self.0[verdict as usize].get());
        }
        let mut registry = Registry::with_prefix("nodeadm");
        registry.register("admissions", "Writes that the webhook reviewed, by verdict", family);
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode_registry(&mut text, &registry);
        text
    }
}
