//! `check`, `render` and `show`.

use std::fs;
use std::process::Command;

use nodeadm_api::Group;
use nodeadm_e2e::api::{items, merged, text};
use nodeadm_e2e::cli::{self, live, run};
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::scenario::{EKS_NAME, ENDPOINT, Scenario};
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::{clusterctl, judge};
use nodeadm_userdata::encoding::{gzip, to_base64};
use serde_json::{Value, json};

use crate::cases::load;
use crate::contract::file_from;
use crate::facts::node_config;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING;
        the_cases_and_examples_get_their_exit_codes,
        a_finding_has_its_place_in_every_format,
        the_version_comes_from_the_deployment_or_the_flag,
        yaml_is_read_as_kubectl_reads_it,
        files_are_read_however_they_were_saved,
        files_past_a_limit_are_refused_by_name,
        variables_and_foreign_files_are_no_error,
        render_prints_what_the_controller_publishes,
        show_hides_what_may_be_secret,
        the_release_has_a_krew_manifest_and_there_are_completions,
    ];
    all.extend(tests![[Need::Program("nodeadm")]; nodeadm_parses_the_placeholders]);
    all
}

pub fn config(spec: &Value) -> String {
    json!({"apiVersion": Group::Own.api_version(), "kind": "NodeadmConfig", "metadata": {"name": "c"}, "spec": spec})
        .to_string()
}

const HEAD: &str = "apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2\nkind: NodeadmConfig\nmetadata: {name: c}\n";

fn errors(manifest: impl AsRef<[u8]>) -> Vec<Value> {
    let report = run(&["check", "-o", "json", "-"], manifest).json();
    items(&report["findings"]).iter().filter(|finding| finding["severity"] == "error").cloned().collect()
}

fn the_cases_and_examples_get_their_exit_codes(_: &Sites) {
    let check = |case: &Value| run(&["check", "--kubernetes-version=1.34", "-"], config(&case["spec"]));
    for case in load("arrives.yaml") {
        assert_eq!(check(&case).code, 0, "{}", case["name"]);
    }
    for case in load("refused.yaml") {
        let outcome = check(&case);
        // What is not in the files is no error offline.
        let needs_cluster = ["secret-missing", "ipv6-cluster-range-unknown"].contains(&text(&case["name"]));
        assert!(
            if needs_cluster {
                outcome.code == 0
            } else {
                outcome.code == 1 && outcome.stdout.contains(text(&case["refuse"]))
            },
            "{outcome:#?}"
        );
    }
    let outcome = run(&["check", "examples", "templates"], "");
    assert!(outcome.code == 0 && outcome.stderr.contains("Checked 11 configs"), "{outcome:#?}");
    let readme = fs::read_to_string(tools::repository("README.md")).unwrap();
    let outcome = run(&["check", "-"], readme.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap());
    assert!(outcome.stdout.is_empty() && outcome.stderr.contains("Checked 1 config"), "{outcome:#?}");
    assert_eq!([run(&["check"], "").code, run(&["check", "absent.yaml"], "").code], [2, 2]);
}

fn a_finding_has_its_place_in_every_format(_: &Sites) {
    let manifest = format!("# é\n{HEAD}spec:\n  kubelet:\n    config:\n      maxPod: 110\n");
    let printed = |format| run(&["check", "-o", format, "-"], &manifest);
    let lines: Vec<String> = printed("text").stdout.lines().map(|line| line.trim().to_owned()).collect();
    assert!(lines[0].starts_with("error[kubelet-config-unknown]: "), "{lines:#?}");
    assert_eq!(
        [&lines[1], &lines[3], &lines[4]],
        ["--> <stdin>:8:7", "8 |       maxPod: 110", "|       ^^^^^^ spec.kubelet.config.maxPod"]
    );
    assert!(lines.contains(&"= help: did you mean maxPods?".to_owned()));
    assert!(
        printed("github")
            .stdout
            .starts_with("::error file=<stdin>,line=8,col=7,endColumn=13,title=kubelet-config-unknown::spec.kubelet")
    );
    let result = &printed("sarif").json()["runs"][0]["results"][0];
    assert_eq!(
        result["locations"][0]["physicalLocation"]["region"],
        json!({"startLine": 8, "startColumn": 7, "endColumn": 13})
    );
    let finding = &errors(format!("{HEAD}spec:\n  files:\n  - {{path: /a, permissions: 0644}}\n"))[0];
    assert!(
        finding["path"] == "spec.files[0].permissions" && text(&finding["message"]).contains("the number 420"),
        "{finding}"
    );
    assert_eq!(errors(format!("{HEAD}spec:\n  files: []\n  files: []\n"))[0]["line"], 6);
}

fn the_version_comes_from_the_deployment_or_the_flag(_: &Sites) {
    let example = fs::read_to_string(tools::repository("examples/machine-deployment.yaml")).unwrap();
    let manifest = example.replace("--node-labels=team=data", "--register-schedulable=false");
    assert_eq!(errors(&manifest).len(), 0);
    assert_eq!(errors(manifest.replace("v1.33.0", "v1.34.0"))[0]["path"], "spec.template.spec.kubelet.flags[0]");
    assert_eq!(run(&["check", "--kubernetes-version", "v1.34.1", "-"], &manifest).code, 1);
}

fn yaml_is_read_as_kubectl_reads_it(sites: &Sites) {
    let body = "spec:
  containerd:
    baseRuntimeSpec:
      annotations:
        scalars: [0644, 644, 0o644, 089, 0x1F, 1_000, 1.10, 1e3, .5, -0, +1, yes, No, off, y, '1', !!str 2, !!int '3', 12:30, 2026-01-01, ~, 1.2.3, 0b11]
        on: key
        7: key
        binary: !!binary aGk=
        base: &base {a: 1, b: 1}
        chained: &chained {<<: *base, b: 2}
        before: {b: 3, <<: *chained}
        listed: {<<: [*chained, *base], c: 4}
        text: >-
          folded
          line
";
    let manifest = format!("{HEAD}{body}");
    let theirs: Value = serde_json::from_str(
        &sites.plain().server.kubectl(&["annotate", "--local", "-f", "-", "-o", "json", "a=b"], &manifest),
    )
    .unwrap();
    assert_eq!(node_config(&run(&["render", "-"], &manifest).stdout)["containerd"], theirs["spec"]["containerd"]);
}

fn files_are_read_however_they_were_saved(_: &Sites) {
    let spec = json!({"files": [{"path": "/a", "content": "für 😀\nb\n"}]});
    let plain = format!("{HEAD}spec:\n  files:\n  - path: /a\n    content: |\n      für 😀\n      b\n");
    let wide = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", plain.replace('\n', "\r\n")).encode_utf16().flat_map(unit).collect::<Vec<u8>>()
    };
    let forms: [Vec<u8>; 8] = [
        plain.replace('\n', "\r\n").into(),
        format!("\u{feff}---\n{plain}").into(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
        format!("---\n# Source: chart/templates/empty.yaml\n---\nkind: Other\n---\n{plain}---\n").into(),
        config(&spec).replace('😀', r"\ud83d\ude00").into(),
        format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{}]}}"#, config(&spec)).into(),
        format!("{{\"kind\": \"Other\"}}\n{}\n", config(&spec)).into(),
    ];
    let wanted = run(&["render", "-"], &plain).stdout;
    for (index, form) in forms.iter().enumerate() {
        let outcome = run(&["render", "-"], form);
        assert!(!wanted.is_empty() && outcome.stdout == wanted, "form {index}: {outcome:#?}");
    }
}

fn files_past_a_limit_are_refused_by_name(_: &Sites) {
    let level = |number: usize| format!("a{number}: &a{number} [{}]\n", vec![format!("*a{}", number - 1); 9].join(","));
    let bomb = format!("a0: &a0 [x]\n{}", (1..20).map(level).collect::<String>());
    for (file, limit) in [
        (bomb, "alias"),
        ("[".repeat(100_000), "nesting"),
        ("- ".repeat(100_000), "nesting"),
        ("#".repeat(33 << 20), "size"),
    ] {
        let finding = &errors(file)[0];
        assert!(
            finding["rule"] == "input-limit"
                && finding["file"] == "<stdin>"
                && text(&finding["message"]).contains(limit),
            "{finding}"
        );
    }
}

fn variables_and_foreign_files_are_no_error(_: &Sites) {
    let body = "spec:
  cluster: {cidr: '${CIDR}'}
  onFailure: ${POLICY:=Block}
  kubelet:
    flags: [--node-labels=team=${TEAM}]
    config:
      maxPods: ${MAX_PODS:=110}
  files:
  - {path: /a, append: '${APPEND}', encoding: gzip+base64, contentFrom: {secret: {name: elsewhere, key: k}}}
";
    assert_eq!(errors(format!("{HEAD}{body}")), [Value::Null; 0]);
    assert_eq!(errors(format!("{HEAD}{}", body.replace("maxPods", "maxPod"))).len(), 1);
    for foreign in ["", "just text", "a: {{ .Values.a }}\n{{- end }}", "[1, 2]"] {
        assert_eq!(run(&["check", "-"], foreign).code, 0, "{foreign}");
    }
    assert_eq!(errors(format!("{HEAD}spec: [\n"))[0]["rule"], "syntax");
}

fn render_prints_what_the_controller_publishes(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", "hunter2");
    let plain = json!({"preNodeadmCommands": ["echo é"]});
    let mut fetched = merged(
        file_from("registry", "token"),
        &json!({"secretsManager": {"mode": "Fetch"}, "proxy": {"http": "http://proxy"}}),
    );
    fetched["files"]
        .as_array_mut()
        .unwrap()
        .push(json!({"path": "/b", "template": true, "content": "{{nodeGroup.name}}"}));
    s.add_template("t", fetched);
    s.add_deployment("workers", "t", 0);
    s.clone_machine("workers", "clone");
    s.add_machine("c", plain.clone());
    let published = s.userdata("clone");

    let outcome = live(&s, &["render", "--live", "-"], s.api.get(&s.template("t")).to_string());
    assert_eq!((outcome.stdout, outcome.stderr.contains("placeholder")), (published.clone(), false));
    let export = s.site.server.kubectl(
        &["get", "-n", &s.namespace, "-o", "yaml", "nact,machinedeployments,clusters,awsmanagedcontrolplanes,secrets"],
        "",
    );
    assert_eq!(run(&["render", "-"], export).stdout, published);
    let authority = s.site.server.file("tls.crt");
    let flags = [
        "--cluster-name",
        EKS_NAME,
        "--api-server-endpoint",
        ENDPOINT,
        "--service-cidr=10.96.0.0/12",
        "--certificate-authority",
        authority.to_str().unwrap(),
    ];
    assert_eq!(run(&[&["render", "-"], &flags[..]].concat(), config(&plain)).stdout, s.userdata("c"));
    let refused = run(&["render", "-"], config(&json!({"files": [{"path": "a"}]})));
    assert_eq!((refused.code, refused.stdout.as_str()), (1, ""));
}

fn nodeadm_parses_the_placeholders(_: &Sites) {
    for example in ["examples/machine-deployment.yaml", "examples/fleet/registry-mirror.yaml"] {
        let outcome = run(&["render", example], "");
        assert!(outcome.code == 0 && outcome.stderr.contains("placeholders"), "{outcome:#?}");
        assert_eq!(judge::nodeadm(&outcome.stdout)["cluster"]["name"], "PLACEHOLDER");
    }
}

fn show_hides_what_may_be_secret(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", "hunter2");
    let secret = json!({"secret": {"name": "registry", "key": "token"}});
    let spec = json!({
        "files": [{"path": "/token", "contentFrom": secret}, {"path": "/large", "content": "public line\n".repeat(2000)}],
        "users": [{"name": "ops", "passwdFrom": secret}],
        "preNodeadmCommands": ["# my command\n".repeat(2000)],
    });
    s.add_machine("inline", spec.clone());
    s.add_machine("fetched", merged(spec, &json!({"secretsManager": {"mode": "Fetch"}})));
    for name in ["inline", "fetched"] {
        let size = s.userdata(name).len();
        let shown = live(&s, &["show", name], "").stdout;
        assert!(
            shown.starts_with(&format!("{size} of 16384 bytes")) && shown.contains("--- /token: 7 bytes"),
            "{shown:.2000}"
        );
        assert!(shown.contains("public line") && shown.contains("# my command") && !shown.contains("hunter2"));
        assert_eq!(live(&s, &["show", name, "--show-secrets"], "").stdout.matches("hunter2").count(), 2);
    }
    let userdata = s.userdata("inline");
    let plain = run(&["show", "-"], &userdata).stdout;
    assert!(plain.contains("--- /large: 24000 bytes") && !plain.contains("hunter2"));
    for wrapped in [
        to_base64(userdata.as_bytes()).into_bytes(),
        gzip(userdata.as_bytes()),
        s.published("inline").to_string().into_bytes(),
    ] {
        assert_eq!(run(&["show", "-"], wrapped).stdout, plain);
    }
    assert_eq!([run(&["show", "-"], "neither").code, live(&s, &["show", "absent"], "").code], [2, 2]);
}

fn the_release_has_a_krew_manifest_and_there_are_completions(_: &Sites) {
    let dist = tempfile::tempdir().unwrap();
    let mut pack = Command::new(tools::python());
    // Any file will do for the binary.
    succeed(pack.arg(tools::repository("hack/plugin.py")).arg("/bin/true").env("DIST", dist.path()), b"");
    let release = clusterctl::release(dist.path());
    let platform = &nodeadm_e2e::api::read_yaml(&release.join("nodeadm.yaml"))[0]["spec"]["platforms"][0];
    let archive = fs::read(release.join(text(&platform["uri"]).rsplit('/').next().unwrap())).unwrap();
    assert_eq!(platform["sha256"], nodeadm_userdata::encoding::sha256(&archive));
    assert_eq!(succeed(Command::new("tar").arg("-tz"), &archive), "LICENSE\nkubectl-nodeadm\n");

    let script = cli::run(&["completion", "bash"], "").stdout
        + "\nCOMP_WORDS=(kubectl-nodeadm ch) COMP_CWORD=1\n$(complete -p kubectl-nodeadm | grep -o '_kubectl[_a-z-]*') kubectl-nodeadm ch\necho $COMPREPLY";
    assert_eq!(succeed(&mut Command::new("bash"), script.as_bytes()), "check\n");
}
