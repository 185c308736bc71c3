//! `make kubelet-tables`: finds out which flags, feature gates and config fields each kubelet knows.
//!
//! The real kubelets are asked. The argument is a folder of `1.<minor>/` folders with Kubernetes' published
//! lists (`types.go` of k8s.io/kubelet/config/v1beta1, and the `*features.go` files), which supply the
//! names to ask about and cover the versions for which there is no binary.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use nodeadm_e2e::kubelet::{self, MINORS, complaint};
use nodeadm_e2e::tools::repository;
use serde_json::{Value, json};

/// What one version knows: a type or a state for each name.
type Known = BTreeMap<String, String>;

/// Accepted without being listed in any `--help`, or worth naming as removed.
const UNLISTED_FLAGS: &str = "container-runtime network-plugin logtostderr alsologtostderr log-dir log-file stderrthreshold \
    cni-bin-dir cni-conf-dir dynamic-config-dir docker docker-endpoint docker-root image-pull-progress-deadline \
    master-service-namespace non-masquerade-cidr allow-privileged experimental-kernel-memcg-notification \
    azure-container-registry-config iptables-drop-bit=int32 iptables-masquerade-bit=int32 docker-only=bool docker-tls=bool \
    docker-env-metadata-whitelist containerd-env-metadata-whitelist enable-cadvisor-json-endpoints=bool";
/// Announced in the previous version's `--help`.
const REMOVED_FLAGS: [(&str, u32); 1] = [("pod-infra-container-image", 35)];
/// The flags of cAdvisor and the gates that 1.37 no longer has. Nothing else is known of that version.
const REMOVED_IN_37: &str = "\
    application-metrics-count-limit boot-id-file container-hints containerd containerd-namespace \
    enable-load-reader event-storage-age-limit event-storage-event-limit global-housekeeping-interval \
    log-cadvisor-usage machine-id-file storage-driver-buffer-duration storage-driver-db storage-driver-host \
    storage-driver-password storage-driver-secure storage-driver-table storage-driver-user APIServerTracing \
    AnonymousAuthConfigurableEndpoints AnyVolumeDataSource AuthorizeNodeWithSelectors AuthorizeWithSelectors \
    BtreeWatchCache ConsistentListFromCache GangScheduling JobBackoffLimitPerIndex JobPodReplacementPolicy \
    JobSuccessPolicy LogarithmicScaleDown OrderedNamespaceDeletion PodLifecycleSleepAction \
    PodLifecycleSleepActionAllowZero PreventStaticPodAPIReferences RelaxedDNSSearchValidation \
    ResilientWatchCacheInitialization RetryGenerateName SchedulerQueueingHints SidecarContainers \
    StreamingCollectionEncodingToJSON StreamingCollectionEncodingToProtobuf \
    StructuredAuthenticationConfiguration WorkloadAwarePreemption";
/// Fields whose Go types are in other packages.
const FOREIGN_FIELDS: &str = "logging=object logging.format=string logging.verbosity=uint32 \
    logging.flushFrequency=duration|int64 \
    logging.vmodule=[]object logging.vmodule.filePattern=string logging.vmodule.verbosity=uint32 logging.options=object \
    logging.options.text=object logging.options.text.splitStream=bool logging.options.text.infoBufferSize=quantity \
    logging.options.json=object logging.options.json.splitStream=bool logging.options.json.infoBufferSize=quantity \
    tracing=object tracing.endpoint=string tracing.samplingRatePerMillion=int32 registerWithTaints=[]object \
    registerWithTaints.key=string registerWithTaints.value=string registerWithTaints.effect=string \
    registerWithTaints.timeAdded=any reservedMemory.limits=map[string]quantity";

fn main() {
    let published = PathBuf::from(std::env::args().nth(1).expect("give the folder of published lists"));
    let folder = |minor: u32| published.join(format!("1.{minor}"));
    let later: Vec<u32> = (MINORS.end() + 1..).take_while(|minor| folder(*minor).is_dir()).collect();
    let newest = folder(*later.last().expect("no published version is newer than the binaries"));
    let helps: Vec<String> = MINORS.map(kubelet::help).collect();

    let mut flag_names: Known = UNLISTED_FLAGS
        .split_whitespace()
        .map(|flag| flag.split_once('=').unwrap_or((flag, "string")))
        .map(|(name, kind)| (name.into(), kind.into()))
        .collect();
    flag_names.extend(helps.iter().flat_map(|help| listed_flags(help)));
    let mut gate_names: BTreeSet<String> = helps.iter().flat_map(|help| listed_gates(help).into_keys()).collect();
    gate_names.extend(
        (*MINORS.start()..).take(20).flat_map(|minor| gate_constants(&feature_sources(&folder(minor))).into_values()),
    );
    let field_names = published_fields(&newest);

    let ask = |(minor, help): (u32, &String)| {
        eprintln!("Asking kubelet 1.{minor}");
        [
            probe_flags(minor, help, &flag_names),
            probe_gates(minor, help, &gate_names),
            probe_fields(minor, &field_names),
        ]
    };
    let mut versions: Vec<[Known; 3]> = MINORS.zip(&helps).map(ask).collect();
    for minor in later.iter().copied() {
        let [mut flags, earlier_gates, _] = versions.last().unwrap().clone();
        flags.retain(|name, _| !REMOVED_FLAGS.contains(&(name, minor)));
        versions.push([
            flags,
            published_gates(&folder(minor), &newest, minor, &earlier_gates),
            published_fields(&folder(minor)),
        ]);
    }

    // These cells stand past the last column, so the tables do not claim to cover the version.
    if later.last() == Some(&36) {
        versions.push(versions.last().unwrap().clone());
    }
    for [flags, gates, _] in versions.iter_mut().skip((37 - MINORS.start()) as usize) {
        for name in REMOVED_IN_37.split_whitespace() {
            flags.remove(name);
            gates.remove(name);
        }
    }

    let minors: Vec<String> = MINORS.chain(later).map(|minor| minor.to_string()).collect();
    let mut table =
        format!("# Generated by `make kubelet-tables`.\nminors {}\nprobed {}\n", minors.join(" "), MINORS.end());
    for (index, kind) in ["flag", "gate", "field"].into_iter().enumerate() {
        let removed = flag_names.keys().filter(|_| kind == "flag");
        for name in versions.iter().flat_map(|known| known[index].keys()).chain(removed).collect::<BTreeSet<_>>() {
            let mut cells: Vec<&str> =
                versions.iter().map(|known| known[index].get(name).map_or("-", String::as_str)).collect();
            // The last cell holds for all later versions.
            while cells.len() > 1 && cells.ends_with(&[cells[cells.len() - 1]; 2]) {
                cells.pop();
            }
            table += &format!("{kind} {name} {}\n", cells.join(" "));
        }
    }
    fs::write(repository("crates/node/src/kubelet/tables.txt"), table).unwrap();
}

fn listed_flags(help: &str) -> Known {
    let flag = |line: &str| {
        let line = line.trim_start();
        let line = if line.starts_with("--") { line } else { line.strip_prefix('-')?.get(1..)?.strip_prefix(", ")? };
        let usage = line.strip_prefix("--")?.split("  ").next()?;
        let (name, kind) = usage.split_once(' ').unwrap_or((usage, "bool"));
        // Its help text names a value where the type would stand.
        Some((name.to_owned(), if name == "seccomp-default" { "bool" } else { kind }.to_owned()))
    };
    help.lines().filter_map(flag).collect()
}

fn probe_flags(minor: u32, help: &str, candidates: &Known) -> Known {
    let mut known = listed_flags(help);
    for (name, kind) in candidates {
        let is_unknown = |said: String| said.contains("unknown flag");
        if !known.contains_key(name) && !complaint(minor, &json!({}), &[format!("--{name}=1")]).is_some_and(is_unknown)
        {
            known.insert(name.clone(), kind.clone());
        }
    }
    known
}

fn listed_gates(help: &str) -> Known {
    let gate = |line: &str| {
        let (name, rest) = line.trim().split_once("=true|false (")?;
        Some((
            name.trim_start_matches("kube:").to_owned(),
            if rest.contains("default=true") { "on" } else { "off" }.to_owned(),
        ))
    };
    help.lines().filter_map(gate).collect()
}

/// A gate is `on` or `off` by default, or `locked-on` or `locked-off`. One that `--help` leaves out is taken to be on.
fn probe_gates(minor: u32, help: &str, candidates: &BTreeSet<String>) -> Known {
    let listed = listed_gates(help);
    let mut known: Known = candidates
        .iter()
        .map(|name| (name.clone(), listed.get(name).map_or("on", String::as_str).to_owned()))
        .collect();
    for (value, locked) in [(true, "locked-off"), (false, "locked-on")] {
        let mut open: BTreeSet<String> = known.keys().cloned().collect();
        // Older kubelets name only one gate at a time.
        loop {
            let all: Vec<String> = open.iter().map(|name| format!("{name}={value}")).collect();
            let said =
                complaint(minor, &json!({}), &[format!("--feature-gates={}", all.join(","))]).unwrap_or_default();
            let named = |phrase| {
                said.split(phrase).skip(1).filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric()).next())
            };
            let before = open.len();
            for name in named("unrecognized feature gate: ") {
                open.remove(name);
                known.remove(name);
            }
            for name in named("cannot set feature gate ") {
                open.remove(name);
                known.insert(name.to_owned(), locked.to_owned());
            }
            if open.len() == before {
                break;
            }
        }
    }
    known
}

/// A field that kubelet knows answers a value of the wrong type with its Go type; an unknown one is ignored.
fn probe_fields(minor: u32, candidates: &Known) -> Known {
    let is_known = |path: &str| {
        let mut config = json!([[[]]]);
        for (end, name) in path
            .rmatch_indices('.')
            .map(|(dot, _)| dot + 1)
            .chain([0])
            .map(|start| (start, path[start..].split('.').next().unwrap()))
        {
            config = json!({name: config});
            if end > 0 && candidates[&path[..end - 1]].starts_with("[]") {
                config = Value::Array(vec![config]);
            }
        }
        complaint(minor, &config, &[]).is_some()
    };
    candidates.iter().filter(|(path, _)| is_known(path)).map(|(path, kind)| (path.clone(), kind.clone())).collect()
}

fn published_fields(folder: &Path) -> Known {
    fn add(source: &str, structure: &str, prefix: &str, known: &mut Known) -> bool {
        let Some((_, rest)) = source.split_once(&format!("\ntype {structure} struct {{")) else { return false };
        for line in rest.split("\n}").next().unwrap().lines().filter(|line| !line.trim().starts_with("//")) {
            let [_, kind, tag, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { continue };
            let Some(name) = tag.strip_prefix("`json:\"").and_then(|tag| tag.split([',', '"']).next()) else {
                continue;
            };
            let element = kind.trim_start_matches(['*', '[', ']']);
            let element = match element {
                "metav1.Duration" => "duration",
                _ if add(source, element, &format!("{prefix}{name}."), known) => "object",
                _ if element.starts_with(char::is_uppercase) => "string",
                _ if element.contains('.') => "any",
                plain => plain,
            };
            known.insert(
                format!("{prefix}{name}"),
                format!("{}{element}", &kind[..kind.find(char::is_alphabetic).unwrap()]),
            );
        }
        true
    }
    let mut known = Known::new();
    add(&fs::read_to_string(folder.join("types.go")).unwrap(), "KubeletConfiguration", "", &mut known);
    known.extend(
        FOREIGN_FIELDS
            .split_whitespace()
            .map(|field| field.split_once('=').unwrap())
            .map(|(path, kind)| (path.into(), kind.into())),
    );
    known
}

fn feature_sources(folder: &Path) -> String {
    let files = fs::read_dir(folder).into_iter().flatten().map(|file| file.unwrap().path());
    files
        .filter(|file| file.to_string_lossy().ends_with("features.go"))
        .map(|file| fs::read_to_string(file).unwrap())
        .collect()
}

/// Each Go constant, and the gate that it names.
fn gate_constants(source: &str) -> Known {
    let constant = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [constant, "featuregate.Feature" | "Feature", "=", name, ..] => {
            Some((constant.to_owned(), name.trim_matches('"').to_owned()))
        }
        _ => None,
    };
    source.lines().filter_map(constant).collect()
}

/// Errs towards knowing a gate, since a wrong refusal is the worse fault.
fn published_gates(folder: &Path, newest: &Path, minor: u32, earlier: &Known) -> Known {
    let own = feature_sources(folder);
    let source = if own.is_empty() { feature_sources(newest) } else { own.clone() };
    let constants = gate_constants(&source);
    // With only a later version's list, a gate that it lacks may still have been there.
    let is_kept = |name: &str| own.is_empty() || name.starts_with("All") && name.len() <= "AllAlpha".len();
    let mut known: Known =
        earlier.iter().filter(|(name, _)| is_kept(name)).map(|(name, state)| (name.clone(), state.clone())).collect();
    let mut gate = "";
    let mut staged = BTreeSet::new();
    for line in source.lines().map(str::trim) {
        if let Some(constant) = line.strip_suffix(": {") {
            let constant = constant.rsplit('.').next().unwrap();
            gate = constants.get(constant).map_or(constant, String::as_str);
        } else if let Some(stage) = line.strip_prefix("{Version: version.MustParse(\"1.") {
            staged.insert(gate);
            if stage.split('"').next().unwrap().parse::<u32>().unwrap() <= minor {
                let locked = if stage.contains("LockToDefault: true") { "locked-" } else { "" };
                known.insert(
                    gate.to_owned(),
                    format!("{locked}{}", if stage.contains(" Default: true") { "on" } else { "off" }),
                );
            }
        }
    }
    // Libraries' gates have no versions.
    for name in constants.values().filter(|name| !staged.contains(name.as_str())) {
        known.insert(name.clone(), earlier.get(name).map_or("on", String::as_str).to_owned());
    }
    known
}
