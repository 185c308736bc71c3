//! No secret is printed, and no user's text forges a line. `CASES` and `SEED` vary the run.

use std::fs;

use fastrand::Rng;
use nodeadm_api::Group;
use nodeadm_e2e::cli::{Outcome, command, config, finish, run};
use nodeadm_e2e::{strings, tools};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Digits, so that it can also be a number.
const CANARY: &str = "7391842650";
const CHECK_FORMATS: [&str; 4] = ["text", "json", "sarif", "github"];
const DIFF_FORMATS: [&str; 3] = ["text", "json", "markdown"];

/// Each piece holds the canary, so that one which is masked only in part is seen.
fn password(rng: &mut Rng) -> String {
    let joint = rng.choice(["", "", "@", ":", "/", "#", "?", "%", "'", "\"", "\\", " ", ",", "=", "é", "}"]).unwrap();
    format!("p{CANARY}{joint}q{CANARY}{}", rng.u16(..))
}

/// One spec for each place of a secret. Most also draw a finding there.
fn specs_with_secrets(rng: &mut Rng) -> Vec<Value> {
    let secret = password(rng);
    let scheme = rng.choice(["http://", "https://", "socks5://", "htp://"]).unwrap();
    let url = format!("{scheme}me:{secret}@proxy.example.com:3128");
    let name = rng.choice(["API_TOKEN", "DB_PASS", "AWS_SECRET_ACCESS_KEY", "SECRET_KEY_BASE", "password"]).unwrap();
    let number: u64 = CANARY.parse().unwrap();
    let auth = "[plugins.\"io.containerd.grpc.v1.cri\".registry.configs.a.auth]";
    vec![
        json!({"proxy": {"https": url}}),
        json!({"proxy": {"http": format!("me:{secret}@proxy:3128")}}),
        json!({"proxy": {"http": format!("http://me:{CANARY}x{}@proxy", rng.u16(..))}}),
        json!({"users": [{"name": "a", "passwd": secret}]}),
        json!({"users": [{"name": "a", "passwd": number, "password": secret}]}),
        json!({"instance": {"environment": {"default": {name: secret, "UPSTREAM": url}}}}),
        json!({"instance": {"environment": {"kubelet": {name: number}}}}),
        json!({"containerd": {"registries": [{"host": "docker.io", "mirrors": [{"url": url}]}]}}),
        json!({"containerd": {"registries": [{"host": url}]}}),
        json!({"containerd": {"config": format!("{auth}\nusername = 'me'\npassword = {}\n", json!(secret))}}),
        json!({"containerd": {"config": format!("{auth}\nauth = '''\n{secret}\n'''\n")}}),
        json!({"containerd": {"baseRuntimeSpec": {"process": {"env": [format!("{name}={secret}")]}}}}),
        json!({"kubelet": {"config": {"staticPodURLHeader": {"X-Login": [secret]}}}}),
        json!({"kubelet": {"flags": [format!("--manifest-url-header=Authorization:Bearer {CANARY}")]}}),
        json!({"cluster": {"apiServerEndpoint": url}}),
        json!({"secretsManager": {"endpoint": url}}),
        json!({"files": [{"path": "/a", "contentFrom": {"secret": {"name": "s", "key": "a"}}}]}),
    ]
}

/// A Secret and a config, in YAML's block style or as JSON on one line.
fn manifests(rng: &mut Rng, mut spec: Value) -> String {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"},
        "stringData": {"a": password(rng), "b": format!("{CANARY}\n{CANARY}: {CANARY}\n")}, "data": {"c": CANARY}});
    // A warning, whose line may be that of every secret.
    spec["ntp"] = json!({"enabled": true});
    let objects = [secret, serde_json::from_str(&config(&spec)).unwrap()];
    match rng.u8(..3) {
        0 => json!({"kind": "List", "items": objects}).to_string(),
        1 => objects.map(|object| object.to_string()).join("\n---\n"),
        _ => objects.map(|object| serde_yaml::to_string(&object).unwrap()).join("---\n"),
    }
}

/// Files in a folder of their own.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Folder {
        let folder = TempDir::new().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        Folder(folder)
    }

    fn run(&self, arguments: &[&str]) -> Outcome {
        finish(command().current_dir(self.0.path()).args(arguments), "")
    }

    /// What every command would put in a log, by its format. `old` and `new` are files of manifests.
    fn logs(&self, old: &str, new: &str) -> Vec<(&'static str, Outcome)> {
        let mut logs = Vec::from(CHECK_FORMATS.map(|format| (format, self.run(&["check", "-o", format, "--", new]))));
        logs.extend(DIFF_FORMATS.map(|format| (format, self.run(&["diff", "-o", format, "--", old, new]))));
        logs.push(("text", self.run(&["diff", "--", new, old])));
        let [rendered, migrated] = ["render", "migrate"].map(|command| self.run(&[command, "--", new]));
        logs.push(("text", run(&["show", "-"], &rendered.stdout)));
        logs.extend([rendered, migrated].map(|outcome| ("text", Outcome { stdout: String::new(), ..outcome })));
        logs
    }
}

#[track_caller]
fn assert_hidden(outcome: &Outcome, input: &str) {
    let shows = outcome.stdout.contains(CANARY) || outcome.stderr.contains(CANARY);
    assert!(!shows && (0..=2).contains(&outcome.code), "{input}\n{outcome:#?}");
}

#[test]
fn no_command_prints_a_secret() {
    let rng = &mut strings::seeded();
    let mut masked = 0;
    for _ in 0..strings::setting("CASES", 1) {
        for (old, new) in specs_with_secrets(rng).into_iter().zip(specs_with_secrets(rng)) {
            let old = if rng.bool() { old } else { json!({}) };
            let [old, new] = [old, new].map(|spec| manifests(rng, spec));
            for (_, outcome) in Folder::with(&[("old", &old), ("new", &new)]).logs("old", "new") {
                assert_hidden(&outcome, &format!("{old}\n\n{new}"));
                masked += usize::from(outcome.stdout.contains("(hidden"));
            }
        }
    }
    assert!(masked > 0, "the secrets reach no output");
}

#[test]
fn a_slip_in_the_yaml_prints_no_secret() {
    let rng = &mut strings::seeded();
    let mut unreadable = 0;
    for _ in 0..strings::setting("CASES", 1) * 15 {
        let folder = Folder::with(&[]);
        for (index, spec) in specs_with_secrets(rng).into_iter().enumerate() {
            let mut text = manifests(rng, spec);
            let places: Vec<usize> = text.match_indices(['\n', '{', '[']).map(|(at, _)| at + 1).collect();
            let slip = rng.choice(["\t", " ", "\"", "'", "]", "@", "*", "- ", "a: b: ", "\0"]).unwrap();
            text.insert_str(rng.choice(places).unwrap(), slip);
            fs::write(folder.0.path().join(format!("{index}.yaml")), text).unwrap();
        }
        for format in CHECK_FORMATS {
            let outcome = folder.run(&["check", "-o", format, "."]);
            assert_hidden(&outcome, "");
            unreadable += outcome.stdout.matches("[syntax]").count();
        }
    }
    assert!(unreadable > 0, "the slips break nothing");
}

#[test]
fn a_secret_is_found_behind_an_alias_a_repeated_key_or_a_comment() {
    let head = format!("apiVersion: {}\nkind: NodeadmConfig\nmetadata: {{name: c}}\n", Group::Own.api_version());
    for spec in [
        format!("{{typo: &a x{CANARY}, users: [{{name: a, passwd: *a}}]}}"),
        format!("{{users: [{{name: a, passwd: x{CANARY}, passwd: b}}]}}"),
        format!("{{typo: 1}} # passwd: {CANARY}"),
        format!("{{typo: \"http://me:{CANARY}\\u0040proxy\"}}"),
        format!("{{typo: [${{A}}], users: [{{passwd: x{CANARY}}}]}}"),
        format!("{{instance: {{environment: {{default: {{HARMLESS: {CANARY}}}}}}}}}"),
    ] {
        let outcome = run(&["check", "-"], format!("{head}spec: {spec}\n"));
        assert_hidden(&outcome, &spec);
        assert!(outcome.stdout.contains("(hidden)"), "{outcome:#?}");
    }
}

#[test]
fn a_password_from_a_variable_of_a_class_is_hidden() {
    let class = fs::read_to_string(tools::repository("templates/clusterclass-eks-nodeadm.yaml")).unwrap();
    let class = class
        .replace("enabledIf:", "description:")
        .replace("{type: integer, minimum: 1}", &format!("{{type: string, default: x{CANARY}}}"))
        .replace(
            "            - op: add\n              path: /spec/template/spec/kubelet/config/maxPods\n",
            "            - {op: add, path: /spec/template/spec/users, value: [{name: a}]}\n            \
             - op: add\n              path: /spec/template/spec/users/0/passwd\n",
        );
    let outcome = run(&["check", "-"], &class);
    assert_hidden(&outcome, &class);
    assert!(
        outcome.stdout.contains("look like a hash") && outcome.stdout.contains("default: (hidden)"),
        "{outcome:#?}"
    );
}

#[test]
fn the_rest_of_a_masked_line_and_its_column_stay() {
    let manifest = config(&json!({"users": [{"name": "a", "passwd": format!("$6${CANARY}"), "typo": 1}]}));
    let shown = run(&["check", "-"], &manifest).stdout;
    let column = manifest.find("\"typo").unwrap() + 1;
    assert!(shown.contains(&format!("<stdin>:1:{column}\n")), "{shown}");
    assert!(shown.contains("\"passwd\":(hidden),\"typo\":1"), "{shown}");
}

#[test]
fn secrets_are_exact_where_they_are_asked_for() {
    let (url, hosts) = (format!("http://me:{CANARY}@proxy"), "::1 localhost\n##[a]\n");
    let spec = json!({"proxy": {"https": url}, "files": [{"path": "/a", "content": hosts}], "ignoreChecks": ["credentials-in-nodeconfig"]});
    let userdata = run(&["render", "-"], config(&spec)).stdout;
    let shown = run(&["show", "--show-secrets", "-"], &userdata).stdout;
    assert!(userdata.contains(&url) && shown.contains(&url) && shown.contains(&format!("\n{hosts}")), "{shown}");
}

#[test]
fn a_diff_shows_that_a_hidden_credential_changes() {
    let [old, new] = ["a", "b"].map(|token| config(&json!({"preNodeadmCommands": [format!("TOKEN={token}"), "go"]})));
    let shown = Folder::with(&[("old", &old), ("new", &new)]).run(&["diff", "old", "new"]).stdout;
    assert!(shown.contains("  - TOKEN=(hidden-old)\n  + TOKEN=(hidden-new)\n    go\n"), "{shown}");
}

/// Each kind of line that `doctor` quotes.
fn consoles(text: &str) -> [String; 4] {
    [
        format!("fatal Command failed {{\"error\": \"{text}\"}}"),
        format!("nodeadm-bootstrap: step a: retrying in 5s: {text}"),
        format!("nodeadm-bootstrap: step a: FAILED {text}"),
        format!("nodeadm-bootstrap: node not registered after 60s: kubelet is failed: {text}"),
    ]
}

#[test]
fn doctor_quotes_no_secret_from_a_log() {
    let rng = &mut strings::seeded();
    for _ in 0..strings::setting("CASES", 1) {
        let secret = password(rng);
        // The third is cut short in the middle of its password.
        let texts = [
            format!("proxyconnect http://me:{secret}@proxy: refused"),
            format!("toml: password = \\\"{secret}\\\""),
            format!("{} http://me:{}@proxy", "a".repeat(450), secret.repeat(40)),
            format!("bad variable API_TOKEN={secret}"),
        ];
        for log in texts.iter().flat_map(|text| consoles(text)) {
            let outcome = run(&["doctor", "--console-log", "-"], &log);
            assert_hidden(&outcome, &log);
            assert!(outcome.stdout.contains("(hidden)"), "{outcome:#?}");
        }
    }
}

#[test]
fn a_malformed_kubeconfig_is_not_quoted() {
    for user in [format!("\n    token: a{CANARY}\n     client-key-data: {CANARY}"), format!(" a{CANARY}")] {
        let kubeconfig = format!("users:\n- name: a\n  user:{user}\n");
        let outcome = Folder::with(&[("config", &kubeconfig)]).run(&["show", "a", "--kubeconfig", "config"]);
        assert_hidden(&outcome, &kubeconfig);
        assert!(outcome.stderr.contains("failed to parse kubeconfig"), "{outcome:#?}");
    }
}

/// Fit for a file's name too.
fn hostile(rng: &mut Rng) -> String {
    #[rustfmt::skip]
    const PIECES: [&str; 20] = [
        "\n::error::forged", "\r::error::forged", "\n  ::error::forged", "::error::forged", "##[error]forged", "###[[",
        "##vso[task.complete]", "\u{1b}[2J", "\u{1b}]0;a\u{7}", "\u{9b}2J", "\u{7f}", "\u{85}", "\u{202e}", "\u{2066}",
        "\u{2028}", "`", "\n```\n# forged", "` <img src=a> `", "\n### forged", "%0A::error::forged",
    ];
    (0..rng.usize(1..5)).map(|_| rng.choice(PIECES).unwrap()).collect()
}

#[track_caller]
fn assert_not_forged(format: &str, outcome: &Outcome) {
    let is_unsafe = |character: char| {
        (character.is_control() && character != '\t') || "\u{202e}\u{2066}\u{2028}".contains(character)
    };
    assert!((0..=2).contains(&outcome.code), "{outcome:#?}");
    for line in outcome.stdout.split('\n').chain(outcome.stderr.split('\n')) {
        let is_ours = format == "github" && (line.starts_with("::error file=") || line.starts_with("::warning file="));
        let is_command = line.trim_start().starts_with("::") && !is_ours;
        let has_mark = line.contains("##[") || line.contains("##vso[");
        assert!(!is_command && !has_mark && !line.contains(is_unsafe), "{line:?} in {outcome:#?}");
    }
    match format {
        "markdown" => assert_markdown_holds(&outcome.stdout),
        "json" | "sarif" if !outcome.stdout.is_empty() => drop(outcome.json()),
        _ => {}
    }
}

/// Outside code spans and fences, nothing of the hostile text is left to act.
#[track_caller]
fn assert_markdown_holds(markdown: &str) {
    let ticks = |text: &str| text.len() - text.trim_start_matches('`').len();
    let mut fence = 0;
    for line in markdown.lines() {
        if fence > 0 {
            fence = if ticks(line.trim_start()) >= fence { 0 } else { fence };
        } else if ticks(line) >= 3 {
            assert!(line.ends_with("`diff"), "{markdown}");
            fence = ticks(line);
        } else {
            let (mut outside, mut rest) = (String::new(), line);
            while let Some(start) = rest.find(['`', '\\']) {
                outside += &rest[..start];
                let opening = "`".repeat(ticks(&rest[start..]));
                rest = if opening.is_empty() {
                    &rest[rest.ceil_char_boundary(start + 2)..]
                } else {
                    rest[start + opening.len()..].split_once(&opening).expect(markdown).1
                };
            }
            outside += rest;
            let is_forged = outside.contains("<img") || line.trim_start_matches(['#', ' ']).starts_with("forged");
            assert!(!is_forged, "{markdown}");
        }
    }
    assert_eq!(fence, 0, "{markdown}");
}

#[test]
fn no_manifest_or_file_name_forges_a_line() {
    let rng = &mut strings::seeded();
    let mut headings = 0;
    for _ in 0..strings::setting("CASES", 1) * 5 {
        let [name, key, text, file] = [(); 4].map(|()| hostile(rng));
        let object = |version: &str, kind: &str, name: &str, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": key}, "spec": spec});
        let own = |name: &str, spec| object(&Group::Own.api_version(), "NodeadmConfig", name, spec);
        let accepted = |last: &str| {
            json!({"preNodeadmCommands": [text, last], "containerd": {"baseRuntimeSpec": {&key: last}},
                "files": [{"path": "/a", "contentFrom": {"secret": {"name": name, "key": key}}}]})
        };
        let refused = json!({&key: text, "files": [{"path": format!("/{text}"), "permissions": text}]});
        let eks = object(&Group::Shared.api_version(), "EKSConfig", &name, json!({&key: text}));
        let old = own(&name, accepted("a")).to_string();
        let pair = format!("{}\n---\n{}\n---\n{eks}", own(&name, accepted("b")), own(&text, json!({})));
        for new in [pair, own(&name, refused).to_string(), format!("a: \"{text}\n{key}")] {
            let folder = Folder::with(&[("old", &old), (&file, &new)]);
            for (format, outcome) in folder.logs("old", &file) {
                assert_not_forged(format, &outcome);
                headings +=
                    usize::from(format == "markdown" && outcome.stdout.lines().any(|line| line.starts_with("### ")));
            }
        }
        for arguments in [["check", &format!("absent{file}")], ["check", &format!("--{file}")], ["show", &file]] {
            assert_not_forged("text", &run(&arguments, ""));
        }
    }
    assert!(headings > 0, "no diff was printed");
}

#[test]
fn json_and_titles_keep_hostile_names_as_text() {
    let name = "a\n##[b]\u{202e}\u{7f}";
    let named =
        |name: &str, spec| config(&spec).replace("\"c\"", &json!(name).to_string().replace('\u{7f}', "\\u007f"));
    let report = run(&["check", "-o", "json", "-"], named(name, json!({"typo": 1}))).json();
    assert_eq!(report["findings"][0]["object"], format!("NodeadmConfig/{name}"));
    let two = format!("{}\n---\n{}", named(name, json!({})), named("d", json!({"preNodeadmCommands": ["a"]})));
    let rendered = run(&["render", "-"], two).stdout;
    assert!(rendered.contains("# NodeadmConfig default/a\\n##\\[b]\\u{202e}\\u{7f}\n"), "{rendered}");
}

#[test]
fn no_userdata_or_console_forges_a_line() {
    let rng = &mut strings::seeded();
    for _ in 0..strings::setting("CASES", 1) * 15 {
        let [header, text] = [(); 2].map(|()| hostile(rng));
        let encoded: String = header.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let folded = header.replace(['\n', '\r'], "\n ");
        let file = json!({"path": text, "owner": text, "permissions": header, "content": text});
        let parts = [
            format!("Content-Type: a/{folded}\nContent-Disposition: attachment; filename*=utf-8''{encoded}\n\n{text}"),
            format!("Content-Type: text/cloud-config\n\n{}", json!({"write_files": [file], &text: header})),
            format!("Content-Type: application/node.eks.aws\n\n{text}"),
        ];
        let userdata = format!("Content-Type: multipart/mixed; boundary=b\n\n--b\n{}\n--b--\n", parts.join("\n--b\n"));
        let outcome = run(&["show", "-"], userdata);
        assert_not_forged("text", &outcome);
        assert_eq!(outcome.stdout.matches("\n=== ").count(), 3, "{outcome:#?}");
        assert_not_forged("text", &run(&["doctor", "--console-log", "-"], rng.choice(consoles(&text)).unwrap()));
    }
}
