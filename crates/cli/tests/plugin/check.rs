//! `check`, and how files are read.

use std::fs;

use nodeadm_e2e::api::{items, read_yaml, text};
use nodeadm_e2e::cli::{config, run};
use nodeadm_e2e::tools;
use nodeadm_node::limits::REFERENCED_BYTES;
use serde_json::{Value, json};

const HEAD: &str = "apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2\nkind: NodeadmConfig\nmetadata: {name: c}\n";

fn load(file: &str) -> Vec<Value> {
    read_yaml(&tools::repository(&format!("e2e/cases/{file}")))
}

fn errors(manifest: impl AsRef<[u8]>) -> Vec<Value> {
    let report = run(&["check", "-o", "json", "-"], manifest).json();
    items(&report["findings"]).iter().filter(|finding| finding["severity"] == "error").cloned().collect()
}

#[test]
fn the_cases_and_examples_get_their_exit_codes() {
    let check = |case: &Value| run(&["check", "--kubernetes-version=1.34", "-"], config(&case["spec"]));
    for case in load("arrives.yaml") {
        assert_eq!(check(&case).code, 0, "{}", case["name"]);
    }
    for mut case in load("refused.yaml") {
        if case["name"] == "secret-missing" {
            case["spec"]["ignoreChecks"] = json!(["secret-in-userdata"]);
        }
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
    assert!(outcome.code == 0 && outcome.stderr.contains("Checked 24 configs"), "{outcome:#?}");
    let readme = fs::read_to_string(tools::repository("README.md")).unwrap();
    let outcome = run(&["check", "-"], readme.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap());
    assert!(outcome.stdout.is_empty() && outcome.stderr.contains("Checked 1 config"), "{outcome:#?}");
    assert_eq!([run(&["check"], "").code, run(&["check", "absent.yaml"], "").code], [2, 2]);
}

#[test]
fn a_finding_has_its_place_in_every_format() {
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

#[test]
fn the_version_comes_from_the_deployment_or_the_flag() {
    let example = fs::read_to_string(tools::repository("examples/machine-deployment.yaml")).unwrap();
    let example = example.replace(tools::EXAMPLE_VERSION, "v1.33.0");
    let manifest = example.replace("--node-labels=team=data", "--register-schedulable=false");
    assert_eq!(errors(&manifest).len(), 0);
    assert_eq!(errors(manifest.replace("v1.33.0", "v1.34.0"))[0]["path"], "spec.template.spec.kubelet.flags[0]");
    assert_eq!(run(&["check", "--kubernetes-version", "v1.34.1", "-"], &manifest).code, 1);
}

#[test]
fn files_are_read_however_they_were_saved() {
    let spec = json!({"files": [{"path": "/a", "content": "für 😀\nb\n"}]});
    let plain = format!("{HEAD}spec:\n  files:\n  - path: /a\n    content: |\n      für 😀\n      b\n");
    let wide = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", plain.replace('\n', "\r\n")).encode_utf16().flat_map(unit).collect::<Vec<u8>>()
    };
    let forms: [Vec<u8>; 9] = [
        plain.replace("spec:\n", &format!("spec:\n{}", "  # a comment\n".repeat(200))).into(),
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

#[test]
fn files_past_a_limit_are_refused_by_name() {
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

#[test]
fn variables_and_foreign_files_are_no_error() {
    let body = "spec:
  ignoreChecks: [secret-in-userdata]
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
        let folder = nodeadm_e2e::tree::folder_of(&format!("=== foreign.yaml\n{foreign}"));
        assert_eq!(run(&["check", folder.path().to_str().unwrap()], "").code, 0, "{foreign}");
    }
    assert_eq!(errors(format!("{HEAD}spec: [\n"))[0]["rule"], "syntax");
}

#[test]
fn a_file_in_another_encoding_is_refused_by_name() {
    let unmarked: Vec<u8> = HEAD.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, line, cause) in [
        ([HEAD.as_bytes(), b"# f\xfcr\n"].concat(), 4, "not UTF-8"),
        ([b"\xff\xfe", &unmarked[..], b"a"].concat(), 4, "not valid UTF-16"),
        (unmarked, 1, "byte order mark"),
    ] {
        let finding = &errors(bytes)[0];
        assert!(finding["line"] == line && text(&finding["message"]).contains(cause), "{finding}");
    }
}

#[test]
fn an_unknown_name_only_warns_if_the_name_holds_a_variable() {
    for (kubelet, count) in [
        (json!({"flags": ["--${FLAG}=1"]}), 0),
        (json!({"flags": ["--no-such-flag=${VALUE}"]}), 1),
        (json!({"flags": ["--feature-gates=${GATE}=true"]}), 0),
        (json!({"config": {"${KEY}": 1}}), 0),
        (json!({"config": {"featureGates": {"${GATE}": true}}}), 0),
        (json!({"flags": ["--feature-gates=NoSuchGate=true,${GATE}=true"]}), 1),
    ] {
        assert_eq!(errors(config(&json!({"kubelet": kubelet}))).len(), count, "{kubelet}");
    }
}

/// Each row has the rule that finds an error in the spec as it is written, and whether a variable could end that error.
const WITH_VARIABLES: &str = r#"
file-template stands files: [{path: /a, template: true, content: "{{cluster.nmae}} ${X}"}]
file-template stands files: [{path: /a, template: true, content: "${{cluster.nmae}}"}]
file-template stands files: [{path: "/${X}", template: true, content: "${X} {{#if cluster.name}}"}]
file-template stands files: [{path: /a, template: true, content: "echo ${NAME:-{{cluster.nmae}}}"}]
file-template doubted files: [{path: /a, template: true, content: "{{cluster.${FIELD} }}"}]
file-path doubted files: [{path: "${FOLDER}/a"}]
file-permissions doubted files: [{path: /a, permissions: "0${MODE}"}]
file-encoding doubted files: [{path: /a, encoding: gzip+base64, content: "${DATA}"}]
file-encoding stands files: [{path: /a, encoding: base64, content: "not base64! ${X}"}]
path-rewritten stands files: [{path: /etc/containerd/config.toml, content: "${X}"}]
drop-in doubted files: [{path: /etc/eks/nodeadm.d/a.yaml, content: "${ALL}"}]
drop-in stands files: [{path: /etc/eks/nodeadm.d/a.yaml, content: "kind: Other # ${X}"}]
certificate doubted trustedCAs: [{content: "${CA}"}]
kubelet-label stands kubelet: {flags: ["--node-labels=node-role.kubernetes.io/worker=,team=${TEAM}"]}
kubelet-label doubted kubelet: {flags: ["--node-labels=team=${TEAM}"]}
kubelet-flag-value doubted kubelet: {flags: ["--max-pods=${PODS}"]}
kubelet-flag-value stands kubelet: {flags: ["--max-pods=many --node-ip=${IP}"]}
kubelet-taint doubted kubelet: {flags: ["--register-with-taints=a=b:${EFFECT}"]}
kubelet-late-failure doubted kubelet: {flags: ["--cpu-manager-policy=${POLICY}"]}
kubelet-config-type doubted kubelet: {config: {shutdownGracePeriod: "${SECONDS}s"}}
kubelet-config-unknown stands kubelet: {config: {maxPod: "${PODS}"}}
containerd-toml doubted containerd: {config: "oom_score = ${SCORE}"}
containerd-toml stands containerd: {config: "state = '${DIR}'\n[unclosed"}
proxy doubted proxy: {https: "http://${HOST}:${PORT}"}
registry doubted containerd: {registries: [{host: docker.io, mirrors: [{url: "${MIRROR}/v2"}]}]}
local-storage doubted instance: {localStorage: {strategy: "${STRATEGY}", disabledMounts: [PodLogs]}}
command-al2 stands preNodeadmCommands: ["/etc/eks/bootstrap.sh ${NAME}"]
swap doubted {preNodeadmCommands: [swapon /swap], kubelet: {config: {failSwapOn: "${FAIL}"}}}
swap stands {preNodeadmCommands: [swapon /swap], kubelet: {config: {maxPods: "${PODS}"}}}
secret-in-userdata stands files: [{path: "/${X}", contentFrom: {secret: {name: "${X}-s", key: k}}}]
secret-in-userdata doubted {secretsManager: {mode: "${MODE}"}, files: [{path: /a, contentFrom: {secret: {name: s, key: k}}}]}
"#;

#[test]
fn an_error_only_warns_if_filling_in_a_variable_could_end_it() {
    let is_wrong = |row: &&str| {
        let [rule, wanted, spec] = row.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let report = run(&["check", "-o", "json", "-"], format!("{HEAD}spec:\n  {spec}\n")).json();
        let mut found = items(&report["findings"]).iter().filter(|finding| finding["rule"] == rule).peekable();
        let is_right = match wanted {
            "stands" => found.any(|finding| finding["severity"] == "error"),
            _ => {
                found.peek().is_some()
                    && found.all(|finding| text(&finding["message"]).starts_with("unless its variable"))
            }
        };
        if !is_right {
            println!("{row}: {}", report["findings"]);
        }
        !is_right
    };
    assert_eq!(WITH_VARIABLES.trim().lines().filter(is_wrong).count(), 0);
}

#[test]
fn a_variable_in_a_flow_list_keeps_its_name() {
    let body = "spec:\n  preNodeadmCommands: [echo ${ONE} ${TWO:=2}, 'echo \"$<_>\"']\n";
    let rendered = run(&["render", "-"], format!("{HEAD}{body}")).stdout;
    let quoted =
        run(&["render", "-"], format!("{HEAD}{}", body.replace("[echo", "['echo").replace("2},", "2}',"))).stdout;
    assert!(!rendered.is_empty() && rendered == quoted, "{rendered}");
}

#[test]
fn a_variable_in_a_flow_list_does_not_change_how_the_rest_of_the_file_is_read() {
    let other = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a, finalizers: [${X:-é}, ${Y:-${Z:-a,b}}]}}\n";
    for command in [
        "echo ${V:-1.2}",
        "echo $<______> ${V:-1.2}",
        "echo ${V:-1.2}\n    and\n\n\n    ${W}",
        r#""echo ${V:-\"1.2\"} ${W:-\x41}""#,
        "'echo ${V:-''1.2''}'",
        "| # ${W:-1.3}\n    echo ${V:-1.2} ${#a[@]}",
        ">\n    echo ${V:-1.2}\n    ${W:-a}",
        "!!str &a echo ${V:-1.2} # ${W:-1.3}",
    ] {
        let alone = format!("{HEAD}spec:\n  preNodeadmCommands:\n  - {command}\n");
        let both = format!("{alone}{other}");
        let rendered = run(&["render", "-"], &alone).stdout;
        assert!(rendered.contains("1.2"), "{command}");
        assert_eq!(run(&["render", "-"], &both).stdout, rendered, "{command}");
        assert_eq!(run(&["check", "--strict", "-"], &both).code, run(&["check", "--strict", "-"], &alone).code);
        let folder = tempfile::tempdir().unwrap();
        let [old, new] = ["old.yaml", "new.yaml"].map(|name| folder.path().join(name).display().to_string());
        fs::write(&old, &both).unwrap();
        fs::write(&new, both.replace("1.2", "1.3")).unwrap();
        assert!(run(&["diff", &old, &new], "").stdout.contains("1.3"), "{command}");
    }
}

#[test]
fn a_syntax_error_after_a_variable_in_a_flow_list_is_marked_at_its_own_line() {
    let found = errors(format!("{HEAD}spec:\n  preNodeadmCommands: [${{A}}]\n  onFailure: a: b\n"));
    assert_eq!((&found[0]["rule"], &found[0]["line"]), (&json!("syntax"), &json!(6)));
}

#[test]
fn each_of_many_groups_gets_its_own_findings() {
    let group = |number: usize| {
        let flag = if number.is_multiple_of(3) { format!("--no-such-{number}") } else { "--v=2".to_owned() };
        let head = HEAD.replace("name: c", &format!("name: c{number}"));
        format!("{head}spec: {{kubelet: {{flags: [{flag}]}}}}\n---\n")
    };
    let report = run(&["check", "-o", "json", "--kubernetes-version=1.34", "-"], String::from_iter((0..60).map(group)));
    let report = report.json();
    assert_eq!(items(&report["findings"]).len(), 20);
    for (finding, number) in items(&report["findings"]).iter().zip((0..).step_by(3)) {
        assert_eq!(finding["line"], number * 5 + 4);
        assert!(finding.to_string().contains(&format!("no-such-{number}")), "{finding}");
    }
}

#[test]
fn an_unknown_field_is_marked_at_its_name_and_a_wrong_type_at_its_value() {
    assert_eq!(errors(format!("{HEAD}spec:\n  onFailur: Block\n"))[0]["column"], 3);
    assert_eq!(errors(format!("{HEAD}spec:\n  onFailure: 1\n"))[0]["column"], 14);
}

#[test]
fn references_past_the_controllers_limit_are_refused() {
    let value = "a".repeat(REFERENCED_BYTES / 2 + 1);
    let secret =
        |name| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"k": value}});
    let file = |name| json!({"path": format!("/{name}"), "contentFrom": {"secret": {"name": name, "key": "k"}}});
    let spec = json!({"files": [file("a"), file("b")], "kubelet": {"labels": {"team": "${TEAM}"}}});
    let found = errors(format!("{}\n---\n{}\n---\n{}", secret("a"), secret("b"), config(&spec)));
    let message = format!("the spec refers to over {REFERENCED_BYTES} bytes");
    assert!(found.len() == 1 && found[0]["rule"] == "input-limit" && found[0]["message"] == message, "{found:#?}");
}
