//! The user's shell commands.

use nodeadm_api::spec::Spec;

use crate::{FieldPath, Findings, rules};

pub(super) fn check(spec: &Spec, findings: &mut Findings) {
    if !spec.pre_nodeadm_commands.is_empty() && !spec.pre_bootstrap_commands.is_empty() {
        findings.add(
            &rules::COMMANDS_TWICE,
            &FieldPath::of("preBootstrapCommands"),
            "this is the earlier name of preNodeadmCommands, and one of the two lists would be lost",
            "move these commands to preNodeadmCommands",
        );
    }
    for (field, commands) in [spec.pre_commands(), ("postNodeadmCommands", &spec.post_nodeadm_commands)] {
        for (index, command) in commands.iter().enumerate() {
            if command.contains('\0') {
                let path = FieldPath::of(field).index(index);
                findings.add(&rules::COMMAND_NUL, &path, "bash drops a NUL byte", r"write it as printf '\0'");
            }
        }
    }
}
