//! Files that are configuration, and the options of kubelet's resource managers, against the programs that read them.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use nodeadm_checks::{Finding, Refusal, Rendered};
use nodeadm_e2e::api::yaml_documents;
use nodeadm_e2e::process::output;
use nodeadm_e2e::recording::{self, Answers};
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::{judge, kubelet, offline, strings};
use serde_json::{Value, json};

use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![[Need::Program("nodeadm")]; our_verdict_is_that_on_what_nodeadm_merges];
    all.extend(tests![
        [Need::Root, Need::Kubelets];
        we_refuse_the_drop_ins_that_kubelet_refuses,
        we_refuse_the_managers_options_that_kubelet_refuses,
        we_refuse_the_reserved_memory_that_kubelet_refuses,
    ]);
    all.extend(tests![
        crate::NOTHING;
        replay_our_verdict_is_that_on_what_nodeadm_merges,
        a_finding_names_the_file_and_the_place_in_it,
        no_finding_shows_a_secret_or_refuses_a_placeholder,
        files_that_break_the_node_are_refused,
        a_file_past_the_limits_is_passed_on_with_a_warning,
    ]);
    all
}

const NODE_CONFIG: &str = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n";
const KUBELET_CONFIG: &str = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";
const NODEADM_FOLDER: &str = "/etc/eks/nodeadm.d";
const KUBELET_FOLDER: &str = "/etc/kubernetes/kubelet/config.json.d";

fn node_config(spec: &str) -> String {
    format!("{NODE_CONFIG}spec: {spec}\n")
}

fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

fn with_files(mut spec: Value, folder: &str, files: &[(&str, String)]) -> Value {
    let entry = |(name, content): &(&str, String)| json!({"path": format!("{folder}/{name}"), "content": content});
    spec["files"] = files.iter().map(entry).collect();
    spec
}

fn render(spec: &Value, minor: u32, referenced: &str) -> Result<Rendered, Refusal> {
    let spec = serde_json::from_value(spec.clone()).unwrap();
    offline::render_for(spec, &format!("v1.{minor}.0"), &offline::cluster(), referenced.as_bytes())
}

fn findings(outcome: Result<Rendered, Refusal>) -> Vec<Finding> {
    outcome.map_or_else(|refusal| refusal.findings, |rendered| rendered.warnings)
}

fn errors(spec: &Value, minor: u32) -> BTreeSet<&'static str> {
    findings(render(spec, minor, ""))
        .iter()
        .filter(|finding| finding.is_error())
        .map(|finding| finding.rule.id)
        .collect()
}

/// The spec that nodeadm makes of the userdata and the drop-in files. Null if nodeadm stops.
fn merged_by_nodeadm(text: &str, files: &[(&str, String)]) -> Value {
    let scratch = tempfile::tempdir().unwrap();
    let (userdata, folder) = (scratch.path().join("userdata"), scratch.path().join("nodeadm.d"));
    fs::write(&userdata, text).unwrap();
    fs::create_dir(&folder).unwrap();
    files.iter().for_each(|(name, content)| fs::write(folder.join(name), content).unwrap());
    let mut command = Command::new(tools::program("nodeadm"));
    command.env("AWS_EC2_METADATA_DISABLED", "true").args(["config", "dump"]);
    for source in [userdata, folder] {
        command.args(["-c", &format!("file://{}", source.display())]);
    }
    let dump = output(&mut command, b"");
    dump.status
        .success()
        .then(|| yaml_documents(&String::from_utf8(dump.stdout).unwrap()).remove(0)["spec"].take())
        .into()
}

fn our_verdict_is_that_on_what_nodeadm_merges(_: &Sites) {
    recording::check("drop_ins.nodeadm", compare_with_nodeadms_merges);
}

fn replay_our_verdict_is_that_on_what_nodeadm_merges(_: &Sites) {
    recording::replay("drop_ins.nodeadm", compare_with_nodeadms_merges);
}

fn compare_with_nodeadms_merges(answers: &Answers) {
    let specs = [
        "{}",
        "{kubelet: {config: {imageGCHighThresholdPercent: 70}}}",
        "{kubelet: {config: {evictionSoft: {memory.available: 1Gi}, clusterDNS: [dns]}, flags: [--max-pods=-1]}}",
        "{kubelet: {config: {featureGates: {NodeLogQuery: true}, enableSystemLogQuery: true}, maxPodsExpression: 'a +'}}",
        "{containerd: {config: \"[plugins.'io.containerd.grpc.v1.cri']\\nenable_cdi = true\"}, instance: {network: {domains: ['a b']}}}",
    ];
    let sections = [
        "{kubelet: {config: {imageGCLowThresholdPercent: 50}}}",
        "{kubelet: {config: {imageGCHighThresholdPercent: null, clusterDNS: []}}}",
        "{kubelet: {config: {evictionSoftGracePeriod: {memory.available: 1m}}, flags: [--max-pods=9]}}",
        "{kubelet: {config: {featureGates: {NodeLogQuery: off}}, maxPodsExpression: ''}}",
        "{kubelet: {config: {failSwapOn: 'no'}, maxPodsExpression: '9'}}",
        "{kubelet: {config: {maxPods: 1_0, maxPods: 010}, Flags: [--nope]}}",
        "{kubelet: {config: {<<: {maxPods: -1}}, flags: null}}",
        "{kubelet: {flags: --v=2}}",
        "{containerd: {config: \"[plugins.'io.containerd.cri.v1.images']\\nmax_concurrent_downloads = 5\"}}",
        "{containerd: {config: '['}}",
        "{instance: {network: {domains: []}, environment: {default: {A: 'on'}}}}",
        "{instance: {network: {domains: [a]}}}",
        "{instance: {environment: {default: {A: on}}}}",
        "{cluster: {name: 123}}",
        "{cluster: {certificateAuthority: '-----BEGIN'}}",
        "{featureGates: {Nope: yes}}",
        "[]",
    ];
    let documents = [
        String::new(),
        "# nothing\n".to_owned(),
        "spec: {}".to_owned(),
        "\t: [".to_owned(),
        "{apiVersion: node.eks.aws/v1alpha1, kind: NodeConfig}".to_owned(),
        r#" {"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig"}"#.to_owned(),
        NODE_CONFIG.replace("v1alpha1", "v1"),
        NODE_CONFIG.replace("kind", "Kind"),
        format!("\u{feff}---\r\n{}", NODE_CONFIG.replace('\n', "\r\n")),
        format!("{NODE_CONFIG}---\nkind: Other\n"),
        format!("---\n---\n{NODE_CONFIG}"),
    ];
    let contents: Vec<String> = sections.map(node_config).into_iter().chain(documents).collect();
    let rng = &mut answers.rng();
    let mut cases: Vec<_> = contents.iter().map(|content| ("{}", vec![("a.yaml", content.clone())])).collect();
    for _ in 0..answers.cases(40) {
        let names = ["b.json", "a.YML", "c.txt"];
        let files = names.map(|name| (name, node_config(rng.choice(sections).unwrap())));
        cases.push((rng.choice(specs).unwrap(), files.into()));
    }
    let mut tally = [0; 3];
    for (number, (spec, files)) in cases.into_iter().enumerate() {
        let ours = errors(&with_files(yaml(spec), NODEADM_FOLDER, &files), 34);
        let userdata = offline::render(&yaml(spec).to_string(), &offline::cluster(), b"").unwrap().userdata;
        let input = json!([judge::node_config_parts(&userdata), files]);
        let merged = answers.to(&format!("case {number}"), &input, || merged_by_nodeadm(&userdata, &files));
        if merged.is_null() {
            assert!(ours.contains("drop-in"), "nodeadm stops at {spec} with {files:?}");
            tally[0] += 1;
            continue;
        }
        assert_eq!(ours, errors(&merged, 34), "{spec} with {files:?} gives {merged}");
        tally[1 + usize::from(ours.is_empty())] += 1;
    }
    println!("nodeadm stops, refused once merged, accepted: {tally:?}");
    assert!(!tally.contains(&0));
}

fn we_refuse_the_drop_ins_that_kubelet_refuses(_: &Sites) {
    let headed = |settings: &str| format!("{KUBELET_CONFIG}{settings}\n");
    let header = r#""apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration""#;
    let cases = [
        ("{maxPods: 9}", "50.conf", String::new()),
        ("{maxPods: 9}", "50.conf", "maxPods: 8".to_owned()),
        ("{maxPods: 9}", "50.conf", KUBELET_CONFIG.replace("v1beta1", "v1")),
        ("{maxPods: 9}", "50.conf", headed("maxPods: 7\nmaxPods: 8")),
        ("{maxPods: 9}", "50.conf", format!(r#"{{{header}, "maxPods": 7, "maxPods": 8}}"#)),
        ("{maxPods: 9}", "50.conf", headed("failSwapOn: no")),
        ("{maxPods: 9}", "50.conf", headed("maxPods: -1")),
        ("{maxPods: 9}", "30.conf", headed("maxPods: -1")),
        ("{maxPods: 9}", "50.yaml", headed("maxPods: -1")),
        ("{maxPods: x}", "50.conf", headed("maxPods: 9")),
        ("{imageGCHighThresholdPercent: 70}", "30.conf", headed("imageGCLowThresholdPercent: 50")),
        ("{imageGCHighThresholdPercent: 90}", "50.conf", headed("imageGCLowThresholdPercent: 95")),
    ];
    for (config, name, content) in cases {
        let (config, files) = (yaml(config), [(name, content)]);
        for minor in [31, 34] {
            let theirs = kubelet::complaint_with_drop_ins(minor, &config, &[], &files);
            let ours = errors(&with_files(json!({"kubelet": {"config": config}}), KUBELET_FOLDER, &files), minor);
            assert_eq!(ours.is_empty(), theirs.is_none(), "1.{minor}, {config}, {files:?}: {ours:?}, {theirs:?}");
        }
    }
}

fn we_refuse_the_managers_options_that_kubelet_refuses(_: &Sites) {
    // align-by-socket is left out, since kubelet's verdict on it depends on the machine.
    let cpu = [
        "distribute-cpus-across-cores",
        "distribute-cpus-across-numa",
        "full-pcpus-only",
        "prefer-align-cpus-by-uncorecache",
        "strict-cpu-reservation",
    ];
    let topology = [
        json!({"prefer-closest-numa-nodes": "true"}),
        json!({"max-allowable-numa-nodes": "9"}),
        json!({"max-allowable-numa-nodes": "4"}),
        json!({"unheard-of": "true"}),
    ];
    let rng = &mut strings::seeded();
    let mut tally = [0; 2];
    for case in 0..strings::setting("CASES", 9) {
        let config = match case % 3 {
            0 => json!({
                "cpuManagerPolicy": rng.choice(["static", "static", "static", "none"]),
                "cpuManagerPolicyOptions": {
                    rng.choice(cpu).unwrap(): rng.choice(["true", "true", "false", "yes"]),
                    rng.choice(cpu).unwrap(): "true",
                },
                "featureGates": {"CPUManagerPolicyAlphaOptions": rng.bool()},
            }),
            1 => json!({
                "topologyManagerPolicy": rng.choice(["none", "restricted", "restricted"]),
                "topologyManagerPolicyOptions": rng.choice(&topology),
                "featureGates": {"TopologyManagerPolicyBetaOptions": rng.bool()},
            }),
            _ => json!({
                "memoryManagerPolicy": rng.choice(["None", "Static", "Static"]),
                "kubeReserved": {"memory": rng.choice(["200Mi", "300Mi"])},
                "reservedMemory": [{"numaNode": 0, "limits": {"memory": "300Mi"}}],
            }),
        };
        let minor = rng.u32(kubelet::MINORS);
        let (theirs, ours) =
            (kubelet::managers_complaint(minor, &config), errors(&json!({"kubelet": {"config": config}}), minor));
        assert_eq!(ours.is_empty(), theirs.is_none(), "1.{minor}, {config}: {ours:?}, {theirs:?}");
        tally[usize::from(ours.is_empty())] += 1;
    }
    println!("both refuse, both accept: {tally:?}");
}

fn we_refuse_the_reserved_memory_that_kubelet_refuses(_: &Sites) {
    let with_pages = json!({"memory": "300Mi", "hugepages-2Mi": "64Mi"});
    let no_threshold = json!({"evictionHard": {"memory.available": null}});
    let rows = [
        (json!({}), 0, json!({"memory": "300Mi"}), true),
        (json!({}), 0, with_pages.clone(), false),
        (json!({"systemReserved": {"hugepages-2Mi": "64Mi"}}), 0, with_pages.clone(), false),
        (json!({"memoryManagerPolicy": "None"}), 0, with_pages, true),
        (json!({}), -1, json!({"memory": "300Mi"}), false),
        (no_threshold.clone(), 0, json!({"memory": "300Mi"}), false),
        (no_threshold, 0, json!({"memory": "200Mi"}), true),
    ];
    for (changes, node, limits, is_taken) in rows {
        let reserved = json!([{"numaNode": node, "limits": limits}]);
        let mut config =
            json!({"memoryManagerPolicy": "Static", "kubeReserved": {"memory": "200Mi"}, "reservedMemory": reserved});
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        for minor in [*kubelet::MINORS.start(), *kubelet::MINORS.end()] {
            let (theirs, ours) =
                (kubelet::managers_complaint(minor, &config), errors(&json!({"kubelet": {"config": config}}), minor));
            assert_eq!([ours.is_empty(), theirs.is_none()], [is_taken; 2], "1.{minor}, {config}: {ours:?}, {theirs:?}");
        }
    }
}

fn a_finding_names_the_file_and_the_place_in_it(_: &Sites) {
    let files = [
        ("b.yaml", node_config("{kubelet: {flags: [--v=2]}}")),
        ("a.yaml", node_config("{kubelet: {flags: [--v=3, --nope], config: {maxPodsExpression: '9'}}}")),
    ];
    let spec = with_files(yaml("{kubelet: {flags: [--v=4]}, ignoreChecks: [overridden]}"), NODEADM_FOLDER, &files);
    let found: Vec<String> = findings(render(&spec, 34, "")).iter().map(ToString::to_string).collect();
    let start = |place: &str| format!("spec.files[1]: spec.kubelet.{place} in \"/etc/eks/nodeadm.d/a.yaml\": ");
    assert_eq!(found.len(), 2, "{found:?}");
    assert!(found[0].starts_with(&start("config.maxPodsExpression")) && found[0].contains("move it"), "{found:?}");
    assert!(found[1].starts_with(&start("flags[1]")), "{found:?}");
}

fn no_finding_shows_a_secret_or_refuses_a_placeholder(_: &Sites) {
    let file = json!({"path": "/etc/eks/nodeadm.d/a.yaml", "contentFrom": {"secret": {"name": "s", "key": "k"}}});
    let spec = json!({
        "files": [file],
        "kubelet": {"config": {"shutdownGracePeriod": "60s"}, "taints": [{"key": "a", "effect": "NoSchedule"}]},
        "ignoreChecks": ["secret-in-userdata"],
    });
    let sections = [
        "{x7391: 1}",
        "{featureGates: {x7391: true}}",
        "{featureGates: {x7391: x7391}}",
        "{kubelet: {flags: [--x7391, '--register-with-taints=x7391:NoSchedule']}}",
        "{kubelet: {config: {x7391: 1, shutdownGracePeriodCriticalPods: 7391s}}}",
        "{containerd: {config: x7391}}",
        "{cluster: {apiServerEndpoint: x7391}}",
        "*x7391",
    ];
    for content in sections.map(node_config).into_iter().chain(["apiVersion: x7391".to_owned()]) {
        let found = findings(render(&spec, 34, &content));
        assert!(!found.is_empty() && !format!("{found:?}").contains("7391"), "{content}: {found:?}");
    }
    let of_a_placeholder = findings(render(&spec, 34, "PLACEHOLDER-s-k"));
    assert_eq!(Vec::from_iter(of_a_placeholder.iter().map(|finding| finding.rule.id)), ["secret-in-userdata"]);
}

fn files_that_break_the_node_are_refused(_: &Sites) {
    let drop_in = |content| {
        with_files(yaml("{kubelet: {taints: [{key: a, effect: NoSchedule}]}}"), NODEADM_FOLDER, &[("a.yaml", content)])
    };
    let specs = [
        drop_in(String::new()),
        drop_in(node_config("{kubelet: {flags: [--nope]}}")),
        drop_in(node_config("{kubelet: {flags: ['--register-with-taints=b:NoSchedule']}}")),
        yaml("{kubelet: {config: {cpuManagerPolicyOptions: {a: b}}}}"),
        yaml("{files: [{path: /etc/eks/image-credential-provider/config.json}]}"),
    ];
    for spec in specs {
        assert!(!errors(&spec, 34).is_empty(), "{spec}");
    }
}

fn a_file_past_the_limits_is_passed_on_with_a_warning(_: &Sites) {
    let doubling = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    let contents = [
        format!("{NODE_CONFIG}{}", "# padding\n".repeat(10_000)),
        node_config(&"[".repeat(20_000)),
        node_config(&format!("{}1", "\n  - ".to_owned() + &"- ".repeat(5000))),
        format!("{NODE_CONFIG}a0: &a0 {}\n{}", "x".repeat(1000), doubling.collect::<String>()),
        node_config(&format!("{{kubelet: {{flags: [{}]}}}}", "a,".repeat(2000))),
    ];
    for content in contents {
        let spec = with_files(json!({}), NODEADM_FOLDER, &[("a.yaml", content)]);
        let warnings = render(&spec, 34, "").unwrap().warnings;
        assert_eq!(warnings.iter().map(|warning| warning.rule.id).collect::<Vec<_>>(), ["unchecked"]);
    }
}
