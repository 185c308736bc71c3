//! On a real node: kubelet stays held back, and only a node that has joined reports success.

use nodeadm_api::keys;
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::join::{Containerd, Instance, NEEDS};
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::wait;
use serde_json::json;

use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NEEDS;
        a_held_back_kubelet_is_started_by_nothing,
        a_command_may_run_nodeadm_or_start_kubelet,
        a_kubelet_that_exits_is_reported,
        the_result_names_the_step_that_failed,
        a_reboot_amid_the_post_commands_is_a_failure,
        a_refused_role_is_reported_until_it_is_admitted,
        a_containerd_that_exits_is_reported,
        a_containerd_without_cri_is_reported,
        a_secret_in_an_error_is_hidden,
        commands_have_a_home_and_labels_come_from_metadata,
    ]
}

fn running(sites: &Sites) -> (Scenario<'_>, Controller) {
    Scenario::running(sites.joinable(), &[])
}

/// Waits for the console's first report on this daemon. Until then there must be neither a Node nor a success file.
#[track_caller]
fn report(instance: &Instance, daemon: &str) -> String {
    let is_report = |line: &&str| line.contains("node not registered") && line.contains(&format!("s: {daemon} is "));
    let line = wait::until_some("a report", || {
        assert!(!instance.reports_success());
        let console = instance.console();
        console.split_inclusive('\n').filter(|line| line.ends_with('\n')).find(is_report).map(str::to_owned)
    });
    assert!(instance.node().is_null(), "{line}");
    line
}

fn a_held_back_kubelet_is_started_by_nothing(sites: &Sites) {
    let (s, _controller) = running(sites);
    let agent = "[Unit]\nWants=kubelet.service\nAfter=kubelet.service\n[Service]\nType=oneshot\nExecStart=/bin/true\n";
    let spec = json!({
        "files": [{"path": "/etc/systemd/system/agent.service", "content": agent}],
        "preNodeadmCommands": ["systemctl enable kubelet", "systemctl start agent", "false"],
    });
    let mut instance = Instance::of(&s, spec);
    instance.power_on();
    for boots in [1, 2] {
        wait::until("the gate to speak", || instance.console().matches("kubelet is held back").count() == boots);
        instance.await_boot();
        assert_eq!(instance.run("systemctl start agent; systemctl show -P ExecMainPID kubelet"), "0\n");
        assert!(!instance.journal("kubelet").contains("Started kubelet"));
        assert!(instance.node().is_null() && !instance.reports_success());
        if boots == 1 {
            instance.reboot();
        }
    }
}

fn a_command_may_run_nodeadm_or_start_kubelet(sites: &Sites) {
    let (s, _controller) = running(sites);
    for command in ["nodeadm init", "systemctl start kubelet"] {
        let mut instance = Instance::of(&s, json!({"preNodeadmCommands": [command, "systemctl is-active kubelet"]}));
        instance.power_on();
        instance.await_ready();
        instance.await_success();
    }
}

#[track_caller]
fn await_result(instance: &Instance, wanted: &str) {
    wait::until_eq(|| instance.node()["metadata"]["annotations"][keys::RESULT].take(), wanted);
    assert!(!instance.reports_success());
    assert!(
        !instance.run("journalctl --output=cat").contains("k8s-aws-v1") && !instance.console().contains("k8s-aws-v1")
    );
}

fn the_result_names_the_step_that_failed(sites: &Sites) {
    let (s, _controller) = running(sites);
    for (pre, post, step) in [("false", "true", "preNodeadmCommands"), ("true", "false", "postNodeadmCommands")] {
        let spec = json!({"onFailure": "Continue", "preNodeadmCommands": [pre], "postNodeadmCommands": [post]});
        let mut instance = Instance::of(&s, spec);
        instance.power_on();
        await_result(&instance, &format!("failed: {step}"));
    }
}

fn a_reboot_amid_the_post_commands_is_a_failure(sites: &Sites) {
    let (s, _controller) = running(sites);
    let mut instance = Instance::of(&s, json!({"postNodeadmCommands": ["echo half-$((6 * 7))", "sleep 1000"]}));
    instance.power_on();
    instance.await_console("half-42");
    instance.power_off();
    instance.power_on();
    await_result(&instance, "failed: postNodeadmCommands");
}

fn a_kubelet_that_exits_is_reported(sites: &Sites) {
    let (s, _controller) = running(sites);
    let mut instance = Instance::of(&s, json!({"kubelet": {"config": {"kubeReserved": {"memory": "9Ti"}}}}));
    instance.power_on();
    instance.await_console("kubelet started");
    let line = report(&instance, "kubelet");
    assert!(line.contains("invalid Node Allocatable configuration"), "{line}");
}

fn a_refused_role_is_reported_until_it_is_admitted(sites: &Sites) {
    let (s, _controller) = running(sites);
    let mut instance = Instance::of(&s, json!({"postNodeadmCommands": ["echo after-$((6 * 7))"]}));
    instance.refuse_role(true);
    instance.power_on();
    instance.await_console("kubelet started");
    let line = report(&instance, "kubelet");
    assert!(line.contains("Unable to register node") && line.contains("Unauthorized"), "{line}");
    assert!(!instance.console().contains("containerd is"));
    // Neither the boot nor the post-commands wait for the Node.
    instance.await_boot();
    instance.await_console("after-42");

    instance.refuse_role(false);
    instance.await_success();
    assert!(!instance.node().is_null());
    instance.await_console("nodeadm-bootstrap: node registered");
}

fn containerd_report(sites: &Sites, containerd: Containerd, config: &str) -> String {
    let (s, _controller) = running(sites);
    let mut instance =
        Instance::of(&s, json!({"containerd": {"config": config}, "ignoreChecks": ["containerd-value"]}));
    instance.containerd = containerd;
    instance.power_on();
    instance.await_console("node not registered");
    report(&instance, "containerd")
}

fn a_containerd_that_exits_is_reported(sites: &Sites) {
    let line = containerd_report(sites, Containerd::V2, "[grpc]\naddress = '/proc/none/containerd.sock'\n");
    assert!(line.contains("containerd: ") && line.contains("/proc/none"), "{line}");
}

fn a_containerd_without_cri_is_reported(sites: &Sites) {
    let config = "[plugins.'io.containerd.grpc.v1.cri'.containerd]\ndefault_runtime_name = 'absent'\n";
    for containerd in [Containerd::V1, Containerd::V2] {
        let line = containerd_report(sites, containerd, config);
        assert!(line.contains("failed to load plugin") && line.contains("absent"), "{line}");
    }
}

fn a_secret_in_an_error_is_hidden(sites: &Sites) {
    let (s, _controller) = running(sites);
    let settings = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "syncFrequency": "canary-7f3a9c",
    });
    s.put_secret("private", "settings", settings.to_string());
    let file = json!({
        "path": "/etc/kubernetes/kubelet/config.json.d/90-own.conf",
        "contentFrom": {"secret": {"name": "private", "key": "settings"}},
    });
    let mut instance = Instance::of(
        &s,
        json!({"files": [file], "kubelet": {"config": {"maxPods": 17}}, "ignoreChecks": ["secret-in-userdata", "kubelet-config-type"]}),
    );
    instance.power_on();
    instance.await_console("node not registered");
    let line = report(&instance, "kubelet");
    assert!(line.contains("invalid duration"), "{line}");
    assert!(instance.journal("kubelet").contains("7f3a9c") && !instance.console().contains("7f3a9c"), "{line}");
}

fn commands_have_a_home_and_labels_come_from_metadata(sites: &Sites) {
    let (s, _controller) = running(sites);
    let show = |name: &str| [format!("echo {name} $HOME $USER $AWS_CA_BUNDLE")];
    let labels = json!({"example.com/capacity": "instance-life-cycle", "partition": "placement/partition-number"});
    let spec = json!({
        "trustedCAs": [{"content": s.site.server.certificate}],
        "kubelet": {"labels": {"team": "data"}, "labelsFromMetadata": labels},
        "preNodeadmCommands": show("pre"),
        "postNodeadmCommands": show("post"),
    });
    let mut instance = Instance::of(&s, spec);
    instance.set_metadata("instance-life-cycle", Some("spot"));
    instance.set_metadata("placement/partition-number", None);
    instance.power_on();
    let labels = &instance.await_node()["metadata"]["labels"];
    assert_eq!(
        json!([labels["example.com/capacity"], labels["team"], labels["partition"]]),
        json!(["spot", "data", null])
    );
    instance.await_success();
    for name in ["pre", "post"] {
        let line = format!("{name} /root root /etc/pki/tls/certs/ca-bundle.crt");
        instance.await_console(&line);
        assert!(instance.read("/var/log/cloud-init-output.log").contains(&line));
    }
}
