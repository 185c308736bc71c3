//! Each rule's verdict on specs that it must and must not refuse. The expected verdicts are model-labelled.

mod common;

use common::*;
use nodeadm_node::encoding::{gzip, to_base64};
use serde_json::{Value, json};

/// Lines of `verdict | version | spec`, where the verdict lists errors, and warnings after a `~`.
const TABLE: &str = concat!(
    include_str!("verdicts/capacity.txt"),
    include_str!("verdicts/commands.txt"),
    include_str!("verdicts/containerd.txt"),
    include_str!("verdicts/effects.txt"),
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
        (cel(nested("(", "max_pods", ")", 65)), "~recent-ami"),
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

#[test]
fn what_passes_a_bound_is_said_to_be_unchecked() {
    let many = |count: usize, item: fn(usize) -> Value| (0..count).map(item).collect::<Value>();
    let empty_tables: String = (0..30).map(|index| format!("[a{index}]\n")).collect();
    let cases = [
        (json!({"preNodeadmCommands": ["true\n".repeat(100_000)]}), "~unchecked"),
        (json!({"preNodeadmCommands": ["echo $(echo $(echo $(date)))"]}), "ok"),
        (json!({"preNodeadmCommands": ["echo $(echo $(echo $(echo $(date))))"]}), "~unchecked"),
        (json!({"preNodeadmCommands": [format!("a={}\n{}", "x".repeat(1000), ": $a\n".repeat(70))]}), "~unchecked"),
        (json!({"preNodeadmCommands": [format!("touch {}", "a ".repeat(300))]}), "~unchecked"),
        (json!({"files": [{"path": "/etc/sysctl.d/a.conf", "content": "a=1\n".repeat(30_000)}]}), "~unchecked"),
        (json!({"containerd": {"config": empty_tables + "[debug]\nlevle = 'info'"}}), "~unchecked"),
        (
            json!({"files": many(200, |index| json!({"path": format!("/{index}"), "owner": "a"}))}),
            "~file-owner-unknown",
        ),
        (
            json!({"files": many(201, |index| json!({"path": format!("/{index}"), "owner": "a"}))}),
            "~file-owner-unknown ~unchecked",
        ),
        (json!({"files": many(300, |index| json!({"path": index.to_string()}))}), "file-path ~unchecked"),
    ];
    for (spec, wanted) in cases {
        assert_eq!(verdict(spec.clone(), "1.34"), wanted, "{:.80}", spec.to_string());
    }
}

#[test]
fn ignored_errors_do_not_crowd_out_another_error() {
    let mut config: Value = (0..300).map(|index| (format!("a{index}"), 1)).collect();
    config["maxPods"] = json!(-1);
    let spec = json!({"kubelet": {"config": config}, "ignoreChecks": ["kubelet-config-unknown"]});
    assert_eq!(refused_by(render(spec)), ["kubelet-value"]);
}

#[test]
fn a_file_is_checked_whole_wherever_it_comes_from() {
    let text = "# padding\n".repeat(5000) + "kernel.panic = 60\n";
    let path = "/etc/sysctl.d/a.conf";
    for file in [
        json!({"path": path, "encoding": "gzip+base64", "content": to_base64(&gzip(text.as_bytes()))}),
        json!({"path": path, "contentFrom": {"configMap": {"name": "c", "key": "k"}}}),
    ] {
        let warnings = render_with(json!({"files": [file]}), &json!({"k": text})).unwrap().warnings;
        assert_eq!(Vec::from_iter(warnings.iter().map(|finding| finding.rule.id)), ["sysctl"]);
    }
}

#[test]
fn no_secret_reaches_plain_userdata_without_consent() {
    const VALUE: &str = "$6$hunter2";
    let from = |key: &str| json!({"secret": {"name": "s", "key": key}});
    let mirror = |field: &str, value: Value| json!({"containerd": {"registries": [{"host": "a", "mirrors": [{"url": "https://m", field: value}]}]}});
    let values = json!({"k": VALUE, "token": VALUE, "tls": format!("{VALUE}\n{CERTIFICATE}{VALUE}")});
    for (spec, carries_value) in [
        (json!({"files": [{"path": "/a", "contentFrom": from("k")}]}), true),
        (json!({"users": [{"name": "a", "passwdFrom": from("k")}]}), true),
        (mirror("auth", json!({"secret": {"name": "s"}})), true),
        (mirror("ca", json!({"contentFrom": from("tls")})), false),
        (json!({"trustedCAs": [{"contentFrom": from("tls")}], "proxy": {"https": "http://p"}}), false),
    ] {
        let with = |field: &str, value: Value| {
            let mut spec = spec.clone();
            spec[field] = value;
            render_with(spec, &values).unwrap().userdata
        };
        assert_eq!(refused_by(render_with(spec.clone(), &values)) == ["secret-in-userdata"], carries_value, "{spec}");
        assert_eq!(with("ignoreChecks", json!(["secret-in-userdata"])).contains(VALUE), carries_value, "{spec}");
        assert!(!with("secretsManager", json!({"mode": "Fetch"})).contains(VALUE), "{spec}");
    }
}
