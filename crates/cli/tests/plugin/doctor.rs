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

#[test]
fn an_image_without_nodeadm_is_named() {
    let warning = "cloud-init[9]: Unhandled unknown content-type (application/node.eks.aws) userdata: 'apiVersion'\n\
                   nodeadm-bootstrap: step files: started\n";
    let al2023 = "Welcome to \u{1b}[0;33mAmazon Linux 2023.9\u{1b}[0m!\n";
    for (banner, system) in [
        ("cloud-init[9]: Cloud-init v. 19.3-46.amzn2.0.5 running 'init' at Mon\n", "Amazon Linux 2,"),
        ("[ 0.0] Linux version 5.10.2-1.amzn2.aarch64 (mockbuild@ip) (gcc (Red Hat 10.5))\n", "Amazon Linux 2,"),
        ("cloud-init[9]: Cloud-init v. 24.4-0ubuntu1~22.04.1 running 'init' at Mon\n", "Ubuntu"),
        ("Welcome to \u{1b}[1mBottlerocket OS 1.40.0 (aws-k8s-1.34)\u{1b}[0m!\n", "Bottlerocket"),
        ("2026/01/02 03:04:05Z: Message: Windows is Ready to use\n", "Windows"),
        (&format!("{al2023}Cloud-init v. 22.2.2 finished at Mon\n"), "Amazon Linux 2023, but not the one for EKS"),
    ] {
        let said =
            expect(&format!("{banner}{warning}"), 1, &[&format!("the image is {system}"), "Fix: launch the EKS"]);
        assert!(!said.contains("harmless") && !said.contains("hangs"), "{said}");
        expect(&format!("{banner}{}", console("joined")), 0, &[ALL_CLEAR]);
    }
    for log in [al2023, "Linux version 6.1.1-1.amzn2023.x86_64\n", "cloud-init[9]: Installing jq-1.5-1.amzn2.x86_64\n"]
    {
        assert!(!expect(log, 1, &["Cannot tell"]).contains("the image is"));
    }
}

#[test]
fn a_unit_that_did_not_start_is_named_unless_a_program_says_why() {
    let denied = "systemd[1]: Starting nodeadm-config.service - EKS Nodeadm Config...\n\
                  (nodeadm)[7]: nodeadm-config.service: Failed to locate executable /usr/bin/nodeadm: Permission denied\n";
    let failed = "[\u{1b}[0;1;31mFAILED\u{1b}[0m] Failed to start \u{1b}[0;1;39mnodeadm-co…ice\u{1b}[0m - EKS Nodeadm Config.\n\
                  [DEPEND] Dependency failed for node…run.service - EKS Nodeadm Run.\n";
    let said = expect(&format!("{denied}{failed}"), 1, &["nodeadm-config failed", "nodeadm: Permission denied"]);
    assert!(!said.contains("nodeadm-run"), "{said}");
    for (log, cause) in [
        (failed, "nodeadm-config failed"),
        ("[ SKIP ] Ordering cycle found, skipping EKS Nodeadm Run\n", "nodeadm-run failed"),
        ("[FAILED] Failed to start containerd.service - containerd container runtime.\n", "containerd failed"),
        ("systemd[1]: kubelet.service: Failed with result 'resources'.\n", "kubelet failed"),
        ("You are in emergency mode. After logging in, type\n", "nofail"),
    ] {
        expect(log, 1, &[cause, "Fix: "]);
        expect(&format!("{log}{}", console("joined")), 0, &[ALL_CLEAR]);
    }
    let gate = "[FAILED] Failed to start nodeadm-run.service - EKS Nodeadm Run.\n";
    let retried = "[  OK  ] Finished nodeadm-run.service - EKS Nodeadm Run.\n";
    for log in [console("proxy-opens-tls") + failed, console("held-back") + gate, format!("{gate}{retried}")] {
        assert!(!expect(&log, 1, &[]).contains("failed to start"));
    }
}
