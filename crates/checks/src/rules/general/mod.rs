//! The rules that checks of any topic may report, and the check of `spec.ignoreChecks`.

use nodeadm_api::spec::Spec;
use nodeadm_node::{FieldPath, suggest};

use crate::Findings;
use crate::rules::{self, Level};

declare_rules! {
    OVERRIDDEN "overridden" Warning {
        summary: "One of the spec's settings overrides another.",
        reason: "Only one of the two values reaches the node. Whoever reads the spec may take the other for the one \
            that counts.",
        example: ["kubelet:", "  config: {podPidsLimit: 1024}", "  flags: [--pod-max-pids=2048]"],
        fix: "Give the setting in one place.",
    }
    NO_EFFECT "no-effect" Warning {
        summary: "A setting has no effect without another, or on this instance type or image.",
        reason: "The setting is accepted, but nothing reads it until another one is given too. nodeadm also \
            silently skips `FastImagePull` on small types, and `localStorage` on types without disks.",
        example: [r#"secretsManager: {endpoint: "https://vpce.example.com"}"#],
        fix: "Give the other setting, here `mode: Fetch`, or remove this one.",
    }
    IGNORE_UNKNOWN "ignore-unknown" Warning {
        summary: "ignoreChecks names a rule that does not exist or cannot be ignored.",
        reason: "Such an entry lifts nothing, so the finding that it was meant for still stands.",
        example: ["ignoreChecks: [kubelet-lable]"],
        fix: "Correct the id, or remove the entry.",
    }
    UNCHECKED "unchecked" Warning {
        summary: "A part of the spec reaches the node without having been checked.",
        reason: "The checks have bounds, and do not know every form of input or every instance type. What they could \
            not read may be sound, or may break the node.",
        example: ["files:", "- path: /etc/eks/nodeadm.d/20-pids.yaml", r#"  content: "spec: !custom {}""#],
        fix: "Write that part in a smaller or plainer form. Otherwise try it on one node, and then list this rule in \
            `ignoreChecks`.",
    }
}

pub(super) fn check_ignored_ids(spec: &Spec, findings: &mut Findings) {
    for (index, id) in spec.ignore_checks.iter().enumerate() {
        let (problem, fix) = match rules::by_id(id) {
            None => ("there is no such rule", suggest::fix(id, rules::ids(), "remove it")),
            Some(rule) if rule.level == Level::Fatal => {
                ("this rule cannot be ignored, as there would be nothing to render", "remove it".to_owned())
            }
            Some(_) => continue,
        };
        findings.add(&rules::IGNORE_UNKNOWN, &FieldPath::of("ignoreChecks").index(index), problem, fix);
    }
}
