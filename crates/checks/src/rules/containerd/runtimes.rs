//! The runtimes that run pods, and the other settings that the CRI plugin validates as it loads.

use nodeadm_api::spec::Spec;
use serde_json::{Value, json};

use super::config::{Config, NODEADM_RUNTIMES, dotted, entries, field, spelled};
use super::config_of;
use super::daemon::refuse;
use super::types::{Format, Mismatch, describe_kind, mismatches};
use crate::rules::{CONTAINERD_KEY, CONTAINERD_UNUSUAL, CONTAINERD_VALUE};
use crate::{Certainty, Findings};
use nodeadm_node::containerd::tables::{Reader, TABLES};
use nodeadm_node::quoted;
use nodeadm_node::suggest;

declare_rules! {
    CONTAINERD_UNUSUAL "containerd-unusual" Warning {
        summary: "A containerd or runtime-spec setting is unusual.",
        reason: "containerd starts, but the setting is ignored or is likely to keep pods from running as they \
            should.",
        example: [
            "containerd:",
            "  config: |",
            r#"    [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]"#,
            "    SystemdCgroup = false",
        ],
        fix: "Change the setting as the message says.",
    }
}

const RUNC_TYPE: &str = "io.containerd.runc.v2";
/// The one type for which containerd 1.7 takes its oldest settings.
const LEGACY_TYPE: &str = "io.containerd.runtime.v1.linux";

pub fn check(config: &Config, findings: &mut Findings) {
    let has_no_imports = !config.may_import();
    if has_no_imports {
        default_runtime(config, findings);
    }
    for (name, runtime) in entries(config.runtimes()).filter(|(_, runtime)| runtime.is_object()) {
        if has_no_imports && runtime_type(name, runtime).is_none() {
            let problem = format!("the runtime {} has no runtime_type, so no pod would start with it", quoted(name));
            findings.add(&CONTAINERD_UNUSUAL, &field(), problem, format!("give one, such as {RUNC_TYPE}"));
        }
        settings(name, runtime, config.reader, findings);
        options(name, runtime, config, findings);
    }
    if config.reader == Reader::Version1 {
        legacy_settings(config, findings);
    }
    plugin_settings(config, findings);
}

/// What the config does with one of the runtimes that nodeadm defines, depending on the image.
pub(crate) enum RuntimeUse {
    /// It is the default runtime. `is_defined` says whether the config gives its type, and so does not rely on nodeadm.
    Default {
        is_defined: bool,
    },
    /// The config names no default runtime, and changes settings of this one as if nodeadm had defined it.
    Adjusted,
    Other,
}

pub(crate) fn use_of(name: &str, spec: &Spec) -> RuntimeUse {
    let config = config_of(spec);
    let (default, runtime) = (config.default_runtime(), &config.runtimes()[name]);
    let is_defined = is_set(&runtime["runtime_type"]);
    let program = config.runtimes()[default.unwrap_or(NODEADM_RUNTIMES[0])]["options"]["BinaryName"].as_str();
    // nodeadm sets this option on its own runtime anyway.
    let changes_nothing = runtime.is_null() || *runtime == json!({"options": {"SystemdCgroup": true}});
    if config.may_import() {
        RuntimeUse::Other
    } else if default == Some(name) {
        RuntimeUse::Default { is_defined }
    } else if program.is_some_and(|program| program.contains(&format!("{name}-container-runtime"))) {
        RuntimeUse::Default { is_defined: true }
    } else if default.is_none() && !is_defined && !changes_nothing {
        RuntimeUse::Adjusted
    } else {
        RuntimeUse::Other
    }
}

fn runtime_type<'a>(name: &str, runtime: &'a Value) -> Option<&'a str> {
    let given = runtime["runtime_type"].as_str();
    given.or(NODEADM_RUNTIMES.contains(&name).then_some(RUNC_TYPE)).filter(|given| !given.is_empty())
}

fn is_set(value: &Value) -> bool {
    *value == true || value.as_str().is_some_and(|text| !text.is_empty())
}

fn default_runtime(config: &Config, findings: &mut Findings) {
    let Some(name) = config.default_runtime() else { return };
    // containerd 1.7 still takes these two tables in place of an entry in `runtimes`.
    let has_old_table = |table: &str| {
        config.reader == Reader::Version1 && is_set(&config.runtime_plugin()["containerd"][table]["runtime_type"])
    };
    let is_defined = NODEADM_RUNTIMES.contains(&name)
        || !config.runtimes()[name].is_null()
        || has_old_table("default_runtime")
        || (name == "untrusted" && has_old_table("untrusted_workload_runtime"));
    if !is_defined {
        let defined = entries(config.runtimes()).map(|(name, _)| name.as_str()).chain(NODEADM_RUNTIMES);
        let fix = match suggest::nearest(name, defined) {
            Some(near) => format!("define it under containerd.runtimes, or did you mean {}?", quoted(near)),
            None => "define it under containerd.runtimes".to_owned(),
        };
        refuse(findings, format!("default_runtime_name is {}, which no table defines", quoted(name)), fix);
    }
}

fn settings(name: &str, runtime: &Value, reader: Reader, findings: &mut Findings) {
    let of_runtime = || format!("of the runtime {}", quoted(name));
    if runtime["privileged_without_host_devices_all_devices_allowed"] == true
        && runtime["privileged_without_host_devices"] != true
    {
        let cause = format!("privileged_without_host_devices_all_devices_allowed {} stands alone", of_runtime());
        refuse(findings, cause, "set privileged_without_host_devices = true too");
    }
    if reader == Reader::Version1 {
        for key in ["runtime_engine", "runtime_root"] {
            if is_set(&runtime[key]) && runtime["runtime_type"] != LEGACY_TYPE {
                let cause = format!("containerd 1.7 takes the {key} {} only for {LEGACY_TYPE}", of_runtime());
                refuse(findings, cause, "use BinaryName or Root in its options");
            }
        }
    } else if runtime["io_type"].as_str().is_some_and(|io| !["", "fifo", "streaming"].contains(&io)) {
        refuse(findings, format!("containerd does not take the io_type {}", of_runtime()), "give fifo or streaming");
    }
}

/// runc's options are decoded for each pod, so a bad one leaves containerd running.
fn options(name: &str, runtime: &Value, config: &Config, findings: &mut Findings) {
    let options = &runtime["options"];
    if options["SystemdCgroup"] == false {
        let problem = "kubelet uses the systemd cgroup driver, and a runtime must agree";
        findings.add(&CONTAINERD_UNUSUAL, &field(), problem, "set SystemdCgroup = true");
    }
    if runtime_type(name, runtime) != Some(RUNC_TYPE) || !options.is_object() {
        return;
    }
    let is_default = name == config.default_runtime().unwrap_or(NODEADM_RUNTIMES[0]);
    for (path, fault) in mismatches(options, &TABLES.runc_options, config.reader, Format::Toml, findings) {
        let option = format!("the option {} of the runtime {}", dotted(&path.0), spelled(name));
        match fault {
            Mismatch::WrongType { wanted } => findings.add_as(
                if is_default { Certainty::Sure } else { Certainty::Unsure },
                &CONTAINERD_VALUE,
                &field(),
                format!("containerd cannot read {option}, so no pod would start with it"),
                format!("give {}", describe_kind(wanted, Format::Toml)),
            ),
            // containerd prints only some of the options, so one that is like none of them may be real.
            Mismatch::UnknownKey { table, name, .. } => {
                let near = suggest::nearest(name, table.names(config.reader));
                if let Some(near) = near.filter(|near| !near.eq_ignore_ascii_case(name) && table.child(name).is_none())
                {
                    let problem = format!("containerd does not know {option}, and ignores it");
                    findings.add(&CONTAINERD_KEY, &field(), problem, format!("did you mean {near}?"));
                }
            }
        }
    }
}

fn legacy_settings(config: &Config, findings: &mut Findings) {
    let plugin = config.runtime_plugin();
    let default = config.default_runtime().unwrap_or(NODEADM_RUNTIMES[0]);
    let is_legacy = [&config.runtimes()[default], &plugin["containerd"]["default_runtime"]]
        .iter()
        .any(|runtime| runtime["runtime_type"] == LEGACY_TYPE);
    for (key, value) in [("systemd_cgroup", &plugin["systemd_cgroup"]), ("no_pivot", &plugin["containerd"]["no_pivot"])]
    {
        if *value == true && !is_legacy {
            let cause = format!("containerd 1.7 takes {key} only when the default runtime is {LEGACY_TYPE}");
            refuse(findings, cause, "remove it, and use SystemdCgroup or NoPivotRoot in the runtime's options");
        }
    }
}

fn plugin_settings(config: &Config, findings: &mut Findings) {
    let is_schema_3 = config.reader == Reader::Version2;
    let cni = &config.runtime_plugin()["cni"];
    let has_own_directories =
        cni["bin_dirs"].as_array().is_some_and(|list| !list.is_empty() && list[..] != ["/opt/cni/bin"]);
    if is_schema_3 && has_own_directories && cni["bin_dir"] != "" {
        let cause = "containerd does not take cni.bin_dirs beside bin_dir, which nodeadm sets";
        refuse(findings, cause, "add bin_dir = \"\"");
    }
    if config.images_plugin()["stats_collect_period"].as_i64().is_some_and(|seconds| seconds <= 0) {
        refuse(findings, "containerd crashes unless stats_collect_period is above zero", "give 1 or more");
    }
}
