//! What the containerd checks advise.

mod common;

use common::*;
use nodeadm_checks::Finding;
use nodeadm_node::Inputs;
use serde_json::json;

fn findings(config: &str, version: &str) -> Vec<Finding> {
    let outcome = nodeadm_checks::judge(
        Inputs {
            spec: &serde_json::from_value(json!({"containerd": {"config": config}})).unwrap(),
            cluster: &cluster(),
            node_group: &node_group(version),
            references: &Default::default(),
            payload_store: &Default::default(),
        }
        .into(),
    );
    outcome.map_or_else(|refusal| refusal.findings, |rendered| rendered.warnings)
}

#[test]
fn an_ignored_key_is_told_where_it_belongs() {
    const CRI: &str = "[plugins.\"io.containerd.grpc.v1.cri\"";
    const RUNTIME: &str = "[plugins.\"io.containerd.cri.v1.runtime\"";
    const IMAGES: &str = "[plugins.\"io.containerd.cri.v1.images\"";
    let cases = [
        (format!("{CRI}]\ndiscard_unpacked_layers = false"), format!("move it under {CRI}.containerd]")),
        (format!("{CRI}]\nconfig_path = '/a'"), format!("move it under {CRI}.registry]")),
        (format!("{CRI}]\noom_score = 1"), "move it above the first table's header".to_owned()),
        (format!("{CRI}.runtimes.a]\nb = 1"), format!("move it under {CRI}.containerd]")),
        (
            format!("{CRI}.containerd.runtimes.runc]\nSystemdCgroup = true"),
            format!("move it under {CRI}.containerd.runtimes.runc.options]"),
        ),
        (format!("{RUNTIME}]\nsnapshotter = 'native'"), format!("{IMAGES}]")),
        (format!("{RUNTIME}]\ndiscard_unpacked_layers = false"), format!("move it under {IMAGES}]")),
        (format!("{IMAGES}]\nsandbox_image = 'a'"), format!("as sandbox under {IMAGES}.pinned_images]")),
        (format!("{CRI}]\nuse_local_image_pull = true"), format!("move it under {IMAGES}], and")),
        (format!("{CRI}]\nenable_cid = true"), "did you mean enable_cdi?".to_owned()),
        (format!("{CRI}]\ndisable_cgroup = true"), "only containerd 1.7 has it".to_owned()),
    ];
    for (config, advice) in cases {
        let found = findings(&config, "1.34");
        assert!(found.iter().any(|finding| finding.fix.contains(&advice)), "{config}: {found:?}");
    }
}

#[test]
fn faults_that_stop_containerd_1_are_refused() {
    for config in ["oom_score = 'low'", "grpc.address = '/a'", "[plugins.'com.example.a.b']"] {
        assert!(findings(config, "1.29").iter().any(Finding::is_error), "{config}");
    }
}

#[test]
fn a_password_of_the_wrong_type_is_not_shown() {
    let config = "[plugins.'io.containerd.grpc.v1.cri'.registry.configs.a.auth]\npassword = 987654";
    let found = findings(config, "1.34");
    assert!(found.iter().any(Finding::is_error) && !format!("{found:?}").contains("987654"), "{found:?}");
}
