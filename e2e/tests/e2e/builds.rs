//! The plugin on repositories that it must build, held against the real kustomize, Helm and Flux.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use nodeadm_e2e::api::{items, text};
use nodeadm_e2e::cli::{self, Outcome, TEMPLATE};
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::repository::{Repository, STYLES};
use nodeadm_e2e::strings;
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::tree::folder_of;
use serde_json::{Value, json};

use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![["kustomize", "helm", "flux", "git", "kubectl"].map(Need::Program);
        verdicts_equal_those_on_what_the_real_tools_print,
        a_finding_is_given_once_at_the_line_to_edit,
        a_finding_is_followed_into_a_charts_values,
        a_rotation_is_seen_through_patches_namespaces_and_variables,
        a_secrets_variable_is_filled_in_but_never_shown,
        what_is_remote_is_unknown_once_it_may_change,
        a_failed_build_is_an_error_that_names_it,
        a_base_revision_is_built_whole,
        rarer_layouts_build_too,
    ]
}

const SYNC: &str = "apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: NAME, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
";

/// Two clusters as `flux bootstrap` lays them out, whose objects all have the same names.
fn fleet() -> String {
    let cluster = |name: &str| {
        let [own, apps] = ["flux-system", "apps"].map(|object| SYNC.replace("NAME", object));
        format!(
            "=== clusters/{name}/flux-system/kustomization.yaml\nresources: [sync.yaml]\n\
             === clusters/{name}/flux-system/sync.yaml\n{own}  path: ./clusters/{name}\n\
             === clusters/{name}/apps.yaml\n{apps}  path: ./apps/{name}\n\
             === apps/{name}/kustomization.yaml\nresources: [../../base]\nnamespace: nodes\n"
        )
    };
    format!(
        "=== base/kustomization.yaml\nresources: [workers.yaml]\n=== base/workers.yaml\n{TEMPLATE}{}{}",
        cluster("a"),
        cluster("b")
    )
}

/// Replaces cluster a's Kustomization by one with these further lines, which start at line 7.
fn apps_with(lines: &str) -> String {
    format!("=== clusters/a/apps.yaml\n{}  path: ./apps/a\n{lines}\n", SYNC.replace("NAME", "apps"))
}

fn run(folder: &Path, arguments: &[&str]) -> Outcome {
    let folders = ["kustomize", "helm", "git"].map(|name| tools::program(name).parent().unwrap().to_owned());
    cli::finish(cli::command().env("PATH", env::join_paths(folders).unwrap()).current_dir(folder).args(arguments), "")
}

fn diff(old: &str, new: &str) -> Outcome {
    let [old, new] = [old, new].map(folder_of);
    run(new.path(), &["diff", "-o", "json", old.path().to_str().unwrap(), "."])
}

/// Each verdict other than `nothing`, with its file or else its name.
fn verdicts(outcome: &Outcome) -> Vec<String> {
    let all = outcome.json();
    let changed = items(&all["nodeGroups"]).iter().filter(|group| group["consequence"] != "nothing");
    changed
        .map(|it| format!("{} {}", text(&it["consequence"]), it["file"].as_str().unwrap_or(text(&it["name"]))))
        .collect()
}

#[track_caller]
fn assert_places(files: &str, path: &str, wanted: &[&str]) {
    let outcome = run(folder_of(files).path(), &["check", "-o", "json", path]);
    let all = outcome.json();
    let places = items(&all["findings"]).iter().map(|found| format!("{}:{}", text(&found["file"]), found["line"]));
    assert_eq!(Vec::from_iter(places), wanted, "{files}\n{outcome:#?}");
}

fn verdicts_equal_those_on_what_the_real_tools_print(_: &Sites) {
    let (mut rng, mut tally, mut wrong) = (strings::seeded(), BTreeMap::<String, usize>::new(), Vec::new());
    let (cases, edits_each) =
        (strings::setting("CASES", 12) as usize, strings::setting("CASES", 12).div_ceil(6).min(10) as usize);
    for (number, first) in (0..cases).step_by(edits_each).enumerate() {
        let styles = [STYLES[number % STYLES.len()]].into_iter().chain(rng.choice(STYLES).filter(|_| rng.u8(..4) == 0));
        let mut repository = Repository::generate(styles.collect(), &mut rng);
        let scratch = tempfile::tempdir().unwrap();
        let prepare = |repository: &Repository, case: usize| {
            let place = |name: &str| scratch.path().join(format!("{name}-{case}"));
            ["files", "copy"].iter().for_each(|name| repository.write(&place(name)));
            repository.build(&place("copy"), &place("printed"));
        };
        prepare(&repository, first);
        for case in first..cases.min(first + edits_each) {
            let before = repository.clone();
            repository.edit(&mut rng);
            prepare(&repository, case + 1);
            // A manifest that no side lists counts as a plain one, for which the tools have no answer.
            let unlisted = before.unlisted().into_iter().filter(|file| repository.unlisted().contains(file));
            let excluded = Vec::from_iter(unlisted.map(|file| format!("--exclude={file}")));
            let [ours, theirs] = ["files", "printed"].map(|name| {
                let sides = [case, case + 1].map(|side| format!("{name}-{side}"));
                let arguments =
                    ["diff", "-o", "json"].into_iter().chain(sides.iter().chain(&excluded).map(String::as_str));
                let outcome = run(scratch.path(), &Vec::from_iter(arguments));
                let all = outcome.json();
                let answer =
                    |it: &Value| (text(&it["name"]).to_owned(), json!([it["consequence"], it["changes"], it["bytes"]]));
                (outcome.code, BTreeMap::from_iter(items(&all["nodeGroups"]).iter().map(answer)))
            });
            ours.1.values().for_each(|answer| *tally.entry(text(&answer[0]).to_owned()).or_default() += 1);
            if ours != theirs {
                wrong.push(format!(
                    "edit {case}\n{before:?}\n{repository:?}\nours   {}\ntheirs {}",
                    json!(ours),
                    json!(theirs)
                ));
            }
        }
    }
    println!("{cases} edits, {} wrong; verdicts: {tally:?}", wrong.len());
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
    assert!(tally.len() > 1, "no edit changed anything");
}

fn a_finding_is_given_once_at_the_line_to_edit(_: &Sites) {
    let base = |from, to| format!("=== base/workers.yaml\n{}", TEMPLATE.replace(from, to));
    let overlay = |lines| format!("=== apps/a/kustomization.yaml\nresources: [../../base]\nnamePrefix: a-\n{lines}\n");
    let operation = "patches:\n- target: {kind: NodeadmConfigTemplate}\n  patch: |\n    - op: add\n      \
                     path: /spec/template/spec/kubelet/config/maxPods\n      value: many";
    let variable = base("110", "${PODS:=110}") + "=== apps/b/kustomization.yaml\nresources: []\n";
    let settings = "=== clusters/a/settings.yaml\napiVersion: v1\nkind: ConfigMap\n\
                    metadata: {name: settings, namespace: flux-system}\ndata:\n  PODS: many\n";
    for (edit, wanted) in [
        (base("maxPods", "maxPod") + &overlay(""), "base/workers.yaml:10"),
        (
            overlay("patches: [{path: p.yaml}]") + "=== apps/a/p.yaml\n" + &TEMPLATE.replace("110", "many"),
            "apps/a/p.yaml:10",
        ),
        (overlay(operation), "apps/a/kustomization.yaml:8"),
        (apps_with(&format!("  {}", operation.replace('\n', "\n  "))), "clusters/a/apps.yaml:12"),
        (variable.clone() + &apps_with("  postBuild:\n    substitute:\n      PODS: many"), "clusters/a/apps.yaml:9"),
        (
            variable + settings + &apps_with("  postBuild:\n    substituteFrom: [{kind: ConfigMap, name: settings}]"),
            "clusters/a/settings.yaml:5",
        ),
    ] {
        assert_places(&(fleet() + &edit), ".", &[wanted]);
        assert_places(&(fleet() + &edit), "clusters", &[wanted]);
    }
    // As a pre-commit hook names it.
    let patched =
        fleet() + &overlay("patches: [{path: p.yaml}]") + "=== apps/a/p.yaml\n" + &TEMPLATE.replace("110", "many");
    assert_places(&patched, "apps/a/p.yaml", &["apps/a/p.yaml:10"]);
}

fn a_finding_is_followed_into_a_charts_values(_: &Sites) {
    let chart = |template: &str, default: &str, values: &str| {
        format!(
            "=== chart/Chart.yaml\napiVersion: v2\nname: nodes\nversion: 1.0.0\n=== chart/values.yaml\n# Pods.\npods: {default}\n\
             === chart/templates/t.yaml\n{}=== release.yaml\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n\
             metadata: {{name: r}}\nspec:\n  chart: {{spec: {{chart: chart, sourceRef: {{kind: GitRepository, name: git}}}}}}\n{values}\n",
            template.replace("110", "{{ .Values.pods }}")
        )
    };
    let renderer = "  postRenderers:\n  - kustomize:\n      patches:\n      - target: {name: workers}\n        patch: \
                    '- {op: add, path: /spec/template/spec/kubelet/config/maxPods, value: many}'";
    assert_places(&chart(TEMPLATE, "many", "  values: {pods: 20}"), ".", &[]);
    assert_places(&chart(TEMPLATE, "many", ""), ".", &["chart/values.yaml:2"]);
    assert_places(&chart(TEMPLATE, "20", "  values:\n    pods: many"), ".", &["release.yaml:7"]);
    assert_places(&chart(TEMPLATE, "20", renderer), ".", &["release.yaml:10"]);
    assert_places(&chart(&TEMPLATE.replace("maxPods", "maxPod"), "20", ""), ".", &["chart/templates/t.yaml:10"]);
}

fn secret(namespace: &str, value: &str, rest: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Secret\nmetadata: {{name: token, namespace: {namespace}}}\nstringData:\n  KEY: {value}\n{rest}"
    )
}

fn a_rotation_is_seen_through_patches_namespaces_and_variables(_: &Sites) {
    let file = "      ignoreChecks: [secret-in-userdata]\n      files: [{path: /a, contentFrom: {secret: {name: token, key: KEY}}}]\n";
    let overlay = format!(
        "=== apps/a/kustomization.yaml\nresources: [../../base, token.yaml]\nnamespace: nodes\npatches: [{{path: p.yaml}}]\n\
         === apps/a/p.yaml\n{TEMPLATE}{file}=== apps/a/token.yaml\n"
    );
    let encrypted = |namespace| secret(namespace, "ENC[AES256_GCM,data:OLD,type:str]", "sops: {version: 3.9.0}\n");
    let variable = format!("=== base/workers.yaml\n{TEMPLATE}      preNodeadmCommands: ['echo ${{KEY}}']\n")
        + &apps_with("  postBuild:\n    substituteFrom: [{kind: Secret, name: token}]");
    for (files, wanted) in [
        (overlay.clone() + &encrypted("nodes"), "unknown clusters/a/apps.yaml"),
        (overlay + &secret("nodes", "OLD", ""), "new-nodes clusters/a/apps.yaml"),
        (variable + "=== clusters/a/token.yaml\n" + &encrypted("flux-system"), "unknown clusters/a/apps.yaml"),
    ] {
        let old = fleet() + &files;
        assert_eq!(verdicts(&diff(&old, &old.replace("OLD", "NEW"))), [wanted], "{files}");
        assert_eq!(diff(&old, &old).code, 0);
    }
}

fn a_secrets_variable_is_filled_in_but_never_shown(_: &Sites) {
    let old = format!("{}=== base/workers.yaml\n{TEMPLATE}      preNodeadmCommands: ['echo ${{KEY}}']\n", fleet())
        + &apps_with("  postBuild:\n    substituteFrom: [{kind: Secret, name: token}]")
        + "=== clusters/a/token.yaml\n"
        + &secret("flux-system", "hunter2", "");
    let outcome = diff(&old, &old.replace("hunter2", "hunter3"));
    assert_eq!(verdicts(&outcome), ["new-nodes clusters/a/apps.yaml"]);
    assert!(!format!("{outcome:?}").contains("hunter"), "{outcome:#?}");
    assert!(run(folder_of(&old).path(), &["render", "."]).stdout.contains("echo hunter2"));
}

fn what_is_remote_is_unknown_once_it_may_change(_: &Sites) {
    let remote = "=== base/kustomization.yaml\nresources: [workers.yaml, 'https://127.0.0.1:1/more.git?ref=OLD']\n";
    let release = "=== clusters/a/r.yaml\n{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: r}, \
                   spec: {chart: {spec: {chart: base, version: OLD, sourceRef: {kind: HelmRepository, name: r}}}}}\n";
    let plugin = "=== apps/a/kustomization.yaml\nresources: [../../base]\ngenerators: [g.yaml]\n=== apps/a/s.enc\nOLD\n\
                  === apps/a/g.yaml\n{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {name: g}, files: [s.enc]}\n";
    let pinned = "=== clusters/a/git.yaml\n{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, \
                  metadata: {name: flux-system, namespace: flux-system}, spec: {url: u, ref: {tag: OLD}}}\n";
    for files in [remote, release, plugin, pinned] {
        let old = fleet() + files;
        let found = verdicts(&diff(&old, &old.replace("OLD", "NEW")));
        assert!(!found.is_empty() && found.iter().all(|verdict| verdict.starts_with("unknown")), "{files} {found:?}");
        let same = diff(&old, &old);
        assert!(same.code == 0 && items(&same.json()["nodeGroups"]).len() == 2, "{files} {same:#?}");
    }
}

fn a_failed_build_is_an_error_that_names_it(_: &Sites) {
    let leaking = "=== .git/HEAD\n=== base/kustomization.yaml\nconfigMapGenerator: [{name: a, files: [/etc/hosts]}]\n";
    let unreadable = format!("=== base/workers.yaml\n{TEMPLATE}      preNodeadmCommands: ['echo ${{a[0]}}']\n");
    for (edit, says) in [
        ("=== base/kustomization.yaml\nresources: [absent.yaml]\n".to_owned(), "absent.yaml"),
        ("=== base/kustomization.yaml\nresources: [lost.yaml, 'https://127.0.0.1:1/a']\n".to_owned(), "lost.yaml"),
        ("=== base/kustomization.yaml\nresources: [../apps/a]\n".to_owned(), "cycle"),
        ("=== base/kustomization.yaml\n- [\n".to_owned(), "kustomize says"),
        (leaking.to_owned(), "hosts, which is no file of the repository"),
        (unreadable + &apps_with("  postBuild: {substitute: {A: a}}"), "base/workers.yaml: Flux cannot fill in"),
    ] {
        let outcome = run(folder_of(&(fleet() + &edit)).path(), &["check", "."]);
        let names_it = outcome.stderr.contains("cannot build Kustomization flux-system/apps in clusters/a/apps.yaml");
        assert!(outcome.code == 2 && names_it && outcome.stderr.contains(says), "{edit} {outcome:#?}");
    }
}

fn a_base_revision_is_built_whole(_: &Sites) {
    let folder = folder_of(&fleet());
    let git = |line: &str| {
        let mut git = Command::new(tools::program("git"));
        git.current_dir(&folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
        succeed(git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(line.split(' ')), b"")
    };
    ["init -q", "add -A", "commit -qm start"].into_iter().for_each(|line| _ = git(line));
    let compare = |path| run(folder.path(), &["diff", "-o", "json", "--base", "HEAD", path]);
    assert_eq!(compare(".").code, 0);

    fs::write(folder.path().join("base/workers.yaml"), TEMPLATE.replace("110", "58")).unwrap();
    for path in [".", "clusters"] {
        let outcome = compare(path);
        assert_eq!(verdicts(&outcome), ["new-nodes clusters/a/apps.yaml", "new-nodes clusters/b/apps.yaml"]);
        assert_eq!(outcome.stderr.contains("other roots too: base/workers.yaml"), path != ".", "{outcome:#?}");
    }
    assert_eq!(git("status --porcelain --ignored"), " M base/workers.yaml\n");
    git("checkout -q .");

    let renaming = apps_with("  namePrefix: a-");
    fs::write(folder.path().join("clusters/a/apps.yaml"), renaming.split_once('\n').unwrap().1).unwrap();
    assert_eq!(verdicts(&compare("apps/a")), ["unknown clusters/a/apps.yaml"]);
    assert_eq!(compare("apps/b").code, 0);
    git("checkout -q .");

    // The overlay stays on disk, but the cluster is no longer given it.
    fs::remove_file(folder.path().join("clusters/b/apps.yaml")).unwrap();
    assert_eq!(verdicts(&compare(".")), ["removed clusters/b/apps.yaml"]);
    let outcome = run(folder.path(), &["diff", "--base=absent"]);
    assert!(outcome.code == 2 && outcome.stderr.contains("no revision absent"), "{outcome:#?}");
}

fn rarer_layouts_build_too(_: &Sites) {
    let transformer = format!(
        "=== apps/a/kustomization.yaml\nresources: [../../base]\ntransformers: [t.yaml]\n=== apps/a/p.yaml\n{}\
         === apps/a/t.yaml\n{{apiVersion: builtin, kind: PatchTransformer, metadata: {{name: t}}, path: p.yaml}}\n{}",
        TEMPLATE.replace("110", "58"),
        apps_with("  nameSuffix: -a")
    );
    let chart = |folder: &str| {
        format!(
            "=== {folder}/Chart.yaml\napiVersion: v2\nname: nodes\nversion: 1.0.0\n=== {folder}/values.yaml\npods: 20\n=== {folder}/templates/t.yaml\n{}",
            TEMPLATE.replace("110", "{{ .Values.pods }}")
        )
    };
    let inflated = chart("apps/a/charts/nodes")
        + "=== apps/a/kustomization.yaml\nhelmCharts: [{name: nodes, releaseName: r, valuesInline: {pods: 58}}]\n"
        + &apps_with("  nameSuffix: -a");
    let umbrella = chart("nodes")
        + "=== all/Chart.yaml\n{apiVersion: v2, name: all, version: 1.0.0, dependencies: [{name: nodes, version: 1.0.0, repository: 'file://../nodes'}]}\n\
           === app.yaml\n{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: all}, \
           spec: {source: {repoURL: u, path: all, helm: {values: 'nodes: {pods: 58}'}}}}\n";
    let lacking = format!(
        "=== apps/a/kustomization.yaml\nresources: ['https://127.0.0.1:1/a']\npatches: [{{path: p.yaml}}]\n=== apps/a/p.yaml\n{TEMPLATE}\
         === plain.yaml\n{}",
        TEMPLATE.replace("110", "58")
    );
    for files in [transformer, inflated, umbrella, lacking] {
        let outcome = run(folder_of(&(fleet() + &files)).path(), &["render", "."]);
        assert!(outcome.code == 0 && outcome.stdout.contains("maxPods: 58"), "{files} {outcome:#?}");
    }

    let (only_kubectl, folder) = (tempfile::tempdir().unwrap(), folder_of(&fleet()));
    std::os::unix::fs::symlink(tools::program("kubectl"), only_kubectl.path().join("kubectl")).unwrap();
    let outcome =
        cli::finish(cli::command().env("PATH", only_kubectl.path()).current_dir(&folder).args(["check", "."]), "");
    assert!(outcome.code == 0 && outcome.stderr.contains("Checked 2 configs"), "{outcome:#?}");
}
