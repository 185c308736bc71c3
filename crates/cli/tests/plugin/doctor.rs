//! `doctor --console-log`, on the consoles of real nodes. docs/testing.md says how to record them.

use std::path::Path;

use nodeadm_e2e::cli::run;
use nodeadm_node::encoding::to_base64;
use serde_json::json;

const ALL_CLEAR: &str = "No broken link was found.";

fn console(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/consoles/{name}.txt"))).unwrap()
}

fn without(log: &str, words: &[&str]) -> String {
    log.split_inclusive('\n').filter(|line| !words.iter().any(|word| line.contains(word))).collect()
}

#[track_caller]
fn expect(log: &str, code: i32, phrases: &[&str]) -> String {
    let outcome = run(&["doctor", "--console-log", "-"], log);
    assert!(outcome.code == code && phrases.iter().all(|said| outcome.stdout.contains(said)), "{outcome:#?}");
    assert_eq!(outcome.stdout.contains(ALL_CLEAR), phrases.contains(&ALL_CLEAR), "{outcome:#?}");
    outcome.stdout
}

#[test]
fn each_fault_gets_its_cause_and_its_fix() {
    for (name, cause, fix) in [
        ("too-much-reserved", "invalid Node Allocatable", "Fix: reserve less"),
        ("refused-role", "Unauthorized", "Fix: give the role an access entry"),
        ("containerd-exits", "loud", "Fix: mend containerd.config"),
        ("no-cri", "failed to load plugin", "Fix: mend containerd.config"),
        ("held-back", "step preNodeadmCommands failed with status 3", "Fix: mend the command"),
        ("proxy-opens-tls", "does not trust", "Fix: exempt EC2"),
    ] {
        expect(&console(name), 1, &[cause, fix]);
    }
}

#[test]
fn only_a_registered_node_gets_the_all_clear() {
    let joined = console("joined");
    expect(&joined, 0, &[ALL_CLEAR]);
    expect("", 1, &["Cannot tell"]);
    let unfinished_reboot = joined.clone() + joined.split_once("Loaded configuration").unwrap().0;
    expect(&unfinished_reboot, 1, &["Cannot tell"]);
}

#[test]
fn the_latest_boot_counts() {
    let (joined, refused) = (console("joined"), console("refused-role"));
    expect(&(refused.clone() + &joined), 0, &[ALL_CLEAR]);
    expect(&(joined + &refused), 1, &["Unauthorized"]);
}

#[test]
fn a_console_that_says_nothing_of_the_node_is_understood_as_far_as_it_goes() {
    let silent = |name: &str| without(&console(name), &["node registered", "node not registered"]);
    for name in ["joined", "too-much-reserved", "refused-role"] {
        expect(&silent(name), 1, &["every step passed", "Cannot tell"]);
    }
    expect(&silent("held-back"), 1, &["Fix: mend the command"]);
}

#[test]
fn a_proxy_is_advised_only_where_there_is_none() {
    let log = console("proxy-opens-tls");
    let still_retrying = without(&log, &["x509"]);
    assert!(!expect(&log, 1, &["exempt EC2"]).contains("spec.proxy"));
    assert!(!expect(&still_retrying, 1, &["if the proxy opens TLS"]).contains("spec.proxy"));
    expect(&without(&still_retrying, &["environment variable"]), 1, &["set spec.proxy"]);
}

#[test]
fn a_failed_commands_output_is_shown_and_masked() {
    let failed = "[ 4459.240222] cloud-init[126]: nodeadm-bootstrap: step preNodeadmCommands: FAILED";
    let printed = "[ 4459.23] cloud-init[126]: curl: (22) https://user:hunter2@example.com gave 404\n";
    let log = console("held-back").replace(failed, &format!("{printed}{failed}"));
    let said = expect(&log, 1, &["Its last output was", "example.com gave 404"]);
    assert!(!said.contains("hunter2") && !said.contains("Configured daemon"), "{said}");
}

#[test]
fn a_log_may_be_as_ec2_or_the_aws_cli_gives_it() {
    let log = console("refused-role").replace('\n', "\r\n");
    let encoded = to_base64(log.as_bytes());
    let wrapped: Vec<&str> = encoded.as_bytes().chunks(76).map(|line| str::from_utf8(line).unwrap()).collect();
    let answer = |output: &str| format!("{:#}", json!({"InstanceId": "i-1", "Output": output, "Timestamp": "2026"}));
    let plain = expect(&log, 1, &["Unauthorized"]);
    for saved in [answer(&log), answer(&encoded), json!(log).to_string(), wrapped.join("\n"), encoded] {
        assert_eq!(expect(&saved, 1, &[]), plain);
    }
}
