//! The GitHub Action, run as a runner would run it, on pull requests to the example repository.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use nodeadm_e2e::api::{items, read_yaml, text};
use nodeadm_e2e::cli::{self, Outcome};
use nodeadm_e2e::clusterctl;
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::tools::{self, Need};
use tempfile::TempDir;

use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![["git", "kustomize", "helm", "openssl"].map(Need::Program);
        ten_pull_requests_get_their_answers,
        inputs_stay_text_and_a_failure_is_never_an_all_clear,
    ];
    all.extend(tests![["git", "curl", "kubectl"].map(Need::Program); it_runs_a_download_only_if_its_checksum_is_right]);
    all.extend(tests![["git", "actionlint"].map(Need::Program); the_manuals_job_is_the_examples_and_fits_the_action]);
    all
}

/// A checkout whose `origin/main` is the example repository, and the runner's files beside it.
struct Runner(TempDir);

#[derive(Debug)]
struct Job {
    log: Outcome,
    page: String,
    result: String,
}

impl Runner {
    fn new() -> Runner {
        let runner = Runner(tempfile::tempdir().unwrap());
        succeed(Command::new("cp").arg("-R").arg(tools::repository("example-repository")).arg(runner.file("")), b"");
        runner.git(&["init", "-q", "-b", "main"]);
        runner.commit();
        runner.git(&["update-ref", "refs/remotes/origin/main", "HEAD"]);
        runner
    }

    fn file(&self, path: &str) -> PathBuf {
        self.0.path().join("checkout").join(path)
    }

    fn git(&self, arguments: &[&str]) {
        let mut git = Command::new(tools::program("git"));
        git.current_dir(self.file("")).args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        succeed(git.env("GIT_CONFIG_GLOBAL", "/dev/null").args(arguments), b"");
    }

    fn commit(&self) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", "A change", "--allow-empty"]);
    }

    /// Makes a pull request. Each edit reads one file, replaces a text, and writes that file or another.
    fn propose(&self, edits: &[[&str; 4]]) {
        self.git(&["checkout", "-q", "--detach", "origin/main"]);
        for [source, target, from, to] in edits {
            let old = fs::read_to_string(self.file(source)).unwrap();
            assert!(old.contains(from), "{source} lacks {from}");
            fs::create_dir_all(self.file(target).parent().unwrap()).unwrap();
            fs::write(self.file(target), old.replace(from, to)).unwrap();
        }
        self.commit();
    }

    /// Runs the step of `action.yml` with the environment that it declares. The plugin is the built one unless given.
    fn run(&self, inputs: &[(&str, &str)]) -> Job {
        let action = read_yaml(&tools::repository("action.yml")).remove(0);
        let step = &action["runs"]["steps"][0];
        let plugin = tools::built("kubectl-nodeadm");
        let inputs = BTreeMap::from_iter([("plugin", plugin.to_str().unwrap())].iter().chain(inputs).copied());
        let mut shell = Command::new("bash");
        shell.env_clear().current_dir(self.file("")).args(["-e", "-c", text(&step["run"])]);
        for (variable, expression) in step["env"].as_object().unwrap() {
            let input = text(expression).strip_prefix("${{ inputs.").and_then(|rest| rest.strip_suffix(" }}"));
            let value = |name| inputs.get(name).copied().or(action["inputs"][name]["default"].as_str()).unwrap();
            shell.env(variable, input.map_or("", value));
        }
        let programs = ["kustomize", "helm"].into_iter().filter_map(tools::find);
        let folders = programs.map(|program| program.parent().unwrap().to_owned());
        let path = env::join_paths(folders.chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
        let temporary = tempfile::tempdir_in(&self.0).unwrap();
        let [summary, outputs] = ["summary", "outputs"].map(|name| temporary.path().join(name));
        shell.env("PATH", path).env("KUBECONFIG", "/dev/null").env("HOME", temporary.path());
        shell.env("GITHUB_ACTION_PATH", tools::repository("")).env("RUNNER_TEMP", temporary.path());
        shell.env("GITHUB_STEP_SUMMARY", &summary).env("GITHUB_OUTPUT", &outputs).env("GITHUB_BASE_REF", "main");
        shell.env("RUNNER_OS", if cfg!(target_os = "macos") { "macOS" } else { "Linux" });
        shell.env("RUNNER_ARCH", if cfg!(target_arch = "aarch64") { "ARM64" } else { "X64" });
        let log = cli::finish(&mut shell, "");
        let outputs = fs::read_to_string(outputs).unwrap();
        let outputs: BTreeMap<&str, &str> = outputs.lines().filter_map(|line| line.split_once('=')).collect();
        let page = fs::read_to_string(summary).unwrap();
        assert_eq!(page, fs::read_to_string(outputs["page"]).unwrap());
        assert_eq!(log.code != 0, outputs["result"] == "failed", "{log:#?}");
        Job { log, page, result: outputs["result"].to_owned() }
    }
}

impl Job {
    /// Each name under a verdict on the page, such as `dev/dev-workers: new nodes only`, in the page's order.
    fn verdicts(&self) -> Vec<String> {
        let of_section = |section: &str| {
            let verdict = section.lines().next()?.split("**").nth(1)?;
            let lines = section.lines().filter(|line| line.trim_start_matches("- ").starts_with("`Machine"));
            let names = lines.filter_map(|line| line.split('`').nth(1)?.rsplit(' ').next());
            Some(names.map(|name| format!("{name}: {verdict}")).collect::<Vec<_>>())
        };
        self.page.split("### ").filter_map(of_section).flatten().collect()
    }
}

fn edit<'a>(file: &'a str, from: &'a str, to: &'a str) -> [&'a str; 4] {
    [file, file, from, to]
}

fn ten_pull_requests_get_their_answers(_: &Sites) {
    let runner = Runner::new();
    let (dev, prod) = ("dev/dev-workers: every node replaced", "prod/prod-workers: every node replaced");
    let both = vec![prod, "dev/dev-workers: new nodes only"];
    let ca = fs::read_to_string(runner.file("base/ca.crt")).unwrap();
    let mut openssl = Command::new("openssl");
    openssl.args("req -x509 -newkey ed25519 -nodes -keyout /dev/null -subj /CN=Next -days 3650".split(' '));
    let next_ca = succeed(&mut openssl, b"");
    let resized = edit("base/workers.yaml", "m7i.large", "m7i.xlarge");
    let staging = vec![
        ["flux/dev.yaml", "flux/staging.yaml", "dev", "staging"],
        ["clusters/dev/kustomization.yaml", "clusters/staging/kustomization.yaml", "base", "base"],
    ];
    let pull_requests = [
        (vec![edit("flux/dev.yaml", "v1.33.0", "v1.34.0")], vec![dev], "its version changes"),
        (vec![edit("base/workers.yaml", "team: platform", "team: data")], both.clone(), "with no rollout"),
        (
            vec![edit("clusters/prod/token.yaml", "data:JH/4EB1BWg==", "data:Zm9yZ290dA==")],
            vec!["prod/prod-workers: cannot tell"],
            "Secret sops-token changes",
        ),
        (
            vec![edit("base/proxy.yaml", "[.example.com", "[.corp.example, .example.com")],
            both.clone(),
            "+ .corp.example",
        ),
        (vec![edit("flux/prod.yaml", "\"25\"", "\"20\"")], vec![prod], "- 25\n+ 20"),
        (staging, vec!["staging/staging-workers: new nodes only"], "the node group is new"),
        (vec![resized], vec!["dev/dev-workers: refused", "prod/prod-workers: refused"], "give it a new name"),
        (vec![resized, edit("base/workers.yaml", "workers-1", "workers-2")], vec![dev, prod], "+ m7i.xlarge: 25 pods"),
        (
            vec![edit("classes/standard.yaml", "serializeImagePulls: false", "serializeImagePulls: true")],
            vec!["edge/edge-workers: every node replaced"],
            "- false\n+ true",
        ),
        (
            vec![edit("clusters/prod/batch.yaml", "4096", "8192")],
            vec!["prod/prod-batch: every node replaced"],
            "- 4096\n+ 8192",
        ),
        (
            vec![edit("classes/standard.yaml", "nodeadm.bootstrap", "bootstrap")],
            vec!["edge/edge-workers: refused"],
            "add a group under a new name",
        ),
        (vec![edit("base/ca.crt", &ca, &next_ca)], both, "/etc/pki/ca-trust"),
    ];
    let mut wrong = Vec::new();
    for (edits, verdicts, once) in pull_requests {
        runner.propose(&edits);
        let job = runner.run(&[]);
        let result = if verdicts[0].ends_with("refused") { "failed" } else { "changed" };
        let is_clean = !job.log.stdout.contains("::error") && !job.page.to_lowercase().contains("placeholder");
        // Advice stands under each verdict that it is for.
        let times = if once == "with no rollout" { verdicts.len() } else { 1 };
        if job.verdicts() != verdicts || job.result != result || job.page.matches(once).count() != times || !is_clean {
            wrong.push(format!("{}: wanted {verdicts:?} and {once:?}\n{}{:#?}", edits[0][1], job.page, job.log));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));

    // A later commit on the base branch is no part of the pull request.
    runner.git(&["update-ref", "refs/remotes/origin/main", "HEAD"]);
    runner.git(&["checkout", "-q", "--detach", "HEAD^"]);
    let job = runner.run(&[]);
    assert_eq!((job.page.as_str(), job.result.as_str()), ("Nothing changes on any node.\n", "unchanged"), "{job:#?}");
}

fn inputs_stay_text_and_a_failure_is_never_an_all_clear(_: &Sites) {
    let runner = Runner::new();
    let fails = |job: Job| assert!(job.result == "failed" && job.page.starts_with("**Cannot tell"), "{job:#?}");
    let odd = "$(touch made) `touch made`; touch made";
    for input in ["path", "base", "plugin"] {
        fails(runner.run(&[(input, odd)]));
    }
    assert_eq!(runner.run(&[("exclude", &format!("{odd}\n\n--help\n"))]).result, "unchanged");
    assert!(!runner.file("made").exists());

    runner.propose(&[edit("base/kustomization.yaml", "workers.yaml", "absent.yaml")]);
    let job = runner.run(&[]);
    assert!(job.result == "failed" && !job.page.contains("Nothing changes"), "{job:#?}");
    runner.git(&["update-ref", "-d", "refs/remotes/origin/main"]);
    let job = runner.run(&[]);
    assert!(job.log.stdout.contains("fetch-depth: 0"), "{job:#?}");
    fails(job);
}

/// The release's own scripts pack a short program that starts the built plugin.
fn it_runs_a_download_only_if_its_checksum_is_right(_: &Sites) {
    let (runner, dist) = (Runner::new(), tempfile::tempdir().unwrap());
    let program = dist.path().join("program");
    fs::write(&program, format!("#!/bin/sh\nexec '{}' \"$@\"\n", tools::built("kubectl-nodeadm").display())).unwrap();
    let mut pack = Command::new(tools::python());
    let archive = succeed(pack.arg(tools::repository("hack/plugin.py")).arg(&program).env("DIST", dist.path()), b"");
    let release = clusterctl::release(dist.path());
    let downloads = format!("file://{}", release.display());
    let run = |sha256: &str| {
        runner.run(&[("plugin", ""), ("downloads", &downloads), ("sha256", sha256), ("path", "classes/standard.yaml")])
    };
    let job = run("");
    assert_eq!(job.result, "unchanged", "{job:#?}");

    let is_refused = |job: Job| job.result == "failed" && job.log.stdout.contains("expected checksum");
    assert!(is_refused(run(&"0".repeat(64))));
    let archive = release.join(PathBuf::from(archive.trim()).file_name().unwrap());
    fs::write(&archive, [fs::read(&archive).unwrap(), vec![0]].concat()).unwrap();
    assert!(is_refused(run("")));
    fs::write(release.join("checksums.txt"), "").unwrap();
    assert!(is_refused(run("")));
}

fn the_manuals_job_is_the_examples_and_fits_the_action(_: &Sites) {
    let manual = fs::read_to_string(tools::repository("docs/gitops.md")).unwrap();
    let workflow = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let runner = Runner::new();
    let file = runner.file(".github/workflows/nodes.yaml");
    assert_eq!(workflow, fs::read_to_string(&file).unwrap());
    let uses = text(&items(&read_yaml(&file)[0]["jobs"]["nodes"]["steps"])[1]["uses"]).to_owned();
    assert!(uses.ends_with(concat!("@v", env!("CARGO_PKG_VERSION"))), "{uses}");

    // actionlint reads an Action's own file only if a workflow uses it from the same repository.
    fs::copy(tools::repository("action.yml"), runner.file("action.yml")).unwrap();
    fs::write(runner.file(".github/workflows/local.yaml"), workflow.replace(&uses, "./")).unwrap();
    succeed(Command::new(tools::program("actionlint")).current_dir(runner.file("")), b"");
    let action = read_yaml(&runner.file("action.yml")).remove(0);
    assert!(items(&action["runs"]["steps"]).iter().all(|step| !text(&step["run"]).contains("${{")));
    for name in ["inputs", "outputs"].iter().flat_map(|list| action[list].as_object().unwrap().keys()) {
        assert!(manual.contains(&format!("`{name}`")), "the manual lacks {name}");
    }
}
