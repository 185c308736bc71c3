//! The clock and the control plane's version draw warnings, and never change what is published.

mod common;

use common::*;
use nodeadm_api::owner::Owner;
use nodeadm_api::views::{ControlPlane, MachineGroup};
use nodeadm_checks::{NodeGroup, Rendered, Timestamp, judge, rules};
use nodeadm_node::Inputs;
use serde_json::{Value, from_value, json};

/// When `CERTIFICATE` ends, as `openssl x509 -enddate` says.
const END: &str = "2036-12-22T04:43:04Z";

fn with_group<T>(spec: &Value, work: impl FnOnce(NodeGroup) -> T) -> T {
    let (spec, mut cluster, node_group) = (&from_value(spec.clone()).unwrap(), cluster(), &node_group("v1.34.0"));
    cluster.certificate_authority = nodeadm_node::encoding::to_base64(CERTIFICATE.as_bytes());
    let (references, payload_store) = (&Default::default(), &Default::default());
    work(Inputs { spec, cluster: &cluster, node_group, references, payload_store }.into())
}

fn ids(rendered: &Rendered) -> Vec<&str> {
    rendered.warnings.iter().map(|warning| warning.rule.id).collect()
}

#[test]
fn a_certificate_warns_from_the_second_after_its_end_and_changes_nothing_else() {
    let end: Timestamp = END.parse().unwrap();
    let mirror = json!({"url": "https://cache.example.com", "ca": {"content": CERTIFICATE}});
    for spec in [
        json!({"trustedCAs": [{"content": CERTIFICATE.repeat(2)}]}),
        json!({"containerd": {"registries": [{"host": "docker.io", "mirrors": [mirror]}]}}),
        json!({"cluster": {"certificateAuthority": CERTIFICATE}}),
        json!({
            "files": [{"path": "/etc/pki/ca-trust/source/anchors/own.crt", "content": CERTIFICATE}],
            "preNodeadmCommands": ["update-ca-trust"],
        }),
    ] {
        let [valid, expired] = [0, 1].map(|seconds| {
            let now = Timestamp::from_second(end.as_second() + seconds).ok();
            with_group(&spec, |group| judge(NodeGroup { now, ..group }).unwrap())
        });
        assert_eq!((ids(&valid), valid.next_expiry), (vec![], Some(end)), "{spec}");
        assert_eq!((ids(&expired), expired.next_expiry), (vec!["certificate-expired"], None), "{spec}");
        assert!(expired.warnings[0].problem.contains(END));
        assert!(valid.userdata == expired.userdata && valid.fingerprint == expired.fingerprint, "{spec}");
    }
}

#[test]
fn only_a_pool_is_warned_while_its_control_plane_upgrades() {
    let control_plane = |running: &str| -> ControlPlane {
        from_value(json!({"spec": {"version": "v1.34.0"}, "status": {"version": running}})).unwrap()
    };
    let (upgrading, upgraded, owner) = (control_plane("1.33"), control_plane("1.34"), MachineGroup::default());
    let judged = |owner, control_plane| {
        with_group(&json!({}), |group| {
            let group = NodeGroup { owner: Some(owner), control_plane: Some(control_plane), ..group };
            (judge(group).unwrap(), group.cache_key("{}"))
        })
    };
    let [(during, key_during), (after, key_after)] = [&upgrading, &upgraded].map(|it| judged(Owner::Pool(&owner), it));
    assert_eq!((ids(&during), ids(&after)), (vec!["version-skew"], vec![]));
    assert!(during.userdata == after.userdata && during.fingerprint == after.fingerprint && key_during != key_after);
    assert!(!rules::stops_joining(&during.warnings[0]));
    assert_eq!(ids(&judged(Owner::Deployment(&owner), &upgrading).0), [""; 0]);
}
