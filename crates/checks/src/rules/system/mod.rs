//! What the spec does to paths, units and the kernel, whether by a field, a command, a script or a unit.

pub(super) mod hidden;
pub(super) mod local_storage;
pub(super) mod rewritten;
pub(super) mod swap;
pub(super) mod sysctl;
pub(super) mod units;
pub(super) mod unread;

use nodeadm_api::spec::Spec;
use nodeadm_node::Inputs;
use nodeadm_node::kubelet::flags;

use crate::Findings;
use crate::effects::{Action, Boot, Gap, UNKNOWN, WrittenFile};

pub(super) fn check(inputs: Inputs, boot: &Boot, findings: &mut Findings) {
    let spec = inputs.spec;
    rewritten::check(spec, boot, findings);
    unread::check(spec, boot, findings);
    hidden::check(spec, boot, findings);
    local_storage::check(spec, boot, findings);
    units::check(boot, findings);
    swap::check(spec, boot, findings);
    sysctl::check(spec, inputs.cluster.service_range.contains(':'), boot, findings);
}

/// Whether the spec, or perhaps a file that was not merged into it, sets a kubelet setting to false that is true on the
/// AMI.
fn may_be_turned_off(spec: &Spec, boot: &Boot, key: &str, flag: &str) -> bool {
    let words = flags::split(&spec.kubelet.flags).words;
    let given = words.iter().filter_map(|word| flags::name_and_value(&word.text)).rfind(|(name, _)| name == flag);
    if let Some((_, value)) = given {
        return matches!(value, Some("false" | "False" | "FALSE" | "f" | "F" | "0"));
    }
    let sets = |text: &str| {
        let names_it = |line: &&str| line.contains(key) || line.contains(flag);
        text.lines().filter(names_it).any(|line| line.contains("false") || line.contains(UNKNOWN))
    };
    let may_set = |file: &WrittenFile| file.gap.is_some_and(|gap| gap != Gap::Edited) || sets(&file.text());
    let is_config = |path: &str| path.starts_with("/etc/") && (path.contains("kubelet") || path.contains("nodeadm.d"));
    spec.kubelet.config.get(key).is_some_and(|value| *value == false)
        || boot.files.may_change("/etc/eks/nodeadm.d")
        || boot.files.iter().any(|(path, file)| is_config(path) && may_set(file))
        || boot.effects.iter().any(|effect| matches!(&effect.action, Action::Edit { script, .. } if sets(script)))
}
