//! Our verdict on containerd's settings, against the real containerds'. `CASES` and `SEED` give other runs.

use std::collections::BTreeMap;

use nodeadm_checks::{Finding, rules};
use nodeadm_e2e::containerd::{self, Containerd, inputs, nodeadm};
use nodeadm_e2e::tools::Need;
use nodeadm_e2e::{offline, strings};
use serde_json::{Value, json};

use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all =
        tests![containerd::NEEDS; we_refuse_what_leaves_kubelet_without_containerd_and_warn_of_what_it_ignores];
    let with = |release| [&containerd::NEEDS[..], &[Need::BuiltContainerd(release)]].concat();
    all.extend(tests![with("2.2"); we_agree_with_containerd_2_2]);
    all.extend(tests![with("2.3"); we_agree_with_containerd_2_3]);
    all
}

/// The keys and plugins that only one of Debian's containerd 2.1 and the tables' 2.2 has.
#[rustfmt::skip]
const CHANGED_SINCE_2_1: [&str; 19] = [
    "tcp_tls_common_name", "enable_criu", "enable_experimental_restore_via_create", "enable_tar_index", "default_size",
    "default_validator", "max_concurrent_unpacks", "mount-handler", "mount-manager", "grpc.v1.mounts", "zfs\":",
    "freebsd", "enableCMT", "enableMBM", "enableMonitoring", "schemata", "memoryPolicy", "netDevices", "hwconfig",
];

/// Debian's 2.1 has another TOML decoder, which takes a bare number for these durations. Upstream's does not.
#[rustfmt::skip]
const DURATIONS: [&str; 6] = [
    "schedule_delay", "startup_delay", "per_verifier_timeout", "interval", "plugin_registration_timeout",
    "plugin_request_timeout",
];

struct Case {
    containerd: Containerd,
    schema: u8,
    config: Value,
    runtime_spec: Value,
}

fn we_refuse_what_leaves_kubelet_without_containerd_and_warn_of_what_it_ignores(_: &Sites) {
    compare_with(&[(Containerd::One, 2), (Containerd::Two, 2), (Containerd::Two, 3)]);
}

fn we_agree_with_containerd_2_2(_: &Sites) {
    compare_with(&[2, 3].map(|schema| (Containerd::Built("2.2"), schema)));
}

fn we_agree_with_containerd_2_3(_: &Sites) {
    compare_with(&[2, 3].map(|schema| (Containerd::Built("2.3"), schema)));
}

/// Whether the case's containerd differs from the AMI's in something that the case sets, and so cannot judge it.
fn is_beyond_its_containerd(case: &Case) -> bool {
    let input = format!("{} {}", case.config, case.runtime_spec);
    let is_number =
        |key: &&str| input.split(&format!("\"{key}\":")).skip(1).any(|rest| rest.starts_with(char::is_numeric));
    // Debian's decoder refuses a list in place of a plugin's table, and upstream's may not.
    let has_list_for_plugin =
        case.config["plugins"].as_object().is_some_and(|all| all.values().any(|it| it.get(0).is_some()));
    match case.containerd {
        Containerd::One => false,
        Containerd::Two => {
            CHANGED_SINCE_2_1.iter().any(|name| input.contains(name))
                || DURATIONS.iter().any(is_number)
                || has_list_for_plugin
        }
        // It may have been built without cgo.
        Containerd::Built(_) => input.contains("btrfs"),
    }
}

/// Each judge is a containerd and the schema in which it is asked.
fn compare_with(judges: &[(Containerd, u8)]) {
    let rng = &mut strings::seeded();
    let generate = || {
        let (containerd, schema) = *rng.choice(judges).unwrap();
        if schema == 2 && rng.u8(..3) == 0 {
            Case { containerd, schema, config: json!({"oom_score": 0}), runtime_spec: inputs::runtime_spec(rng) }
        } else {
            Case { containerd, schema, config: inputs::config(rng, schema), runtime_spec: json!({}) }
        }
    };
    let cases = std::iter::repeat_with(generate).filter(|case| !is_beyond_its_containerd(case));
    let cases: Vec<Case> = (0..strings::setting("CASES", 60)).zip(cases).map(|(_, case)| case).collect();
    let verdicts: Vec<_> = std::thread::scope(|scope| {
        let parts: Vec<_> = cases
            .chunks(cases.len().div_ceil(4))
            .map(|part| scope.spawn(|| part.iter().map(compare).collect::<Vec<_>>()))
            .collect();
        parts.into_iter().flat_map(|part| part.join().unwrap()).collect()
    });
    let mut tally = BTreeMap::new();
    verdicts.iter().flatten().for_each(|verdict| *tally.entry(*verdict).or_insert(0) += 1);
    println!("{tally:?}");
    let disagreements: Vec<String> = verdicts.into_iter().filter_map(Result::err).collect();
    assert!(disagreements.is_empty(), "{} disagreements:\n{}", disagreements.len(), disagreements.join("\n"));
    assert!(tally.contains_key("both accept") && tally.contains_key("both refuse"));
}

fn compare(case: &Case) -> Result<&'static str, String> {
    let findings = our_findings(case);
    let errors: Vec<&Finding> = findings.iter().filter(|finding| finding.is_error()).collect();
    let warns_of_key = findings.iter().any(is_about_a_key);
    let input = format!("{:?}, schema {}, {} {}", case.containerd, case.schema, case.config, case.runtime_spec);
    match (their_verdict(case), errors.first()) {
        (Err(_), Some(_)) => Ok("both refuse"),
        (Err(said), None) if warns_of_key && said.contains("required plugin") => Ok("we warn, as it may be newer"),
        (Err(said), None) => Err(format!("{input}: containerd says {said:.300}")),
        (Ok(_), Some(_)) if errors.iter().all(|error| is_beyond_the_start(error)) => Ok("we refuse by a listed rule"),
        (Ok(_), Some(error)) => Err(format!("{input}: containerd takes it, and we say {error}")),
        // Only containerd 2 names the keys that it ignores, and only when it has not migrated them.
        (Ok(log), None) if case.schema == 3 && warns_of_key && !names_unknown_key(&log, &findings) => {
            Err(format!("{input}: containerd knows every key, and we say {findings:?}"))
        }
        (Ok(_), None) if warns_of_key => Ok("both accept, and we warn of a key"),
        (Ok(_), None) => Ok("both accept"),
    }
}

/// An unknown top-level key shares its rule with the warnings about runtimes and the runtime spec.
fn is_about_a_key(finding: &Finding) -> bool {
    let is_about_config =
        finding.path.to_string().ends_with("containerd.config") && !finding.problem.contains("runtime");
    finding.rule == &rules::CONTAINERD_KEY || (finding.rule == &rules::CONTAINERD_UNUSUAL && is_about_config)
}

/// containerd says nothing of the table of a plugin that it lacks.
fn names_unknown_key(log: &str, findings: &[Finding]) -> bool {
    log.contains("Ignoring unknown key") || findings.iter().any(|finding| finding.problem.contains("in [plugins],"))
}

/// containerd starts, but ignores the settings, or no container starts.
fn is_beyond_the_start(error: &Finding) -> bool {
    let is_ignored = [&rules::CONTAINERD_SCHEMA, &rules::CONTAINERD_REGISTRY].contains(&error.rule)
        && error.problem.contains("ignore");
    is_ignored || error.problem.contains("runc has no limit") || error.problem.contains("soft limit is above")
}

fn our_findings(case: &Case) -> Vec<Finding> {
    let section = json!({"config": toml::to_string(&case.config).unwrap(), "baseRuntimeSpec": case.runtime_spec});
    let spec = serde_json::from_value(json!({"containerd": section})).unwrap();
    let version = if case.containerd == Containerd::One { "v1.29.0" } else { "v1.34.0" };
    let outcome = offline::render_for(spec, version, &offline::cluster(), b"");
    outcome.map_or_else(|refusal| refusal.findings, |rendered| rendered.warnings)
}

/// Does what nodeadm does, and gives containerd's log, or its complaint if kubelet would get no answer.
fn their_verdict(case: &Case) -> Result<String, String> {
    let merged = nodeadm::config(case.schema, &case.config);
    let is_migrated = case.containerd != Containerd::One && case.schema == 2;
    let written = if is_migrated { case.containerd.dump(&merged)? } else { toml::to_string(&merged).unwrap() };
    let start = case.containerd.start(&written, &nodeadm::runtime_spec(&case.runtime_spec));
    if start.serves_cri {
        return Ok(start.log);
    }
    let is_complaint = |line: &&str| line.starts_with("containerd: ") || line.starts_with("panic");
    let complaint = start.log.lines().find(is_complaint);
    let complaint = complaint.or_else(|| start.log.lines().find(|line| line.contains("failed to load plugin")));
    Err(complaint.unwrap_or("nothing").to_owned())
}
