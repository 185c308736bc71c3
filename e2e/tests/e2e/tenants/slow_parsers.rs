//! Texts that would keep a foreign parser busy for hours, or make it run out of stack or memory.

use std::fs;
use std::process::Command;

use nodeadm_e2e::api::{items, text};
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::site::Site;
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::webhook::Webhook;
use nodeadm_e2e::{cli, http, wait};
use serde_json::{Value, json};

use crate::admission::dry_run;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING;
        a_stalling_command_is_published_with_a_warning_and_holds_up_nobody,
        the_webhook_warns_of_a_stalling_command_and_still_denies_mistakes,
        workers_end_when_idle_and_with_their_parent,
        check_ends_and_says_what_it_did_not_check,
        many_stalling_templates_share_one_limit,
        a_stalling_class_template_is_unknown,
    ];
    all.extend(tests![[Need::Program("prlimit")]; without_a_worker_there_is_no_verdict]);
    all
}

/// Valid bash, on which the parser's time doubles forty times.
fn stalling_spec() -> Value {
    json!({"preNodeadmCommands": ["case a in a)\ncat <<esac\n\nesac\n".repeat(40) + &"esac\n".repeat(40)]})
}

/// The fields of `/proc/PID/stat` that follow the program's name: the state, the parent, and so on.
fn process_status(process: u32) -> Vec<String> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    stat.rsplit(')').next().unwrap().split_whitespace().map(String::from).collect()
}

fn workers_of(controller: &Controller) -> Vec<u32> {
    let all = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    all.filter(|process| process_status(*process).get(1) == Some(&controller.process.id().to_string())).collect()
}

/// Waits for a worker that has computed for over half a second, which no ordinary spec needs.
fn await_stalled_worker(controller: &Controller) -> u32 {
    let ticks = |worker: &u32| process_status(*worker).get(11).map_or(0, |ticks| ticks.parse().unwrap());
    wait::until_some("a stalled worker", || workers_of(controller).into_iter().find(|worker| ticks(worker) > 50))
}

fn is_running(process: u32) -> bool {
    process_status(process).first().is_some_and(|state| state != "Z")
}

fn a_stalling_command_is_published_with_a_warning_and_holds_up_nobody(_: &Sites) {
    // This controller serves every namespace, so it needs an API server of its own.
    let site = &Site::new("v1beta2");
    let hostile = [(); 3].map(|()| Scenario::with_cluster(site));
    let other = Scenario::with_cluster(site);
    for machine in ["first", "after-restart"] {
        hostile.iter().for_each(|s| s.add_machine(machine, stalling_spec()));
        let controller = Controller::start(site, &[]);
        await_stalled_worker(&controller);
        assert_eq!(http::get(controller.health_port, "/healthz"), Some((200, "ok".to_owned())));
        other.add_machine(machine, json!({"preNodeadmCommands": ["echo sound"]}));
        assert!(other.userdata(machine).contains("echo sound"));
        for s in &hostile {
            s.published(machine);
            let warnings = s.status(machine)["warnings"].to_string();
            assert!(warnings.contains("spec.preNodeadmCommands") && warnings.contains("[unchecked]"), "{warnings}");
        }
    }
}

fn the_webhook_warns_of_a_stalling_command_and_still_denies_mistakes(sites: &Sites) {
    let (s, webhook) = (Scenario::new(sites.plain()), Webhook::new(sites.plain()));
    let _controller = s.start_controller(&Vec::from_iter(webhook.flags().iter().map(String::as_str)));
    webhook.register(Some(&s.namespace));
    let dry_run = |spec: Value| dry_run(&s, &s.template("t").with(json!({"spec": {"template": {"spec": spec}}})));
    // On a busy machine the first review can outlast the API server's patience. Its result is remembered.
    wait::until_ok("a warning", || match dry_run(stalling_spec()) {
        Ok(said) if said.contains("preNodeadmCommands: this list was not checked") => Ok(()),
        outcome => Err(outcome),
    });
    let broken = dry_run(json!({"preNodeadmCommands": ["echo it's"]}));
    assert!(broken.as_ref().is_err_and(|denial| denial.contains("command-syntax")), "{broken:#?}");
}

fn workers_end_when_idle_and_with_their_parent(sites: &Sites) {
    let (s, mut controller) = Scenario::running(sites.plain(), &[]);
    s.add_machine("broken", json!({"preNodeadmCommands": ["echo it's"]}));
    s.await_complaint("broken", "Ready", "command-syntax");
    wait::until("the idle worker to end", || workers_of(&controller).is_empty());

    s.add_machine("stalling", stalling_spec());
    let worker = await_stalled_worker(&controller);
    // If the worker ran on to its limit, it would be seen with seconds of CPU time.
    controller.process.kill();
    wait::until("the orphan to end", || {
        let ticks: u32 = process_status(worker).get(11).map_or(0, |ticks| ticks.parse().unwrap());
        assert!(ticks < 300, "the worker outlived its parent");
        !is_running(worker)
    });
}

/// Each finding of `check` as its severity, its path and its problem.
fn findings(manifests: &str) -> Vec<String> {
    let report = cli::run(&["check", "-o", "json", "-"], manifests).json();
    let line = |finding: &Value| format!("{} {} {finding}", text(&finding["severity"]), text(&finding["path"]));
    items(&report["findings"]).iter().map(line).collect()
}

fn check_ends_and_says_what_it_did_not_check(_: &Sites) {
    let command = |text: String| (json!({"preNodeadmCommands": [text]}), "warning spec.preNodeadmCommands");
    let cel =
        |text: String| (json!({"kubelet": {"maxPodsExpression": text}}), "warning spec.kubelet.maxPodsExpression");
    let cases = [
        (stalling_spec(), "warning spec.preNodeadmCommands"),
        // These run out of stack, out of memory, and out of room for the result.
        command("$(".repeat(100_000)),
        command("a;".repeat(500_000)),
        command("a\n".repeat(9000)),
        cel(format!("{}max_pods{}", "(".repeat(120), ")".repeat(120))),
        cel("[1, 2].map(a, a)[0]".to_owned()),
    ];
    for (spec, start) in cases {
        let found = findings(&cli::config(&spec));
        let is_said = found.iter().any(|finding| finding.starts_with(start) && finding.contains("was not checked"));
        assert!(is_said, "{:.80}: {found:#?}", spec.to_string());
    }
}

/// Each template differs and is within the limit by itself, but together they would take minutes.
fn many_stalling_templates_share_one_limit(_: &Sites) {
    let file = |number| json!({"path": format!("/{number}"), "template": true, "content": format!("{}a{number}", "\\".repeat(2500))});
    let found = findings(&cli::config(&json!({"files": (0..900).map(file).collect::<Value>()})));
    let refusals = found.iter().filter(|finding| finding.starts_with("error") && finding.contains("time or memory"));
    assert_eq!(refusals.count(), 1, "{found:#?}");
}

fn a_stalling_class_template_is_unknown(_: &Sites) {
    let read = |file: &str| fs::read_to_string(tools::repository(&format!("e2e/cases/{file}"))).unwrap();
    // Each of the matches is found only after a search to the end of the text.
    let stalling = r#"{{ regexFindAll ".*[^A]|A" (repeat 900000 "A") -1 | len }}"#;
    let class = read("class.yaml").replacen("{{ index .builtin.cluster.network.services 0 }}", stalling, 1);
    let found = findings(&format!("{class}---\n{}", read("topology.yaml")));
    assert!(found.iter().any(|finding| finding.contains("over the limit on time")), "{found:#?}");
}

fn without_a_worker_there_is_no_verdict(_: &Sites) {
    // This leaves too few file descriptors for a worker's pipes.
    let mut check = Command::new("prlimit");
    check.arg("--nofile=5").arg(tools::built("kubectl-nodeadm")).args(["check", "-"]).env("KUBECONFIG", "/dev/null");
    let outcome = cli::finish(&mut check, cli::config(&json!({"preNodeadmCommands": ["echo it's"]})));
    assert!(outcome.code == 2 && outcome.stderr.contains("cannot start a process"), "{outcome:#?}");
}
