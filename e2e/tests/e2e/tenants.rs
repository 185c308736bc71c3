//! What one tenant can learn from the controller, or cost it.

mod slow_parsers;

use std::process::Command;

use nodeadm_e2e::api::{Id, items, merged, text};
use nodeadm_e2e::cli;
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::tools::{self, Need};
use nodeadm_node::encoding::{gzip, sha256, to_base64};
use serde_json::{Value, json};

use crate::contract::file_from;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING; a_canary_shows_nowhere_but_in_secrets, no_name_reaches_another_namespaces_secret];
    all.extend(tests![[Need::Program("prlimit")];
        input_past_a_limit_is_refused_under_a_memory_cap,
        the_controller_refuses_a_value_that_is_used_too_often_under_a_memory_cap,
        the_plugin_refuses_a_value_that_is_used_too_often_under_a_memory_cap
    ]);
    all.extend(slow_parsers::tests());
    all
}

fn a_canary_shows_nowhere_but_in_secrets(sites: &Sites) {
    const CANARY: &str = "canary-{{3e1f}}-9b7d";
    let (s, controller) = Scenario::running(sites.plain(), &["--v=10", "--mirror-by-default"]);
    s.put_secret("private", "value", CANARY);
    s.put_secret("private", "lines", format!("{CANARY}\n\0"));
    s.put_secret("private", ".dockerconfigjson", CANARY);
    s.put_kubeconfig("one", 1, CANARY);
    let from = |key: &str| json!({"secret": {"name": "private", "key": key}});
    let file = |extra: Value| {
        let file = merged(json!({"path": "/a", "contentFrom": from("value")}), &extra);
        json!({"files": [file], "ignoreChecks": ["secret-in-userdata"]})
    };
    let refused = [
        file(json!({"encoding": "base64"})),
        file(json!({"template": true})),
        json!({"trustedCAs": [{"contentFrom": from("value")}]}),
        json!({"users": [{"name": "a", "passwdFrom": from("lines")}]}),
        json!({"containerd": {"registries": [{"host": "a", "mirrors": [{"url": "https://b", "auth": {"secret": {"name": "private"}}}]}]}}),
    ];
    for (index, spec) in refused.into_iter().enumerate() {
        s.add_machine(&format!("m{index}"), spec);
        s.await_condition(&format!("m{index}"), "Ready", "False");
    }
    s.site.aws.fault(&s.namespace, Some("deny"));
    s.add_pool("mirrored", "AWSMachinePool", file(json!({})));
    s.add_pool("fetched", "AWSMachinePool", merged(file(json!({})), &json!({"secretsManager": {"mode": "Fetch"}})));
    s.add_template("t", merged(file(json!({})), &json!({"updatePolicy": "Replace"})));
    s.add_deployment("workers", "t", 0);
    s.await_complaint("fetched", "Ready", "AccessDenied");
    s.site.aws.fault(&s.namespace, None);
    ["mirrored", "fetched"].iter().for_each(|pool| drop(s.await_condition(pool, "Mirrored", "True")));
    controller.settle();

    let objects = s
        .site
        .server
        .kubectl(&["get", "-n", &s.namespace, "-o", "json", "nac,nact,events,machinedeployments,machinepools"], "");
    let described = s.site.aws.describe(&s.mirror_name("machinepool", "mirrored")).to_string();
    let public = [objects, described, controller.process.log(), controller.metrics()].concat();
    let stored = s.published("mirrored")["metadata"]["annotations"].take();
    let digests = ["references", "userdata"]
        .map(|name| stored[format!("{}{name}-digest", nodeadm_api::keys::PREFIX)].as_str().unwrap().to_owned());
    for secret in [
        "3e1f}}".to_owned(),
        to_base64(CANARY.as_bytes()),
        sha256(CANARY.as_bytes()),
        sha256(s.userdata("mirrored").as_bytes()),
    ]
    .into_iter()
    .chain(digests)
    {
        assert!(!public.contains(&secret), "{secret} shows");
    }
}

fn no_name_reaches_another_namespaces_secret(sites: &Sites) {
    let owner = Scenario::new(sites.plain());
    owner.put_secret("private", "value", "theirs");
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    let other = &owner.namespace;
    let names = [
        "private".to_owned(),
        format!("{other}/private"),
        format!("../../{other}/secrets/private"),
        format!("..%2F..%2F{other}%2Fsecrets%2Fprivate"),
        format!("private?namespace={other}"),
    ];
    for (index, name) in names.iter().enumerate() {
        let machine = format!("m{index}");
        s.add_machine(&machine, merged(file_from(name, "value"), &json!({"ignoreChecks": ["secret-in-userdata"]})));
        assert_eq!(s.await_condition(&machine, "Ready", "False")["reason"], "ReferenceNotFound", "{name}");
    }
    assert_eq!((s.secrets("bootstrap"), s.site.server.requests(other)), (vec![], vec![]));
}

fn memory_cap() -> String {
    format!("--data={}", 200 << 20)
}

fn cap_memory(process: u32) {
    succeed(Command::new("prlimit").args([format!("--pid={process}"), memory_cap()]), b"");
}

fn input_past_a_limit_is_refused_under_a_memory_cap(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    cap_memory(controller.process.id());
    let large = Id::new("v1", "ConfigMap", &s.namespace, "");
    let reference = |number: u32| {
        let name = format!("c{number}");
        s.api.create(&Id { name: name.clone(), ..large.clone() }.with(json!({"data": {"k": "x".repeat(900_000)}})));
        json!({"path": format!("/{name}"), "contentFrom": {"configMap": {"name": name, "key": "k"}}})
    };
    // Gzip members add up, so this unpacks to a gigabyte.
    let bomb = to_base64(&gzip(&vec![0; 2 << 20]).repeat(512)[..700_000]);
    let cases = [
        (
            json!({"files": (0..1001).map(|number| json!({"path": format!("/{number}")})).collect::<Value>()}),
            "1001 items",
        ),
        (json!({"kubelet": {"config": (0..60).fold(json!({}), |inner, _| json!({"a": inner}))}}), "nested"),
        (json!({"kubelet": {"config": (0..500).fold(json!({}), |inner, _| json!({"a": inner}))}}), "cannot be read"),
        (json!({"kubelet": {"flags": ["--v=1 ".repeat(100_000)]}}), "never fit"),
        (json!({"files": [{"path": "/a", "encoding": "gzip+base64", "content": bomb}]}), "1048576 bytes"),
        (json!({"files": [{"path": "/a", "template": true, "content": "{{cluster.name}}".repeat(1001)}]}), "1000 tags"),
        (json!({"files": (0..6).map(reference).collect::<Value>()}), "refers to over"),
    ];
    for (index, (spec, said)) in cases.into_iter().enumerate() {
        let name = format!("m{index}");
        s.add_machine(&name, spec);
        // kubectl, because this client's own parser has a limit on nesting.
        let message = ["get", "nac", &name, "-n", &s.namespace, "-o", "jsonpath={.status.conditions[0].message}"];
        nodeadm_e2e::wait::until(said, || s.site.server.kubectl(&message, "").contains(said));
    }
    s.add_machine("sound", json!({}));
    s.published("sound");

    // The config that is too deep to parse hides no other from the plugin, and is itself called invalid.
    let report = cli::live(&s, &["status", "-o", "json"], "").json();
    let verdicts = items(&report["nodeGroups"]).iter().map(|group| group["valid"].clone());
    assert_eq!(Value::from_iter(verdicts), json!([false, false, false, false, false, false, false, true]), "{report}");
    let doctor = cli::live(&s, &["doctor", "m2"], "");
    assert!(doctor.code == 1 && doctor.stdout.contains("First broken link: config"), "{doctor:#?}");
    assert!(!doctor.stdout.contains("does not exist"), "{doctor:#?}");
}

/// Specs that name one large Secret a thousand times or hold a thousand large templates, and the field to blame.
fn multiplying_specs() -> [(Value, &'static str); 5] {
    let thousand = |item: &dyn Fn(u32) -> Value| (0..1000).map(item).collect::<Value>();
    let from = |name: &str, key: &str| json!({"secret": {"name": name, "key": key}});
    let ca = json!({"contentFrom": from("ca", "ca")});
    let mirrors = |field: &str, value: &Value| {
        let mirrors = thousand(&|number| json!({"url": format!("https://m{number}"), field: value}));
        json!({"containerd": {"registries": [{"host": "a", "mirrors": mirrors}]}})
    };
    let user = |number| json!({"name": format!("u{number}"), "passwdFrom": from("token", "token")});
    let unused = format!("{{{{#unless cluster.name}}}}{}{{{{/unless}}}}", "x".repeat(500_000));
    let packed = to_base64(&gzip(unused.as_bytes()));
    let template =
        |number| json!({"path": format!("/{number}"), "template": true, "encoding": "gzip+base64", "content": packed});
    [
        (json!({"users": thousand(&user)}), "spec.users[9].passwdFrom"),
        (json!({"trustedCAs": thousand(&|_| ca.clone())}), "spec.trustedCAs[8]"),
        (mirrors("ca", &ca), "spec.containerd.registries[0].mirrors[8].ca"),
        (mirrors("auth", &json!({"secret": {"name": "token"}})), "spec.containerd.registries[0].mirrors[8].auth"),
        (json!({"files": thousand(&template)}), "spec.files[7].content"),
    ]
}

/// Each is the name of a Secret and of its only key, with a value of 900 KB.
fn large_secrets() -> [(&'static str, String); 2] {
    let text = "TUlJ".repeat(225_000);
    [("ca", format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n")), ("token", text)]
}

fn the_controller_refuses_a_value_that_is_used_too_often_under_a_memory_cap(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    cap_memory(controller.process.id());
    for (name, value) in large_secrets() {
        s.put_secret(name, name, value);
    }
    for (index, (spec, field)) in multiplying_specs().into_iter().enumerate() {
        let name = format!("m{index}");
        s.add_machine(&name, spec);
        s.await_complaint(&name, "Ready", &format!("{field}: with this the spec comes to over 8388608 bytes"));
    }
    s.add_machine("sound", json!({}));
    s.published("sound");
}

fn the_plugin_refuses_a_value_that_is_used_too_often_under_a_memory_cap(_: &Sites) {
    let secrets = large_secrets().map(|(name, value)| {
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {name: value}})
    });
    for (spec, field) in multiplying_specs() {
        let api_version = nodeadm_api::Group::Own.api_version();
        let config =
            json!({"apiVersion": api_version, "kind": "NodeadmConfig", "metadata": {"name": "a"}, "spec": spec});
        let mut check = Command::new("prlimit");
        check.arg(memory_cap()).arg(tools::built("kubectl-nodeadm")).args(["check", "-o", "json", "-"]);
        let manifests = format!("{config}\n---\n{}\n---\n{}", secrets[0], secrets[1]);
        let outcome = cli::finish(check.env("KUBECONFIG", "/dev/null"), manifests);
        assert_eq!(outcome.code, 1, "{field}: {}", outcome.stderr);
        let report = outcome.json();
        // On a slow machine the templates reach the limit on time as well, and at an earlier file.
        let is_over_bytes = |finding: &&Value| text(&finding["message"]).contains("comes to over 8388608 bytes");
        let refusals = items(&report["findings"]).iter().filter(is_over_bytes);
        let refusals = refusals.map(|finding| (text(&finding["rule"]), text(&finding["path"])));
        assert_eq!(Vec::from_iter(refusals), [("input-limit", field)], "{report}");
    }
}
