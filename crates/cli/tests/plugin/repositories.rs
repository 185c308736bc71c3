//! Repositories as people keep them: with charts, overlays, a folder for each cluster, and slips.

use std::fs;

use nodeadm_e2e::api::{items, text};
use nodeadm_e2e::cli::{self, Outcome, TEMPLATE};
use serde_json::Value;

const DEPLOYMENT: &str = "apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: group}
spec:
  clusterName: demo
  template:
    spec:
      version: v1.34.0
      bootstrap:
        configRef:
          apiGroup: nodeadm.bootstrap.cluster.x-k8s.io
          kind: NodeadmConfigTemplate
          name: workers
";

fn write_tree(files: &[(&str, &str)]) -> tempfile::TempDir {
    let tree = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = tree.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    tree
}

fn in_tree(files: &[(&str, &str)], arguments: &[&str]) -> Outcome {
    let tree = write_tree(files);
    cli::finish(cli::command().current_dir(tree.path()).args(arguments), "")
}

fn findings(files: &[(&str, &str)]) -> Vec<Value> {
    items(&in_tree(files, &["check", "-o", "json", "."]).json()["findings"]).to_vec()
}

#[track_caller]
fn assert_says(outcome: &Outcome, code: i32, notes: &[&str]) {
    assert!(outcome.code == code && notes.iter().all(|note| outcome.stderr.contains(note)), "{outcome:#?}");
}

fn mistyped() -> String {
    TEMPLATE.replace("maxPods", "maxPod")
}

#[test]
fn a_chart_with_no_release_is_named_and_its_plain_manifests_are_checked() {
    let templated = format!("{{{{- if .Values.on }}}}\n{TEMPLATE}{{{{- end }}}}\n");
    let mut files = vec![
        ("chart/Chart.yaml", "apiVersion: v2\nname: nodes\n"),
        ("chart/templates/workers.yaml", &templated),
        ("prod/settings.yaml", "on: true\n"),
        ("workers.yaml", TEMPLATE),
    ];
    let notes =
        ["in full: chart, which is a Helm chart", "in full: prod/settings.yaml", "Checked 1 config: 0 errors, 0 w"];
    assert_says(&in_tree(&files, &["check", "."]), 0, &notes);
    assert_says(&in_tree(&files, &["render", "."]), 0, &notes[..1]);
    // As a pre-commit hook names them.
    assert_says(&in_tree(&files, &["check", "chart/templates/workers.yaml"]), 0, &notes[..1]);
    assert_eq!(in_tree(&files[1..], &["check", "."]).code, 1);
    let wrong = mistyped();
    files.push(("chart/templates/plain.yaml", &wrong));
    assert_says(&in_tree(&files, &["check", "."]), 1, &["Checked 2 configs: 1 error"]);
}

#[test]
fn a_missing_tool_is_an_error_that_names_it() {
    let release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: r}, \
                   spec: {chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: flux-system}}}}}";
    let overlay = [("prod/kustomization.yaml", "resources: [workers.yaml]\n"), ("prod/workers.yaml", TEMPLATE)];
    let chart = [("chart/Chart.yaml", "apiVersion: v2\nname: nodes\n"), ("release.yaml", release)];
    for (files, says) in [(overlay, "building prod needs kustomize"), (chart, "in release.yaml needs helm")] {
        let tree = write_tree(&files);
        for arguments in [&["check", "."][..], &["render", "."], &["capacity", "."], &["diff", ".", "."]] {
            let mut command = cli::command();
            command.env("PATH", tree.path()).current_dir(tree.path()).args(arguments);
            assert_says(&cli::finish(&mut command, ""), 2, &[says]);
        }
    }
}

#[test]
fn empty_input_is_an_error() {
    for input in ["", "\n", "# nothing\n---\n", "Error: accumulating resources\n"] {
        let example = "examples/machine-deployment.yaml";
        let commands = [
            &["check", "-"][..],
            &["render", "-"],
            &["capacity", "-"],
            &["diff", "-", example],
            &["diff", example, "-"],
        ];
        for arguments in commands {
            assert_says(&cli::run(arguments, input), 2, &["<stdin> holds no Kubernetes object"]);
        }
    }
}

#[cfg(unix)]
#[test]
fn a_linked_folder_is_read_and_a_broken_link_is_named() {
    let tree = write_tree(&[("elsewhere/workers.yaml", &mistyped()), ("clusters/notes.txt", "")]);
    for (link, target) in
        [("clusters/prod", "../elsewhere"), ("elsewhere/loop", "../clusters"), ("clusters/gone", "../gone")]
    {
        std::os::unix::fs::symlink(target, tree.path().join(link)).unwrap();
    }
    let outcome = cli::finish(cli::command().current_dir(tree.path()).args(["check", "clusters"]), "");
    assert_says(&outcome, 1, &["Checked 1 config: 1 error", "clusters/gone, which is a link that leads nowhere"]);
    assert!(outcome.stdout.contains("clusters/prod/workers.yaml:10:"), "{outcome:#?}");
}

#[test]
fn exclude_matches_at_any_depth() {
    let wrong = mistyped();
    let files = [("apps/tests/bad.yaml", wrong.as_str()), ("apps/workers.yaml", TEMPLATE)];
    for (pattern, code) in
        [("tests", 0), ("tests/", 0), ("./apps/tests", 0), ("bad.*", 0), ("apps/**/b*", 0), ("test", 1), ("apps/b*", 1)]
    {
        for paths in [&["."][..], &["apps"], &["apps/tests/bad.yaml", "apps/workers.yaml"]] {
            for command in ["check", "render"] {
                let outcome = in_tree(&files, &[&[command, "--exclude", pattern], paths].concat());
                assert_eq!(outcome.code, code, "{pattern} {paths:?} {outcome:#?}");
            }
        }
    }
    assert_eq!(in_tree(&files, &["diff", "--exclude", "tests", ".", "."]).code, 0);
    assert_says(&in_tree(&files, &["check", "--exclude", "[", "."]), 2, &["--exclude"]);
    // A folder that is given is never left out for the name of one above it.
    assert_eq!(in_tree(&files, &["check", "--exclude", "apps", "apps/tests"]).code, 1);
}

#[test]
fn a_mistyped_config_ref_warns_and_fails_a_strict_check() {
    for (right, wrong, line, fix) in [
        ("name: workers", "name: wrokers", 13, "did you mean workers?"),
        ("kind: NodeadmConfigTemplate", "kind: NodeAdmConfigTemplate", 12, "did you mean NodeadmConfigTemplate?"),
        ("kind: NodeadmConfigTemplate", "kind: NodeadmConfig", 12, "did you mean NodeadmConfigTemplate?"),
        ("nodeadm.bootstrap", "nodeadm.boostrap", 11, "did you mean nodeadm.bootstrap.cluster.x-k8s.io?"),
        ("nodeadm.bootstrap", "bootstrap", 11, "did you mean nodeadm.bootstrap.cluster.x-k8s.io?"),
        (
            "{name: group}",
            "{name: group, namespace: prod}",
            13,
            "the one in the namespace default cannot be used from here",
        ),
    ] {
        let deployment = DEPLOYMENT.replace(right, wrong);
        let files = [("group.yaml", deployment.as_str()), ("workers.yaml", TEMPLATE)];
        let [found] = &findings(&files)[..] else { panic!("{wrong}: {:#?}", findings(&files)) };
        assert!(found["rule"] == "config-ref" && found["line"] == line && found["fix"] == fix, "{found}");
        assert_eq!([in_tree(&files, &["check", "."]).code, in_tree(&files, &["check", "--strict", "."]).code], [0, 1]);
    }
}

#[test]
fn a_config_ref_to_something_else_is_left_alone() {
    let theirs = |kind| DEPLOYMENT.replace("nodeadm.bootstrap", "bootstrap").replace("NodeadmConfigTemplate", kind);
    let named = |manifest: &str, name| manifest.replace("name: workers", name);
    let sibling = format!("{}---\n{}", named(TEMPLATE, "name: gpu-a"), named(DEPLOYMENT, "name: gpu-a"));
    for deployment in [
        DEPLOYMENT.to_owned(),
        theirs("KubeadmConfigTemplate"),
        theirs("EKSConfigTemplate"),
        named(DEPLOYMENT, "name: kept-elsewhere"),
        named(DEPLOYMENT, "name: gpu-b"),
        named(DEPLOYMENT, "name: workers${N}"),
    ] {
        let files = [("group.yaml", deployment.as_str()), ("workers.yaml", TEMPLATE), ("gpu.yaml", &sibling)];
        assert_says(&in_tree(&files, &["check", "--strict", "."]), 0, &["0 warnings"]);
    }
}

#[test]
fn another_clusters_object_is_not_taken() {
    let template =
        format!("{TEMPLATE}      files: [{{path: /a, contentFrom: {{configMap: {{name: motd, key: k}}}}}}]\n");
    let map = |value| format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: motd}}\ndata: {{k: {value}}}\n");
    let (ours, theirs, third) = (map("OURS"), map("THEIRS"), map("THIRD"));
    let other = template.replace("name: workers", "name: other").replace("motd", "unrelated");
    let twin = template.replace("110", "58");
    // Whether ours is rendered with its own ConfigMap, or else with a placeholder and a warning.
    let cases: [(&[(&str, &str)], bool); 9] = [
        (&[("a/m.yaml", &ours), ("b/m.yaml", &theirs)], true),
        (&[("a/maps/m.yaml", &ours), ("b/m.yaml", &theirs), ("m.yaml", &third)], true),
        (&[("m.yaml", &ours), ("b/m.yaml", &theirs), ("b/t.yaml", &twin)], true),
        (&[("shared/m.yaml", &ours), ("b/t.yaml", &twin)], true),
        (&[("b/m.yaml", &ours), ("b/t.yaml", &other)], true),
        (&[("b/m.yaml", &ours), ("c/m.yaml", &ours)], true),
        (&[("b/m.yaml", &theirs), ("c/m.yaml", &third)], false),
        (&[("b/m.yaml", &theirs), ("b/t.yaml", &twin)], false),
        (&[("a/prod.yaml", &theirs), ("a/test.yaml", &third)], false),
    ];
    for (others, is_found) in cases {
        let files = [&[("a/t.yaml", template.as_str()), ("a/group.yaml", DEPLOYMENT)], others].concat();
        let outcome = in_tree(&files, &["render", "--name", "group", "."]);
        let content = if is_found { "OURS" } else { "PLACEHOLDER-motd-k" };
        let warns = findings(&files).iter().any(|found| found["rule"] == "reference-ambiguous");
        assert!(outcome.stdout.contains(content) && warns != is_found, "{others:?} {outcome:#?}");
    }

    let files = [
        ("base/t.yaml", template.as_str()),
        ("a/group.yaml", DEPLOYMENT),
        ("a/m.yaml", &ours),
        ("b/group.yaml", DEPLOYMENT),
        ("b/m.yaml", &theirs),
    ];
    let outcome = in_tree(&files, &["render", "."]);
    let places = ["OURS", "THEIRS"].map(|content| outcome.stdout.find(content));
    assert!(places[0].is_some() && places[0] < places[1] && findings(&files).is_empty(), "{outcome:#?}");
    let [found] = &findings(&files[..4])[..] else { panic!("{:#?}", findings(&files[..4])) };
    assert!(found["rule"] == "reference-ambiguous" && found["file"] == "b/group.yaml", "{found}");
}

#[test]
fn another_clusters_class_is_not_taken() {
    let cluster = "# One for each folder.\napiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster\nmetadata: {name: demo}\n\
                   spec: {topology: {classRef: {name: class}, workers: {machineDeployments: [{name: a, class: a}]}}}\n";
    let class = "apiVersion: cluster.x-k8s.io/v1beta2\nkind: ClusterClass\nmetadata: {name: class}\n";
    let mut found = findings(&[("a/cluster.yaml", cluster), ("a/class.yaml", class), ("b/cluster.yaml", cluster)]);
    found.retain(|found| found["rule"] == "reference-ambiguous");
    let places =
        Vec::from_iter(found.iter().map(|found| format!("{} {} {}", found["file"], found["line"], found["object"])));
    assert_eq!(places, [r#""b/cluster.yaml" 5 "Cluster/demo""#]);
}

#[test]
fn a_no_break_space_and_a_fence_are_named() {
    let with = |plain, pasted| TEMPLATE.replacen(plain, pasted, 1);
    for (manifest, cause, line) in [
        (TEMPLATE.replace("  ", "\u{a0}\u{a0}"), "no-break space", 4),
        (with("  template", "\u{a0} template"), "no-break space", 6),
        (with("kind: ", "kind:\u{a0}"), "no-break space", 2),
        (with("maxPods: ", "maxPods:\u{a0}"), "no-break space", 10),
        (with("ConfigTemplate", "ConfigTemplate\u{a0}"), "no-break space", 2),
        (format!("{TEMPLATE}        flags:\n        -\u{a0}--v=2\n"), "no-break space", 12),
        (format!("```yaml\n{TEMPLATE}```\n"), "Markdown code fence", 1),
        (format!("{TEMPLATE}```\n"), "Markdown code fence", 11),
    ] {
        let found = findings(&[("t.yaml", &manifest)]);
        assert!(
            found.len() == 1 && text(&found[0]["message"]).contains(cause) && found[0]["line"] == line,
            "{manifest} {found:#?}"
        );
    }
    let content = "      files:\n      - path: /a\n        content: |\n          ```\n          \u{a0}a\n";
    let command = "      preNodeadmCommands:\n      - echo Attention\u{a0}!\n";
    assert_eq!(findings(&[("t.yaml", &format!("{TEMPLATE}{content}{command}"))]), Vec::<Value>::new());
}
