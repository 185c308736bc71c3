//! Each rule's verdict on specs that it must and must not refuse. The expected verdicts are model-labelled.

mod common;

use common::*;
use serde_json::{Value, json};

/// Lines of `verdict | version | spec`, where the verdict lists errors, and warnings after a `~`.
const TABLE: &str = concat!(
    include_str!("verdicts/capacity.txt"),
    include_str!("verdicts/commands.txt"),
    include_str!("verdicts/containerd.txt"),
    include_str!("verdicts/host.txt"),
    include_str!("verdicts/kubelet.txt"),
);

fn verdict(spec: Value, version: &str) -> String {
    let values = json!({"k": "value", "lines": "a\nb"});
    let mut cluster = nodeadm_node::facts::ClusterFacts { is_range_declared: true, ..cluster() };
    let facts = [
        ("apiServerEndpoint", &mut cluster.endpoint),
        ("certificateAuthority", &mut cluster.certificate_authority),
        ("cidr", &mut cluster.service_range),
    ];
    for (field, fact) in facts {
        spec["cluster"][field].as_str().into_iter().for_each(|given| *fact = given.to_owned());
    }
    let findings = render_for(spec, &cluster, &node_group(version), &values)
        .map_or_else(|refusal| refusal.findings, |rendered| rendered.warnings);
    let mut ids: Vec<String> = findings
        .iter()
        .map(|finding| format!("{}{}", if finding.is_error() { "" } else { "~" }, finding.rule.id))
        .collect();
    ids.sort();
    ids.dedup();
    if ids.is_empty() { "ok".to_owned() } else { ids.join(" ") }
}

#[test]
fn each_spec_gets_its_verdict() {
    let wrong = TABLE.lines().filter(|line| !line.is_empty()).filter_map(|line| {
        let [wanted, version, spec] = line.splitn(3, " | ").collect::<Vec<_>>()[..] else { panic!("{line}") };
        let found = verdict(
            serde_yaml::from_str(&format!("{{{spec}}}")).unwrap_or_else(|error| panic!("{line}: {error}")),
            version,
        );
        (found != wanted).then(|| format!("{found}, not: {line}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn no_embedded_language_outgrows_the_stack() {
    let nested = |open: &str, core: &str, close: &str, depth| open.repeat(depth) + core + &close.repeat(depth);
    let cel = |expression: String| json!({"kubelet": {"maxPodsExpression": expression}});
    let toml = |config: String| json!({"containerd": {"config": config}});
    let template = |content: String| json!({"files": [{"path": "/a", "template": true, "content": content}]});
    let dotted = nested("a.", "a", "", 70);
    let cases = [
        (cel(nested("(", "max_pods", ")", 64)), "~recent-ami"),
        (cel(nested("int(", "max_pods", ")", 64)), "~recent-ami"),
        (cel(nested("true ? 1 : ", "1", "", 64)), "~recent-ami"),
        (cel(nested("[", "", "", 64)), "max-pods-expression ~recent-ami"),
        (cel(nested("{1:", "", "", 64)), "max-pods-expression ~recent-ami"),
        (cel(nested("1 in ", "1", "", 204)), "max-pods-expression ~recent-ami"),
        (cel(nested("(", "max_pods", ")", 65)), "~max-pods-expression ~recent-ami"),
        (toml(format!("a = {}", nested("[", "", "]", 10_000))), "input-limit"),
        (toml(format!("a = {}", nested("{a=", "1", "}", 5000))), "input-limit"),
        (toml(format!("[{}]", nested("a.", "a", "", 10_000))), "containerd-toml"),
        (toml(format!("a = {}", nested(&format!("{{{dotted}="), "1", "}", 70))), "input-limit"),
        (toml(format!("a = {} ]", nested(&format!("{{{dotted}="), "1", "}", 70))), "input-limit"),
        (template(nested("{{#if cluster.name}}", "", "{{/if}}", 400)), "file-template"),
        (template(nested("{{#if cluster.name}}{{else}}", "", "{{/if}}", 8)), "ok"),
        (template(format!("{{{{#if {}}}}}{{{{/if}}}}", nested("(", "a", ")", 10_000))), "file-template"),
    ];
    for (spec, wanted) in cases {
        assert_eq!(verdict(spec.clone(), "1.34"), wanted, "{:.80}", spec.to_string());
    }
}
