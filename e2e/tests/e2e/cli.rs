//! `render` and `show` beside a cluster or a real program. The offline tests are in `crates/cli/tests/`.

use std::fs;
use std::process::Command;

use nodeadm_e2e::api::{merged, text};
use nodeadm_e2e::cli::{self, config, live, run};
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::scenario::{EKS_NAME, ENDPOINT, Scenario};
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::{clusterctl, judge};
use nodeadm_node::encoding::{gzip, to_base64};
use serde_json::{Value, json};

use crate::contract::file_from;
use crate::facts::node_config;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING;
        yaml_is_read_as_kubectl_reads_it,
        render_prints_what_the_controller_publishes,
        show_hides_what_may_be_secret,
        the_release_has_a_krew_manifest_and_there_are_completions,
        kubectl_completes_the_plugin,
        kubectls_flags_work_on_either_side_of_the_subcommand,
    ];
    all.extend(tests![[Need::Program("nodeadm")]; nodeadm_parses_the_placeholders]);
    all
}

const HEAD: &str = "apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2\nkind: NodeadmConfig\nmetadata: {name: c}\n";

fn yaml_is_read_as_kubectl_reads_it(sites: &Sites) {
    let body = "spec:
  containerd:
    baseRuntimeSpec:
      anyValue:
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
        "ignoreChecks": ["secret-in-userdata"],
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
    assert_eq!(platform["sha256"], nodeadm_node::encoding::sha256(&archive));
    assert_eq!(
        succeed(Command::new("tar").arg("-tz"), &archive),
        "LICENSE\nkubectl-nodeadm\nkubectl_complete-nodeadm\n"
    );

    let script = cli::run(&["completion", "bash"], "").stdout
        + "\nCOMP_WORDS=(kubectl-nodeadm ch) COMP_CWORD=1\n$(complete -p kubectl-nodeadm | grep -o '_kubectl[_a-z-]*') kubectl-nodeadm ch\necho $COMPREPLY";
    assert_eq!(succeed(&mut Command::new("bash"), script.as_bytes()), "check\n");
}

fn kubectl_completes_the_plugin(sites: &Sites) {
    let s = Scenario::with_cluster(sites.plain());
    let folders = [tools::repository("crates/cli"), tools::built("kubectl-nodeadm").with_file_name("")];
    let path = std::env::join_paths(folders).unwrap();
    // The words offered, and then kubectl's code: 4 keeps the shell from offering files.
    let offered = |typed: &str| {
        let mut kubectl = s.site.server.kubectl_command();
        let answer = succeed(kubectl.env("PATH", &path).args(["__complete", "nodeadm"]).args(typed.split(' ')), b"");
        answer.lines().map(|line| line.split('\t').next().unwrap()).collect::<Vec<_>>().join(" ")
    };
    let namespace = &s.namespace;
    let rows = [
        ("", "check explain render show diff capacity migrate status doctor iam-policy completion help :4"),
        ("st", "status :4"),
        ("-n x do", "doctor :4"),
        ("status --all", "--all-namespaces :4"),
        ("status -o ", "text wide json :4"),
        ("check --output=s", "sarif :4"),
        ("iam-policy no", "node :4"),
        ("check ", ":0"),
        ("check /", ":0"),
        ("--context ", "main :4"),
        (&format!("status -n {namespace}"), &format!("{namespace} :4")),
        (&format!("-n {namespace} status "), "one :4"),
        (&format!("doctor -n {namespace} o"), "one :4"),
    ];
    for (typed, wanted) in rows {
        assert_eq!(offered(typed), wanted, "after {typed:?}");
    }
}

fn kubectls_flags_work_on_either_side_of_the_subcommand(sites: &Sites) {
    let s = Scenario::with_cluster(sites.plain());
    let kubeconfig = s.site.server.admin_kubeconfig();
    let reach = ["--kubeconfig", kubeconfig.to_str().unwrap(), "-n", &s.namespace];
    let rows: [(&[&str], i32, &str); 5] = [
        (&["--context", "main"], 0, &s.namespace),
        (&["--context", "other"], 2, "other"),
        (&["--as", "nobody"], 2, "you may not list clusters"),
        (&["--as", "nobody", "--as-group", "a", "--as-group", "system:masters"], 0, &s.namespace),
        (&["--as-group", "system:masters"], 2, "--as-group needs --as"),
    ];
    for (flags, code, said) in rows {
        let status = &["status", "one"][..];
        for words in [[&reach[..], flags, status], [status, &reach, flags], [flags, status, &reach]] {
            let outcome = run(&words.concat(), "");
            assert!(outcome.code == code && outcome.stderr.contains(said), "{words:?}: {outcome:#?}");
        }
    }
    assert!(
        run(&["-n", "team", "iam-policy", "node", "--all-clusters"], "").stdout.contains("cluster-api-nodeadm/team/*")
    );
    assert!(run(&["iam-policy", "node", "--all-clusters"], "").stdout.contains("cluster-api-nodeadm/*"));
}
