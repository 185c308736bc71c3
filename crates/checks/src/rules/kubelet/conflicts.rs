//! Settings that are wrong together. Often the other is a default of nodeadm's that the user never sees.

use serde_json::json;

use super::STOPS;
use super::settings::Settings;
use crate::{Findings, rules};

declare_rules! {
    KUBELET_GATE_NEEDED "kubelet-gate-needed" Error {
        summary: "A setting needs a feature gate that is off.",
        reason: "Kubelet does not start with a setting whose feature is off. The setting may be one of nodeadm's.",
        example: ["kubelet: {flags: [--feature-gates=RotateKubeletServerCertificate=false]}"],
        fix: "Turn the gate on, or remove the setting.",
    }
    KUBELET_CONFLICT "kubelet-conflict" Error {
        summary: "A setting conflicts with another, or with one of nodeadm's defaults.",
        reason: "Kubelet validates your settings together with those that nodeadm adds, and exits if two disagree.",
        example: ["kubelet: {config: {shutdownGracePeriod: 10s}}"],
        fix: "Set both of the settings that the message names.",
    }
}

pub fn check(settings: &Settings, findings: &mut Findings) {
    needed_gates(settings, findings);
    let number = |field: &str| settings.number(field).unwrap_or_default();
    let is_set = |field: &str| !settings.text(field).is_empty();
    // The finding goes to the first of the fields that the user set.
    let mut forbid = |conflicts: bool, fields: &[&str], problem: &dyn Fn() -> String, fix: &str| {
        if let Some(path) = fields.iter().find_map(|field| settings.origin(field)).filter(|_| conflicts) {
            findings.add(&rules::KUBELET_CONFLICT, path, format!("{}, {STOPS}", problem()), fix);
        }
    };

    let (high, low) = ("imageGCHighThresholdPercent", "imageGCLowThresholdPercent");
    let thresholds = || format!("{high} is {} and not above {low}, which is {}", number(high), number(low));
    forbid(number(low) >= number(high), &[high, low], &thresholds, "set both");
    let (oldest, youngest) = ("imageMaximumGCAge", "imageMinimumGCAge");
    let ages = || format!("{oldest} is not above {youngest}, which is {}", settings.text(youngest));
    forbid(number(oldest) > 0.0 && number(oldest) <= number(youngest), &[oldest], &ages, "raise it");

    let (whole, critical) = ("shutdownGracePeriod", "shutdownGracePeriodCriticalPods");
    let periods = || format!("{critical} is {}s, more than {whole}, which is {}s", number(critical), number(whole));
    forbid(number(critical) > number(whole), &[whole, critical], &periods, "set both");
    let by_priority = "shutdownGracePeriodByPodPriority";
    forbid(
        !settings.list(by_priority).is_empty() && number(whole).max(number(critical)) > 0.0,
        &[by_priority],
        &|| format!("{by_priority} cannot go with {whole}, which nodeadm sets from 1.34 on"),
        "set shutdownGracePeriod and shutdownGracePeriodCriticalPods to 0s",
    );

    forbid(
        is_set("reservedSystemCPUs") && (is_set("systemReservedCgroup") || is_set("kubeReservedCgroup")),
        &["reservedSystemCPUs"],
        &|| "reservedSystemCPUs cannot go with the reserved cgroups that nodeadm sets".to_owned(),
        "set systemReservedCgroup and kubeReservedCgroup to \"\"",
    );
    forbid(
        is_set("systemCgroups") && !is_set("cgroupRoot"),
        &["cgroupRoot"],
        &|| "systemCgroups needs a cgroupRoot".to_owned(),
        "leave cgroupRoot out",
    );
    forbid(
        *settings.get("serializeImagePulls") == true && number("maxParallelImagePulls") > 1.0,
        &["serializeImagePulls"],
        &|| "pulls cannot be both serial and parallel".to_owned(),
        "remove this or maxParallelImagePulls",
    );
    forbid(
        *settings.get("enableSystemLogQuery") == true && *settings.get("enableSystemLogHandler") == false,
        &["enableSystemLogQuery"],
        &|| "this needs enableSystemLogHandler".to_owned(),
        "leave that on",
    );
    forbid(
        !settings.list("logging.vmodule").is_empty() && settings.text("logging.format") == "json",
        &["logging.vmodule"],
        &|| "vmodule works only with the text format".to_owned(),
        "remove it",
    );
    let (allowlist, policy) = ("preloadedImagesVerificationAllowlist", "imagePullCredentialsVerificationPolicy");
    forbid(
        !settings.list(allowlist).is_empty() && settings.text(policy) != "NeverVerifyAllowlistedImages",
        &[allowlist],
        &|| format!("this needs {policy}: NeverVerifyAllowlistedImages"),
        "set that",
    );

    let field = "enforceNodeAllocatable";
    let enforced: Vec<&str> = settings.list(field).iter().filter_map(|entry| entry.as_str()).collect();
    forbid(
        !enforced.is_empty() && *settings.get("cgroupsPerQOS") == false,
        &["cgroupsPerQOS"],
        &|| format!("{field} needs cgroupsPerQOS"),
        "set enforceNodeAllocatable to []",
    );
    forbid(
        enforced.len() > 1 && enforced.contains(&"none"),
        &[field],
        &|| "none cannot go with other entries".to_owned(),
        "remove it",
    );
    let has_repeat =
        settings.minor >= 32 && (1..enforced.len()).any(|index| enforced[..index].contains(&enforced[index]));
    forbid(has_repeat, &[field], &|| "an entry is repeated".to_owned(), "give each once");
    for (entry, cgroup) in [("system-reserved", "systemReservedCgroup"), ("kube-reserved", "kubeReservedCgroup")] {
        let variants =
            [entry.to_owned(), format!("{entry}-compressible")].map(|variant| enforced.contains(&variant.as_str()));
        forbid(
            variants.contains(&true) && !is_set(cgroup),
            &[field],
            &|| format!("enforcing {entry} needs {cgroup}"),
            "leave that as nodeadm sets it",
        );
        forbid(variants == [true; 2], &[field], &|| format!("{entry} is enforced in two ways"), "keep one");
    }
}

fn needed_gates(settings: &Settings, findings: &mut Findings) {
    let is_positive = |field: &str| settings.number(field).is_some_and(|number| number > 0.0);
    let is_given = |field: &str| {
        ![json!(null), json!(false), json!(""), json!([]), json!("0"), json!(0)].contains(settings.get(field))
    };
    // Kubelet resets these two to their flags' defaults, so only a flag counts.
    let is_given_by_flag =
        |field: &str| is_given(field) && settings.origin(field).is_some_and(|path| path.to_string().contains("flags["));
    let (split_json, split_text) = ("logging.options.json.splitStream", "logging.options.text.splitStream");
    let needs = [
        (split_json, "LoggingAlphaOptions", is_given_by_flag(split_json)),
        (split_text, "LoggingAlphaOptions", is_given_by_flag(split_text)),
        (
            "cpuCFSQuotaPeriod",
            "CustomCPUCFSQuotaPeriod",
            settings.number("cpuCFSQuotaPeriod").is_some_and(|period| (period - 0.1).abs() > 1e-9),
        ),
        ("imageMaximumGCAge", "ImageMaximumGCAge", is_positive("imageMaximumGCAge")),
        ("shutdownGracePeriod", "GracefulNodeShutdown", is_positive("shutdownGracePeriod")),
        ("tracing", "KubeletTracing", settings.origin("tracing").is_some() && !settings.get("tracing").is_null()),
        ("logging.format", "LoggingBetaOptions", settings.text("logging.format") == "json"),
    ];
    let when_given = [
        ("crashLoopBackOff.maxContainerRestartPeriod", "KubeletCrashLoopBackOffMax"),
        ("enableSystemLogQuery", "NodeLogQuery"),
        ("imagePullCredentialsVerificationPolicy", "KubeletEnsureSecretPulledImages"),
        ("logging.options.json.infoBufferSize", "LoggingAlphaOptions"),
        ("logging.options.text.infoBufferSize", "LoggingAlphaOptions"),
        ("memorySwap.swapBehavior", "NodeSwap"),
        ("serverTLSBootstrap", "RotateKubeletServerCertificate"),
        ("shutdownGracePeriodByPodPriority", "GracefulNodeShutdownBasedOnPodPriority"),
    ];
    for (field, gate, is_needed) in
        needs.into_iter().chain(when_given.map(|(field, gate)| (field, gate, is_given(field))))
    {
        if is_needed
            && !settings.is_enabled(gate)
            && let Some(path) = settings.gate_origin(gate).or(settings.origin(field))
        {
            let whose = if settings.origin(field).is_some() { "" } else { ", which nodeadm sets," };
            let problem = format!("{field}{whose} needs the feature gate {gate}, {STOPS}");
            findings.add(&rules::KUBELET_GATE_NEEDED, path, problem, "turn the gate on");
        }
    }
}
