//! `--read-console`, on the recorded consoles of real nodes.

use std::fs;

use nodeadm_api::views::instance_id;
use nodeadm_e2e::api::text;
use nodeadm_e2e::aws::{ACCOUNT, REGION};
use nodeadm_e2e::scenario::{EKS_NAME, Scenario, condition};
use nodeadm_e2e::{tools, wait};
use serde_json::json;

use crate::identities::allowed_on;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        the_cause_is_a_fixed_reason_and_quotes_only_our_lines,
        a_refusal_by_aws_costs_a_sentence_and_is_backed_off,
        no_console_is_read_without_the_flag_or_of_another_cluster,
    ]
}

const FLAGS: [&str; 2] = ["--read-console", "--join-timeout=1s"];

fn recorded(name: &str) -> String {
    fs::read_to_string(tools::repository(&format!("crates/cli/tests/consoles/{name}.txt"))).unwrap()
}

/// A Machine with an instance of this EKS cluster, which has yet to be told of it. Returns its ID and provider ID.
fn prepare(s: &Scenario, machine: &str, cluster: &str, console: &str) -> (String, String) {
    s.add_machine(machine, json!({}));
    s.published(machine);
    let provider_id = s.site.aws.run_instance(cluster);
    let id = instance_id(&provider_id).unwrap().to_owned();
    s.site.aws.set_console(&id, console);
    (id, provider_id)
}

fn launch(s: &Scenario, machine: &str, provider_id: &str) {
    s.api.patch(&s.core("Machine", machine), json!({"spec": {"providerID": provider_id}}));
}

fn the_cause_is_a_fixed_reason_and_quotes_only_our_lines(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &FLAGS);
    let failed = "nodeadm-bootstrap: step preNodeadmCommands: FAILED";
    let chatty = recorded("held-back").replace(failed, &format!("canary UnauthorizedOperation\n{failed}"));
    let cases = [
        (chatty, "StepFailed", "step preNodeadmCommands failed with status 3"),
        (recorded("refused-role"), "RoleRefused", "access entry"),
        (recorded("too-much-reserved"), "KubeletFailed", "invalid Node Allocatable"),
        (recorded("containerd-exits"), "ContainerdFailed", "loud"),
        (
            "nodeadm[1]: could not find NodeConfig within UserData".to_owned(),
            "NoNodeConfig",
            "insecureSkipSecretsManager",
        ),
        (r#"fatal Command failed {"error": "canary"}"#.to_owned(), "NodeadmFailed", "nodeadm failed"),
    ];
    let instance = format!("arn:aws:ec2:{REGION}:{ACCOUNT}:instance/i-0123456789abcdef0");
    let allowed = allowed_on(&["controller", "--mode=Disabled", "--read-console"], &instance);
    for (number, (console, reason, said)) in cases.into_iter().enumerate() {
        let machine = &format!("m{number}");
        let (id, provider_id) = prepare(&s, machine, EKS_NAME, &console);
        launch(&s, machine, &provider_id);
        let ready = s.await_reason(machine, "Ready", reason);
        assert!(text(&ready["message"]).contains(said) && !ready.to_string().contains("canary"), "{ready}");
        controller.settle();
        let calls = s.site.aws.calls(&id);
        let made = Vec::from_iter(calls.iter().map(|call| format!("ec2:{}", text(&call["operation"]))));
        assert_eq!(made, Vec::from_iter(allowed.iter().cloned()));
    }
    assert!(!controller.process.log().contains("canary"));
}

fn a_refusal_by_aws_costs_a_sentence_and_is_backed_off(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &FLAGS);
    let (id, provider_id) = prepare(&s, "m", EKS_NAME, &recorded("held-back"));
    s.site.aws.fault(&id, Some("deny"));
    launch(&s, "m", &provider_id);
    assert_eq!(s.await_complaint("m", "Ready", "UnauthorizedOperation")["reason"], "JoinTimeout");
    let (version, began) = (s.api.get(&s.config("m"))["metadata"]["resourceVersion"].take(), std::time::Instant::now());
    s.add_machine("other", json!({}));
    s.published("other");
    wait::until("two retries", || s.site.aws.calls(&id).len() >= 3);
    assert!(s.site.aws.calls(&id).len() as u64 <= began.elapsed().as_secs() + 3, "it did not back off");
    assert_eq!(s.api.get(&s.config("m"))["metadata"]["resourceVersion"], version);

    s.site.aws.fault(&id, Some("throttle"));
    s.await_complaint("m", "Ready", "RequestLimitExceeded");
    s.site.aws.fault(&id, None);
    s.await_reason("m", "Ready", "StepFailed");
}

fn no_console_is_read_without_the_flag_or_of_another_cluster(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &["--join-timeout=1s"]);
    let (id, provider_id) = prepare(&s, "m", "another", &recorded("held-back"));
    launch(&s, "m", &provider_id);
    s.await_reason("m", "Ready", "JoinTimeout");
    controller.settle();
    assert!(s.site.aws.calls(&id).is_empty());

    drop(controller);
    let _controller = s.start_controller(&FLAGS);
    s.await_complaint("m", "Ready", "no such instance in this cluster");
    assert_eq!(condition(&s.status("m"), "Ready")["reason"], "JoinTimeout");
    assert_eq!(s.site.aws.count(&id, "GetConsoleOutput"), 0);
}
