//! On a real node: what the rules about mounts and units refuse does break it, and their fix does not.

use nodeadm_e2e::join::{Instance, NEEDS};
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::{offline, wait};
use serde_json::json;

use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NEEDS; no_node_joins_with_the_commands_that_are_refused, a_folder_that_is_copied_first_can_be_mounted_over]
}

fn rules_of(commands: &str) -> Vec<(&'static str, bool)> {
    let spec = serde_json::from_value(json!({"preNodeadmCommands": [commands]})).unwrap();
    let findings =
        offline::render_for(spec, "v1.34.0", &offline::cluster(), b"").map_or_else(|it| it.findings, |it| it.warnings);
    findings.iter().map(|finding| (finding.rule.id, finding.is_error())).collect()
}

fn no_node_joins_with_the_commands_that_are_refused(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.joinable(), &[]);
    let drop_in = "mkdir -p /etc/eks/nodeadm.d\ncat >/etc/eks/nodeadm.d/a.yaml <<END\napiVersion: node.eks.aws/v1alpha1\n\
        kind: NodeConfig\nspec: {kubelet: {flags: [--node-labels=node-role.kubernetes.io/a=$(hostname)]}}\nEND";
    // Each with the rule, and what the journal then says. A unit that never starts says nothing.
    for (commands, rule, logged) in [
        ("mkdir /disk\nmount --bind /disk /var/lib/kubelet", "mount-hides", "kubeconfig: no such file"),
        ("rm -rf /var/lib/kubelet/*", "mount-hides", "kubeconfig: no such file"),
        ("mount -t tmpfs none /etc/kubernetes/pki", "mount-hides", "ca.crt: no such file"),
        ("systemctl mask containerd", "unit-stopped", "containerd.service is masked"),
        ("systemctl stop nodeadm-run", "unit-stopped", ""),
        (drop_in, "kubelet-label", "unknown 'kubernetes.io' or 'k8s.io' labels"),
    ] {
        assert_eq!(rules_of(commands), [(rule, true)], "{commands}");
        let spec = json!({"preNodeadmCommands": [commands, "echo ran-$((6 * 7))"], "ignoreChecks": [rule]});
        let mut instance = Instance::of(&s, spec);
        instance.power_on();
        instance.await_console("ran-42");
        instance.await_boot();
        wait::until(logged, || (instance.journal("kubelet") + &instance.journal("nodeadm-run")).contains(logged));
        assert!(!logged.is_empty() || instance.journal("kubelet").is_empty(), "{commands}");
        assert!(instance.node().is_null() && !instance.reports_success(), "{commands}");
    }
}

fn a_folder_that_is_copied_first_can_be_mounted_over(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.joinable(), &[]);
    let commands = "mkdir /disk\nmount --bind /disk /mnt\ncp -a /var/lib/kubelet/. /mnt/\numount /mnt\n\
        echo '/disk /var/lib/kubelet none bind 0 0' >>/etc/fstab\nmount /var/lib/kubelet";
    assert_eq!(rules_of(commands), []);
    let mut instance = Instance::of(&s, json!({"preNodeadmCommands": [commands]}));
    instance.power_on();
    for is_first_boot in [true, false] {
        instance.await_success();
        instance.await_ready();
        instance.run("mountpoint /var/lib/kubelet");
        if is_first_boot {
            instance.reboot();
        }
    }
}
