//! Settings that are wrong by themselves.

use std::net::IpAddr;

use super::settings::{Settings, number_or_seconds};
use super::{STOPS, report_unknown};
use crate::Findings;
use crate::rules::{self, KUBELET_LATE_FAILURE, KUBELET_VALUE, Rule};
use nodeadm_node::kubelet::go;
use nodeadm_node::kubelet::tables::Table;
use nodeadm_node::quoted;
use nodeadm_node::suggest;

declare_rules! {
    KUBELET_GATE_UNKNOWN "kubelet-gate-unknown" Error {
        summary: "This version's kubelet has no such feature gate.",
        reason: "Kubelet does not start with a gate that it does not know. Kubernetes removes a gate some versions \
            after its feature is stable.",
        example: ["kubelet: {config: {featureGates: {DynamicKubeletConfig: true}}}"],
        fix: "Remove the gate, or correct its name.",
    }
    KUBELET_GATE_LOCKED "kubelet-gate-locked" Error {
        summary: "A feature gate is locked to the other value.",
        reason: "Once a feature is stable its gate cannot be changed, and kubelet does not start if you try.",
        example: ["kubelet: {config: {featureGates: {SidecarContainers: false}}}"],
        fix: "Remove the gate.",
    }
    KUBELET_VALUE "kubelet-value" Error {
        summary: "A setting is outside the values that kubelet takes.",
        reason: "Kubelet validates its config as it starts, and exits on such a value.",
        example: ["kubelet: {config: {memorySwap: {swapBehavior: UnlimitedSwap}}}"],
        fix: "Give one of the values that the message names.",
    }
    KUBELET_IGNORED "kubelet-ignored" Error {
        summary: "Kubelet accepts a setting and silently does not apply it.",
        reason: "The node would join and look healthy, but without the setting.",
        example: ["kubelet: {config: {clusterDNS: [dns.example.com]}}"],
        fix: "Give the setting in the form that the message names, here an IP address.",
    }
}

const UNBOUNDED: f64 = f64::INFINITY;

/// Each field with its lowest and highest value. Durations are in seconds.
const RANGES: [(&str, f64, f64); 27] = [
    ("containerLogMaxWorkers", 1.0, UNBOUNDED),
    ("containerLogMonitorInterval", 3.0, UNBOUNDED),
    ("cpuCFSQuotaPeriod", 0.001, 1.0),
    ("crashLoopBackOff.maxContainerRestartPeriod", 1.0, 300.0),
    ("eventBurst", 0.0, UNBOUNDED),
    ("eventRecordQPS", 0.0, UNBOUNDED),
    ("healthzPort", 0.0, 65535.0),
    ("imageGCHighThresholdPercent", 0.0, 100.0),
    ("imageGCLowThresholdPercent", 0.0, 100.0),
    ("imageMaximumGCAge", 0.0, UNBOUNDED),
    ("iptablesDropBit", 0.0, 31.0),
    ("iptablesMasqueradeBit", 0.0, 31.0),
    ("kubeAPIBurst", 0.0, UNBOUNDED),
    ("kubeAPIQPS", 0.0, UNBOUNDED),
    ("maxOpenFiles", 0.0, UNBOUNDED),
    ("maxParallelImagePulls", 1.0, UNBOUNDED),
    ("maxPods", 0.0, UNBOUNDED),
    ("memoryThrottlingFactor", 1e-9, 1.0),
    ("nodeLeaseDurationSeconds", 1.0, UNBOUNDED),
    ("nodeStatusMaxImages", -1.0, UNBOUNDED),
    ("oomScoreAdj", -1000.0, 1000.0),
    ("podsPerCore", 0.0, UNBOUNDED),
    ("port", 1.0, 65535.0),
    ("readOnlyPort", 0.0, 65535.0),
    ("registryBurst", 0.0, UNBOUNDED),
    ("registryPullQPS", 0.0, UNBOUNDED),
    ("tracing.samplingRatePerMillion", 0.0, 1e6),
];

const CIPHERS: &str = "TLS_AES_128_GCM_SHA256 TLS_AES_256_GCM_SHA384 TLS_CHACHA20_POLY1305_SHA256 \
    TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256 TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 \
    TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384 TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305 \
    TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256 TLS_ECDHE_ECDSA_WITH_RC4_128_SHA TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA \
    TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256 TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 \
    TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384 TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305 \
    TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256 TLS_ECDHE_RSA_WITH_RC4_128_SHA TLS_RSA_WITH_3DES_EDE_CBC_SHA \
    TLS_RSA_WITH_AES_128_CBC_SHA TLS_RSA_WITH_AES_128_CBC_SHA256 TLS_RSA_WITH_AES_128_GCM_SHA256 \
    TLS_RSA_WITH_AES_256_CBC_SHA TLS_RSA_WITH_AES_256_GCM_SHA384 TLS_RSA_WITH_RC4_128_SHA";

pub fn check(settings: &Settings, findings: &mut Findings) {
    gates(settings, findings);
    for (field, least, most) in RANGES {
        if let (Some(path), Some(number)) = (settings.origin(field), settings.number(field))
            && !(least..=most).contains(&number)
        {
            let unit = if settings.get(field).is_string() { "s" } else { "" };
            let fix = if most == UNBOUNDED {
                format!("give {least}{unit} or more")
            } else {
                format!("give {least}{unit} to {most}{unit}")
            };
            findings.add(&KUBELET_VALUE, path, format!("{field} is out of range, {STOPS}"), fix);
        }
    }
    choices(settings, findings);
    formats(settings, findings);
}

fn gates(settings: &Settings, findings: &mut Findings) {
    let minor = settings.minor;
    for (gate, value, path) in settings.entries("featureGates") {
        match Table::Gates.get(gate, minor) {
            None => report_unknown(
                (Table::Gates, &rules::KUBELET_GATE_UNKNOWN),
                gate,
                minor,
                path,
                "and would not start",
                findings,
            ),
            Some(state) if state.starts_with("locked") && *value != (state == "locked-on") => {
                findings.add(
                    &rules::KUBELET_GATE_LOCKED,
                    path,
                    format!("{gate} cannot be {value} in 1.{minor}, {STOPS}"),
                    "remove it",
                );
            }
            Some(_) => {}
        }
    }
}

fn choices(settings: &Settings, findings: &mut Findings) {
    let minor = settings.minor;
    let compressible = if minor >= 32 { " system-reserved-compressible kube-reserved-compressible" } else { "" };
    let enforceable = format!("pods system-reserved kube-reserved none{compressible}");
    let previous_version = format!("1.{}", minor.saturating_sub(1));
    let pull_policies = "NeverVerify NeverVerifyPreloadedImages NeverVerifyAllowlistedImages AlwaysVerify";
    // Each row has the field, its allowed values, the rule, and whether an empty value passes.
    let lists: [(&str, &str, &'static Rule, bool); 15] = [
        ("enforceNodeAllocatable", &enforceable, &KUBELET_VALUE, false),
        ("hairpinMode", "hairpin-veth promiscuous-bridge none", &KUBELET_VALUE, false),
        ("imagePullCredentialsVerificationPolicy", pull_policies, &KUBELET_VALUE, true),
        ("logging.format", "text json", &KUBELET_VALUE, false),
        (
            "memorySwap.swapBehavior",
            if minor >= 30 { "NoSwap LimitedSwap" } else { "LimitedSwap UnlimitedSwap" },
            &KUBELET_VALUE,
            true,
        ),
        ("showHiddenMetricsForVersion", &previous_version, &KUBELET_VALUE, true),
        ("tlsCipherSuites", CIPHERS, &KUBELET_VALUE, false),
        ("tlsMinVersion", "VersionTLS10 VersionTLS11 VersionTLS12 VersionTLS13", &KUBELET_VALUE, true),
        ("topologyManagerPolicy", "none best-effort restricted single-numa-node", &KUBELET_VALUE, false),
        ("topologyManagerScope", "container pod", &KUBELET_VALUE, false),
        ("authorization.mode", "Webhook AlwaysAllow", &KUBELET_LATE_FAILURE, false),
        ("cgroupDriver", "systemd cgroupfs", &KUBELET_LATE_FAILURE, false),
        ("configMapAndSecretChangeDetectionStrategy", "Watch Cache Get", &KUBELET_LATE_FAILURE, false),
        ("cpuManagerPolicy", "none static", &KUBELET_LATE_FAILURE, false),
        ("memoryManagerPolicy", "None Static", &KUBELET_LATE_FAILURE, false),
    ];
    for (field, allowed, rule, takes_empty) in lists {
        let Some(path) = settings.origin(field) else { continue };
        let given = settings.list(field).iter().chain([settings.get(field)]).filter_map(|value| value.as_str());
        for text in
            given.filter(|text| !(allowed.split(' ').any(|choice| choice == *text) || takes_empty && text.is_empty()))
        {
            let listing = if field == "tlsCipherSuites" {
                "use Go's name for it".to_owned()
            } else {
                format!("give one of {}", allowed.replace(' ', ", "))
            };
            findings.add(
                rule,
                path,
                format!("{field} cannot be {}, {STOPS}", quoted(text)),
                suggest::fix(text, allowed.split(' '), &listing),
            );
        }
    }
}

fn formats(settings: &Settings, findings: &mut Findings) {
    let mut require = |rule: &'static Rule,
                       field: &str,
                       is_sound: &dyn Fn(&serde_json::Value) -> bool,
                       wanted: &str| {
        let given = settings
            .list(field)
            .iter()
            .chain(Some(settings.get(field)).filter(|value| !value.is_array() && !value.is_null()));
        if let Some(path) = settings.origin(field).filter(|_| !given.clone().all(is_sound)) {
            let consequence = if *rule == rules::KUBELET_IGNORED { "and kubelet would skip it" } else { STOPS };
            findings.add(rule, path, format!("{field} has a value that is not {wanted}, {consequence}"), "correct it");
        }
    };
    let text = |test: fn(&str) -> bool| move |value: &serde_json::Value| value.as_str().is_some_and(test);
    let number = |test: fn(f64) -> bool| move |value: &serde_json::Value| number_or_seconds(value).is_some_and(test);
    let is_clean = |path: &str| {
        path.is_ascii()
            && (path == "/"
                || path
                    .strip_prefix('/')
                    .is_some_and(|rest| rest.split('/').all(|part| !matches!(part, "" | "." | ".."))))
    };
    let is_grace = |seconds: f64| seconds == 0.0 || seconds >= 1.0;
    let is_namespaced = |name: &str| {
        let name = name.replace('/', ".");
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-*".contains(&byte))
            && ["kernel.shm", "kernel.msg", "kernel.sem", "fs.mqueue.", "net.", "kernel.domainname", "user."]
                .iter()
                .any(|prefix| name.starts_with(prefix))
    };
    require(
        &KUBELET_VALUE,
        "reservedSystemCPUs",
        &text(|set| set.is_empty() || go::is_cpu_set(set)),
        "a CPU list such as 0-1,4",
    );
    require(&KUBELET_VALUE, "podLogsDir", &text(is_clean), "a clean absolute path");
    require(&KUBELET_VALUE, "containerRuntimeEndpoint", &text(|endpoint| !endpoint.is_empty()), "a socket's URL");
    require(&KUBELET_VALUE, "shutdownGracePeriod", &number(is_grace), "0s, or 1s or more");
    require(&KUBELET_VALUE, "shutdownGracePeriodCriticalPods", &number(is_grace), "0s, or 1s or more");
    require(&KUBELET_VALUE, "logging.flushFrequency", &number(|seconds| seconds > 0.0), "a time such as 5s");
    require(&KUBELET_VALUE, "logging.verbosity", &number(|level| level <= i32::MAX.into()), "a log level");
    require(
        &KUBELET_VALUE,
        "userNamespaces.idsPerPod",
        &number(|ids| (65536.0..4.294e9).contains(&ids) && ids % 65536.0 == 0.0),
        "a multiple of 65536",
    );
    let has_pattern = |module: &serde_json::Value| {
        module["filePattern"].as_str().is_some_and(|pattern| !pattern.is_empty() && !pattern.contains(['=', ',']))
    };
    require(&KUBELET_VALUE, "logging.vmodule", &has_pattern, "a filePattern and a verbosity");
    require(&KUBELET_LATE_FAILURE, "tracing.endpoint", &text(|endpoint| !endpoint.is_empty()), "a host and port");
    require(&KUBELET_LATE_FAILURE, "runOnce", &|value| *value == false, "false");
    require(&KUBELET_LATE_FAILURE, "containerLogMaxFiles", &number(|files| files > 1.0), "2 or more");
    require(
        &KUBELET_LATE_FAILURE,
        "containerLogMaxSize",
        &text(|size| go::quantity(size).is_some()),
        "a quantity such as 10Mi",
    );
    require(&KUBELET_LATE_FAILURE, "syncFrequency", &number(|seconds| seconds > 0.0), "above zero");
    require(
        &KUBELET_LATE_FAILURE,
        "allowedUnsafeSysctls",
        &text(is_namespaced),
        "a namespaced sysctl such as net.core.somaxconn",
    );
    require(&rules::KUBELET_IGNORED, "clusterDNS", &text(|address| address.parse::<IpAddr>().is_ok()), "an IP address");
}
