//! What `updatePolicy: Replace` last rolled a MachineDeployment to.

use std::time::Duration;

use nodeadm_api::keys;
use nodeadm_api::views::MachineGroup;
use nodeadm_lifecycle::rollout::Record;

use crate::state::Run;

/// The rollout-after field has whole seconds, and must come after every MachineSet that was made before the change.
const SHORTEST_DELAY: Duration = Duration::from_secs(2);

/// How long a MachineDeployment's inputs must stand.
pub fn delay(run: &Run<'_>) -> Duration {
    run.context.options.rollout_delay.max(SHORTEST_DELAY)
}

pub fn last(deployment: &MachineGroup) -> Option<Record> {
    Record::parse(deployment.metadata.annotations.get(keys::ROLLED)?)
}
